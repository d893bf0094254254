"""Stores scored outputs, unless they would be pooled with others of which they are not a further seed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tood_bench.calibrators.numerics import logsumexp
from tood_bench.errors import UserError
from tood_bench.outputs import Outputs
from tood_bench.records import Evaluation, EvaluationStep, Record, Run, Score
from tood_bench.scoring.facts import Spread
from tood_bench.store import Selection, Store

SAVED_FACTS = "saved"
"""Its key among the last step's facts. Results of the first release lack it."""
SIMILAR_MEMORY = 0.8
"""Seeds are pooled while the smallest memory is this share of the largest. Reservoirs and quotas vary a little."""

Facts = Mapping[str, Any]


def saved_facts(last: Outputs) -> Facts:
    energies = logsumexp(last.memory.responses.logits.astype(np.float64))
    return {
        "task_classes": np.bincount(last.memory.task_of_class).tolist(),
        "memory_energy": np.quantile(energies, np.linspace(0, 1, 11)).tolist(),
    }


def store_saved(store: Store, records: Sequence[Record]) -> bool:
    """Store what `score_saved` gave. True if it takes the place of other files of that seed."""
    run = next(record for record in records if isinstance(record, Run))
    evaluation = next(record for record in records if isinstance(record, Evaluation))
    facts = [record for record in records if isinstance(record, EvaluationStep)][-1].facts
    entries = store.entries(Selection(datasets=[run.dataset], learners=[run.learner]))
    pooled = {
        entry.run.id: entry
        for entry in entries
        if entry.state == "finished"
        and (entry.run.dataset, entry.run.learner) == (run.dataset, run.learner)
        and (entry.run.settings, entry.evaluation.settings) == (run.settings, evaluation.settings)
    }
    for other in store.results([entry for entry in pooled.values() if entry.run.seed != run.seed]):
        _check_further_seed(facts, other.measurements.evaluation_facts[-1], other.run.seed)
    scores = (record for record in records if isinstance(record, Score))
    store.write(records, {**run.methods, **{f"calibrator:{score.calibrator}": score.version for score in scores}})
    return any(
        each.state == "finished" and each.run.methods.keys() == run.methods.keys() and each.run.id != run.id
        for each in entries
    )


def _check_further_seed(ours: Facts, theirs: Facts, seed: int) -> None:
    sizes = ours["memory_images"], theirs["memory_images"]
    difference = _other_stream(ours, theirs, seed)
    if not difference and min(sizes) < SIMILAR_MEMORY * max(sizes):
        difference = f"This memory has {sizes[0]} images, and that of seed {seed} has {sizes[1]}"
    if difference:
        raise UserError(f"{difference}, so they cannot be pooled. Store these outputs under another --learner.")
    if sizes[0] == sizes[1] and _is_same_model(ours, theirs) and _is_same_memory(ours, theirs):
        raise UserError(
            f"The same outputs are already stored as seed {seed}, and would count twice. "
            f"If they are not seed {seed}, first score the folder that is."
        )


def _other_stream(ours: Facts, theirs: Facts, seed: int) -> str | None:
    classes = ours[SAVED_FACTS]["task_classes"]
    if SAVED_FACTS in theirs:
        other = theirs[SAVED_FACTS]["task_classes"]
        if classes != other:
            return f"This stream has tasks of {classes} classes, and that of seed {seed} has {other}"
        return None
    # Their classes went unrecorded, so tasks count as the same within half a class of test images.
    images, other = ours["test_images"], theirs["test_images"]
    if np.abs(np.subtract(images, other)).max() > sum(images) / sum(classes) / 2:
        return f"This stream has tasks of {images} test images, and that of seed {seed} has {other}"
    return None


def _is_same_model(ours: Facts, theirs: Facts) -> bool:
    """By where each set's energies lie, which survives saving again in another order or precision."""
    first, second = ([*each["energy"]["tasks"], *_by_name(each["energy"]["ood"])] for each in (ours, theirs))
    return all(
        abs(one["mean"] - other["mean"]) <= 0.005 * one["sd"] + 1e-6
        and _agree(one["quantiles"], other["quantiles"], one["sd"])
        for one, other in zip(first, second, strict=True)
    )


def _by_name(spreads: Mapping[str, Spread]) -> list[Spread]:
    return [spreads[name] for name in sorted(spreads)]


def _is_same_memory(ours: Facts, theirs: Facts) -> bool:
    """A learner with no randomness has seeds that differ only in their memory."""
    if SAVED_FACTS not in theirs:
        return True
    first, second = (each[SAVED_FACTS]["memory_energy"] for each in (ours, theirs))
    return _agree(first, second, float(np.std(first)))


def _agree(quantiles: Sequence[float], others: Sequence[float], sd: float) -> bool:
    return bool(np.abs(np.subtract(quantiles, others)).max() <= 0.05 * sd + 1e-6)
