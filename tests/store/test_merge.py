import shutil
import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock
from store.sample import Sample, files, states, trainings

from tood_bench.records import Failure
from tood_bench.runs.folder import RunFolder
from tood_bench.store import Selection, Store
from tood_bench.store.transfer import export_records


@pytest.fixture
def source(tmp_path):
    return Store(tmp_path / "source")


def as_file(store):
    path = store.folder.with_suffix(".jsonl")
    with path.open("w") as file:
        export_records(store, Selection(), file)
    return path


@pytest.mark.parametrize("given", [lambda store: store.folder, as_file], ids=["folder", "file"])
def test_a_merge_loses_nothing_and_can_be_repeated(store, source, db, command, given):
    for sample in (Sample(), Sample(version="2", suite="new"), Sample("wa", weights="a"), Sample("lwf", weights="")):
        sample.into(source)
    source.write([Failure("wa-1-1", "stopped"), Failure("lwf-1-1", "no features", "lwf-1-1/energy")])
    before = files(source.folder)

    assert "New here: 4 runs and 2 finished results." in command("merge", given(source), db=db)
    assert command("export", "--records", db=db) == as_file(source).read_text()
    assert "New here: 0 runs and 0 finished results." in command("merge", given(source), db=db)
    assert command("export", "--records", db=db) == as_file(source).read_text()
    assert states(store)["der-1-1/energy"] == "outdated"
    assert files(source.folder) == before


def test_uncollected_posts_are_merged_and_stay_in_the_source(store, source, db, command):
    Sample(weights="a").into(source).inbox.post(Sample().posts())
    before = files(source.folder)
    command("merge", source.folder, db=db)
    assert trainings(store) == {"der-1-1/energy": "abc"}
    assert files(source.folder) == before


def test_a_folder_can_be_uploaded_to_a_shared_database(results, postgres, command):
    Sample(weights="a").into(Store(results)).inbox.post(Sample().posts())
    before = files(results)
    for _ in range(2):
        command("merge", results, db=postgres)
    assert trainings(Store(results, postgres)) == {"der-1-1/energy": "abc"}
    assert files(results) == before


def test_one_training_gathers_the_calibrators_and_suites_of_both_sides(store, source, db, command):
    Sample(weights="a").into(store).write([Failure("der-1-1", "stopped")])
    Sample(calibrators=("energy", "knn"), suite="more").into(source)
    assert "Conflict" not in command("merge", source.folder, db=db)
    assert trainings(store) == {"der-1-1/energy": "abc", "der-1-1/knn": "abc"}
    assert [entry.suites for entry in store.entries()] == [("main", "more"), ("more",)]


def test_an_earlier_copy_sets_nothing_back(store, source, db, command):
    Sample().into(store)
    Sample(weights="a").into(source).write([Failure("der-1-1", "stopped")])
    before = command("export", "--records", db=db)
    command("merge", source.folder, db=db)
    assert command("export", "--records", db=db) == before


def test_a_finished_training_is_never_mixed_with_another(store, source, db, command):
    Sample(weights="a").into(store).inbox.post(Sample().posts())
    Sample(weights="axy", calibrators=("energy", "knn")).into(source)
    message = command("merge", source.folder, db=db)
    assert f"(der-1-1) has other weights in {source.folder} from checkpoint 1 on. The training here is kept" in message
    assert trainings(store) == {"der-1-1/energy": "abc"}
    assert {step for owner, step in store.finished_steps() if owner == "der-1-1/knn"} == {0}


def test_a_finished_training_replaces_an_unfinished_one(store, source, db, command):
    ours, theirs = Sample(weights="ab", calibrators=("energy", "msp")), Sample(weights="axy")
    ours.into(store), ours.save_checkpoints(store.folder)
    theirs.into(source), theirs.save_checkpoints(source.folder)
    message = command("merge", source.folder, db=db)
    assert "replaces the unfinished one here" in message
    assert "Copied 2 checkpoints" in message
    assert trainings(store) == {"der-1-1/energy": "axy"}
    assert {step for owner, step in store.finished_steps() if owner == "der-1-1/msp"} == {0}
    assert [RunFolder(store.folder, ours.id).lineage(task) for task in range(3)] == [["a"], [*"ax"], [*"axy"]]


