"""Scores a folder of steps, for `tood-bench score` and for Python."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tood_bench.calibrators.catalog import CALIBRATORS, PAPER_CALIBRATORS, RECOMMENDED
from tood_bench.continual.saved import Labels, Origin, score_saved
from tood_bench.continual.saved_seeds import store_saved
from tood_bench.errors import Problems, UserError, located
from tood_bench.recording.manifest import FILE, Manifest
from tood_bench.records import Score
from tood_bench.registry.source import find_modules_in
from tood_bench.scoring.saved import has_features, step_files
from tood_bench.store import Store, StoreEntry, database_url, variants
from tood_bench.suite.document import parse_yaml
from tood_bench.suite.entries import read_entry
from tood_bench.suite.methods import ConfiguredMethod, configured
from tood_bench.suite.overrides import Overrides

if TYPE_CHECKING:
    from pandas import DataFrame

Entry = str | Mapping[str, Any]
COLUMNS = ("run_id", "dataset", "learner", "calibrator", "variant", "seed", "metric", "value")


@dataclass(frozen=True)
class Request:
    folder: Path
    calibrators: Sequence[Entry]
    suite: str | Path | None
    settings: Overrides
    data_root: str | Path | None
    results: Path | None
    db: str | None
    dataset: str | None
    learner: str | None
    seed: int | None

    @property
    def database(self) -> str | None:
        return database_url(self.db) if self.results else self.db or None


def score(
    folder: str | Path,
    calibrators: Sequence[Entry] = (),
    *,
    suite: str | Path | None = None,
    settings: Overrides = (),
    data_root: str | Path | None = None,
    results: str | Path | None = None,
    db: str | None = None,
    dataset: str | None = None,
    learner: str | None = None,
    seed: int | None = None,
) -> DataFrame:
    """`tood-bench score`, with a row for each calibrator and metric. `settings` are its `--set` values.

    Nothing is stored without `results` or `db`. A calibrator that fails has no rows, and a warning gives the cause.
    """
    import pandas as pd

    chosen = [calibrators] if isinstance(calibrators, str | Mapping) else calibrators
    kept = None if results is None else Path(results)
    request = Request(Path(folder), chosen, suite, settings, data_root, kept, db, dataset, learner, seed)
    with scored(request) as (store, entries, notes):
        variant = variants(entries)
        rows = [
            (run.id, run.dataset, run.learner, each.score.calibrator, variant[each.score.id] or "none", run.seed, *pair)
            for each in store.results(entries)
            for run in [each.run]
            for pair in each.summary.items()
        ]
    for note in [*notes, *(f"{each.score.calibrator} failed. {each.error}" for each in entries if each.error)]:
        warnings.warn(note, stacklevel=2)
    return pd.DataFrame(rows, columns=list(COLUMNS))


@contextmanager
def scored(request: Request) -> Iterator[tuple[Store, list[StoreEntry], list[str]]]:
    """The store that holds the results, their entries, and what the user should know."""
    calibrators = _read_calibrators(request.calibrators)
    labels, origin, usual = _placed(request)
    records, notes = score_saved(request.folder, calibrators or usual, labels, origin)
    # Always through a store, so that these numbers are derived exactly as a run's are.
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(request.results or Path(scratch), request.database)
        if store_saved(store, records):
            notes.append(
                f"Other files were stored as seed {labels.seed} of {labels.learner}. Their results are now outdated. "
                "If these are another seed or learner, score the earlier folder again, then give these their own."
            )
        stored = {entry.score.id: entry for entry in store.entries()}
        yield store, [stored[record.id] for record in records if isinstance(record, Score)], notes


def _placed(request: Request) -> tuple[Labels, Origin, list[ConfiguredMethod]]:
    """Whose outputs these are, their table, and the calibrators that they get by default."""
    folder = request.folder
    step_files(folder)
    manifest = Manifest.read(folder)
    labels = _labels(request, manifest)
    if manifest:
        manifest.check_steps(folder)
    if request.suite is None:
        if request.settings:
            raise UserError("--set changes a suite, so it needs --suite.")
        names = (*PAPER_CALIBRATORS, RECOMMENDED) if has_features(folder) else PAPER_CALIBRATORS
        return labels, Origin(run_settings=manifest.shared_by_seeds if manifest else {}), _read_calibrators(names)
    if manifest is None:
        raise UserError(
            f"{folder} has no {FILE}, so nothing shows that it was tested on the suite's images. "
            "Write the steps with tood_bench.recording.Recorder, or score them without --suite."
        )
    if request.dataset is not None:
        raise UserError("With --suite, the dataset's name is the suite's. Leave out --dataset.")
    from tood_bench.recording.placement import place_in_suite

    store = Store.existing(request.results or Path(), request.database) if request.results or request.db else None
    where = request.suite, request.settings, request.data_root, store.entries() if store else []
    labels, origin, sets = place_in_suite(manifest, labels.learner, *where)
    return labels, origin, list(sets.evaluation.calibrators.values())


def _labels(request: Request, manifest: Manifest | None) -> Labels:
    if manifest is None:
        if request.seed is not None and request.seed not in range(2**32):
            raise UserError(f"The seed cannot be {request.seed}: it is a whole number from 0 to {2**32 - 1}.")
        seed = 1 if request.seed is None else int(request.seed)
        return Labels.of(request.dataset or "own", request.learner or request.folder.resolve().name, seed)
    if request.seed not in (None, manifest.seed):
        raise UserError(
            f"{request.folder} was recorded with the calibration memory of seed {manifest.seed}, so it cannot be "
            f"seed {request.seed}. Give each training's Recorder its own seed."
        )
    return Labels.of(request.dataset or manifest.dataset, request.learner or manifest.learner, manifest.seed)


def _read_calibrators(written: Sequence[Entry]) -> list[ConfiguredMethod]:
    find_modules_in(Path.cwd())
    problems, chosen = Problems(), []
    for entry in written:
        with problems.noted():
            with located("--calibrator"):
                value = parse_yaml(entry) if isinstance(entry, str) else dict(entry)
            chosen += configured(CALIBRATORS, read_entry(value, "--calibrator"), can_sweep=True, can_tune=True)
    problems.raise_any()
    return chosen
