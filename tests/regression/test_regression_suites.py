import subprocess
import sys

import pytest

from tood_bench.errors import UserError
from tood_bench.runner.kinds import load_plan


def jobs(*settings, suite="regression"):
    return load_plan(suite, settings).runs


def one(*settings):
    (job,) = jobs("datasets=[synthetic]", "learners=[swag]", "seeds=[1]", *settings)
    return job


def test_the_default_suite():
    planned = jobs()
    assert len({job.run.id for job in planned}) == 2 * 5 * 10
    assert {(job.run.dataset, job.config.training.width) for job in planned} == {("synthetic", 32), ("diabetes", 64)}
    assert [score.calibrator for score in planned[0].scores] == ["uncertainty", "mahalanobis", "kde"]


def test_identities_are_pinned():
    assert (one().run.id, one().scores[0].id) == ("32b409c7894b1a42", "fc61291d4e6bba39")


def test_whatever_changes_a_result_changes_its_identity_and_its_settings():
    changes = [
        "name=same",
        "training.epochs=5",
        "training.lr=0.1",
        "training.width=8",
        "training.validation=0",
        "learners.scale=1",
        "datasets.test_rows=50",
        "datasets.protocol=original",
    ]
    runs = [one(change).run for change in changes]
    assert len({run.id for run in runs}) == len({str(run.settings) for run in runs}) == len(changes)
    assert runs[0].id == one("learners.SWAG.Scale=0.5").run.id != one("seeds=[2]").run.id
    wider = one("calibrators.kde.bandwidth=2")
    assert wider.run == one().run
    assert [new == old for new, old in zip(wider.scores, one().scores, strict=True)] == [True, True, False]


def test_set_wins_over_a_datasets_own_values():
    planned = jobs("seeds=[7]", "training.epochs=2", "learners=[swag]", "learners.rank=3", suite="regression-reference")
    found = [
        (job.run.seed, job.config.training.epochs, job.config.training.width, job.config.learner.settings.changed())
        for job in planned
    ]
    assert found == [(7, 2, 32, {"draws": 12, "rank": 3}), (7, 2, 64, {"draws": 10, "rank": 3})]


def test_set_can_mean_one_dataset_or_one_position():
    planned = jobs("datasets.diabetes.training.lr=0.5", "learners[1].members=4", suite="regression-reference")
    assert [job.config.training.lr for job in planned] == [0.01] * 5 + [0.5] * 5
    assert [job.run.settings.get("learner.members") for job in planned] == [3, 4, None, None, None] * 2


def test_a_list_sweeps_a_setting():
    planned = jobs("datasets=[synthetic]", "seeds=[1]", "learners=[{name: mc_dropout, dropout: [0.1, 0.2]}]")
    assert [job.run.settings["learner.dropout"] for job in planned] == [0.1, 0.2]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("kind=regresion", 'Did you mean "regression"'),
        ("backbone=resnet32", "matches nothing"),
        ("training=5", "should be a mapping"),
        ("training.epocs=1", 'Did you mean "epochs"'),
        ("training.epochs=0", "epochs cannot be 0"),
        ("learners=[swagg]", 'Did you mean "swag"'),
        ("learners.swag.members=3", "matches nothing"),
        ("learners.members=1", "members cannot be 1"),
        ("calibrators=[energy]", "is not a detector"),
        ("datasets=[diabetis]", 'Did you mean "diabetes"'),
        ("datasets=[{name: diabetes, file: mine.csv}]", "another name"),
        ("datasets.diabetes.train_rows=300", "come to 542, but it has 442"),
        ("datasets.calibration_rows=8", "calibration_rows cannot be 8"),
        ("seeds=[1, 1]", "twice"),
    ],
)
def test_a_mistake_is_named(setting, message):
    with pytest.raises(UserError, match=message):
        jobs(setting)


def test_a_dry_run_imports_no_torch(tmp_path):
    code = (
        "import sys\nfrom tood_bench.cli import main\n"
        "try: main(['run', 'regression-reference', '--dry-run'])\nfinally: assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "10 runs for 30 results, 0 done" in done.stdout
    assert not list(tmp_path.iterdir())
