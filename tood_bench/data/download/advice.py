"""What to tell a user whose data root lacks something."""

import shlex
from pathlib import Path


def download_command(benchmark: str, root: Path) -> str:
    return f"tood-bench data download {benchmark} --data-root {shlex.quote(str(root))}"


def imagenet_advice(root: Path) -> str:
    return (
        "OpenOOD does not supply ImageNet's training images. Get ILSVRC2012 from image-net.org, "
        f"and put or link its class folders at {root / 'images_largescale/imagenet_1k/train'}/<wnid>/."
    )
