"""Suites as users write them. With no data root, a plan has the official lists' sizes."""

from pathlib import Path

import pytest

from tood_bench.calibrators import CALIBRATORS
from tood_bench.errors import UserError
from tood_bench.runner.kinds import load_plan
from tood_bench.suite.document import bundled_suites

CLEAN = """\
datasets:
  - {name: cifar100, tasks: 10}
training: {epochs: 10, lr: 0.001}
learners:
  - icarl
  - {name: der, alpha: 0.2, training: {epochs: 20, drops: [10, 15]}}
calibrators: [energy, mean_shift]
seeds: [1, 2]
"""


@pytest.fixture
def plan(tmp_path):
    def read(text, *settings, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
        return load_plan(str(tmp_path / "mine.yaml"), settings, tmp_path / "no data")

    return read


def ids(plan):
    return [(job.run.id, [each.id for each in job.evaluations], [each.id for each in job.scores]) for job in plan.runs]


def test_only_dataset_learner_and_seed_are_trained(plan):
    jobs = plan(CLEAN).runs
    assert [(job.run.learner, job.run.seed) for job in jobs] == [("icarl", 1), ("der", 1), ("icarl", 2), ("der", 2)]
    assert [score.calibrator for score in jobs[0].scores] == ["energy", "mean_shift"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.001", "1e-3"),
        ("cifar100", "CIFAR-100"),
        ("icarl", "iCaRL"),
        ("name: der", "Name: DER++"),
        ("mean_shift", "Mean Shift"),
        ("learners", "Learners"),
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("datasets:", "\ufeffdatasets:"),
        ("datasets:", "# A title\n---\ndatasets:"),
        ("alpha: 0.2", "alpha: 0.2, beta: 0.5"),
        ("[10, 15]", "[0.75, 0.5]"),
    ],
)
def test_other_spellings_are_the_same_suite(plan, old, new):
    assert ids(plan(CLEAN.replace(old, new))) == ids(plan(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha", "alpah", 'learners[1].alpah is not a setting of "der". Did you mean "alpha"?'),
        ("seeds", "seed", '"seed" is not a key of a suite. Did you mean "seeds"?'),
        ("icarl", "icral", '"icral" is not a learner. Did you mean "icarl"?'),
        ("seeds: [1, 2]", "seeds: [1]\nSeeds: [2]", 'line 9, column 1: "Seeds" is given twice, first on line 8'),
        ("tasks: 10", "tasks: 101", "100 classes cannot fill 101 tasks"),
        ("alpha: 0.2", "memory: 50", "A memory of 50 is too small for 100 classes"),
        ("- icarl", "- {name: bic, memory: 200}", "leaves no image for each"),
        ("seeds:", "calibration: {memory: 50}\nseeds:", "The calibration memory is too small"),
        ("- icarl", "- lwf\ncalibration: {source: replay}\n_rest:", '"lwf" keeps no exemplars'),
        ("epochs: 10", "epochs: yes", "epochs cannot be true or false"),
        ("lr: 0.001", "lr: .nan", "training.lr cannot be"),
        ("[10, 15]", "[10, 25]", "has a drop at epoch 25, but there are only 20 epochs"),
        ("[1, 2]", "[1, 1]", "names a seed twice"),
        ("  - icarl", "\t- icarl", "Indent with spaces"),
        ("[1, 2]", "!!python/object/apply:os.getpid []", "could not determine a constructor"),
        ("[1, 2]", "[" * 5000 + "]" * 5000, "nested more than 20 deep"),
        ("[1, 2]", "[" + "1, " * 100_000 + "]", "too large for a suite"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named(plan, old, new, message):
    with pytest.raises(UserError) as refusal:
        plan(CLEAN.replace(old, new))
    assert message in str(refusal.value)
    assert "mine.yaml: " in str(refusal.value)


def test_aliases_cannot_blow_a_suite_up(plan):
    levels = "".join(f"_{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    with pytest.raises(UserError, match="more than 100,000 values"):
        plan(f"_0: &a0 x\n{levels}{CLEAN}")


def test_every_mistake_is_named_at_once(plan):
    with pytest.raises(UserError, match=r"(?s)taks.*alpah.*enrgy"):
        plan(CLEAN.replace("tasks", "taks").replace("alpha", "alpah").replace("energy", "enrgy"))


def test_set_wins_over_every_entry_and_drops_scale(plan):
    icarl, der = (job.config for job in plan(CLEAN, "training.epochs=4", "seeds=[7]", "learners.memory=300").runs)
    assert (icarl.training.epochs, der.training.epochs, der.seed) == (4, 4, 7)
    assert der.training.drops == [0.5, 0.75]
    assert icarl.learner.settings.memory == der.learner.settings.memory == 300


def test_set_can_name_one_entry_and_keeps_a_chosen_entrys_settings(plan):
    icarl, der = (job.config for job in plan(CLEAN, "learners.der.training.lr=0.5", "seeds=1").runs)
    assert (icarl.training.lr, der.training.lr) == (0.001, 0.5)
    assert ids(plan(CLEAN, "learners=[der]")) == ids(plan(CLEAN))[1::2]


@pytest.mark.parametrize(
    "setting",
    ["trainig.epochs=1", "training.epoch=1", "learners.wa.memory=9", "learners.gamma=1", "learners[-1].memory=900"],
)
def test_a_set_that_matches_nothing_is_an_error(plan, setting):
    with pytest.raises(UserError, match=r"matches nothing|is not a setting"):
        plan(CLEAN, setting)


@pytest.mark.parametrize(
    ("setting", "first_changed"),
    [
        *((setting, 0) for setting in ("training.lr=0.5", "learners.memory=900", "backbone.final_relu=false")),
        *((setting, 0) for setting in ("precision=float32", "datasets.class_order=3", "datasets.tasks=5")),
        *((setting, 0) for setting in ("datasets.train_per_class=100", "datasets.augmentation=none", "seeds=[3]")),
        *((setting, 1) for setting in ("datasets.far=[mnist]", "datasets.ood_limit=10", "datasets.test_per_class=9")),
        *((setting, 1) for setting in ("datasets.preprocessing=openood", "datasets.test_list=openood")),
        *((setting, 1) for setting in ("calibration.memory=900", "calibration.source=held_out")),
        *((setting, 1) for setting in ("calibration.augment=false", "calibration.selection=herding")),
        ("calibrators.margin=0", 2),
        ("name=other", 3),
    ],
)
def test_a_setting_changes_its_own_identity_and_those_below_it(plan, setting, first_changed):
    before, after = ids(plan(CLEAN))[0], ids(plan(CLEAN, setting))[0]
    assert [old != new for old, new in zip(before, after, strict=True)] == [n >= first_changed for n in range(3)]


def test_identities_stay_as_they_were_released(plan):
    """If this fails, users' finished runs would all train again."""
    assert ids(plan(CLEAN))[1] == ("71c85c8889f698ae", ["ca5c6bce8f31a579"], ["e0132dbf4ea62ce8", "8f185cf8484c580f"])
    assert [job.scores[2].id for job in load_plan("demo").runs] == [
        "ba3640dd4df05179",
        "39579593a4b3f84e",
        "4f3d6be84841de00",
        "aaa0cb1a54e1a499",
        "4b95946d6de77089",
    ]
    paper = load_plan(str(Path(__file__).parents[1] / "released/7285d16/cifar10.yaml"), ["seeds=[1]"], Path("no data"))
    assert [job.run.id for job in paper.runs] == [
        "0780d1f1680dacda",
        "160e7ebacb5c047f",
        "01b6b2619dbcc2dd",
        "5c1ea3d2a9c54193",
        "315b3a9f5d47e00d",
    ]


def test_a_list_expands_into_variants_of_one_training(plan):
    job = plan(CLEAN, "calibrators.margin=[0, 0.5, 1]", "calibration.memory=[700, 1000]").runs[0]
    assert (len(job.evaluations), len(job.scores)) == (2, 8)
    assert job.run.id == plan(CLEAN).runs[0].run.id


@pytest.mark.parametrize("name", bundled_suites())
def test_a_bundled_suite_loads_under_its_name(name):
    assert load_plan(name, [], Path("no data")).name == name


@pytest.mark.parametrize(
    ("name", "millions"), [("cifar10", [4.2, 15, 6.5, 8.8, 5]), ("cifar100", [19, 16, 24, 12, 2.5])]
)
def test_the_paper_suites_are_comparable_and_as_large_as_the_released_configs(name, millions):
    jobs = load_plan(name, ["seeds=[1]"], Path("no data")).runs
    assert [sum(job.task_images) / 1e6 for job in jobs] == pytest.approx(millions, rel=0.04)
    assert [job.evaluations[0].caveats for job in jobs] == [[]] * 5


def test_a_shortened_run_says_why_it_is_not_comparable():
    job = load_plan("cifar10", ["training.epochs=1", "datasets.far=[mnist, texture]"], Path("no data")).runs[2]
    assert job.evaluations[0].caveats == ["1 of 50 epochs", "OOD sets left out: places365, svhn"]


def test_the_leaderboard_scores_every_detector_on_the_paper_suites_runs(tmp_path):
    paper, board = (load_plan(name, [], tmp_path) for name in ("cifar10", "leaderboard"))
    assert [each.run.id for each in board.runs] == [each.run.id for each in paper.runs]
    assert {score.calibrator for score in board.runs[0].scores} == set(CALIBRATORS.builtins)


def test_each_paired_run_differs_from_the_shortened_paper_run_in_one_setting(tmp_path):
    full, short = (
        [job.run for job in load_plan(name, ["seeds=[1]"], tmp_path).runs] for name in ("cifar10", "cifar10-pairs")
    )
    paper = {run.learner: run.settings for run in full}

    def changed(run):
        own, original = run.settings, paper[run.learner]
        return sorted({key for key in own | original if own.get(key) != original.get(key)} - {"training.epochs"})

    assert [(run.learner, *changed(run)) for run in short] == [
        ("icarl",),
        ("icarl", "learner.grey_border"),
        ("bic", "training.drops"),
        ("bic", "learner.softmax_over_batch", "training.drops"),
        ("der",),
        ("der", "learner.grey_border"),
        ("der", "training.drops"),
        ("lwf",),
        ("lwf", "training.drops"),
    ]
    # Both of BiC's runs give the paper's epochs 80, 120 and 150 of 170 as shares of two digits.
    assert [run.settings["training.drops"] for run in short if run.learner == "bic"] == [[0.47, 0.7, 0.88]] * 2


def test_the_vit_leaderboard_scores_every_detector_that_needs_no_head_on_the_frozen_runs(tmp_path):
    suite, board = (load_plan(name, [], tmp_path) for name in ("cifar100-vit", "leaderboard-vit"))
    assert [each.run.id for each in board.runs] == [each.run.id for each in suite.runs if not sum(each.task_images)]
    assert board.runs[0].evaluations[0].id == suite.runs[0].evaluations[0].id
    fitting = {name for name in CALIBRATORS.builtins if CALIBRATORS.find(name).load().needs <= {"features"}}
    assert {score.calibrator for score in board.runs[0].scores} == fitting
