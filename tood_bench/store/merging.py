"""Adds other machines' records to a store. The rows of a run always come from one training."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from tood_bench.errors import UserError
from tood_bench.records import (
    Evaluation,
    EvaluationStep,
    Failure,
    Membership,
    Record,
    Run,
    Score,
    ScoreStep,
    TrainingStep,
)
from tood_bench.store.database import Store
from tood_bench.store.history import History, read_history, read_versions
from tood_bench.store.reading import read_entries
from tood_bench.store.records_file import Contents
from tood_bench.store.versions import Usage, VersionConflict, settle_versions
from tood_bench.store.writing import first_difference, write_records, write_versions


@dataclass(frozen=True)
class Conflict:
    """A run that was trained on both sides, to different weights."""

    run: Run
    checkpoint: int
    """The first at which they differ."""
    took_theirs: bool


@dataclass
class Merged:
    """What one source brought."""

    runs: int = 0
    new_runs: int = 0
    new_results: int = 0
    """Scores that were not finished here, and now are."""
    conflicts: list[Conflict] = field(default_factory=list)
    version_conflicts: list[VersionConflict] = field(default_factory=list)


def merge_contents(store: Store, sources: Sequence[Contents]) -> list[Merged]:
    """All of the sources are stored, or none."""
    with store.writing() as session:
        return [_merge_source(session, contents) for contents in sources]


def _merge_source(session: Session, contents: Contents) -> Merged:
    entries = read_entries(session)
    _check_same_images([each.evaluation for each in entries], contents)
    ours = Usage.of(read_versions(session), ((each.versions, each.progress) for each in entries))
    theirs = Usage.of(contents.versions, ((each.versions, each.progress) for each in contents.histories))
    versions, version_conflicts = settle_versions(ours, theirs)
    write_versions(session, versions)
    merged = Merged(runs=len(contents.histories), version_conflicts=version_conflicts)
    for history in contents.histories:
        _merge_run(session, history, merged)
    return merged


def _check_same_images(ours: Sequence[Evaluation], contents: Contents) -> None:
    """A fingerprint reads a sample of a set's files, so two stores can know other images under the same ids."""
    known = {key: files["contents"] for each in ours for key, files in each.images.items()}
    for history in contents.histories:
        for evaluation in history.evaluations:
            if differing := [
                key for key, its in evaluation.images.items() if known.get(key, its["contents"]) != its["contents"]
            ]:
                name = next((each["name"] for each in evaluation.sets if each["fingerprint"] in differing), "val")
                raise UserError(
                    f'Some images of the set "{name}" of {history.run.dataset} differ between the two sides, so their '
                    "results cannot be joined. Nothing was merged. Keep them in separate folders."
                )


def _merge_run(session: Session, theirs: History, merged: Merged) -> None:
    stored = read_history(session, theirs.run.id)
    if stored is None:
        write_records(session, theirs)
        merged.new_runs += 1
        merged.new_results += len(theirs.finished_scores)
        return
    parting = first_difference(stored.weights, theirs.weights)
    if parting is None:
        follows_theirs = _trained_tasks(theirs) > _trained_tasks(stored)
    else:
        # Finished numbers may be in a paper already, so only an unfinished training gives way.
        follows_theirs = bool(theirs.finished_scores) and not stored.finished_scores
        merged.conflicts.append(Conflict(theirs.run, parting, follows_theirs))
    if follows_theirs and theirs.progress:
        # This drops our rows from the parting on. Why our training had stopped no longer matters.
        write_records(session, [theirs.progress, Failure(theirs.run.id, None)])
    ours = read_history(session, theirs.run.id) if follows_theirs else stored
    assert ours is not None
    usable = theirs.run.tasks if parting is None or follows_theirs else parting
    added = list(_lacking(ours, theirs.rest, usable, with_failures=follows_theirs))
    write_records(session, added)
    merged.new_results += len(History(ours.run, rest=ours.rest + added).finished_scores - stored.finished_scores)


def _lacking(ours: History, offered: Iterable[Record], checkpoints: int, *, with_failures: bool) -> Iterator[Record]:
    """Nothing stored is overwritten: the same weights can score a little differently on other hardware."""
    stored = set(map(_key, ours.rest))
    asked = {_key(each): each.asked for each in ours.rest if isinstance(each, Membership)}
    for record in offered:
        if isinstance(record, TrainingStep | EvaluationStep | ScoreStep) and record.checkpoint >= checkpoints:
            continue
        if isinstance(record, Failure):
            if with_failures or (record.score_id and (Score, record.score_id) not in stored):
                yield record
        elif _key(record) not in stored or _is_newer_request(record, asked):
            yield record


def _is_newer_request(record: Record, asked: dict[tuple[object, ...], str]) -> bool:
    return isinstance(record, Membership) and record.asked > asked[_key(record)]


def _key(record: Record) -> tuple[object, ...]:
    match record:
        case Evaluation() | Score():
            return type(record), record.id
        case EvaluationStep():
            return EvaluationStep, record.evaluation_id, record.checkpoint
        case ScoreStep():
            return ScoreStep, record.score_id, record.checkpoint
        case TrainingStep():
            return TrainingStep, record.checkpoint
        case Membership():
            return Membership, record.suite, record.score_id
    return (type(record),)


def _trained_tasks(history: History) -> int:
    return history.progress.trained_tasks if history.progress else -1
