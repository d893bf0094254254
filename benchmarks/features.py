"""Times each feature as users call it, on a small and a large input, and beside a peer where there is one.

    python benchmarks/features.py [PART ...] [--device D] [--rounds N]

It prints a Markdown table. Its inputs are generated, so it needs no data. `--smoke` only shows that it runs.
"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from timing import Bench

PARTS = ("training", "evaluation", "learners", "streaming", "detectors", "commands")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Of {', '.join(PARTS)}. By default all.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--smoke", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"There is no part {min(unknown)}.")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOOD_BENCH_CACHE"] = str(Path(scratch, "cache"))
        bench = Bench(Path(scratch), arguments.device, 1 if arguments.smoke else arguments.rounds, arguments.smoke)
        print("| feature | interface | input | ours | peer | times as fast |\n|---|---|---|--:|--:|--:|")
        for part in arguments.parts or PARTS:
            for row in importlib.import_module(part).rows(bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
