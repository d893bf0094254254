"""Which results have conformal sets, and for which of them the coverage is guaranteed."""

from tood_bench.report import names
from tood_bench.report.continual.grid import ContinualGrid, Row
from tood_bench.report.seed_groups import SeedGroup, grouped

GUARANTEE = (
    "90% is guaranteed only with a held-out memory that is drawn at random and not augmented, "
    "and then only on average over all tasks and draws of the memory, never for one task."
)


def conformal_pools(grid: ContinualGrid, row: Row) -> dict[str, SeedGroup]:
    """For each calibration memory, by how it departs from the base: the most seeds, under any calibrator."""
    columns = sorted(
        (column for column, seed_group in row.seed_groups.items() if seed_group.has("conformal")), key=lambda c: c.place
    )
    groups = grouped(columns, lambda column: column.calibration)
    labels = [names.written(dict(group[0].calibration.items() - grid.base_memory.items())) for group in groups]
    fullest = [
        max((row.seed_groups[column] for column in group), key=lambda seed_group: len(seed_group.seeds))
        for group in groups
    ]
    return dict(sorted(zip(labels, fullest, strict=True), key=lambda pair: names.natural(pair[0])))


def why_no_guarantee(seed_group: SeedGroup) -> str | None:
    """The guarantee needs a memory that is exchangeable with the test images."""
    source, augment, selection = (
        seed_group.first.settings.get(f"calibration.{k}") for k in ("source", "augment", "selection")
    )
    if source is None:
        return "unknown memory"
    if source != "held_out":
        return "not held out"
    if augment is not False:
        return "augmented"
    return None if selection == "random" else "not drawn at random"
