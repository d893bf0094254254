import json
from dataclasses import replace

import numpy as np
import pytest

from tood_bench.records import EvaluationStep
from tood_bench.report.continual.grid import grids
from tood_bench.store import Store


def test_score_gives_the_known_answers(lab, golden):
    answer = lab.command("score", golden / "der_cifar10", "--json")
    scored, expected = json.loads(answer.out), json.loads((golden / "expected.json").read_text())
    assert list(scored) == [*expected, "task_likeness"]
    for name, values in expected.items():
        assert {key: scored[name][key] for key in values} == pytest.approx(values, abs=0.01)
    assert not lab.results.exists()


def test_score_keeps_to_the_papers_three_unless_every_step_has_features(lab, golden, tmp_path):
    for step in (0, 1):
        with np.load(golden / "der_cifar10" / f"step_{step}.npz") as arrays:
            kept = {key: arrays[key] for key in arrays if step or not key.endswith("_features")}
        np.savez(tmp_path / f"step_{step}.npz", **kept)
    answer = lab.command("score", tmp_path, "--json")
    assert (answer.status, list(json.loads(answer.out))) == (0, ["energy", "mean_shift", "robust_anchor"])


def test_a_table_says_which_score_is_not_the_papers(lab, golden):
    assert "not from the TOOD paper" in lab.command("score", golden / "der_cifar10").out


def test_scored_outputs_are_stored_once_under_their_variants(lab, golden):
    arguments = ["score", golden / "der_cifar10", "--calibrator", "{name: mean_shift, margin: [0, 1]}"]
    for _ in range(2):
        answer = lab.command(*arguments, "--results", "results", "--learner", "mine", "--json")
    assert list(json.loads(answer.out)) == ["mean_shift margin=0.0", "mean_shift margin=1.0"]
    rows = [(row["learner"], row["variant"]) for row in lab.export() if row["metric"] == "final_auroc"]
    assert sorted(rows) == [("mine", "margin=0.0"), ("mine", "margin=1.0")]


def test_saved_seeds_are_pooled_replaced_or_refused(lab, golden):
    def store(seed, memory):
        folder = lab.folder / f"{seed}-{memory}"
        folder.mkdir()
        step = dict(np.load(golden / "der_cifar10" / "step_0.npz"))
        np.savez(folder / "step_0.npz", **step | {key: step[key][:memory] for key in step if key.startswith("memory")})
        names = ["--dataset", ["cifar10", "CIFAR-10"][seed % 2], "--learner", "mine", "--seed", seed]
        return lab.command("score", folder, "--results", "results", *names)

    assert store(1, 200).status == store(2, 199).status == 0
    assert "now outdated" in store(2, 198).err
    assert "cannot be pooled" in store(3, 120).err
    (grid,) = grids(lab.stored())
    (row,) = grid.rows
    assert [(pool.seeds, pool.memory_images) for pool in row.seed_groups.values()] == [((1, 2), 198)] * 4


def test_a_detector_that_saved_outputs_cannot_serve_fails_alone(lab, golden):
    answer = lab.command("score", golden / "der_cifar10", "--calibrator", "odin", "--calibrator", "msp", "--json")
    assert (answer.status, list(json.loads(answer.out))) == (1, ["msp"])
    assert "needs the model" in answer.err


@pytest.mark.parametrize(
    ("arguments", "message"), [(["absent"], "absent"), ([".", "--calibrator", "enrgy"], 'Did you mean "energy"?')]
)
def test_a_mistake_ends_in_a_line_on_standard_error(lab, arguments, message):
    answer = lab.command("score", *arguments)
    assert (answer.status, answer.out, len(answer.err.splitlines())) == (1, "", 1)
    assert message in answer.err


def write_steps(folder, sizes=(2, 2), seed=0, change=lambda logits: logits, save=np.savez):
    random = np.random.default_rng(seed)
    folder.mkdir()
    for step in range(len(sizes)):
        classes = sum(sizes[: step + 1])
        arrays = {"task_of_class": np.repeat(range(step + 1), sizes[: step + 1])}
        for name, size in (("memory", 12 * classes), ("test", 30 * classes), ("far_x", 50)):
            labels = np.arange(size) % classes
            arrays[f"{name}_logits"] = change(random.normal(size=(size, classes)) + 3 * np.eye(classes)[labels])
            arrays |= {} if name == "far_x" else {f"{name}_labels": labels}
        save(folder / f"step_{step}.npz", **arrays)
    return folder


def store_seed(lab, seed, files_of=None, **options):
    folder = write_steps(lab.folder / f"seed{seed}", seed=files_of or seed, **options)
    return lab.command("score", folder, "--results", "results", "--learner", "mine", "--seed", seed, "--json")


@pytest.fixture(params=["now", "by the first release"])
def first_seed(request, lab):
    assert store_seed(lab, 1).status == 0
    if request.param != "now":  # It stored the same, less one fact.
        result = lab.stored()[0]
        step = EvaluationStep(result.evaluation.id, 1, result.measurements.evaluation_facts[-1])
        Store(lab.results).write([replace(step, facts={k: v for k, v in step.facts.items() if k != "saved"})])


def pooled_seeds(lab):
    return [[{each.seeds for each in row.seed_groups.values()} for row in grid.rows] for grid in grids(lab.stored())]


def test_a_further_seed_is_pooled_but_another_stream_is_not(lab, first_seed):
    assert store_seed(lab, 2).status == 0
    answer = store_seed(lab, 3, sizes=(3, 1))
    assert (answer.status, "This stream has tasks of" in answer.err) == (1, True)
    assert pooled_seeds(lab) == [[{(1, 2)}]]


@pytest.mark.parametrize("how", [{}, {"save": np.savez_compressed}, {"change": np.float32}, {"change": np.float16}])
def test_the_same_outputs_are_not_a_second_seed(lab, first_seed, how):
    answer = store_seed(lab, 2, files_of=1, **how)
    assert (answer.status, "already stored as seed 1" in answer.err) == (1, True)
    assert pooled_seeds(lab) == [[{(1,)}]]


def test_ids_are_those_of_the_first_release(lab, golden):
    lab.command("score", golden / "der_cifar10", "--results", "results", "--calibrator", "energy", "--json")
    (result,) = lab.stored()
    assert (result.run.id, result.score.id, result.settings["fingerprint.ood"]) == (
        "2ad00eb772d2dd86",
        "05fc264c4e885de3",
        "b7eb29202c02f00f",
    )
    assert list(result.run.methods) == ["outputs:own der_cifar10 seed 1"]


def test_duplicates_are_reported_and_kept_with_the_result(lab):
    folder = write_steps(lab.folder / "mine")
    step = dict(np.load(folder / "step_0.npz"))
    step["far_x_logits"][:2] = step["test_logits"][:2]
    np.savez(folder / "step_0.npz", **step)
    note = "2 duplicate images in the OOD set x and the test set"
    assert note in lab.command("score", folder, "--results", "results", "--json").err
    assert note in lab.stored()[0].caveats


def test_the_database_in_the_environment_serves_only_with_results(lab, monkeypatch):
    database, folder = lab.folder / "shared.db", write_steps(lab.folder / "mine")
    monkeypatch.setenv("TOOD_BENCH_DB", f"sqlite:///{database}")
    assert lab.command("score", folder, "--json").status == 0
    assert not database.exists()
    assert lab.command("score", folder, "--json", "--results", "results").status == 0
    assert len(Store(lab.results, f"sqlite:///{database}").results()) == 3
    assert not (lab.results / "results.db").exists()
