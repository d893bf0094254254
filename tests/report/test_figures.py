"""What the figures plot, and that it stays on the canvas."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas
from PIL import Image
from report.made_up import Made, ablation

from tood_bench import records
from tood_bench.report import continual
from tood_bench.report.continual import figures, tables
from tood_bench.report.formats import parallel
from tood_bench.report.formats.drawing import draw
from tood_bench.report.formats.markdown import as_markdown


def plotted(panel):
    axes = Canvas().add_subplot()
    panel.draw(axes)
    return axes


def lines(panel):
    return {line.get_label(): line.get_ydata() for line in plotted(panel).lines}


def assert_nothing_is_cut_off(figure):
    pixels = np.asarray(Image.open(io.BytesIO(draw(figure).png)))
    assert pixels.shape[1] == 990
    assert pixels[[0, -1]].min() == pixels[:, [0, 1, -2, -1]].min() == 255, figure.name


def test_drift_shows_task_0_and_the_ood_sets_weighted_as_in_the_headline(grid_of):
    made = Made().records(["energy"])
    for step in (each for each in made if isinstance(each, records.ScoreStep)):
        step.facts["spreads"]["tasks"][0]["mean"] = 9 - step.checkpoint
        for name, mean in {"cifar100": 6, "mnist": 1, "texture": 3}.items():
            step.facts["spreads"]["ood"][name] |= {"mean": mean, "sd": 2}
    grid = grid_of(made)
    (panel,) = figures.first_task_drift(grid, grid.rows[0]).panels
    assert {label: list(y) for label, y in lines(panel).items()} == {"Task 0": [9, 8, 7], "OOD": [4, 4, 4]}
    # The variance is 4 within the sets, and 4/2 + 9/4 + 1/4 between them.
    assert plotted(panel).collections[-1].get_paths()[0].vertices[:, 1].max() == pytest.approx(4 + np.sqrt(8.5))


def test_drift_shows_energy_even_where_the_suite_does_not_list_it(grid_of):
    grid = grid_of(Made().records(["mean_shift"]))
    before, after = figures.first_task_drift(grid, grid.rows[0]).panels
    assert (before.title, after.title) == ("Energy", "Mean Shift")
    assert lines(before)["Task 0"][-1] < lines(after)["Task 0"][-1]


def test_the_stream_and_the_heat_map_average_to_the_main_table(grid_of):
    grid = grid_of(Made(seed=1).records(), Made(seed=2).records())
    expected = [number.value for number in tables.headline(grid).rows[0][1:]]
    assert [y.mean() for y in lines(figures.auroc_over_stream(grid).panels[0]).values()] == pytest.approx(expected)
    maps = [plotted(panel).images[0].get_array() for panel in figures.heat_map(grid, grid.rows[0]).panels]
    assert [matrix.mean(axis=1).mean() for matrix in maps] == pytest.approx(expected)


def test_a_sweep_changes_one_setting_and_holds_the_rest_at_the_base(grid_of):
    grid = grid_of(ablation())
    sweeps = {figure.name: figure for figure in figures.sweeps(grid) if figure.panels}
    assert set(sweeps) == {
        "sweep-calibration-memory",
        "sweep-calibration-source",
        "sweep-calibrator-margin",
        "variants",
    }
    table = {change: auroc.value for _, name, change, auroc, *_ in tables.ablations(grid).rows if name == "Mean Shift"}
    memory = sweeps["sweep-calibration-memory"]
    assert list(lines(memory.panels[0])["Mean Shift"]) == [table["memory=50"], table["base"], table["memory=1000"]]
    assert memory.notes[:2] == [
        "Held at source=train, margin=0.5.",
        "DER has only 500 images in its memory at memory=1000.",
    ]
    assert_nothing_is_cut_off(memory)


def test_a_caveat_is_in_every_figure_and_every_table_of_results(store_of):
    short = Made("bic", caveats=("4 of 170 epochs",)).records(["energy", "mean_shift", "msp", "knn"])
    (chapter,) = continual.chapters(store_of(short, Made().records(["energy", "mean_shift", "msp", "knn"])).results())
    for section in chapter.sections[:-1]:
        assert all("4 of 170 epochs" in as_markdown(table) for table in section.tables)
        for figure in section.figures:
            assert ("4 of 170 epochs" in " ".join(figure.notes)) != figure.name.endswith("-der"), figure.name


def test_a_figure_gives_shared_caveats_first_and_like_ones_together(grid_of):
    bic = Made("bic", caveats=("4 of 170 epochs", "other settings: drops", "partial lists: mnist"))
    der = Made("der", caveats=("3 of 50 epochs", "partial lists: mnist"))
    assert figures.acceptance(grid_of(bic.records(), der.records())).notes[-1] == (
        "Not comparable with the paper: partial lists: mnist; "
        "4 of 170 epochs for BiC; 3 of 50 epochs for DER; other settings: drops for BiC."
    )


def test_a_figure_says_whose_seeds_differ_in_precision(grid_of):
    other = [replace(r, precision="float32") if isinstance(r, records.Progress) else r for r in Made(seed=2).records()]
    grid = grid_of(Made().records(), other, Made("bic").records(), Made("bic", seed=2).records())
    assert "Seeds were trained in different precisions: bfloat16 and float32 for DER." in figures.gains(grid).notes


def test_our_own_score_is_marked_wherever_it_is_shown_and_nowhere_else(store_of):
    made = [Made(calibration=memory).records(["energy", "neighbour_anchor"]) for memory in ({}, {"memory": 50})]
    (chapter,) = continual.chapters(store_of(*made).results())
    marked = set()
    for section in chapter.sections[:-1]:
        for table in section.tables:
            text = as_markdown(replace(table, notes=()))
            assert ("Neighbour Anchor" in text) == ("own score" in " ".join(table.notes)), table.name
        marked |= {figure.name for figure in section.figures if "own score" in " ".join(figure.notes)}
    assert {"auroc", "gains", "drift-der", "distributions-der", "sweep-calibration-memory"} <= marked
    assert not marked & {"cka", "crowding", "conformal"}


def test_a_hundred_tasks_fit(grid_of):
    grid = grid_of(Made(tasks=100, far=()).records(["energy"]))
    for figure in (figures.every_task_drift, figures.distributions, figures.heat_map):
        assert_nothing_is_cut_off(figure(grid, grid.rows[0]))
    assert_nothing_is_cut_off(figures.acceptance(grid))
    assert tables.acceptance(grid).header[-2:] == ["Tasks 80–89", "Tasks 90–99"]


def test_one_task_of_saved_outputs_gives_what_it_can(store_of):
    (chapter,) = continual.chapters(store_of(Made(tasks=1, near=(), bare=True).records(["energy"])).results())
    drawn = [figure for section in chapter.sections for figure in section.figures]
    assert {"cka", "crowding", "conformal", "gains"}.isdisjoint(figure.name for figure in drawn)
    for figure in drawn:
        assert_nothing_is_cut_off(figure)


def test_figures_drawn_in_other_processes_are_the_same(store_of, monkeypatch):
    made = [
        Made(name, calibration=memory).records(["energy", "mean_shift", "knn"])
        for name in ("der", "bic")
        for memory in ({}, {"memory": 50})
    ]
    (chapter,) = continual.chapters(store_of(*made).results())
    drawn = [figure for section in chapter.sections for figure in section.figures if not figure.name.endswith("-bic")]
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "FEWEST_FIGURES_A_WORKER", 1)
    # Of two neighbours, one is drawn here and the other is sent away.
    pictures = [each.png for each in parallel.draw_all([figure for figure in drawn for _ in range(2)])]
    assert pictures[::2] == pictures[1::2]
    assert len(set(pictures)) == len(drawn)
