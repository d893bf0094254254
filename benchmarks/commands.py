"""Each command in a process of its own, and the same from Python with its imports done."""

import contextlib
import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from inputs import image_sets, saved_outputs, table
from timing import Bench, Row, command, duration, timed

import tood_bench

REFERENCE = sorted((Path(__file__).parents[1] / "results" / "reference").glob("*.jsonl"))
SUITE = {
    "backbone": "convnet",
    "training": {"epochs": 1, "batch_size": 32, "lr": 0.01},
    "learners": [{"name": "replay", "memory": 100, "selection": "random"}],
    "calibrators": ["energy", "mean_shift", "odin"],
}


def rows(bench: Bench) -> Iterator[Row]:
    yield Row("`--help`", "Command", "", duration(command("--help")))
    for part in (_runs, _scores, _upkeep, _regression):
        yield from part(bench)


def _both(
    feature: str, size: str, commands: Sequence[Sequence[Any]], calls: Sequence[Callable[[], Any]] = ()
) -> Iterator[Row]:
    yield Row(feature, "Command", size, duration(*(command(*each) for each in commands)))
    if calls:
        with contextlib.redirect_stderr(io.StringIO()):
            seconds = [timed(call)() for call in calls]
        yield Row(feature, "Python", size, duration(*seconds))


def _written(path: Path, suite: dict[str, Any]) -> Path:
    path.write_text(json.dumps(suite), "utf-8")
    return path


def _runs(bench: Bench) -> Iterator[Row]:
    sizes = bench.sizes(8, 40, 400)
    sets = [image_sets(bench.scratch, each, each // 4, 5 * each // 2) for each in sizes]
    suites = [_written(bench.scratch / f"run-{at}.json", SUITE | {"datasets": [each]}) for at, each in enumerate(sets)]
    size = f"{' / '.join(f'{15 * each:,}' for each in sizes)} images"
    runs = [["run", each, "--results", each.with_suffix(""), "--device", bench.device] for each in suites]
    yield from _both("`run`, filling the cache", size, runs)
    again = [
        lambda each=each: tood_bench.run(each, results=each.with_suffix(".again"), device=bench.device)
        for each in suites
    ]
    with contextlib.redirect_stderr(io.StringIO()):
        tood_bench.run(suites[0], results=bench.scratch / "warm", device=bench.device)
        seconds = [timed(call)() for call in again]
    yield Row("`run`, with the cache full", "Python", size, duration(*seconds))
    yield from _both("`run`, when all is finished", size, runs, again)
    chosen = [[each, "--learner", "replay", "--results", each.with_suffix("")] for each in suites]
    tables = [
        lambda each=each: tood_bench.image_scores(each, "replay", results=each.with_suffix("")) for each in suites
    ]
    yield from _both(
        "`failures`, `image_scores`",
        size,
        [["failures", *each, "--out", bench.scratch / "page"] for each in chosen],
        tables,
    )
    model = bench.scratch / "model"
    yield from _both(
        "`package`",
        "",
        [["package", *chosen[0], "--out", model]],
        [lambda: tood_bench.package(suites[0], "replay", model, results=suites[0].with_suffix(""))],
    )
    calls = [lambda each=each: list(tood_bench.Model(model).predict(each["train"])) for each in sets]
    size = f"{' / '.join(f'{10 * each:,}' for each in sizes)} images"
    yield from _both("`predict`", size, [["predict", model, each["train"]] for each in sets], calls)
    counts = bench.sizes(2, 3, 30_000)
    files = [
        _written(
            bench.scratch / f"seeds-{each}.json", {"datasets": ["digits"], "learners": ["der"], "seeds": [*range(each)]}
        )
        for each in counts
    ]
    plans = [["run", each, "--dry-run", "--results", bench.scratch / "none"] for each in files]
    command(*plans[0])
    yield from _both("`run --dry-run`", f"{' / '.join(f'{each:,}' for each in counts)} seeds", plans)


def _scores(bench: Bench) -> Iterator[Row]:
    sizes = bench.sizes((4, 2, 40), (10, 5, 1000), (100, 10, 20_000))
    folders = [saved_outputs(bench.scratch, *each) for each in sizes]
    size = " / ".join(f"{tasks} steps of {2 * images:,}" for _, tasks, images in sizes) + " images"
    yield from _both(
        "`score`",
        size,
        [["score", each] for each in folders],
        [lambda each=each: tood_bench.score(each) for each in folders],
    )


def _upkeep(bench: Bench) -> Iterator[Row]:
    """On the one run above, and on the reference results."""
    small, large = bench.scratch / "run-0", bench.scratch / "reference"
    folders = bench.sizes(small, small, large)
    merges = [["merge", small, "--results", bench.scratch / "copy"], ["merge", *REFERENCE, "--results", large]]
    size = "One run" + " / the reference results" * (not bench.is_smoke)
    yield from _both("`merge`", size, merges[: len(folders)])
    yield from _both("`status`", size, [["status", "--results", each] for each in folders])
    loads = [lambda each=each: tood_bench.load_results(each) for each in folders]
    yield from _both("`export`, `load_results`", size, [["export", "--results", each] for each in folders], loads)
    reports = [["report", "--results", each, "--out", each / "report"] for each in folders]
    calls = (
        [] if bench.is_smoke else [lambda each=each: tood_bench.build_report(each, each / "report") for each in folders]
    )
    yield from _both("`report`", size, reports, calls)


def _regression(bench: Bench) -> Iterator[Row]:
    sizes = bench.sizes(100, 500, 20_000)
    shared = {"kind": "regression", "seeds": [1], "training": {"epochs": 2 if bench.is_smoke else 50}}
    suites = [
        _written(bench.scratch / f"table-{each}.json", shared | {"datasets": [table(bench.scratch, each)]})
        for each in sizes
    ]
    calls = [
        lambda each=each: tood_bench.run(each, results=each.with_suffix(".again"), device="cpu") for each in suites
    ]
    runs = [["run", each, "--results", each.with_suffix(""), "--device", "cpu"] for each in suites]
    yield from _both("Five regressors", f"{' / '.join(f'{each:,}' for each in sizes)} rows", runs, calls)