@pytest.mark.parametrize(
    ("ours", "theirs", "current"),
    [
        ([("10", 1)], [("9", 2)], "10"),
        ([("9", 2)], [("10", 1)], "10"),
        ([("source-a", 2), ("source-b", 1)], [("source-a", 3)], "source-b"),
        ([("source-a", 3)], [("source-a", 2), ("source-b", 1)], "source-b"),
        ([("source-a", 2)], [("source-b", 1)], "source-a"),
        ([("source-a", 1)], [("source-b", 2)], "source-b"),
    ],
)
def test_the_newer_version_of_a_method_stays_current(results, source, command, ours, theirs, current):
    store = Store(results)
    for side, runs in ((store, ours), (source, theirs)):
        for version, day in runs:
            Sample(version=version, day=day).into(side)
    assert f"{current} is current." in command("merge", source.folder)
    command("merge", as_file(source))
    assert list(trainings(store)) == [f"der-1-{current}/energy"]
    assert sorted(states(store).values()) == ["finished", "outdated"]


def test_results_stored_without_versions_are_not_outdated_by_older_ones(results, source, command):
    Store(results).write([*Sample(version="2").plan(), *Sample(version="2").posts()])
    command("merge", Sample().into(source).folder)
    assert list(trainings(Store(results))) == ["der-1-2/energy"]


def rewritten(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def posting(store, content):
    store.inbox.post(Sample(seed=9).posts())
    return rewritten(store.inbox.waiting()[0], content).parents[1]


DAMAGES = {
    "cut short or changed": lambda store: rewritten(as_file(store), lambda old: old[: old.rindex(b'{"record"')]),
    "changed after": lambda store: rewritten(as_file(store), lambda old: old.replace(b"99.0", b"99.5")),
    "not a file from": lambda store: rewritten(as_file(store), lambda old: b"suite,run_id\n"),
    "newer tood-bench": lambda store: rewritten(as_file(store), lambda old: old.replace(b'"format":2', b'"format":99')),
    "cannot be read": lambda store: rewritten(store.folder / "results.db", lambda old: old[:-9000]).parent,
    "does not know": lambda store: posting(store, lambda old: old),
    "has no results.db": lambda store: store.folder.parent,
    "neither a results folder": lambda store: store.folder / "absent",
}


@pytest.mark.parametrize("message", DAMAGES)
def test_a_damaged_source_leaves_the_target_unchanged(results, source, tmp_path, command, message):
    Sample().into(Store(results))
    sound = Sample("wa").into(Store(tmp_path / "sound"))
    damaged, before = DAMAGES[message](Sample("lwf").into(source)), files(results)
    said = command("merge", sound.folder, damaged, status=1)
    assert message in said
    assert str(damaged) in said
    assert files(results) == before


def test_a_source_whose_writer_was_killed_gives_what_was_committed(results, source, tmp_path, command):
    with closing(sqlite3.connect(Sample().into(source).folder / "results.db")) as writer:
        writer.execute("PRAGMA cache_size = 1")  # So that the change reaches the file before its commit.
        writer.execute("UPDATE cells SET auroc = 0")
        writer.execute("UPDATE runs SET error = ?", ["x" * 10**6])
        killed = shutil.copytree(source.folder, tmp_path / "killed")
    before = files(killed)
    command("merge", killed)
    assert trainings(Store(results)) == {"der-1-1/energy": "abc"}
    assert files(killed) == before


def test_only_the_checkpoints_of_the_kept_training_are_copied(results, source, command):
    Sample().into(Store(results))
    Sample(weights="axy").into(source)
    Sample(weights="axy").save_checkpoints(source.folder)
    message = command("merge", source.folder)
    assert "Without checkpoints here: 1 run." in message
    assert [path.name for path in files(results / "runs")] == ["task-0.safetensors"]


def test_the_checkpoints_of_a_run_in_use_wait_for_a_later_merge(results, source, command):
    Sample().into(source)
    Sample().save_checkpoints(source.folder)
    (results / "locks").mkdir(parents=True)
    with FileLock(results / "locks" / "der-1-1.lock"):
        assert "Merge again later" in command("merge", source.folder)
    assert not (results / "runs").exists()
    assert "Copied 3 checkpoints" in command("merge", source.folder)
    assert "Copied" not in command("merge", source.folder)
