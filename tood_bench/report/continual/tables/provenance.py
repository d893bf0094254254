"""Where the numbers come from."""

from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table
from tood_bench.report.continual.grid import SCORING_KEYS, ContinualGrid
from tood_bench.report.seed_groups import grouped


def runs(grid: ContinualGrid) -> Table:
    rows: list[list[Cell]] = []
    for row in grid.rows:
        results = {result.run.id: result for seed_group in row.seed_groups.values() for result in seed_group.results}
        for result in sorted(results.values(), key=lambda result: result.run.seed):
            rows.append([row.label, str(result.run.seed), result.run.id, None, None, None, None])
            if progress := result.progress:
                software = ", ".join(f"{name} {version}" for name, version in sorted(progress.versions_text.items()))
                rows[-1][3:] = [
                    progress.devices_text,
                    progress.precision,
                    software,
                    Number(progress.train_seconds / 60),
                ]
    header = ["Learner", "Seed", "Run", "Device", "Precision", "Software", "Training (minutes)"]
    return Table("runs", f"{grid.full_title}: the runs", header, rows)


def data(grid: ContinualGrid) -> Table:
    rows: list[list[Cell]] = [
        [
            each["name"],
            each["role"],
            *(None if size is None else Number(size, digits=0) for size in sizes),
        ]
        for each in grid.sample.evaluation.sets
        for sizes in [(each["size"], each["listed"], each["official"])]
    ]
    memories = grouped(grid.rows, lambda row: grid.representative(row).memory_images)
    for learners in memories:
        name = names.qualified("memory", *(row.label for row in learners if len(memories) > 1))
        rows.append([name, "calibration", Number(grid.representative(learners[0]).memory_images, digits=0), None, None])
    header = ["Set", "Role", "Images used", "In the list", "In the official list"]
    return Table("data", f"{grid.full_title}: the images", header, rows)


def settings(grid: ContinualGrid) -> Table:
    """What all learners share comes first, then what is each learner's and each calibrator's own."""
    learners = {
        row.label: {k: v for k, v in grid.representative(row).first.settings.items() if not k.startswith(SCORING_KEYS)}
        for row in grid.rows
    }
    first = next(iter(learners.values()))
    shared = {k: v for k, v in first.items() if all(k in each and each[k] == v for each in learners.values())}
    owners = [
        ("All learners", shared),
        *((label, {k: v for k, v in each.items() if k not in shared}) for label, each in learners.items()),
        ("All calibrators", grid.base_memory),
        *((label, column.changes_from(grid.base_memory)) for column, label in grid.columns.items()),
    ]
    rows: list[list[Cell]] = [
        [owner, keys[0].partition(".")[0], names.written({key: own[key] for key in keys})]
        for owner, own in owners
        for keys in grouped(sorted(own), lambda key: key.partition(".")[0])
    ]
    return Table("settings", f"{grid.full_title}: the settings", ["Of", "Group", "Settings"], rows)
