"""Made-up records in the shape that real runs store. None of these numbers was measured."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr, ndtri

from tood_bench import records
from tood_bench.scoring.facts import SPREAD_QUANTILES
from tood_bench.settings import digest

PAPER = ("energy", "mean_shift", "robust_anchor")
CALIBRATION = {"memory": 200, "source": "train", "selection": "random", "augment": True}
REPAIRS = {"energy": 0.0, "task_max": 0.05, "mean_shift": 0.7, "robust_anchor": 0.65}


@dataclass
class Made:
    """One trained model and one evaluation of it. Equal arguments give equal records."""

    learner: str = "der"
    seed: int = 1
    dataset: str = "cifar10"
    suite: str = "cifar10"
    tasks: int = 3
    near: tuple = ("cifar100",)
    far: tuple = ("mnist", "texture")
    training: dict = field(default_factory=dict)
    calibration: dict = field(default_factory=dict)
    caveats: tuple = ()
    bare: bool = False
    """Like a user's saved outputs: no settings, no progress, and no optional facts."""

    def __post_init__(self):
        self.id = digest([self.learner, self.seed, self.dataset, self.tasks, self.training])
        self.evaluation_id = digest([self.id, self.near, self.far, self.calibration])
        self.sets = {**dict.fromkeys(self.near, "near"), **dict.fromkeys(self.far, "far")}

    def records(self, calibrators=PAPER, checkpoints=None):
        """A calibrator is a name, or a name and its settings. Fewer `checkpoints` leave the run unfinished."""
        steps = range(self.tasks if checkpoints is None else checkpoints)
        made = [*self._plan(), *(records.EvaluationStep(self.evaluation_id, t, self._facts(t)) for t in steps)]
        for each in calibrators:
            name, own = (each, {}) if isinstance(each, str) else each
            own = own if name == "energy" else {"margin": 0.5, "split": 1, **own}
            score_id = digest([self.evaluation_id, name, own])
            made.append(records.Score(score_id, self.evaluation_id, name, _under("calibrator", own), "1"))
            made.append(records.Membership(self.suite, score_id))
            made += [self._step(score_id, t, self._repair(name, own)) for t in steps]
        return made

    def _plan(self):
        trained = {"dataset.tasks": self.tasks, "backbone.name": "resnet32", "training.epochs": 50, "precision": "auto"}
        tested = {"dataset.near": list(self.near), "dataset.far": list(self.far)}
        memory = _under("calibration", CALIBRATION | self.calibration)
        settings = (self.training, tested) if self.bare else (trained | self.training, tested | memory)
        sets = [
            {"name": name, "role": role, "size": 900, "listed": 900, "official": 1000, "fingerprint": "f"}
            for name, role in self.sets.items()
        ]
        yield records.Run(self.id, "continual", self.dataset, self.learner, self.seed, self.tasks, settings[0], {})
        yield records.Evaluation(self.evaluation_id, self.id, settings[1], sets, list(self.caveats))
        if not self.bare:
            started = "2026-01-01T00:00:00+00:00"
            yield records.Progress(self.id, self.tasks, "cpu", "bfloat16", {"torch": "2.11"}, started, started, 90.0)

    def _repair(self, name, own):
        """How much of the confidence gap a calibrator closes."""
        if name == "energy":
            return 0.0
        memory = (CALIBRATION | self.calibration)["memory"]
        usual = REPAIRS.get(name, _random(name).uniform(-0.5, 0.6)) - (own["margin"] - 0.5) ** 2 - 10 / memory
        return usual + _random(self.id, name, own, self.calibration).normal(0, 0.03)

    def _means(self, t, repair):
        """Each seen task's mean score, in units of the scores' sd."""
        age = (t - np.arange(t + 1)) / self.tasks
        gap = _random(self.learner).uniform(0.5, 2.5) * np.sqrt(age) * (1 - repair)
        return 6.5 - gap - 0.5 * t / self.tasks + _random(self.id, t).normal(0, 0.1, t + 1)

    def _ood_means(self):
        return {name: _random(name).uniform(4.2, 4.6) + 0.6 * (role == "near") for name, role in self.sets.items()}

    def _spreads(self, means):
        def spread(mean):
            return {"mean": mean, "sd": 1.0, "quantiles": (mean + ndtri(SPREAD_QUANTILES)).tolist()}

        return {"tasks": list(map(spread, means.tolist())), "ood": {k: spread(v) for k, v in self._ood_means().items()}}

    def _histograms(self, means):
        edges = np.linspace(1, 10, 61)

        def counts(mean):
            return (500 * np.diff(ndtr(edges - mean))).round().astype(int).tolist()

        ood = {name: counts(mean) for name, mean in self._ood_means().items()}
        return {"edges": edges.tolist(), "tasks": list(map(counts, means)), "ood": ood}

    def _facts(self, t):
        means = self._means(t, 0)
        accuracy = 100 * ndtr(means - 5)
        remembered = min((CALIBRATION | self.calibration)["memory"], 500)
        facts = {"accuracy": accuracy.tolist(), "test_images": [500] * (t + 1), "memory_images": remembered}
        facts["energy"] = self._spreads(means)
        if t == self.tasks - 1:
            facts["energy_histograms"] = self._histograms(means)
        if self.bare:
            return facts
        facts["conformal"] = {"coverage": (75 + accuracy / 4).tolist(), "size": (4 - accuracy / 40).tolist()}
        facts["crowding"] = {
            "id_distance": 0.3 + 0.1 * t / self.tasks,
            "ood_distance": {name: 1.5 - mean / 5 - 0.1 * t / self.tasks for name, mean in self._ood_means().items()},
            "auroc": dict.fromkeys(self.sets, 80 - 20 * t / self.tasks),
            "calibrated_auroc": dict.fromkeys(self.sets, 80 - 18 * t / self.tasks),
        }
        if t == self.tasks - 1:
            facts["cka"] = (means / 7.5 + _random(self.id).normal(0, 0.03, t + 1)).tolist()
        return facts

    def _step(self, score_id, t, repair):
        means, cells = self._means(t, repair), {}
        for name, ood in self._ood_means().items():
            auroc, fpr95 = 100 * ndtr((means - ood) / np.sqrt(2)), 100 * ndtr(ood + 1.645 - means)
            cells[name] = np.column_stack([auroc, fpr95, 0.8 * auroc, 50 + auroc / 2]).tolist()
        threshold = float(means.mean() - 1.7)
        facts = {
            "spreads": self._spreads(means),
            "selective": _selective(40 * (t + 1) / self.tasks, 0.5 + repair / 3),
            "selective_with_ood": dict.fromkeys(self.sets, _selective(70, 0.4 + repair / 3)),
            "acceptance": {
                "threshold": threshold,
                "tasks": (100 * ndtr(means - threshold)).tolist(),
                "ood": {name: float(100 * ndtr(mean - threshold)) for name, mean in self._ood_means().items()},
            },
        }
        if t == self.tasks - 1:
            facts["histograms"] = self._histograms(means)
        return records.ScoreStep(score_id, t, cells, facts)


