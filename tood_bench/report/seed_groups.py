"""Results that differ only in their seed, and the statistics over them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from tood_bench.errors import some
from tood_bench.outputs import Floats
from tood_bench.report.blocks import NOT_COMPARABLE, Number, usual_seeds
from tood_bench.report.names import seeds_phrase
from tood_bench.scoring.summary import Measurements
from tood_bench.store import Result

HEADLINE = "avg_inc_auroc"


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Any]) -> list[list[Item]]:
    """The items that agree in a key, which may be anything that JSON can hold, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[json.dumps(key(item), sort_keys=True)].append(item)
    return list(groups.values())


def mean_and_sd(by_seed: Mapping[int, float] | Iterable[tuple[int, float]]) -> Number:
    """A seed comes several times where class orders are pooled."""
    seeds, values = zip(*(by_seed.items() if isinstance(by_seed, Mapping) else by_seed), strict=True)
    sd = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Number(float(np.mean(values)), sd, seeds=tuple(sorted(seeds)))


def with_interval(number: Number) -> Number:
    """With Student's 95% interval for its mean, which takes two seeds or more."""
    if number.sd is None:
        return number
    count = len(number.seeds)
    reach = float(stdtrit(count - 1, 0.975) * number.sd / np.sqrt(count))
    return replace(number, interval=(number.value - reach, number.value + reach))


def holm[Item](gains: Mapping[Item, Number]) -> dict[Item, float]:
    """Each gain's p-value in Student's paired test, adjusted by Holm's method. One of a single seed has none."""
    raw = {}
    for key, gain in gains.items():
        if gain.sd is not None:
            count = len(gain.seeds)
            t = abs(gain.value) * np.sqrt(count) / gain.sd if gain.sd else np.inf if gain.value else 0
            raw[key] = 2 * float(stdtr(count - 1, -t))
    order = sorted(raw, key=raw.__getitem__)
    adjusted = np.maximum.accumulate([raw[key] * (len(order) - place) for place, key in enumerate(order)])
    return dict(zip(order, np.minimum(adjusted, 1).tolist(), strict=True))


@dataclass(frozen=True)
class SeedGroup:
    results: Sequence[Result]
    """One for each seed, in the order of the seeds."""

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(result.run.seed for result in self.results)

    @property
    def asked(self) -> str:
        return max(result.membership.asked for result in self.results)

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for result in self.results for caveat in result.caveats))

    @property
    def mixed_precisions(self) -> list[str]:
        """`auto` is one setting, but what it becomes depends on the machine."""
        precisions = sorted({result.progress.precision for result in self.results if result.progress})
        return [" and ".join(precisions)] if len(precisions) > 1 else []

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            *(f"{NOT_COMPARABLE}: {caveat}." for caveat in self.caveats),
            *(f"Its seeds were trained in different precisions: {mix}." for mix in self.mixed_precisions),
        )

    @property
    def memory_images(self) -> int:
        """The calibration memory's real size at the last checkpoint. A small source keeps it below its setting."""
        return min(result.measurements.evaluation_facts[-1]["memory_images"] for result in self.results)

    def has(self, fact: str) -> bool:
        """Whether every seed has an optional fact of the last checkpoint, such as `cka`."""
        return all(fact in result.measurements.evaluation_facts[-1] for result in self.results)

    def number(self, metric: str, digits: int = 1) -> Number | None:
        """A summary value, or None unless every seed has it."""
        if not all(metric in result.summary for result in self.results):
            return None
        return self.number_of(lambda result: result.summary[metric], digits)

    def number_of(self, value: Callable[[Result], float], digits: int = 1) -> Number:
        number = mean_and_sd((result.run.seed, value(result)) for result in self.results)
        return replace(number, notes=self.notes, digits=digits)

    def stacked(self, values: Callable[[Measurements], Any]) -> Floats:
        """An array of each seed's values, with the seeds on its first axis."""
        return np.array([values(result.measurements) for result in self.results], dtype=np.float64)

    def gain_over(self, baseline: SeedGroup, metric: str = HEADLINE) -> Number | None:
        """The mean difference over the trained models that both seed groups scored."""
        before = {result.run.id: result.summary[metric] for result in baseline.results}
        gains = [(r.run.seed, r.summary[metric] - before[r.run.id]) for r in self.results if r.run.id in before]
        if not gains:
            return None
        return replace(with_interval(mean_and_sd(gains)), signed=True, notes=self.notes)


def figure_notes(shown: Iterable[tuple[str, str, SeedGroup]]) -> list[str]:
    """The seeds and the caveats of the seed groups in a figure, each given with its learner and its calibrator."""
    shown = list(shown)

    def attributed(facts_of: Callable[[SeedGroup], Sequence[str]]) -> list[str]:
        facts = [(learner, calibrator, facts_of(seed_group)) for learner, calibrator, seed_group in shown]
        holders = {
            fact: _holders([(learner, calibrator, fact in own) for learner, calibrator, own in facts])
            for fact in dict.fromkeys(fact for *_, own in facts for fact in own)
        }
        # What holds for all comes first. Then facts that differ only in their numbers, such as epochs, stand together.
        order = sorted(holders, key=lambda fact: re.sub(r"\d+", "0", fact) if holders[fact] else "")
        return [fact + holders[fact] for fact in order]

    usual = usual_seeds(seed_group.seeds for *_, seed_group in shown)
    unusual = attributed(lambda seed_group: [] if seed_group.seeds == usual else [seeds_phrase(seed_group.seeds)])
    seeds = f"From {seeds_phrase(usual)}{', but ' if unusual else ''}{'; '.join(unusual)}."
    further = {
        "Seeds were trained in different precisions": attributed(lambda seed_group: seed_group.mixed_precisions),
        NOT_COMPARABLE: attributed(lambda seed_group: seed_group.caveats),
    }
    return [seeds, *(f"{opening}: {'; '.join(facts)}." for opening, facts in further.items() if facts)]


def _holders(cells: Sequence[tuple[str, str, bool]]) -> str:
    """The briefest true account of the (learner, calibrator) cells for which a fact holds."""
    if all(holds for *_, holds in cells):
        return ""
    for side in (0, 1):
        holders = dict.fromkeys(str(cell[side]) for cell in cells if cell[2])
        if all(cell[2] for cell in cells if cell[side] in holders):
            return f" for {some(list(holders))}"
    pairs = {(learner, calibrator): None for learner, calibrator, holds in cells if holds}
    if any(not holds and (learner, calibrator) in pairs for learner, calibrator, holds in cells):
        return " for some points"
    return f" for {some([f'{learner} with {calibrator}' for learner, calibrator in pairs], limit=2)}"
