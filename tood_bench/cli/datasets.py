"""`tood-bench data download` and `tood-bench data verify`."""

import time
from functools import partial
from pathlib import Path

from rich.progress import Progress

from tood_bench.cli.progress import SECONDS_BETWEEN_LOG_LINES, add_bar, bars
from tood_bench.cli.terminal import count, print_table, say
from tood_bench.data.benchmarks import OPENOOD, Benchmark, benchmark_name
from tood_bench.data.download.advice import download_command, imagenet_advice
from tood_bench.data.download.archives import NAME_FIELD, archive_of
from tood_bench.data.download.downloader import Downloader
from tood_bench.data.download.transfer import Meter
from tood_bench.data.inventory import ListState, verify
from tood_bench.errors import UserError, suggestion

_COUNTS = ["listed", "official", "missing", "damaged"]


def download_benchmark(name: str, root: Path, mirror: str | None) -> None:
    benchmark = _benchmark(name)
    if mirror is not None and not mirror.lower().startswith(("http://", "https://")):
        raise UserError(f"--mirror takes an http:// or https:// address. Archives that you have go into {root}.")
    if mirror and set("{}<>") & set(mirror.replace(NAME_FIELD, "")):
        raise UserError(f"--mirror can hold only {NAME_FIELD}, as in https://host/{NAME_FIELD}/{NAME_FIELD}.zip.")
    with bars() as progress:
        note = partial(progress.console.print, soft_wrap=True)
        Downloader(root.absolute(), mirror, partial(_meter, progress), note).complete(benchmark)
    say(f"{root} has every image that the lists of {benchmark.name} name.")


def verify_benchmark(name: str, root: Path) -> None:
    benchmark = _benchmark(name)
    with bars() as progress:
        states = verify(benchmark, root.absolute(), lambda name, size: add_bar(progress, f"Decoding {name}", size))
    # On standard output and in full: an error's message is cut to a screen.
    for state in states:
        for problem in state.problems():
            print(problem)
    print_table(["set", *_COUNTS, "state"], map(_row, states), right=_COUNTS)
    if faulty := [state for state in states if state.problems()]:
        verdict = f"{benchmark.name} in {root} has faults in {count(len(faulty), 'set')} of {len(states)}."
        raise UserError("\n".join([verdict, *_advice(benchmark, root, faulty)]))
    say(f"{benchmark.name} in {root} is complete, and every image decodes.")


def _benchmark(written: str) -> Benchmark:
    if (name := benchmark_name(written)) == "digits":
        raise UserError("digits comes with the package, and needs no data root.")
    if name not in OPENOOD:
        raise UserError(f'"{written}" is not a benchmark. {suggestion(written, OPENOOD)}')
    return OPENOOD[name]


def _meter(progress: Progress, label: str) -> Meter:
    """A bar on a terminal, and a line a minute in a log."""
    task, logged = progress.add_task(label, total=None, stage=""), time.monotonic()
    if progress.disable:
        say(label)

    def show(done: int, total: int | None) -> None:
        nonlocal logged
        progress.update(task, completed=done, total=total)
        if progress.disable and time.monotonic() - logged > SECONDS_BETWEEN_LOG_LINES:
            logged = time.monotonic()
            say(f"{label}: {done / total:.0%}" if total else f"{label}: {done / 1e6:,.0f} MB")

    return show


def _row(state: ListState) -> list[str]:
    official = f"{state.official:,}" if state.official else "-"
    if state.listing is None:
        return [state.name, "-", official, "-", "-", "bad list" if state.file.is_file() else "no list"]
    length = "short" if len(state.listing) < (state.official or 0) else "long"
    faults = {"bad list": state.fault, length: state.wrong_length, "missing": state.missing, "damaged": state.damaged}
    verdict = ", ".join(word for word, found in faults.items() if found) or "ok"
    return [
        state.name,
        f"{len(state.listing):,}",
        official,
        f"{len(state.missing):,}",
        f"{len(state.damaged):,}",
        verdict,
    ]


def _advice(benchmark: Benchmark, root: Path, faulty: list[ListState]) -> list[str]:
    unsupplied = [each for each in faulty if not archive_of(benchmark, each.name)]
    has_bad_list = any(each.wrong_length or each.fault for each in faulty)
    supplied = [each for each in faulty if each not in unsupplied]
    lines = []
    if supplied or has_bad_list:
        lines.append(f"To get what is missing: {download_command(benchmark.name, root)}")
    if any(each.damaged for each in supplied) or any(
        each.wrong_length or (each.fault and each.file.is_file()) for each in faulty
    ):
        lines.append("It overwrites nothing, so first delete the images and lists that it should replace.")
    return [*lines, *(imagenet_advice(root) for each in unsupplied if each.missing or each.damaged)]
