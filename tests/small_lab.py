"""A working folder with a suite that runs in a second, and the command line to run it with."""

import csv
import io
from dataclasses import dataclass

import numpy as np
import yaml
from PIL import Image

from tood_bench.cli import main
from tood_bench.store import Store

COLOURS = np.array([(220, 30, 30), (30, 220, 30), (30, 30, 220), (220, 220, 30), (220, 30, 220), (30, 220, 220)])


def write_colours(folder):
    """Six classes of noisy colour. Grey is Near-OOD, and noise is Far-OOD."""
    random = np.random.default_rng(0)
    sizes = {"train": 24, "test": 8, "val": 6}
    sets = {
        f"{split}/{label}": (size, colour, 25) for split, size in sizes.items() for label, colour in enumerate(COLOURS)
    }
    for name, (size, colour, noise) in {**sets, "grey": (20, 125, 25), "noise": (20, 125, 150)}.items():
        (folder / name).mkdir(parents=True)
        for number, pixels in enumerate(random.normal(colour, noise, (size, 8, 8, 3)).clip(0, 255)):
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


@dataclass
class Answer:
    status: int
    out: str
    err: str


class Lab:
    def __init__(self, folder, colours, capture):
        self.folder, self.colours, self.capture = folder, colours, capture
        self.results = folder / "results"
        self.suite()

    def dataset(self, **settings):
        splits = {split: str(self.colours / split) for split in ("train", "test", "val")}
        ood = {group: [self.ood(name)] for group, name in (("near", "grey"), ("far", "noise"))}
        return {"name": "colours", "tasks": 3, "image_size": 8, **splits, **ood, **settings}

    def ood(self, name):
        return {"name": name, "path": str(self.colours / name)}

    def suite(self, **keys):
        document = {
            "datasets": [self.dataset()],
            "backbone": "convnet",
            "precision": "float32",
            "training": {"epochs": 2, "batch_size": 16, "lr": 0.05},
            "learners": [{"name": "der", "memory": 30}],
            "calibration": {"memory": 36},
            "calibrators": ["energy", "mean_shift"],
        }
        (self.folder / "suite.yaml").write_text(yaml.safe_dump(document | keys))

    def pretrained_suite(self, seed=0, **keys):
        """On a tiny transformer, whose made-up weights are in the folder `weights`."""
        import timm
        import torch
        from safetensors.torch import save_file

        torch.manual_seed(seed)
        (self.folder / "weights").mkdir(exist_ok=True)
        save_file(timm.create_model("test_vit").state_dict(), self.folder / "weights" / "model.safetensors")
        backbone = {"name": "timm:test_vit", "weights": "weights"}
        self.suite(**{"datasets": [self.dataset(image_size=16)], "backbone": backbone} | keys)

    def command(self, *arguments):
        self.capture.readouterr()
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            return Answer(stop.code or 0, *self.capture.readouterr())
        raise AssertionError("The command did not exit.")

    def attempt(self, *arguments):
        return self.command("run", "suite.yaml", "--device", "cpu", *arguments)

    def run(self, *arguments):
        answer = self.attempt(*arguments)
        assert answer.status == 0, answer.err
        return answer

    def refusal(self, *arguments):
        """The message of a run that must be refused before it has made anything."""
        answer = self.attempt(*arguments)
        assert answer.status == 1, answer.err
        assert not self.results.exists()
        return answer.err

    def export(self, results="results"):
        return list(csv.DictReader(io.StringIO(self.command("export", "--results", results).out)))

    def stored(self, results="results"):
        return Store.existing(self.folder / results).results()

    def rows(self, results="results"):
        """Every stored number but the times, to the last bit."""
        return {
            result.score.id: (
                result.progress.weights,
                result.progress.train_images,
                {name: cells.tobytes() for name, cells in result.measurements.cells.items()},
                result.measurements.evaluation_facts,
                [facts | {"seconds": None} for facts in result.measurements.score_facts],
            )
            for result in self.stored(results)
        }
