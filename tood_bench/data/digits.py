"""A benchmark that needs no download, from the real images inside scikit-learn.

The handwritten digits 0 to 7 (Alpaydin and Kaynak, UCI) are ID, 8 and 9 are Near-OOD, and grey patches of
scikit-learn's two sample photographs are Far-OOD. They are laid out as an OpenOOD root, and read like one.
"""

from pathlib import Path

import numpy as np

from tood_bench.data.benchmarks import DIGITS
from tood_bench.data.contents import short_hash
from tood_bench.files import cache_folder, locked, save_arrays, sound_arrays, write_atomically

_PATCH = 32


def digits_root() -> Path:
    root = cache_folder() / "digits"
    with locked(root.with_suffix(".lock")):
        sums = root.with_suffix(".sums")
        if (written := sound_arrays(sums, "hash")) is None or written[0] != _hash_of(root):
            for name, (images, labels) in _sets().items():
                _write(root, name, images, labels)
            save_arrays(sums, hash=_hash_of(root))
    return root


def _hash_of(root: Path) -> np.uint64:
    return np.uint64(short_hash(b"".join(path.read_bytes() for path in sorted(root.rglob("*.*")))))


def _sets() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    from sklearn.datasets import load_digits, load_sample_images

    digits = load_digits()
    images, labels = (digits.images * 255 / 16).round().astype(np.uint8), digits.target
    random = np.random.default_rng(0)
    val, test = (int(DIGITS.splits[name] or 0) // DIGITS.classes for name in ("val", "test"))
    classes = [np.split(random.permutation(np.flatnonzero(labels == c)), [val, val + test]) for c in range(8)]
    rows = dict(zip(("val", "test", "train"), map(np.concatenate, zip(*classes, strict=True)), strict=True))

    photos = np.stack(load_sample_images().images).mean(axis=3)
    corners = random.integers([2, *(np.array(photos.shape[1:]) - _PATCH)], size=(DIGITS.far["photo_patches"], 3))
    patches = np.stack([photos[photo, top : top + _PATCH, left : left + _PATCH] for photo, top, left in corners])
    withheld = images[labels >= DIGITS.classes]
    return {
        **{name: (images[chosen], labels[chosen]) for name, chosen in rows.items()},
        "withheld_digits": (withheld, np.full(len(withheld), -1)),
        "photo_patches": (patches.astype(np.uint8), np.full(len(patches), -1)),
    }


def _write(root: Path, name: str, images: np.ndarray, labels: np.ndarray) -> None:
    from PIL import Image

    folder = root / DIGITS.image_folder(name)
    (folder / name).mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / name / f"{number}.pgm")
    lines = "".join(f"{name}/{number}.pgm {label}\n" for number, label in enumerate(labels))
    write_atomically(root / DIGITS.list_file(name), lines.encode())
