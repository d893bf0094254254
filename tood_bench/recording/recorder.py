"""Writes what `score` reads, from a model that other code trains."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import ConcatDataset, DataLoader, Dataset

from tood_bench.calibrators.numerics import softmax
from tood_bench.continual.saved import VALIDATION
from tood_bench.errors import UserError, located, some
from tood_bench.files import atomic, file_digest
from tood_bench.outputs import Floats, Integers
from tood_bench.recording.conditions import conditions_of
from tood_bench.recording.data import Columns, SuiteData
from tood_bench.recording.forward import Forward, SeenOutputs, undisturbed
from tood_bench.recording.head import find_head, watched
from tood_bench.recording.manifest import Manifest
from tood_bench.scoring.saved import checked_step
from tood_bench.scoring.saved.files import numbered_files
from tood_bench.scoring.saved.sampling import evenly

PROBED_IMAGES = 16


class Recorder:
    """Call `record` after each task. `data_options`, such as `seed` and `transform`, are those of `SuiteData`.

    A folder that already has steps needs `resume`, to go on after them, or `overwrite`.
    """

    def __init__(
        self,
        suite: str | Path,
        out: str | Path,
        *,
        learner: str | None = None,
        batch_size: int = 128,
        workers: int = 0,
        raw_logits: bool = False,
        resume: bool = False,
        overwrite: bool = False,
        **data_options: Any,
    ) -> None:
        self.out, self.raw_logits = Path(out).resolve(), raw_logits
        self.batch_size, self.workers = batch_size, workers
        if batch_size < 1 or workers < 0:
            raise UserError("batch_size must be at least 1, and workers at least 0.")
        if resume and overwrite:
            raise UserError("Give resume or overwrite, not both.")
        if self.out.is_dir() and numbered_files(self.out) and not (resume or overwrite):
            raise UserError(f"{out} already has steps. Choose another folder, or pass resume=True or overwrite=True.")
        self.data = SuiteData(suite, **data_options)
        tested = self.data.sets.evaluation.dataset
        self.manifest = Manifest(
            dataset=tested.name,
            learner=learner or self.out.name,
            seed=self.data.seed,
            is_shuffled=tested.settings.class_order == "shuffled",
            has_own_transform=self.data.transform is not None,
            conditions=conditions_of(self.data.sets),
        )
        self.out.mkdir(parents=True, exist_ok=True)  # A path that cannot be written should not wait for a task.
        if resume and numbered_files(self.out):
            self.manifest.steps = self._earlier_steps()

    @property
    def next_task(self) -> int:
        return len(self.manifest.steps)

    def record(
        self,
        model: nn.Module,
        forward: Forward | None = None,
        *,
        task: int | None = None,
        columns: Columns | None = None,
        classes: Iterable[int] | None = None,
    ) -> list[float]:
        """Write the step of `task`, by default the next, and give the accuracy on each seen task, in percent.

        `forward` stands in for calling the model. `classes` are the labels just learned, to check against the suite.
        """
        task = self.next_task if task is None else task
        self.check_task(task, classes)
        if not isinstance(model, nn.Module):
            raise UserError(f"The model must be a torch.nn.Module, not {type(model).__name__}. See forward=.")
        # Hooks would fire once for each replica.
        called = model.module if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel) else model
        outputs = SeenOutputs(model, forward or called, self._seen_columns(task, columns))
        with undisturbed(model):
            tests = ConcatDataset[Any]([self.data.test(seen) for seen in range(task + 1)])
            arrays = self._arrays(outputs, task, {"test": tests, **self.data.ood()})
            if self.data.sets.evaluation.tuned:
                _save(
                    self.out / VALIDATION / f"step_{task}.npz", self._arrays(outputs, task, self.data.validation(task))
                )
        with located(f"Task {task}"):
            step = checked_step({key.lower(): values for key, values in arrays.items()}, task).outputs
        self._write(task, arrays)
        is_right = step.test_predictions == step.test_labels
        return [100 * float(is_right[step.test_tasks == seen].mean()) for seen in range(task + 1)]

    def check_task(self, task: int, classes: Iterable[int] | None) -> None:
        """Refuses a task that cannot be recorded now, or whose labels are not the suite's."""
        expected = sorted(self.data.classes(task))
        if task > self.next_task:
            raise UserError(f"Task {task} cannot be recorded before task {self.next_task}.")
        if classes is not None and (given := sorted(set(map(int, classes)))) != expected:
            raise UserError(
                f"Task {task} trains on the labels {some(given, 12)}, but the suite's has {some(expected, 12)}. "
                "Give both the same tasks and class order."
            )

    def _seen_columns(self, task: int, columns: Columns | None) -> Integers:
        """The model's column of each seen class, in the order of the stream."""
        columns, order = self.data.columns if columns is None else columns, self.data.class_order
        if columns is None and order != list(range(len(order))):
            raise UserError(
                'The suite reorders the classes, so say how the model numbers its columns: columns="label", '
                '"arrival", or the label of each column.'
            )
        labels, seen = self.data.column_labels(columns), order[: self.data.stream.seen(task)]
        if absent := sorted(set(seen) - set(labels)):
            raise UserError(f"columns has no column for label {some(absent)}, which the suite has seen by task {task}.")
        return np.array([labels.index(label) for label in seen])

    def _arrays(self, outputs: SeenOutputs, task: int, tested: Mapping[str, Any]) -> dict[str, Any]:
        memory, tests = self.data.memory(task), getattr(tested["test"], "datasets", [tested["test"]])
        probe = [memory[row] for row in evenly(len(memory), PROBED_IMAGES)]
        shape = getattr(probe[0][0], "shape", None)
        layer, head = find_head(outputs, _stacked(probe, shape))

        labels = np.array(self.data.column_labels(self.data.columns))
        column = {label: at for at, label in enumerate(self.data.class_order)}
        targets = {"memory": memory.targets, "test": [target for each in tests for target in each.targets]}
        arrays: dict[str, Any] = {
            f"{name}_labels": np.array([column[label] for label in labels[at]]) for name, at in targets.items()
        }
        arrays |= {"task_of_class": self.data.stream.task_of_class(task), "raw_logits": np.array(self.raw_logits)}
        if head:
            arrays |= {"head_weight": head.weight, "head_bias": head.bias}
        sets: dict[str, Dataset[Any]] = {"memory": memory, **tested}
        for name, images in sets.items():
            answers = self._answers(outputs, layer, images, shape)
            if (scores := answers.pop("class_scores", None)) is not None and name in targets:
                answers["probabilities"] = softmax(scores.astype(np.float64))
            arrays |= {f"{name}_{key}": values for key, values in answers.items()}
        return arrays

    def _answers(
        self, outputs: SeenOutputs, layer: nn.Module | None, images: Dataset[Any], shape: Any
    ) -> dict[str, Floats]:
        parts, collate = [], partial(_stacked, shape=shape)
        with watched([] if layer is None else [layer]) as inputs:
            for batch in DataLoader(images, self.batch_size, num_workers=self.workers, collate_fn=collate):
                parts.append(outputs(batch) | ({} if layer is None else {"features": inputs.pop(layer)}))
        return {key: np.concatenate([part[key] for part in parts]) for key in sorted(parts[0])}

    def _write(self, task: int, arrays: dict[str, Any]) -> None:
        path = self.out / f"step_{task}.npz"
        if not numbered_files(self.out):  # So that a first step never stands without a manifest.
            self.manifest.write(self.out)
        _save(path, arrays)
        self.manifest.steps[task:] = [file_digest(path)]
        self.manifest.write(self.out)
        for number, other in numbered_files(self.out):  # Later steps came from another training.
            if number >= task and other != path:
                other.unlink()

    def _earlier_steps(self) -> list[str]:
        earlier, ours = Manifest.read(self.out), self.manifest
        if earlier is None:
            raise UserError(f"{self.out} has steps that no Recorder wrote, so it cannot be resumed.")
        differences = earlier.conditions.differences(ours.conditions)
        if (earlier.seed, earlier.has_own_transform) != (ours.seed, ours.has_own_transform):
            differences.insert(0, "the seed, or whether there is a transform")
        if differences:
            raise UserError(f"{self.out} cannot be resumed, since it differs in {'; '.join(differences)}.")
        return earlier.steps


def _save(path: Path, arrays: dict[str, Any]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def _stacked(pairs: Sequence[tuple[Any, int]], shape: Any) -> torch.Tensor:
    """OOD images come in other sizes than ID ones, which a model with pooling would accept in silence."""
    images = [image for image, _ in pairs]
    if not all(isinstance(image, torch.Tensor) and image.shape == shape for image in images):
        raise UserError("The transform must give tensors of one shape: resize to a fixed size, then use ToTensor.")
    return torch.stack(images)
