"""Where the numbers come from."""

from collections import Counter

from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table
from tood_bench.report.continual.grid import POOLED_ORDER, SCORING_KEYS, ContinualGrid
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
    ways = Counter(
        step.steps for row in grid.rows for each in grid.representative(row).results for step in each.training
    )
    notes = [f"Steps were {way} in {count:,} of the tasks." for way, count in ways.items() if way != "plain"]
    return Table("runs", f"{grid.full_title}: the runs", header, rows, notes)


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
    facts = [each.measurements.evaluation_facts[-1] for row in grid.rows for each in grid.representative(row).results]
    duplicates = {name: count for each in facts for name, count in each.get("duplicates", {}).items()}
    notes = [f'{count:,} images of "{name}" are in an ID set too.' for name, count in duplicates.items()]
    return Table("data", f"{grid.full_title}: the images", header, rows, notes)


def tuning(grid: ContinualGrid) -> Table:
    rows: list[list[Cell]] = []
    for row in grid.rows:
        for column, cell in row.seed_groups.items():
            for result in cell.results if column.is_tuned else ():
                tuned = result.measurements.score_facts[-1]["tuned"]
                aurocs = [auroc for _, auroc in tuned["candidates"] if auroc is not None]
                choice: list[Cell] = [
                    names.written(tuned["chosen"]),
                    Number(max(aurocs)),
                    Number(min(aurocs)),
                    tuned["ood_set"],
                ]
                rows.append([row.label, column.title, str(result.run.seed), *choice])
    header = ["Learner", "Calibrator", "Seed", "Chosen", "Its AUROC", "The worst candidate's", "OOD set"]
    note = "The AUROC is average incremental, on the validation images, which are in no test set."
    return Table("tuning", f"{grid.full_title}: the settings that tuning chose", header, rows, [note])


def settings(grid: ContinualGrid) -> Table:
    """What all learners share comes first, then what is each learner's and each calibrator's own."""
    learners = {
        row.label: {
            k: v
            for k, v in grid.representative(row).first.settings.items()
            if not k.startswith((*SCORING_KEYS, POOLED_ORDER))
        }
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
