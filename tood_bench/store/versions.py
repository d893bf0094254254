"""Which version of each method is the current one, once two stores are joined."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from tood_bench.records import Progress


@dataclass(frozen=True)
class VersionConflict:
    """A method whose versions differed. The results of the other one are kept, as outdated."""

    method: str
    current: str
    outdated: str
    is_guess: bool


@dataclass(frozen=True)
class Usage:
    """The versions that one store has run."""

    current: dict[str, str]
    last_trained: dict[tuple[str, str], str]
    """For each method and version, when a run with it last started or finished. Empty if that is unknown."""

    @classmethod
    def of(cls, declared: Mapping[str, str], runs: Iterable[tuple[set[tuple[str, str]], Progress | None]]) -> Self:
        last: dict[tuple[str, str], str] = {}
        for versions, progress in runs:
            time = (progress.finished or progress.started) if progress else ""
            last |= {pair: max(time, last.get(pair, "")) for pair in versions}
        # Results that were stored with no word on versions count as current.
        ranked = sorted(last, key=lambda pair: (_number(pair[1]) or 0, last[pair], pair))
        return cls({**dict(ranked), **declared}, last)


def settle_versions(ours: Usage, theirs: Usage) -> tuple[dict[str, str], list[VersionConflict]]:
    current, version_conflicts = {}, []
    for method, their in theirs.current.items():
        current[method] = our = ours.current.get(method, their)
        if our == their:
            continue
        numbers, is_guess = (_number(their), _number(our)), False
        if numbers[0] is not None and numbers[1] is not None:
            is_newer = numbers[0] > numbers[1]
        # A user's method has a hash for a version. The side that has run both knows which came later.
        elif (method, their) in ours.last_trained:
            is_newer = False
        elif (method, our) in theirs.last_trained:
            is_newer = True
        else:
            is_newer = theirs.last_trained.get((method, their), "") > ours.last_trained.get((method, our), "")
            is_guess = True
        current[method] = their if is_newer else our
        version_conflicts.append(VersionConflict(method, current[method], our if is_newer else their, is_guess))
    return current, version_conflicts


def _number(version: str) -> int | None:
    return int(version) if version.isdecimal() else None
