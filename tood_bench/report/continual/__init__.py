"""The outline of a continual-learning grid's chapter."""

from collections.abc import Sequence
from dataclasses import replace

from tood_bench.errors import UserError, suggestion
from tood_bench.report import names
from tood_bench.report.blocks import Chapter, Section, Table
from tood_bench.report.continual import figures, tables
from tood_bench.report.continual.conventions import convention_notes, is_pooled
from tood_bench.report.continual.grid import BASELINE, ContinualGrid, grids
from tood_bench.report.grid import USUAL, Comparison
from tood_bench.scoring.summary import GROUPS
from tood_bench.store import Result


def chapters(results: Sequence[Result], comparison: Comparison = USUAL) -> list[Chapter]:
    found = grids(results, comparison)
    if comparison.baseline != BASELINE and not any(grid.baseline_columns for grid in found):
        known = {
            name for grid in found for column in grid.columns for name in (column.label, column.calibrator) if name
        }
        raise UserError(f'There are no results of "{comparison.baseline}". {suggestion(comparison.baseline, known)}')
    return [Chapter(grid.full_title, _subtitle(grid), grid.folder, _stated(grid, _sections(grid))) for grid in found]


def main_tables(results: Sequence[Result]) -> list[Table]:
    both = [
        _with_conventions(grid, each)
        for grid in grids(results)
        for each in (tables.headline(grid), tables.brief_ablations(grid), tables.tuning(grid))
    ]
    return [table for table in both if table.rows]


def _with_conventions(grid: ContinualGrid, table: Table) -> Table:
    return replace(table, notes=[*table.notes, *convention_notes(grid)])


def _stated(grid: ContinualGrid, sections: list[Section]) -> list[Section]:
    """A table travels alone, so each states the conventions."""
    return [
        replace(
            section,
            blocks=[_with_conventions(grid, each) if isinstance(each, Table) else each for each in section.blocks],
        )
        for section in sections
    ]


def _subtitle(grid: ContinualGrid) -> str:
    groups = grid.sample.measurements.groups
    sets = {group: [names.OOD_SETS.get(name, name) for name in groups if groups[name] == group] for group in GROUPS}
    listed = [f"{group.title()}-OOD: {', '.join(members)}." for group, members in sets.items() if members]
    return " ".join([f"{grid.tasks} tasks." if grid.tasks > 1 else "One task.", *listed, *convention_notes(grid)])


def _sections(grid: ContinualGrid) -> list[Section]:
    rows, by_task = grid.rows, not is_pooled(grid)
    return [
        Section("Main result", [tables.headline(grid), *(figures.first_task_drift(grid, row) for row in rows)]),
        Section(
            f"Gain over {grid.baseline_title}", [tables.gains(grid), tables.significance(grid), figures.gains(grid)]
        ),
        Section("Ranking", [tables.ranking(grid), tables.worst_ranking(grid)]),
        Section("Beside the paper", [tables.beside_published(grid)]),
        Section("Beside published accuracies", [tables.beside_published_accuracy(grid)]),
        Section("Tuning", [tables.tuning(grid)]),
        Section("Ablations", [*figures.sweeps(grid), tables.ablations(grid)]),
        Section("Each OOD set", [tables.auroc_by_set(grid), tables.fpr95_by_set(grid), tables.aupr(grid)]),
        Section(
            "Over the stream",
            [tables.final_auroc(grid), figures.auroc_over_stream(grid), tables.forgetting(grid)],
        ),
        Section("Each task at each checkpoint", [figures.heat_map(grid, row) for row in rows if by_task]),
        Section("Every task's drift", [figures.every_task_drift(grid, row) for row in rows]),
        Section("Score distributions", [figures.distributions(grid, row) for row in rows]),
        Section(
            "Feature space",
            [*([figures.cka(grid)] if by_task else []), figures.crowding(grid), figures.feature_analogue(grid)],
        ),
        Section("Thresholds", [figures.acceptance(grid), tables.acceptance(grid)]),
        Section(
            "Selective prediction",
            [
                figures.risk_coverage(grid),
                figures.risk_coverage_with_ood(grid),
                figures.aurc_over_stream(grid),
                tables.selective(grid),
                tables.selective_over_stream(grid),
            ],
        ),
        Section(
            "Conformal sets",
            [figures.conformal(grid), tables.conformal_coverage(grid), tables.conformal_size(grid)],
        ),
        Section("Training", [figures.training_curves(grid, row) for row in rows]),
        Section("Provenance", [tables.runs(grid), tables.data(grid), tables.settings(grid)]),
    ]
