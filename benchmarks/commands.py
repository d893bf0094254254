"""How long the quick commands take, and how a whole run grows at ten times the images, the tasks or the runs."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import ROUNDS, command

SUITE = """
datasets: [{name: noise, train: train, test: test, near: [{name: other, path: other}], tasks: %d, image_size: 8}]
backbone: convnet
training: {epochs: 2, batch_size: 32, lr: 0.01}
learners: [{name: replay, memory: 100, selection: random}]
seeds: %s
"""
SIZES = {"base": (200, 4, 1), "10 x images": (2000, 4, 1), "10 x tasks": (200, 40, 1), "10 x runs": (200, 4, 10)}
"""Training images a class, tasks of two classes, and seeds."""
SPLITS = {"train": 1, "test": 5}
"""By how much each is smaller than the training set."""


def write_suite(folder: Path, images: int, tasks: int, seeds: int) -> Path:
    random = np.random.default_rng(0)
    sets = {f"{split}/{label}": images // share for label in range(2 * tasks) for split, share in SPLITS.items()}
    for name, count in {**sets, "other": images}.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(folder / name / f"{number}.ppm")
    (folder / "suite.yaml").write_text(SUITE % (tasks, list(range(seeds))), encoding="utf-8")
    return folder / "suite.yaml"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", default="data")
    data_root = parser.parse_args().data_root
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOOD_BENCH_CACHE"] = scratch
        for name, sizes in SIZES.items():
            results = Path(scratch, name, "results")
            seconds, memory = command("run", write_suite(results.parent, *sizes), "--results", results)
            print(f"run, {name}: {seconds:.1f} s, {memory:.2f} GB")
        quick = {
            "--help": ["--help"],
            "status": ["status", "--results", results],
            "run cifar100 --dry-run": ["run", "cifar100", "--dry-run", "--data-root", data_root, "--results", results],
        }
        for name, arguments in quick.items():
            print(f"{name}: {statistics.median(command(*arguments)[0] for _ in range(ROUNDS)):.2f} s")
