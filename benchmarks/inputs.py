"""Generated images, outputs and tables. Speed does not depend on what they show."""

from pathlib import Path

import numpy as np
from PIL import Image

from tood_bench.outputs import Head, Memory, Responses


def image_sets(folder: Path, train: int, test: int, ood: int, shape: tuple[int, int] = (32, 32)) -> dict[str, object]:
    """A dataset entry of ten classes in five tasks, with so many images of each class, and so many that are OOD."""
    folder, random = folder / f"images-{train}-{test}-{ood}-{shape[0]}", np.random.default_rng(0)
    counts = {f"{split}/{label}": count for split, count in (("train", train), ("test", test)) for label in range(10)}
    for name, count in {} if folder.exists() else (counts | {"ood": ood}).items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            # Smooth shapes under some grain compress, and so decode, about as a photograph does.
            coarse = Image.fromarray(random.integers(256, size=(12, 12, 3), dtype=np.uint8)).resize(shape)
            pixels = np.asarray(coarse) * 0.85 + random.integers(38, size=(shape[1], shape[0], 1))
            suffix = "jpg" if max(shape) > 64 else "png"
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.{suffix}", quality=90)
    paths = {split: str(folder / split) for split in ("train", "test")}
    return {
        "name": "generated",
        **paths,
        "near": [{"name": "ood", "path": str(folder / "ood")}],
        "tasks": 5,
        "image_size": 32,
    }


class Model:
    """Features around a mean for each class, under a linear head."""

    def __init__(self, classes: int, width: int, tasks: int, seed: int = 0) -> None:
        self.random, self.task_of_class = np.random.default_rng(seed), np.arange(classes) * tasks // classes
        self.means = np.abs(self.random.standard_normal((classes, width), np.float32))
        self.head = Head(8 * (self.means - self.means.mean()) / width, np.full(classes, 3, np.float32))

    def responses(self, labels: np.ndarray, strength: float = 1) -> Responses:
        noise = self.random.standard_normal((len(labels), self.means.shape[1]), np.float32)
        features = (strength * self.means[labels] + noise).clip(min=0)
        return Responses(self.head(features), features)

    def memory(self, images: int) -> Memory:
        labels = np.arange(images) % len(self.means)
        return Memory(self.responses(labels), labels, self.task_of_class, self.head)


def saved_outputs(folder: Path, classes: int, tasks: int, images: int) -> Path:
    """What `score` reads, with so many test images and as many OOD ones."""
    (folder := folder / f"outputs-{classes}-{images}").mkdir()
    for task in range(tasks):
        model = Model(classes * (task + 1) // tasks, 64, task + 1)
        memory, labels = model.memory(max(200, 7 * classes)), np.arange(images) % len(model.means)
        arrays = {"task_of_class": model.task_of_class, "memory_labels": memory.labels, "test_labels": labels}
        sets = {"memory": memory.responses, "test": model.responses(labels), "near_other": model.responses(labels, 0.3)}
        for name, responses in sets.items():
            arrays |= {f"{name}_logits": responses.logits, f"{name}_features": responses.features}
        np.savez(folder / f"step_{task}.npz", **arrays)
    return folder


def table(folder: Path, rows: int) -> dict[str, object]:
    """A regression's dataset entry, with eight features."""
    random, path = np.random.default_rng(0), folder / f"table-{rows}.csv"
    x = random.normal(size=(rows, 8))
    values = np.column_stack([x, np.sin(x).sum(axis=1) + random.normal(0, 0.3, rows)])
    np.savetxt(path, values, "%.5f", ",", header="a,b,c,d,e,f,g,h,y", comments="")
    return {"name": "generated", "file": str(path), "target": "y", "shift": "a"}
