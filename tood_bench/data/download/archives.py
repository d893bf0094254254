"""OpenOOD's archives: where each is published, and where its files belong in a data root."""

from dataclasses import dataclass
from pathlib import Path

from tood_bench.data.benchmarks import Benchmark

DOWNLOADS = ".downloads"
"""The one folder of a data root that is ours to clear."""

NAME_FIELD = "{name}"
"""Stands for an archive's name in a mirror's address."""

DRIVE_IDS = {
    "benchmark_imglist": "1lI1j0_fDDvjIt9JlWAw09X8ks-yrR_H1",
    "cifar10": "1Co32RiiWe16lTaiOU6JMMnyUYS41IlO1",
    "cifar100": "1PGKheHUsf29leJPPGuXqzLBMwl8qMF8_",
    "tin": "1PZ-ixyx52U989IKsMA2OT-24fToTrelC",
    "mnist": "1CCHAGWqA1KJTFFswuF9cbhmB-j98Y1Sb",
    "svhn": "1DQfc11HOtB1nEwqS4pWUFp8vtQ3DczvI",
    "texture": "1OSz1m3hHfVWbRdmMwKbUzoU8Hg9UKcam",
    "places365": "1Ec-LRSTf6u5vEctKX9vRp9OA6tqnJ0Ay",
    "imagenet_1k": "1i1ipLDFARR-JZ9argXd2-0a6DXwVhXEj",
    "ssb_hard": "1PzkA-WGG8Z18h0ooL_pDdz9cO-DCIouE",
    "ninco": "1Z82cmvIB0eghTehxOGP5VTdLt7OD3nk6",
    "inaturalist": "1zfLfMvoUD0CUlKNnkk7LgxZZBnTBipdj",
    "openimage_o": "1VUFXnB_z70uHfdgJG2E_pjYOcEgqM7tE",
}


@dataclass(frozen=True)
class Archive:
    name: str
    folder: str
    """What it unpacks into, relative to the data root."""

    @property
    def file_name(self) -> str:
        return f"{self.name}.zip"

    def address(self, mirror: str | None) -> str:
        if mirror:
            if NAME_FIELD in mirror and not mirror.endswith("/"):
                return mirror.replace(NAME_FIELD, self.name)
            return f"{mirror.replace(NAME_FIELD, self.name).rstrip('/')}/{self.file_name}"
        return f"https://drive.google.com/uc?id={DRIVE_IDS[self.name]}"

    def downloaded(self, root: Path) -> Path:
        """In a folder of its own, beside gdown's partial file."""
        return root / DOWNLOADS / self.name / self.file_name

    def fetched_by_hand(self, root: Path) -> Path | None:
        """The second place is where OpenOOD's own script leaves an archive when it is interrupted."""
        places = (root / self.file_name, root / self.folder / self.file_name)
        return next((place for place in places if place.is_file()), None)


LISTS = Archive("benchmark_imglist", "benchmark_imglist")


def archive_of(benchmark: Benchmark, list_name: str) -> Archive | None:
    """The archive with a list's images. None has ImageNet's training set."""
    if list_name not in benchmark.splits:
        name = "texture" if list_name == "textures" else list_name.removeprefix("val_")
    elif not benchmark.name.startswith("imagenet"):
        name = benchmark.name
    elif list_name == "train":
        return None
    else:
        name = "imagenet_1k"
    return Archive(name, f"{benchmark.image_folder(list_name)}/{name}")