def _selective(error, bend):
    curve = error * np.linspace(0.02, 1, 50) ** bend
    aurc = float(curve.mean())
    return {"aurc": aurc, "excess_aurc": aurc / 2, "rej20_risk": curve[39], "rej20_cov": 80.0, "curve": curve.tolist()}


def _random(*key):
    # The legacy generator's stream is frozen, so golden files hold under any NumPy.
    return np.random.RandomState(int(digest(key)[:8], 16))


def _under(prefix, settings):
    return {f"{prefix}.{key}": value for key, value in settings.items()}


def level(made, **aurocs):
    """Records in which each calibrator has one AUROC in every cell, so that a table can be worked out on paper."""
    made_records = made.records(aurocs)
    wanted = {each.id: aurocs[each.calibrator] for each in made_records if isinstance(each, records.Score)}
    for step in (each for each in made_records if isinstance(each, records.ScoreStep)):
        for cell in (cell for tasks in step.cells.values() for cell in tasks):
            cell[0] = wanted[step.score_id]
    return made_records


def ablation(seed=1):
    """Sweeps of the margin and of the memory's size and source, around the paper's settings."""
    calibrators = ["energy", *(("mean_shift", {"margin": margin}) for margin in (0, 0.5, 1))]
    memories = [{}, {"memory": 50}, {"memory": 1000}, {"source": "held_out"}]
    return [each for m in memories for each in Made(seed=seed, suite="ablations", calibration=m).records(calibrators)]
