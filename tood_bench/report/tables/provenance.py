"""Where the numbers come from, and which results gave none."""

from collections.abc import Iterable, Sequence

from tood_bench.errors import some
from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table
from tood_bench.report.pools import grouped
from tood_bench.report.study import SCORING_KEYS, Study
from tood_bench.store import Entry, variants


def runs(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for row in study.rows:
        results = {result.run.id: result for pool in row.pools.values() for result in pool.results}
        for result in sorted(results.values(), key=lambda result: result.run.seed):
            rows.append([row.label, str(result.run.seed), result.run.id, None, None, None, None])
            if progress := result.progress:
                software = ", ".join(f"{name} {version}" for name, version in sorted(progress.versions.items()))
                rows[-1][3:] = [progress.device, progress.precision, software, Number(progress.train_seconds / 60)]
    header = ["Learner", "Seed", "Run", "Device", "Precision", "Software", "Training (minutes)"]
    return Table("runs", f"{study.full_title}: the runs", header, rows)


def data(study: Study) -> Table:
    rows: list[list[Cell]] = [
        [
            each["name"],
            each["role"],
            *(None if size is None else Number(size, digits=0) for size in sizes),
        ]
        for each in study.sample.evaluation.sets
        for sizes in [(each["size"], each["listed"], each["official"])]
    ]
    memories = grouped(study.rows, lambda row: study.representative(row).memory_images)
    for learners in memories:
        name = names.qualified("memory", *(row.label for row in learners if len(memories) > 1))
        rows.append(
            [name, "calibration", Number(study.representative(learners[0]).memory_images, digits=0), None, None]
        )
    header = ["Set", "Role", "Images used", "In the list", "In the official list"]
    return Table("data", f"{study.full_title}: the images", header, rows)


def settings(study: Study) -> Table:
    """What all learners share comes first, then what is each learner's and each calibrator's own."""
    learners = {
        row.label: {k: v for k, v in study.representative(row).first.settings.items() if not k.startswith(SCORING_KEYS)}
        for row in study.rows
    }
    first = next(iter(learners.values()))
    shared = {k: v for k, v in first.items() if all(k in each and each[k] == v for each in learners.values())}
    owners = [
        ("All learners", shared),
        *((label, {k: v for k, v in each.items() if k not in shared}) for label, each in learners.items()),
        ("All calibrators", study.base_memory),
        *((label, column.changes_from(study.base_memory)) for column, label in study.columns.items()),
    ]
    rows: list[list[Cell]] = [
        [owner, keys[0].partition(".")[0], names.written({key: own[key] for key in keys})]
        for owner, own in owners
        for keys in grouped(sorted(own), lambda key: key.partition(".")[0])
    ]
    return Table("settings", f"{study.full_title}: the settings", ["Of", "Group", "Settings"], rows)


def left_out(entries: Sequence[Entry]) -> Table:
    """The entries that have no numbers, with a row for each run and cause."""
    variant = variants(entries)
    waiting = [entry for entry in entries if entry.state != "finished"]
    rows: list[list[Cell]] = [
        [
            names.DATASETS.get(first.run.dataset, first.run.dataset),
            names.LEARNERS.get(first.run.learner, first.run.learner),
            str(first.run.seed),
            first.run.id,
            _listed(suite for entry in group for suite in entry.suites),
            _listed(names.qualified(entry.score.calibrator, variant[entry.score.id]) for entry in group),
            first.state,
            _cause(first),
        ]
        for group in grouped(waiting, lambda entry: (entry.run.id, entry.state, _cause(entry)))
        for first in group[:1]
    ]
    header = ["Dataset", "Learner", "Seed", "Run", "Suites", "Calibrators", "State", "Cause"]
    advice = "Running a suite again finishes what is unfinished, and tries again what failed."
    return Table("left_out", "Results that are in no average", header, rows, [advice])


def _cause(entry: Entry) -> str:
    if entry.state == "outdated":
        return "Another version of its learner, backbone or calibrator has been run since."
    return entry.error or f"{entry.scored_checkpoints} of {entry.run.tasks} checkpoints are scored."


def _listed(items: Iterable[str]) -> str:
    return some(list(dict.fromkeys(items)), limit=6)
