"""OpenCIL's conventions, and its detectors that train a copy of the head."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score, roc_curve

import tood_bench
from tood_bench.calibrators import calibrator
from tood_bench.continual import head_copy
from tood_bench.outputs import Labelled
from tood_bench.report import load_cells
from tood_bench.report.continual.published import published_accuracy
from tood_bench.runner import load_checkpoint
from tood_bench.runner.kinds import load_plan
from tood_bench.runner.opening import open_run

OPENCIL = {"ood_share": "growing", "id_images": "pooled", "fpr_positive": "id"}
TRAINED = [{"name": name, "epochs": 2, "batch_size": 16, "lr": 0.01} for name in ("ber", "logit_norm")]


def test_the_conventions_give_opencils_numbers_and_every_table_states_them(lab):
    lab.suite(datasets=[lab.dataset(**OPENCIL)], calibrators=["energy"], learners=["finetune"])
    lab.run()
    aurocs, rates = [], []
    for checkpoint in range(3):
        opened = open_run("suite.yaml", "finetune", checkpoint=checkpoint, settings=["datasets.ood_share=whole"])
        outputs = opened.evaluator.outputs(opened.features, opened.evaluation, with_model=False)
        known, unknown = (calibrator("energy")(each) for each in (outputs.test, outputs.ood[1].responses))
        scores = np.concatenate([known, unknown[: 6 * (checkpoint + 1)]])
        is_id = np.arange(len(scores)) < len(known)
        false, true, _ = roc_curve(is_id, scores)
        aurocs.append(100 * roc_auc_score(is_id, scores))
        rates.append(100 * false[np.argmax(true >= 0.95)])
    (result,) = lab.stored()
    assert result.summary["avg_inc_auroc_far"] == pytest.approx(np.mean(aurocs))
    assert result.summary["avg_inc_fpr95_id_positive_far"] == pytest.approx(np.mean(rates))
    assert set(load_cells().filter(like="fpr")) == {"fpr95_id_positive"}
    assert not {"avg_inc_fpr95", "ood_forgetting"} & set(result.summary)
    assert lab.command("report").status == 0
    tables = {file.stem: file.read_text("utf-8") for file in lab.folder.glob("reports/tables/**/*.md")}
    assert "ID positive" in tables["fpr95"]
    assert all(each in text for text in tables.values() for each in ("share grows", "is pooled", "ID as positive"))


def test_a_convention_is_another_evaluation_of_the_same_training(lab):
    lab.suite(datasets=[lab.dataset(), *(lab.dataset(**{key: its}) for key, its in OPENCIL.items())])
    (planned,) = load_plan("suite.yaml", [], lab.folder).runs
    assert len({each.id for each in planned.evaluations}) == 4
    assert "cannot grow" in lab.refusal("--set", "datasets.ood_limit=2")


def test_bers_loss():
    new = Labelled(torch.tensor([[30.0, 0], [0, 10]]), torch.tensor([0, 1]))
    old = Labelled(torch.tensor([[0.0, 20], [40, 0]]), torch.tensor([1, 1]))
    torch.manual_seed(1)
    order, share = torch.randperm(2), torch.rand(())
    assert order.tolist() == [1, 0]
    mixed, blended = share * new.images + (1 - share) * new.images[order], 0.998 * old.images + 0.002 * new.images
    low = [((27 - each.logsumexp(1)).clamp(min=0) ** 2).mean() for each in (new.images, blended)]
    first = F.cross_entropy(*new) + 0.1 * (low[0] + ((mixed.logsumexp(1) - 5).clamp(min=0) ** 2).mean())
    for replayed, expected in ((None, first), (old, first + F.cross_entropy(blended, old.labels) + 0.1 * low[1])):
        torch.manual_seed(1)
        torch.testing.assert_close(calibrator("ber").loss(lambda images: images, new, replayed), expected)


def test_logit_norms_loss():
    new, old = (Labelled(torch.tensor([row]), torch.tensor([0])) for row in ([3.0, 4], [60.0, 80]))
    loss = calibrator("logit_norm").loss(lambda images: images, new, old)
    assert loss == pytest.approx(2 * np.log1p(np.exp((0.8 - 0.6) / 0.04)))


def test_a_copy_is_trained_once_apart_from_the_memory_and_changes_nothing_else(lab, monkeypatch):
    pupils, stages = [], head_copy._Pupil.stages
    monkeypatch.setattr(head_copy._Pupil, "stages", lambda pupil: pupils.append(pupil) or stages(pupil))
    lab.run("--results", "without")
    lab.suite(calibrators=[*TRAINED, "energy", "mean_shift"])
    lab.run()
    assert len(lab.rows()) == 4
    assert lab.rows("without").items() <= lab.rows().items()
    assert len(pupils) == 2 * 3
    last, memory = pupils[-1], load_checkpoint("suite.yaml", "der")
    assert not {*last.images, *last.exemplars} & {*memory.responses.images.rows}
    assert set(last.data.labels[last.images]) == {4, 5}
    assert last.data.labels[last.exemplars].max() < 4
    assert not np.allclose(last.head.weight.detach(), memory.head.weight)

    tood_bench.package("suite.yaml", "der", "model.tood", calibrator="ber", device="cpu")
    accepted = [each.accepted for each in tood_bench.Model("model.tood", device="cpu").predict(lab.colours / "test")]
    summary = next(each.summary for each in lab.stored() if each.score.calibrator == "ber")
    assert 100 * np.mean(accepted) == pytest.approx(summary["final_accepted_id"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"calibration": {"memory": 30, "source": "replay"}, "learners": ["wa"]}, "cannot set its threshold"),
        ({"calibration": {"memory": 48}}, "no images of task 0"),
        ({"learners": ["simple_cil"]}, 'needs a linear head, and "simple_cil" has none'),
    ],
)
def test_what_leaves_no_head_to_train_is_refused(lab, keys, message):
    lab.suite(calibrators=TRAINED, **keys)
    assert message in " ".join(lab.refusal().split())


@pytest.mark.parametrize(
    ("suite", "settings", "finals"),
    [
        ("cifar100-vit", [], ["83.4", "87.0", "89.0", None, "92.2", "91.53", "83.83"]),
        ("cifar100-vit", ["datasets.centre_crop=true"], ["81.28", None, None, None, None, "91.53", "83.83"]),
        ("pycil-cifar100", [], ["49.5", "50.8", "52.3", "61.5", "58.6", "41.0", "23", None]),
        ("cifar100", [], [None] * 5),
    ],
)
def test_published_accuracies_go_with_their_own_protocol(tmp_path, suite, settings, finals):
    runs = [each.run for each in load_plan(suite, ["seeds=[1]", *settings], tmp_path).runs]
    found = [published_accuracy(run.dataset, run.learner, run.settings) for run in runs]
    assert [each and each["final"] for each in found] == finals
