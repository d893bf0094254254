"""Scores and stores ImageNet's last checkpoint at full scale, from generated outputs."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from tood_bench.calibrators.catalog import PAPER_CALIBRATORS, calibrator
from tood_bench.data.benchmarks import OPENOOD
from tood_bench.outputs import Head, Memory, OodSet, Outputs, Responses
from tood_bench.records import Evaluation, EvaluationStep, Run, Score, ScoreStep
from tood_bench.scoring.diagnostics import describe_checkpoint
from tood_bench.scoring.scores import score_checkpoint
from tood_bench.store import Store

CLASSES, TASKS, WIDTH = 1000, 100, 512


def generated_outputs() -> Outputs:
    random, benchmark = np.random.default_rng(0), OPENOOD["imagenet"]
    head = Head(random.standard_normal((CLASSES, WIDTH), np.float32) / WIDTH**0.5, np.zeros(CLASSES, np.float32))

    def responses(count: int, labels: np.ndarray | None = None) -> Responses:
        features = random.standard_normal((count, WIDTH), np.float32)
        features += 0 if labels is None else 4 * head.weight[labels]
        return Responses(head(features), features)

    def probabilities(of: Responses) -> np.ndarray:
        powers = np.exp(of.logits, dtype=np.float64)
        return np.divide(powers, powers.sum(axis=1, keepdims=True), out=powers)

    remembered, labels = np.arange(7 * CLASSES) % CLASSES, np.arange(50_000) % CLASSES
    memory = Memory(responses(len(remembered), remembered), remembered, np.arange(CLASSES) * TASKS // CLASSES, head)
    test = responses(len(labels), labels)
    ood = [
        OodSet(name, group, responses(size))
        for group in ("near", "far")
        for name, size in getattr(benchmark, group).items()
    ]
    predictions = test.logits.argmax(axis=1)
    return Outputs(memory, test, labels, tuple(ood), predictions, probabilities(test), probabilities(memory.responses))


if __name__ == "__main__":
    outputs = generated_outputs()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        store.write([Run("run", "continual", "imagenet", "der", 1, TASKS, {}, {}), Evaluation("e", "run", {}, [], [])])
        store.write(Score(name, "e", name, {}, "1") for name in PAPER_CALIBRATORS)
        start = time.perf_counter()
        steps = [
            ScoreStep(name, TASKS - 1, *score_checkpoint(calibrator(name), outputs, is_last=True))
            for name in PAPER_CALIBRATORS
        ]
        store.write([*steps, EvaluationStep("e", TASKS - 1, describe_checkpoint(outputs, is_last=True))])
        seconds = time.perf_counter() - start
    cells = sum(len(tasks) for step in steps for tasks in step.cells.values())
    ood, peak = sum(len(each.responses) for each in outputs.ood), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{len(outputs.test):,} ID and {ood:,} OOD images, {cells:,} cells: {seconds:.1f} s, {peak / 1e6:.2f} GB")
