"""Which results have conformal sets, and for which of them the coverage is guaranteed."""

from tood_bench.report import names
from tood_bench.report.pools import Pool, grouped
from tood_bench.report.study import Row, Study

GUARANTEE = (
    "90% is guaranteed only with a held-out memory that is drawn at random and not augmented, "
    "and then only on average over all tasks and draws of the memory, never for one task."
)


def conformal_pools(study: Study, row: Row) -> dict[str, Pool]:
    """The fullest pool for each calibration memory, by how it departs from the base. No calibrator affects the sets."""
    columns = sorted((column for column, pool in row.pools.items() if pool.has("conformal")), key=lambda c: c.place)
    groups = grouped(columns, lambda column: column.calibration)
    labels = [names.written(dict(group[0].calibration.items() - study.base_memory.items())) for group in groups]
    fullest = [max((row.pools[column] for column in group), key=lambda pool: len(pool.seeds)) for group in groups]
    return dict(sorted(zip(labels, fullest, strict=True), key=lambda pair: names.natural(pair[0])))


def why_no_guarantee(pool: Pool) -> str | None:
    """The guarantee needs a memory that is exchangeable with the test images."""
    source, augment, selection = (
        pool.first.settings.get(f"calibration.{k}") for k in ("source", "augment", "selection")
    )
    if source is None:
        return "unknown memory"
    if source != "held_out":
        return "not held out"
    if augment is not False:
        return "augmented"
    return None if selection == "random" else "not drawn at random"
