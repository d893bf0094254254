import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from store.sample import Sample, states, trainings

from tood_bench.errors import UserError
from tood_bench.records import Failure
from tood_bench.store import Selection, Store
from tood_bench.store.inbox import as_line, read_records
from tood_bench.store.records_file import read_export
from tood_bench.store.transfer import export_records


def exported(store, **names):
    file = io.StringIO()
    export_records(store, Selection(**names), file)
    return file.getvalue()


def test_records_come_back_as_they_were_written(store, tmp_path):
    sample = Sample(seed=2**32 - 1, calibrators=("energy", "knn"))
    failures = [Failure(sample.id, "stopped"), Failure(sample.id, "no features", f"{sample.id}/knn")]
    sample.into(store).write(failures)
    (tmp_path / "all.jsonl").write_text(exported(store))

    posts = sample.posts()
    written = [*sample.plan(), *posts[1:4], *posts[5:], *failures]  # Only the last progress is kept.
    read = list(read_records(tmp_path / "all.jsonl"))
    assert len(read) == len(written) == 18
    assert all(record in read for record in written)
    cells = store.results()[0].measurements.cells["mnist"]
    assert cells[2, 1].tolist() == [99, 0.1 + 0.2, 100 / 3, 1]
    assert np.isnan(cells[1, 2]).all()


def test_an_export_depends_on_neither_the_order_nor_the_number_of_writes(store, tmp_path):
    samples = [Sample("wa"), Sample(seed=10), Sample(seed=2, calibrators=("knn", "Energy", "_own"))]
    other = Store(tmp_path / "other")
    for sample in samples:
        sample.into(other)
    for sample in samples[::-1] * 2:
        sample.into(store)
    assert exported(store) == exported(other)


def test_an_export_holds_only_what_is_selected(store, tmp_path):
    for sample in (Sample(), Sample(calibrators=("energy", "knn"), suite="more"), Sample("wa", suite="more")):
        sample.into(store)
    expected = Sample().into(Store(tmp_path / "other"))
    assert exported(store, suites=["Main"]) == exported(expected)
    with pytest.raises(UserError, match='no learner "dre"'):
        exported(store, learners=["wa", "dre"])


def test_an_export_survives_other_line_endings(results, tmp_path):
    text = exported(Sample().into(Store(results)))
    (tmp_path / "windows.jsonl").write_bytes(text.replace("\n", "\r\n").encode())
    assert read_export(tmp_path / "windows.jsonl").histories[0].finished_scores == {"der-1-1/energy"}


def test_part_of_a_run_has_no_numbers_and_a_failure_can_be_cleared(store):
    Sample(weights="ab", calibrators=("energy", "knn")).into(store)
    store.write([Failure("der-1-1", "no features", "der-1-1/knn")])
    assert [(each.state, each.error) for each in store.entries()] == [("unfinished", None), ("failed", "no features")]
    assert store.results() == []
    store.write([Failure("der-1-1", None, "der-1-1/knn")])
    assert set(states(store).values()) == {"unfinished"}


def test_retraining_drops_the_rows_of_the_old_weights(store):
    Sample(calibrators=("energy", "knn")).into(store)
    Sample(seed=2).into(store)
    read_before, again = store.entries(), Sample(weights="axy")
    store.write(again.post(0))
    assert len(trainings(store)) == 3

    store.write(again.post(1))
    assert trainings(store) == {"der-2-1/energy": "abc"}
    assert [result.run.seed for result in store.results(read_before)] == [2]
    assert {step for owner, step in store.finished_steps() if owner == "der-1-1/knn"} == {0}
    store.write(again.post(2))
    assert trainings(store) == {"der-1-1/energy": "axy", "der-2-1/energy": "abc"}


def test_running_another_version_outdates_results_without_deleting_them(store):
    for sample in (Sample(), Sample("wa"), Sample(version="2")):
        sample.into(store)
    assert states(store) == {"der-1-1/energy": "outdated", "der-1-2/energy": "finished", "wa-1-1/energy": "finished"}
    store.write([], {"learner:der": "1"})
    assert set(trainings(store)) == {"der-1-1/energy", "wa-1-1/energy"}
    store.write([], {"calibrator:energy": "2"})
    assert store.results() == []


def test_a_batch_is_stored_whole_or_not_at_all(store):
    run, evaluation, *_ = Sample().plan()
    with pytest.raises(UserError, match="cannot be used"):
        store.write([run, replace(evaluation, run_id=None)])
    with store.reading() as session:
        assert session.connection().exec_driver_sql("SELECT count(*) FROM runs").scalar() == 0


def test_writers_that_start_together_on_an_empty_database_lose_nothing(results, db):
    def work(seed):
        sample, store = Sample(seed=seed), Store(results, db)
        store.write([*Sample(seed=0).plan(), *sample.plan()], sample.versions)
        for number in range(3):
            store.inbox.post(sample.post(number))
            store.collect()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    store = Store(results, db)
    assert trainings(store) == {f"der-{seed}-1/energy": "abc" for seed in range(4)}
    assert store.inbox.waiting() == []


def test_posts_wait_for_the_database_that_planned_them(store):
    store.inbox.post(Sample().posts())
    store.collect()
    assert len(store.inbox.waiting()) == 1
    assert store.finished_steps() == set()
    store.write(Sample().plan())
    store.collect()
    assert trainings(store) == {"der-1-1/energy": "abc"}


def test_a_post_that_was_cut_short_is_set_aside_whole(results):
    store = Store(results)
    store.write(Sample().plan())
    store.inbox.folder.mkdir()
    (store.inbox.folder / "._0.jsonl").write_bytes(b"\0\5\26\7")
    (store.inbox.folder / "1.jsonl").write_text("".join(map(as_line, Sample().post(0)))[:-9])
    store.collect()
    assert store.finished_steps() == set()
    assert [path.name for path in (store.inbox.folder / "damaged").iterdir()] == ["1.jsonl"]
