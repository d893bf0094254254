import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

from tood_bench import metrics
from tood_bench.calibrators import Calibrator, calibrator
from tood_bench.errors import UserError
from tood_bench.scoring.diagnostics import describe_checkpoint, representation_change
from tood_bench.scoring.scores import score_checkpoint


def energy(arrays, name):
    return logsumexp(arrays[f"{name}_logits"], axis=1)


def of_each_task(values, arrays):
    return [values[arrays["task_of_class"][arrays["test_labels"]] == task] for task in (0, 1)]


def test_each_task_is_compared_with_each_set(arrays, read):
    cells, _ = score_checkpoint(calibrator("energy"), read(arrays), is_last=False)
    for task, own in enumerate(of_each_task(energy(arrays, "test"), arrays)):
        for name, ood in (("a", energy(arrays, "near_a")), ("d", energy(arrays, "far_d"))):
            is_id = np.arange(len(own) + len(ood)) < len(own)
            assert cells[name][task][0] == pytest.approx(100 * roc_auc_score(is_id, np.r_[own, ood]))


def test_abstention_counts_mistakes_and_accepted_ood(arrays, read):
    _, facts = score_checkpoint(calibrator("energy"), read(arrays), is_last=True)
    wrong, test = arrays["test_logits"].argmax(axis=1) != arrays["test_labels"], energy(arrays, "test")
    assert facts["selective"]["excess_aurc"] == pytest.approx(100 * metrics.excess_aurc(wrong, -test))
    mixed = metrics.aurc(np.r_[wrong, np.ones(30)], -np.r_[test, energy(arrays, "far_d")])
    assert facts["selective_with_ood"]["d"]["aurc"] == pytest.approx(100 * mixed)
    assert [sum(counts) for counts in facts["histograms"]["tasks"]] == [60, 40]


def test_the_threshold_comes_from_the_memory(arrays, read):
    _, facts = score_checkpoint(calibrator("energy"), read(arrays), is_last=False)
    threshold = np.sort(energy(arrays, "memory"))[1]
    assert facts["acceptance"]["threshold"] == pytest.approx(threshold)
    shares = [100 * np.mean(task >= threshold) for task in of_each_task(energy(arrays, "test"), arrays)]
    assert facts["acceptance"]["tasks"] == pytest.approx(shares)


def test_permuted_columns_change_no_number(arrays, read):
    order = np.array([1, 2, 4, 0, 3])
    permuted = arrays | {key: arrays[key][order] for key in ("task_of_class", "head_weight", "head_bias")}
    permuted |= {key: value[:, order] for key, value in arrays.items() if key.endswith("_logits")}
    permuted |= {key: np.argsort(order)[value] for key, value in arrays.items() if key.endswith("_labels")}
    both = [read(arrays), read(permuted)]
    first, second = (score_checkpoint(calibrator("robust_anchor"), each, is_last=False)[0] for each in both)
    assert first == second
    first, second = (describe_checkpoint(each, is_last=False) for each in both)
    assert (first["accuracy"], first["conformal"]) == (second["accuracy"], second["conformal"])
    assert first["crowding"]["calibrated_auroc"] == pytest.approx(second["crowding"]["calibrated_auroc"])


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda logits: 0 * logits[:, 0], "the same score"),
        (lambda logits: np.where(logits[:, 0] > 0, np.nan, logits[:, 0]), "test images are NaN"),
        (lambda logits: logits[:, 0] * (np.inf if len(logits) == 30 else 1), "scores of d are NaN or infinite"),
    ],
)
def test_scores_that_say_nothing_fail_the_whole_checkpoint(arrays, read, scores, message):
    class Broken(Calibrator):
        def score(self, responses):
            return scores(responses.logits)

    with pytest.raises(UserError, match=message):
        score_checkpoint(Broken(), read(arrays), is_last=False)


def test_accuracy_is_that_of_the_learners_own_predictions(arrays, read):
    facts = describe_checkpoint(read(arrays | {"test_predictions": np.zeros(100)}), is_last=False)
    assert (facts["accuracy"], facts["test_images"]) == ([0, 50], [60, 40])
    assert "conformal" not in facts


def test_crowding_is_the_distance_to_the_nearest_class_mean(arrays, read):
    memory, ood = (
        arrays[key] / np.linalg.norm(arrays[key], axis=1, keepdims=True)
        for key in ("memory_features", "far_d_features")
    )
    means = np.stack([memory[arrays["memory_labels"] == label].mean(axis=0) for label in range(5)])
    expected = np.linalg.norm(ood[:, None] - means, axis=2).min(axis=1).mean()
    assert describe_checkpoint(read(arrays), is_last=False)["crowding"]["ood_distance"]["d"] == pytest.approx(expected)


def test_representation_change_pairs_each_task_with_its_own_images(arrays, read):
    first, second = of_each_task(arrays["test_features"], arrays)
    assert representation_change([2 * first, 0 * second], read(arrays)) == [pytest.approx(1), None]
