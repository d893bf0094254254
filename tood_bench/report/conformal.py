"""Which results have conformal sets, and for which of them the coverage is guaranteed."""

from tood_bench.report.pools import Pool, grouped
from tood_bench.report.study import Row
from tood_bench.store import distinguish

GUARANTEE = (
    "90% is guaranteed only with a held-out memory that is not augmented, "
    "and then only on average over all tasks and draws of the memory, never for one task."
)


def conformal_pools(row: Row) -> dict[str, Pool]:
    """The fullest pool for each calibration memory, by what tells it apart. No calibrator affects the sets."""
    columns = sorted((column for column, pool in row.pools.items() if pool.has("conformal")), key=lambda c: c.place)
    groups = grouped(columns, lambda column: column.calibration)
    labels = distinguish([group[0].calibration for group in groups])
    fullest = [max((row.pools[column] for column in group), key=lambda pool: len(pool.seeds)) for group in groups]
    return dict(zip(labels, fullest, strict=True))


def why_no_guarantee(pool: Pool) -> str | None:
    source, augment = (pool.first.settings.get(f"calibration.{key}") for key in ("source", "augment"))
    if source is None:
        return "unknown memory"
    if source != "held_out":
        return "not held out"
    return None if augment is False else "augmented"
