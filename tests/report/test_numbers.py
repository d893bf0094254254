"""The tables' numbers against cases worked out on paper, and the rules on what may be pooled."""

from dataclasses import replace

import numpy as np
import pytest
from report.made_up import Made, ablation, level

from tood_bench import records
from tood_bench.report.blocks import Number, best_in_bold
from tood_bench.report.continual import tables
from tood_bench.report.continual.grid import grids
from tood_bench.report.continual.published import published
from tood_bench.report.formats.markdown import as_markdown
from tood_bench.store import variants


def by_header(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def three_seeds(learner="der", **aurocs):
    seeds = enumerate(zip(*aurocs.values(), strict=True), start=1)
    return [level(Made(learner, seed), **dict(zip(aurocs, values, strict=True))) for seed, values in seeds]


def test_the_main_table_has_the_mean_the_sample_sd_and_the_best_in_bold(grid_of):
    text = as_markdown(tables.headline(grid_of(*three_seeds(energy=(60, 62, 64), mean_shift=(70, 71, 72)))))
    assert "| DER | 62.0 ± 2.0 | **71.0** ± 1.0 |" in text
    assert "3 seeds (1, 2, 3)" in text


def test_one_seed_has_no_sd_and_no_interval(grid_of):
    grid = grid_of(level(Made(seed=7), energy=60, mean_shift=70))
    headline = as_markdown(tables.headline(grid))
    assert "±" not in headline
    assert "From one seed (7)." in headline
    assert "| DER | +10.0 |" in as_markdown(tables.gains(grid))


def test_near_and_far_weigh_the_same_whatever_their_numbers_of_sets(grid_of):
    made = level(Made(), energy=0)
    for step in (each for each in made if isinstance(each, records.ScoreStep)):
        for name, auroc in {"cifar100": 60, "mnist": 80, "texture": 100}.items():
            for cell in step.cells[name]:
                cell[0] = auroc
    (row,) = by_header(tables.auroc_by_set(grid_of(made)))
    assert [cell.value for cell in list(row.values())[2:]] == [75, 60, 90, 60, 80, 100]


def test_gains_are_paired_by_seed(grid_of):
    grid = grid_of(*three_seeds(energy=(50, 60, 70), mean_shift=(50.9, 61, 71.1), robust_anchor=(51.3, 60.3, 69.3)))
    (row,) = by_header(tables.gains(grid))
    # Student's t for two degrees of freedom is 4.3027, and the differences have an sd of 0.1 and of 1.
    assert row["Mean Shift"].interval == pytest.approx((1 - 0.24841, 1 + 0.24841), abs=1e-5)
    assert row["Robust Anchor"].interval == pytest.approx((0.3 - 2.48414, 0.3 + 2.48414), abs=1e-5)
    assert (row["Mean Shift"].bold, row["Robust Anchor"].bold) == (True, False)


def test_a_gain_leaves_out_a_seed_that_energy_lacks(grid_of):
    grid = grid_of(level(Made(seed=1), energy=60, mean_shift=62), level(Made(seed=2), mean_shift=90))
    gain = tables.gains(grid).rows[0][1]
    assert (gain.value, gain.seeds) == (2, (1,))
    assert "| DER | 60.0<sup>a</sup> |" in as_markdown(tables.headline(grid))


def test_numbers_that_print_the_same_are_bold_together():
    numbers = best_in_bold([Number(np.nan), Number(70.04), Number(69.96), Number(69.9), None], "higher")
    assert [number and number.bold for number in numbers] == [False, True, True, False, None]


def test_other_training_settings_get_a_row_of_their_own(grid_of):
    grid = grid_of(level(Made(seed=1), energy=60), level(Made(seed=2, training={"training.epochs": 1}), energy=50))
    assert [(label, number.value) for label, number in tables.headline(grid).rows] == [
        ("DER (epochs=1)", 50),
        ("DER (epochs=50)", 60),
    ]


def test_other_ood_sets_get_a_table_of_their_own(store_of):
    store = store_of(level(Made(seed=1), energy=60), level(Made(seed=2, far=("mnist",)), energy=50))
    found = grids(store.results())
    assert {grid.title: tables.headline(grid).rows[0][1].value for grid in found} == {
        "CIFAR-10 (far=[mnist])": 50,
        "CIFAR-10 (far=[mnist, texture])": 60,
    }
    assert len({grid.folder for grid in found}) == 2


def test_a_held_out_memory_with_test_images_of_its_own_is_named_in_the_title(store_of):
    apart = Made(calibration={"source": "held_out"}).records()
    apart[1].settings["dataset.test_list"] = "openood"
    titles = [grid.title for grid in grids(store_of(Made().records(), apart).results())]
    assert titles == ["CIFAR-10", "CIFAR-10 (calibration.source=held_out, test_list=openood)"]


def test_two_runs_under_one_seed_are_not_two_seeds(grid_of):
    again = Made()
    again.id, again.evaluation_id = "another", "its evaluation"
    rows = tables.headline(grid_of(level(Made(), energy=60), level(again, energy=70))).rows
    assert sorted((number.value, number.sd) for _, number in rows) == [(60, None), (70, None)]


def test_an_unfinished_run_is_in_no_average(grid_of):
    grid = grid_of(level(Made(seed=1), energy=60), Made(seed=2).records(["energy"], checkpoints=2))
    number = tables.headline(grid).rows[0][1]
    assert (number.value, number.seeds) == (60, (1,))


def trained_in(precision, *, asked, seed):
    made = Made(seed=seed, training={"precision": asked}).records(["energy"])
    return [replace(r, precision=precision) if isinstance(r, records.Progress) else r for r in made]


@pytest.mark.parametrize(
    ("auto", "named", "rows"),
    [
        ({1: "float32"}, [(2, "float32")], {"": (1, 2)}),
        ({1: "bfloat16"}, [(2, "float32")], {"precision=auto": (1,), "precision=float32": (2,)}),
        ({1: "float32"}, [(1, "float32")], {"precision=auto": (1,), "precision=float32": (1,)}),
        ({1: "float32", 2: "bfloat16"}, [(3, "float32")], {"precision=auto": (1, 2), "precision=float32": (3,)}),
        ({1: "float32"}, [(2, "float32"), (1, "bfloat16")], {"precision=bfloat16": (1,), "precision=float32": (1, 2)}),
    ],
)
def test_auto_joins_other_seeds_that_named_the_precision_it_became(store_of, auto, named, rows):
    results = store_of(
        *(trained_in(precision, asked="auto", seed=seed) for seed, precision in auto.items()),
        *(trained_in(precision, asked=precision, seed=seed) for seed, precision in named),
    ).results()
    (grid,) = grids(results)
    assert {row.variant: grid.baseline(row).seeds for row in grid.rows} == rows
    exported = variants(results)
    assert all(exported[each.score.id] == row.variant for row in grid.rows for each in grid.baseline(row).results)


def test_seeds_of_different_precisions_say_so(grid_of):
    other = [replace(r, precision="float32") if isinstance(r, records.Progress) else r for r in Made(seed=2).records()]
    assert "precisions: bfloat16 and float32." in as_markdown(tables.headline(grid_of(Made().records(), other)))


def test_the_difference_from_the_paper(grid_of):
    (row,) = by_header(tables.beside_published(grid_of(level(Made(caveats=("3 of 50 epochs",)), mean_shift=70))))
    assert (row["Published"].value, row["Published"].sd, row["Published"].notes) == (69.3, 0.9, ())
    assert row["Difference"].text == "+0.7"
    assert row["Difference"].notes == ("Not comparable with the paper: 3 of 50 epochs.",)


def test_the_published_figures():
    assert len(published()) == 39
    assert sum(number.value for number in published().values()) == pytest.approx(2654.4)
    assert published()["imagenet", "wa", "mean_shift"] == Number(65.7)


def test_the_ranking_compares_calibrators_on_the_same_learners_only(grid_of):
    der = level(Made("der"), energy=60, mean_shift=70, knn=75, msp=62, vim=99)
    wa = level(Made("wa"), energy=80, mean_shift=78, knn=71, msp=78)
    rows = by_header(tables.ranking(grid_of(der, wa)))
    shown = ("Rank", "AUROC", "Mean place", "First places", "Worst learner")
    assert {row["Calibrator"]: [row[title] and row[title].value for title in shown] for row in rows} == {
        "Mean Shift": [1, 74, 2, 0, 70],
        "KNN": [2, 73, 2.5, 1, 71],
        "Energy": [3, 70, 2.5, 1, 60],
        "MSP": [3, 70, 2.5, 0, 62],
        "ViM": [None] * 5,
    }


def test_the_ranking_by_the_worst_learner(grid_of):
    der = level(Made("der"), energy=60, mean_shift=70, knn=75, msp=62, vim=99)
    wa = level(Made("wa"), energy=80, mean_shift=78, knn=71, msp=78)
    rows = by_header(tables.worst_ranking(grid_of(der, wa)))
    assert [(row["Calibrator"], row["Learner"], row["Near"].value, row["Oldest task"].value) for row in rows] == [
        ("KNN", "WA", 71, 71),
        ("Mean Shift", "DER", 70, 70),
        ("MSP", "DER", 62, 62),
        ("Energy", "DER", 60, 60),
    ]


def test_the_ranking_gives_each_calibrators_cost(grid_of):
    batches = three_seeds("der", energy=(50,) * 3, knn=(60,) * 3, vim=(70,) * 3, ber=(80,) * 3)
    for batch, seconds in zip(batches, (0.02, 0.03, 4), strict=True):
        knn = next(each.id for each in batch if getattr(each, "calibrator", "") == "knn")
        [each for each in batch if getattr(each, "score_id", "") == knn][-1].facts["seconds"] = seconds
    rows = by_header(tables.ranking(grid_of(*batches)))
    assert rows[2]["Milliseconds"].seeds == rows[2]["AUROC"].seeds
    assert [(row["Needs"], row["Milliseconds"] and row["Milliseconds"].text) for row in rows] == [
        ("training", None),
        ("head", None),
        ("features", "30"),
        ("logits", None),
    ]


def test_the_rankings_sd_is_that_of_each_seeds_mean_over_learners(grid_of):
    rest = dict.fromkeys(("energy", "msp", "vim"), (50, 50, 50))
    grid = grid_of(*three_seeds("der", knn=(60, 62, 64), **rest), *three_seeds("wa", knn=(70, 74, 78), **rest))
    best = by_header(tables.ranking(grid))[0]["AUROC"]
    assert (best.value, best.sd) == (68, 3)


def test_an_ablations_main_table_shows_the_base_and_not_the_best(grid_of):
    grid = grid_of(ablation())
    variants = {(row["Calibrator"], row["Change"]): row for row in by_header(tables.ablations(grid))}
    base, larger = variants["Mean Shift", "base"], variants["Mean Shift", "memory=1000"]
    assert by_header(tables.headline(grid))[0]["Mean Shift"].value == base["AUROC"].value < larger["AUROC"].value
    assert larger["Images in memory"].value == 500


def test_acceptance_is_each_tasks_at_the_last_checkpoint(grid_of):
    made = Made().records(["energy"])
    made[-1].facts["acceptance"] |= {"tasks": [20, 70, 96], "ood": {"cifar100": 50, "mnist": 10, "texture": 30}}
    (row,) = by_header(tables.acceptance(grid_of(made)))
    shown = {title: cell.value for title, cell in list(row.items())[2:]}
    assert shown == {"OOD": 35, "Mean task": 62, "Worst task": 20, "Task 0": 20, "Task 1": 70, "Task 2": 96}


@pytest.mark.parametrize(
    ("calibration", "verdict"),
    [
        ({"source": "held_out", "augment": False}, "yes"),
        ({"source": "held_out", "augment": True}, "no: augmented"),
        ({"source": "held_out", "augment": False, "selection": "herding"}, "no: not drawn at random"),
        ({"source": "replay", "augment": False}, "no: not held out"),
    ],
)
def test_where_the_conformal_guarantee_holds(grid_of, calibration, verdict):
    (row,) = by_header(tables.conformal_coverage(grid_of(Made(calibration=calibration).records(["energy"]))))
    assert row["Guaranteed"] == verdict
