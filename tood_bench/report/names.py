"""How names are shown, ordered and made into file names. Any of them may be a user's own."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from tood_bench.calibrators import catalog as calibrators
from tood_bench.learners import catalog as learners
from tood_bench.settings import digest

DATASETS = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100", "imagenet200": "ImageNet-200", "imagenet": "ImageNet-1K"}
LEARNERS = learners.LEARNERS.titles
CALIBRATORS = calibrators.CALIBRATORS.titles
OOD_SETS = {
    **DATASETS,
    "tin": "Tiny ImageNet",
    "mnist": "MNIST",
    "svhn": "SVHN",
    "texture": "Textures",
    "textures": "Textures",
    "places365": "Places365",
    "ssb_hard": "SSB-hard",
    "ninco": "NINCO",
    "inaturalist": "iNaturalist",
    "openimage_o": "OpenImage-O",
}


def place(name: str, known: Mapping[str, str]) -> tuple[int, str]:
    """A sort key: the paper's order, then the alphabet."""
    return (list(known).index(name) if name in known else len(known), name)


def natural(text: str) -> list[str | float]:
    """A sort key under which `memory=50` comes before `memory=200`."""
    return [float(part) if position % 2 else part for position, part in enumerate(re.split(r"(\d+\.?\d*)", text))]


def qualified(title: str, *details: str) -> str:
    return f"{title} ({', '.join(filter(None, details))})" if any(details) else title


def written(settings: Mapping[str, Any]) -> str:
    """Settings of one group, without the group's name, as in `memory=200, source=train`."""
    return ", ".join(f"{key.partition('.')[2] or key}={value_text(settings[key])}" for key in sorted(settings))


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False).replace('"', "")


def seeds_phrase(seeds: Iterable[int]) -> str:
    ordered = sorted(seeds)
    if len(set(ordered)) < len(ordered):
        return f"{len(ordered)} runs, of {seeds_phrase(set(ordered))} in several class orders"
    if len(ordered) == 1:
        return f"one seed ({ordered[0]})"
    is_range = len(ordered) > 3 and ordered[-1] - ordered[0] == len(ordered) - 1
    listed = f"{ordered[0]} to {ordered[-1]}" if is_range else ", ".join(map(str, ordered))
    return f"{len(ordered)} seeds ({listed})"


def one_line(text: str) -> str:
    """With a space for each line break, control code or invisible mark."""
    return "".join(" " if unicodedata.category(each) in ("Cc", "Cf", "Zl", "Zp") else each for each in text)


def slug(name: str, variant: str = "") -> str:
    """A file name that is safe everywhere. A hash keeps apart the names that had to be changed."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:40].strip("-")
    is_device = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", safe)  # On Windows.
    return (
        safe
        if safe == name != "" and not (variant or is_device)
        else f"{safe}-{digest([name, variant])[:8]}".lstrip("-")
    )
