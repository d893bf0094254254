import json

import numpy as np
import pytest

from tood_bench.report.continual.grid import grids


def test_score_gives_the_known_answers(lab, golden):
    answer = lab.command("score", golden / "der_cifar10", "--json")
    scored, expected = json.loads(answer.out), json.loads((golden / "expected.json").read_text())
    assert list(scored) == [*expected, "neighbour_anchor"]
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
