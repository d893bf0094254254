"""The outline of a continual-learning study's chapter."""

from collections.abc import Sequence

from tood_bench.report import figures, names, tables
from tood_bench.report.blocks import Chapter, Section, Table
from tood_bench.report.study import Study, studies
from tood_bench.scoring.summary import GROUPS
from tood_bench.store import Result


def chapters(results: Sequence[Result]) -> list[Chapter]:
    return [Chapter(study.full_title, _subtitle(study), study.folder, _sections(study)) for study in studies(results)]


def main_tables(results: Sequence[Result]) -> list[Table]:
    both = [each for study in studies(results) for each in (tables.headline(study), tables.brief_ablations(study))]
    return [table for table in both if table.rows]


def _subtitle(study: Study) -> str:
    groups = study.sample.measurements.groups
    sets = {group: [names.OOD_SETS.get(name, name) for name in groups if groups[name] == group] for group in GROUPS}
    listed = [f"{group.title()}-OOD: {', '.join(members)}." for group, members in sets.items() if members]
    return " ".join([f"{study.tasks} tasks." if study.tasks > 1 else "One task.", *listed])


def _sections(study: Study) -> list[Section]:
    rows = study.rows
    return [
        Section("Main result", [tables.headline(study), *(figures.first_task_drift(study, row) for row in rows)]),
        Section("Gain over Energy", [tables.gains(study), figures.gains(study)]),
        Section("Ranking", [tables.ranking(study)]),
        Section("Beside the paper", [tables.beside_published(study)]),
        Section("Ablations", [*figures.sweeps(study), tables.ablations(study)]),
        Section("Each OOD set", [tables.auroc_by_set(study), tables.fpr95_by_set(study), tables.aupr(study)]),
        Section(
            "Over the stream",
            [tables.final_auroc(study), figures.auroc_over_stream(study), tables.forgetting(study)],
        ),
        Section("Each task at each checkpoint", [figures.heat_map(study, row) for row in rows]),
        Section("Every task's drift", [figures.every_task_drift(study, row) for row in rows]),
        Section("Score distributions", [figures.distributions(study, row) for row in rows]),
        Section("Feature space", [figures.cka(study), figures.crowding(study), figures.feature_analogue(study)]),
        Section("Thresholds", [figures.acceptance(study), tables.acceptance(study)]),
        Section(
            "Selective prediction",
            [
                figures.risk_coverage(study),
                figures.risk_coverage_with_ood(study),
                figures.aurc_over_stream(study),
                tables.selective(study),
                tables.selective_over_stream(study),
            ],
        ),
        Section(
            "Conformal sets",
            [figures.conformal(study), tables.conformal_coverage(study), tables.conformal_size(study)],
        ),
        Section("Provenance", [tables.runs(study), tables.data(study), tables.settings(study)]),
    ]
