"""Small made-up runs whose every number says which training it came from."""

from dataclasses import dataclass

from tood_bench import records
from tood_bench.runs.checkpoints import save_checkpoint
from tood_bench.runs.folder import RunFolder

SETS = [
    {"name": name, "role": role, "size": 9, "listed": 9, "official": None, "fingerprint": "f"}
    for name, role in (("tin", "near"), ("mnist", "far"))
]


@dataclass
class Sample:
    learner: str = "der"
    seed: int = 1
    weights: str = "abc"
    """A letter for each trained checkpoint, of three. Its cells' AUROC is that letter's code."""
    calibrators: tuple = ("energy",)
    version: str = "1"
    suite: str = "main"
    day: int = 1

    @property
    def id(self):
        return f"{self.learner}-{self.seed}-{self.version}"

    @property
    def versions(self):
        return {f"learner:{self.learner}": self.version, **{f"calibrator:{name}": "1" for name in self.calibrators}}

    def plan(self):
        methods = {f"learner:{self.learner}": self.version}
        yield records.Run(self.id, "continual", "cifar10", self.learner, self.seed, 3, {"training.lr": 0.1}, methods)
        yield records.Evaluation(f"{self.id}/test", self.id, {"calibration.memory": 200}, SETS, ["made up: α"])
        for name in self.calibrators:
            yield records.Score(f"{self.id}/{name}", f"{self.id}/test", name, {"calibrator.margin": 0.5}, "1")
            yield records.Membership(self.suite, f"{self.id}/{name}")

    def post(self, number):
        """What a worker posts after one checkpoint."""
        weights, started = list(self.weights[: number + 1]), f"2026-01-{self.day:02}T00:00:00+00:00"
        yield records.Progress(self.id, number + 1, "cpu", "float32", {"torch": "2"}, started, None, 75, 2**40, weights)
        yield records.EvaluationStep(f"{self.id}/test", number, {"weights": weights[-1]}, 0.5)
        row = [[float(ord(weights[-1])), 0.1 + 0.2, 100 / 3, float(task)] for task in range(number + 1)]
        for name in self.calibrators:
            yield records.ScoreStep(f"{self.id}/{name}", number, {"mnist": row, "tin": row}, {"weights": weights[-1]})

    def posts(self):
        return [record for number in range(len(self.weights)) for record in self.post(number)]

    def into(self, store):
        store.write([*self.plan(), *self.posts()], self.versions)
        return store

    def save_checkpoints(self, results):
        folder = RunFolder(results, self.id)
        folder.path.mkdir(parents=True, exist_ok=True)
        for task in range(len(self.weights)):
            save_checkpoint(folder.checkpoint(task), {"progress": {"weights": list(self.weights[: task + 1])}})
        return folder


def trainings(store):
    """For each finished result, the letter of the weights behind each checkpoint. All tables must agree on it."""
    found = {}
    for result in store.results():
        measured = result.measurements
        letters = [chr(int(auroc)) for auroc in measured.cells["tin"][:, 0, 0]]
        assert letters == result.progress.weights
        assert measured.score_facts == measured.evaluation_facts == [{"weights": letter} for letter in letters]
        found[result.score.id] = "".join(letters)
    return found


def states(store):
    return {entry.score.id: entry.state for entry in store.entries()}


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
