"""The results as rows: CSV for the command line, and DataFrames for Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from tood_bench.outputs import Floats
from tood_bench.report import names
from tood_bench.report.formats.spreadsheet import write_rows
from tood_bench.report.selection import selected_entries, store_at
from tood_bench.scoring.summary import DETECTION_METRICS, Measurements, triangle
from tood_bench.store import Result, Selection, Store, variants

if TYPE_CHECKING:
    from pandas import DataFrame

Names = str | Sequence[str]

IDENTITY = ("suite", "run_id", "dataset", "learner", "calibrator", "variant", "seed", "comparable")
PROVENANCE = ("caveats", "kind", "tasks", "device", "precision", "score_id", "tuned")
SUMMARY_COLUMNS = (*IDENTITY, "metric", "value", *PROVENANCE)
OF_A_TASK = ("accuracy", "accepted", "conformal_cov90", "conformal_size90")
CELL_COLUMNS = (*IDENTITY, "ood_set", "group", "checkpoint", "task", *DETECTION_METRICS, *OF_A_TASK, *PROVENANCE)


def export_csv(store: Store, selection: Selection, file: TextIO) -> None:
    """One row for each summary value of each finished result, under each of its suites."""
    rows = (
        {**about, "metric": metric, "value": value}
        for about, result in _described(store.results(selected_entries(store, selection)))
        for metric, value in result.summary.items()
    )
    lines = [[row[column] for column in SUMMARY_COLUMNS] for row in rows]
    write_rows([SUMMARY_COLUMNS, *lines], file)


def load_results(
    results: str | Path = "results",
    *,
    db: str | None = None,
    suite: Names = (),
    dataset: Names = (),
    learner: Names = (),
) -> DataFrame:
    """The rows of `tood-bench export`, with a further column for each setting, such as `training.epochs`.

    `db` is the address of a shared database. Each filter takes a name or several.
    """
    return summaries(_load(results, db, selection_of(suite, dataset, learner)))


def summaries(results: Sequence[Result]) -> DataFrame:
    import pandas as pd

    described = list(_described(results))
    rows = [
        {**result.settings, **about, "metric": metric, "value": value}
        for about, result in described
        for metric, value in result.summary.items()
    ]
    settings = {key for _, result in described for key in result.settings} - set(SUMMARY_COLUMNS)
    return pd.DataFrame(rows, columns=[*SUMMARY_COLUMNS, *sorted(settings)])


def load_cells(
    results: str | Path = "results",
    *,
    db: str | None = None,
    suite: Names = (),
    dataset: Names = (),
    learner: Names = (),
) -> DataFrame:
    """The whole of R[t, i]: a row for each result, OOD set, checkpoint and seen task, with that task's other values."""
    import pandas as pd

    frames = []
    for about, result in _described(_load(results, db, selection_of(suite, dataset, learner))):
        if not result.measurements.cells:
            continue
        measured, seen = result.measurements, np.tril_indices(result.run.tasks)
        of_a_task = {name: matrix[seen] for name, matrix in _task_matrices(measured).items()}
        for name, cells in sorted(measured.cells.items()):
            where = {"ood_set": name, "group": measured.groups[name], "checkpoint": seen[0], "task": seen[1]}
            values = dict(zip(DETECTION_METRICS, cells[seen].T, strict=True), **of_a_task)
            frame = pd.DataFrame(about | where | values, columns=list(CELL_COLUMNS))
            frames.append(frame.rename(columns={"fpr95": measured.fpr_name}))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=list(CELL_COLUMNS))


def _task_matrices(measured: Measurements) -> dict[str, Floats]:
    """Checkpoints × tasks, for each of `OF_A_TASK`."""
    accepted = triangle([facts["acceptance"]["tasks"] for facts in measured.score_facts])
    conformal = [
        triangle(
            [
                facts.get("conformal", {}).get(key, [np.nan] * len(facts["accuracy"]))
                for facts in measured.evaluation_facts
            ]
        )
        for key in ("coverage", "size")
    ]
    return dict(zip(OF_A_TASK, [measured.accuracy(), accepted, *conformal], strict=True))


def selection_of(*filters: Names) -> Selection:
    return Selection(*([each] if isinstance(each, str) else each for each in filters))


def _load(results: str | Path, db: str | None, selection: Selection) -> list[Result]:
    store = store_at(results, db)
    return store.results(selected_entries(store, selection))


def _described(results: Sequence[Result]) -> Iterator[tuple[dict[str, Any], Result]]:
    variant = variants(results)
    for result in results:
        about = {
            "run_id": result.run.id,
            "dataset": result.run.dataset,
            "learner": result.run.learner,
            "calibrator": result.score.calibrator,
            "variant": variant[result.score.id] or "none",  # pandas would drop an empty cell from its groups.
            "seed": result.run.seed,
            "comparable": bool(result.measurements.cells) and not result.caveats,
            "caveats": "; ".join(result.caveats),
            "kind": result.run.kind,
            "tasks": result.run.tasks,
            "device": result.progress.devices_text if result.progress else "",
            "precision": result.progress.precision if result.progress else "",
            "score_id": result.score.id,
            "tuned": names.written(result.measurements.score_facts[-1].get("tuned", {}).get("chosen", {})),
        }
        for suite in result.suites or ("",):
            yield {"suite": suite, **about}, result
