"""The facts of OpenOOD 1.5's benchmarks (Zhang et al. 2023), and of the bundled digits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tood_bench.settings import spelled

Channels = tuple[float, float, float]
Augmentation = Literal["crop_flip", "imagenet", "resized_crop", "none"]
Interpolation = Literal["bilinear", "bicubic"]

IMAGENET_MEAN: Channels = (0.485, 0.456, 0.406)
IMAGENET_STD: Channels = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Benchmark:
    name: str
    classes: int
    tasks: int
    image_size: int
    mean: Channels
    std: Channels
    augmentation: Augmentation
    near: Mapping[str, int]
    """The official length of each OOD set's list."""
    far: Mapping[str, int]
    splits: Mapping[str, int | None]
    """The same for `train`, `val` and `test`."""
    others: Mapping[str, int] = field(default_factory=dict)
    """OOD lists for developing a method, which no suite uses unless it names them."""
    paper_std: Channels | None = None
    """Where the TOOD authors' code differs from OpenOOD."""

    @property
    def ood(self) -> dict[str, int]:
        return {**self.near, **self.far, **self.others}

    @property
    def lists(self) -> dict[str, int | None]:
        """The official length of every list, where it is known."""
        return {**self.splits, **self.ood}

    def list_file(self, name: str) -> str:
        """The list of a split or an OOD set, relative to the data root."""
        stem = f"{name}_{self.name}" if name in self.splits else name if name in self.others else f"test_{name}"
        return f"benchmark_imglist/{self.name}/{stem}.txt"

    def image_folder(self, name: str) -> str:
        return "images_largescale" if self.name.startswith("imagenet") and name != "textures" else "images_classic"


def _imagenet(name: str, classes: int, splits: Mapping[str, int | None]) -> Benchmark:
    return Benchmark(
        name,
        classes,
        tasks=classes // 10,
        image_size=224,
        mean=IMAGENET_MEAN,
        std=IMAGENET_STD,
        augmentation="imagenet",
        near={"ssb_hard": 49_000, "ninco": 5_879},
        far={"inaturalist": 10_000, "textures": 5_160, "openimage_o": 15_869},
        splits=splits,
        others={"val_openimage_o": 1_763},
    )


_CIFAR_SPLITS = {"train": 50_000, "val": 1_000, "test": 9_000}
_CIFAR_FAR = {"mnist": 70_000, "svhn": 26_032, "texture": 5_640}

OPENOOD = {
    "cifar10": Benchmark(
        "cifar10",
        classes=10,
        tasks=5,
        image_size=32,
        mean=(0.4914, 0.4822, 0.4465),
        std=(0.2470, 0.2435, 0.2616),
        paper_std=(0.2023, 0.1994, 0.2010),
        augmentation="crop_flip",
        near={"cifar100": 9_000, "tin": 7_793},
        far={**_CIFAR_FAR, "places365": 35_195},
        splits=_CIFAR_SPLITS,
        others={"val_tin": 1_000},
    ),
    "cifar100": Benchmark(
        "cifar100",
        classes=100,
        tasks=10,
        image_size=32,
        mean=(0.5071, 0.4867, 0.4408),
        std=(0.2675, 0.2565, 0.2761),
        augmentation="crop_flip",
        near={"cifar10": 10_000, "tin": 6_526},
        far={**_CIFAR_FAR, "places365": 33_773},
        splits=_CIFAR_SPLITS,
        others={"val_tin": 972},
    ),
    "imagenet200": _imagenet("imagenet200", 200, {"train": None, "val": 1_000, "test": 9_000}),
    "imagenet": _imagenet("imagenet", 1000, {"train": 1_281_167, "val": 5_000, "test": 45_000}),
}

DIGITS = Benchmark(
    "digits",
    classes=8,
    tasks=4,
    image_size=8,
    mean=(0.3, 0.3, 0.3),
    std=(0.38, 0.38, 0.38),
    augmentation="none",
    near={"withheld_digits": 354},
    far={"photo_patches": 400},
    splits={"train": 963, "val": 120, "test": 360},
)

BENCHMARKS = {**OPENOOD, "digits": DIGITS}
_ALIASES = {"imagenet1k": "imagenet"}


def benchmark_name(written: str) -> str:
    """The benchmark that a user's spelling means, or that spelling if it means none."""
    name = spelled(written, [*BENCHMARKS, *_ALIASES])
    return _ALIASES.get(name, name)
