"""Times the report of a database as large as the three paper suites. Its numbers are made up.

python benchmarks/report.py [FOLDER]

With a folder, the database and the report are kept there, and the database is made only once.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "report"))

from made_up import PAPER, Made

from tood_bench.store import Store

CIFAR_FAR = ("mnist", "svhn", "texture", "places365")
CIFAR_LEARNERS = ("icarl", "bic", "der", "wa", "lwf")
SUITES = [
    ("cifar10", 5, CIFAR_LEARNERS, (1, 2, 3), ("cifar100", "tin"), CIFAR_FAR),
    ("cifar100", 10, CIFAR_LEARNERS, (1, 2, 3), ("cifar10", "tin"), CIFAR_FAR),
    ("imagenet", 100, ("bic", "der", "wa"), (1,), ("ssb_hard", "ninco"), ("inaturalist", "textures", "openimage_o")),
]


def fill(results: Path) -> None:
    store = Store(results)
    for dataset, tasks, learners, seeds, near, far in SUITES:
        for learner in learners:
            for seed in seeds:
                store.write(Made(learner, seed, dataset, dataset, tasks, near, far).records(PAPER))


def measure(folder: Path) -> None:
    if not (folder / "results").exists():
        fill(folder / "results")
    start = time.perf_counter()
    folders = ["--results", folder / "results", "--out", folder / "reports"]
    subprocess.run([sys.executable, "-m", "tood_bench", "report", *folders], check=True)
    wall, cpu = time.perf_counter() - start, os.times().children_user + os.times().children_system
    figures, tables = (len(list(folder.rglob(pattern))) for pattern in ("*.pdf", "*.tex"))
    page = (folder / "reports" / "index.html").stat().st_size / 1e6
    print(
        f"{wall:.1f} s, {cpu:.1f} s of CPU, imports included: {figures} figures, {tables} tables, a {page:.1f} MB page"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
