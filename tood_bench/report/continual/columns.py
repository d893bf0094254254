"""A grid's calibrator variants: which of them is the base, and which lie on a sweep of one setting."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from tood_bench.calibrators.catalog import CALIBRATORS, OWN_CALIBRATORS
from tood_bench.report import names
from tood_bench.report.continual.published import paper_settings
from tood_bench.report.seed_groups import SeedGroup, grouped
from tood_bench.store import distinguish


@dataclass(frozen=True)
class Column:
    """A calibrator with its own settings and those of its calibration memory."""

    calibrator: str
    settings: Mapping[str, Any] = field(compare=False)
    key: str
    label: str | None = field(default=None, compare=False)

    @classmethod
    def of(cls, calibrator: str, settings: Mapping[str, Any]) -> Self:
        return cls(calibrator, settings, json.dumps([calibrator, settings], sort_keys=True))

    @property
    def title(self) -> str:
        return self.label or names.CALIBRATORS.get(self.calibrator, self.calibrator)

    @property
    def is_tuned(self) -> bool:
        return self.settings.get("calibrator.tune") is True

    @property
    def family(self) -> tuple[str, str | None, bool]:
        """The main tables show one column of each."""
        return self.calibrator, self.label, self.is_tuned

    @property
    def unusual_settings(self) -> list[str]:
        """Those in which a built-in calibrator departs from its defaults."""
        if self.calibrator not in CALIBRATORS.builtins:
            return []
        defaults = CALIBRATORS.find(self.calibrator).settings().flat("calibrator")
        return [key for key, value in self.own_settings.items() if defaults.get(key, value) != value]

    @property
    def place(self) -> tuple[Any, ...]:
        return names.place(self.calibrator, names.CALIBRATORS), names.natural(self.key)

    @property
    def calibration(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key.startswith("calibration.")}

    @property
    def own_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key.startswith("calibrator.")}

    def changes_from(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key not in other or other[key] != value}


def base_columns(columns: Sequence[Column], rows: Sequence[Mapping[Column, SeedGroup]], dataset: str) -> list[Column]:
    """One column for each calibrator, and more only where a row would otherwise go without that calibrator.

    The base is the variant that was last asked for. Of those that were asked for together, it has the most results,
    then it is a single change from most of the others, then it is nearest to the paper. No measured value has a say.
    """
    paper = paper_settings(dataset)
    memories = Counter(names.written(column.calibration) for column in columns)
    chosen = []
    for family in grouped(columns, lambda column: column.family):
        merits = {
            column: (
                sum(len(other.changes_from(column.settings)) == 1 for other in family),
                memories[names.written(column.calibration)],
                -len(column.changes_from(paper)),
            )
            for column in family
        }
        waiting = [row for row in rows if any(column in row for column in family)]
        while waiting:
            held = {column: [row[column] for row in waiting if column in row] for column in family}
            *_, base = max(
                (
                    max(each.asked for each in its),
                    sum(len(each.seeds) for each in its),
                    merits[column],
                    -position,
                    column,
                )
                for position, (column, its) in enumerate(held.items())
                if its
            )
            chosen.append(base)
            waiting = [row for row in waiting if base not in row]
    return sorted(chosen, key=lambda column: column.place)


def column_labels(columns: Sequence[Column], dropped: Sequence[Column]) -> list[str]:
    """A heading tells its column from the others, from the defaults, and from variants no longer asked for."""
    memories, labels = distinguish([column.calibration for column in columns]), []
    for column, memory in zip(columns, memories, strict=True):
        rivals = [each for each in (*columns, *dropped) if each.family == column.family]
        keys = {key for each in rivals for key in column.changes_from(each.settings)}
        keys |= set() if column.label else set(column.unusual_settings)
        own = {key: value for key, value in column.own_settings.items() if key in keys and not column.is_tuned}
        of_memory = ", ".join(
            f"{key}={names.value_text(value)}" for key, value in column.calibration.items() if key in keys
        )
        lists = names.written(column.own_settings) if column.is_tuned and len(rivals) > 1 else ""
        labels.append(
            names.qualified(column.title, "tuned" * column.is_tuned, lists, names.written(own), memory or of_memory)
        )
    return labels


def varied_keys(columns: Sequence[Column]) -> list[str]:
    """The settings that take several values for some calibrator."""
    families = grouped(columns, lambda column: column.family)
    return sorted({key for family in families for each in family for key in each.changes_from(family[0].settings)})


def sweep(key: str, base: Column, columns: Sequence[Column]) -> list[Column]:
    """The longest line of a calibrator's variants that differ in `key` alone: if it can be, the one through `base`."""
    family = [column for column in columns if column.family == base.family and key in column.settings]
    lines = grouped(family, lambda column: {**column.settings, key: None})
    best = max(lines, key=lambda line: (len(line), -min(len(c.changes_from(base.settings)) for c in line)), default=[])
    return best if len(best) > 1 else []


def held_settings(columns: Sequence[Column], keys: Sequence[str]) -> str:
    """The values that the columns have for the keys. Where they disagree, each value says whose it is."""
    parts = []
    for key in keys:
        holders: dict[str, list[str]] = {}
        for column in (column for column in columns if key in column.settings):
            holders.setdefault(names.written({key: column.settings[key]}), []).append(column.title)
        parts += [each if len(holders) == 1 else f"{each} for {' and '.join(who)}" for each, who in holders.items()]
    return ", ".join(parts)


def own_score_note(shown: Iterable[Column]) -> list[str]:
    present = {column.calibrator for column in shown}
    own = [names.CALIBRATORS[name] for name in OWN_CALIBRATORS if name in present]
    return [f"{name} is tood-bench's own score, and not from the TOOD paper." for name in own]
