import math

import numpy as np
import pytest

from tood_bench.errors import UserError
from tood_bench.regression.numerals import parse
from tood_bench.regression.settings import TableSettings
from tood_bench.regression.table import open_table


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def each_cell(rows, change):
    return [rows[0], *([change(cell) for cell in row] for row in rows[1:])]


def with_cell(rows, cell, row=3, column=0):
    return [[cell if (r, c) == (row, column) else old for c, old in enumerate(each)] for r, each in enumerate(rows)]


def beside(rows, name, cells):
    return [[str(cell), *row] for cell, row in zip([name, *cells], rows, strict=True)]


def german(cell):
    return f"{float(cell):,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def opened(content, **settings):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        given = {"file": "t.csv", "target": "price", "shift": None if "ood_file" in settings else "area"} | settings
        return open_table(TableSettings.parse(given, "datasets[0]"), tmp_path)

    return opened


def test_a_clean_table(read, houses):
    table, values = read(text(houses), shift_side="high"), np.array(houses[1:], dtype=float)
    by_area = sorted(values.tolist())
    assert vars(table.sizes) == {"train": 35, "calibration": 12, "test": 12, "ood": 11}
    assert sorted(np.column_stack([table.ood.x, table.ood.y]).tolist()) == by_area[-11:]
    assert sorted(np.column_stack([table.familiar.x, table.familiar.y]).tolist()) == by_area[:-11]
    splits = table.splits(1)
    targets = np.concatenate([splits.targets.undo(rows.y) for rows in (splits.train, splits.calibration, splits.test)])
    np.testing.assert_allclose(np.sort(targets), np.sort(table.familiar.y))
    assert (splits.train.y.mean(), splits.train.y.std()) == pytest.approx((0, 1))


SAVED = {
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "decimal commas": lambda rows: text(each_cell(rows, german), ";"),
    "quoted decimal commas": lambda rows: text(each_cell(rows, lambda cell: f'"{german(cell)}"')),
    "thousands": lambda rows: text(each_cell(rows, lambda cell: f'"{float(cell):,.2f}"')),
    "percentages": lambda rows: text([rows[0], *([a, n, f"{100 * float(t):.0f}%", p] for a, n, t, p in rows[1:])]),
    "BOM and CRLF": lambda rows: "\ufeff" + text(rows).replace("\n", "\r\n"),
    "header case": lambda rows: text([[" AREA", "Rooms ", "Tax Rate", "Price"], *rows[1:]]),
    "empty rows and columns": lambda rows: "\n,,,\n".join(f",{','.join(row)},," for row in rows),
    "titles": lambda rows: 'sep=;\nPrice;;;\nSales, by "area"\n\n' + text(rows, ";"),
    "header again": lambda rows: text([*rows[:30], rows[0], *rows[30:]]),
    "row numbers": lambda rows: text([[str(number - 1) if number else "", *row] for number, row in enumerate(rows)]),
    "row numbers saved twice": lambda rows: text(
        [["", "Unnamed: 0", *rows[0]], *([str(n), str(3 * n), *row] for n, row in enumerate(rows[1:]))]
    ),
    "row numbers of joined frames": lambda rows: text(beside(rows, "", np.arange(70) % 35)),
    "row names": lambda rows: text(beside(rows, '""', [f'"house {n}"' for n in range(70)])),
    "R's write.table": lambda rows: text(beside(rows, "", [f'"{n + 1}"' for n in range(70)]), " ").lstrip(),
    "aligned with spaces": lambda rows: "The price of some houses in 2024\n " + text(rows, "   "),
    "NumPy's savetxt": lambda rows: "# " + text(rows, " ") + "# The end\n",
    "ARFF": lambda rows: (
        "% Houses\n@RELATION h\n" + "".join(f"@attribute '{n}' real\n" for n in rows[0]) + "@data\n" + text(rows[1:])
    ),
    "sorted": lambda rows: text([row[::-1] for row in [rows[0], *sorted(rows[1:])]]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_reads_as_the_clean_one(read, houses, form):
    assert read(SAVED[form](houses)).identity() == read(text(houses)).identity()


def test_another_encoding_and_text_columns_take_a_setting(read, houses):
    clean = read(text(houses)).identity()
    assert read(text(houses, "\t").encode("utf-16"), encoding="utf-16").identity() == clean
    graded = text([["grade", *houses[0]], *(["average", *row] for row in houses[1:])])
    assert read(graded, ignore="Grade").identity() == clean
    assert read(graded, features=["Tax Rate", "area", "rooms"]).identity() == clean


def test_one_changed_digit_changes_the_identity(read, houses):
    assert read(text(with_cell(houses, "0.123", column=2))).identity() != read(text(houses)).identity()


@pytest.mark.parametrize(
    ("cell", "point", "comma"),
    [
        ("1.234", 1.234, 1234),
        ("0.123", 0.123, None),
        ("1\u00a0234,5", None, 1234.5),
        ("1'234.5", 1234.5, None),
        ("\u22121,5E-2", None, -0.015),
        ("($1,200.50)", -1200.5, None),
        ("-7 %", -0.07, -0.07),
        ("3,50 €", None, 3.5),
        (".5", 0.5, None),
        *((cell, None, None) for cell in ["", "-", ".", "nan", "inf", "1e999", "1_000", "1.2.3", "1 2", "1$2", "(-1)"]),
    ],
)
def test_numbers(cell, point, comma):
    values = [parse(cell, mark) for mark in ("point", "comma")]
    assert [None if math.isnan(value) else value for value in values] == [point, comma]


def test_an_unclear_decimal_mark_is_never_guessed(read):
    rows = [["area", "price"], *([str(number), f"1.{100 + number}"] for number in range(70))]
    with pytest.raises(UserError, match=r'line 2, column "price", holds "1.100", which may be 1.1 or 1100'):
        read(text(rows, ";"))
    assert read(text(rows, ";"), decimal="comma").ood.y.min() == 1100
    assert read(text(rows, ";"), decimal="point").ood.y.min() == read(text(rows)).ood.y.min() == 1.1


def statistic(rows, function=np.sum):
    return [f"{value:.2f}" for value in function(np.array(rows[1:], dtype=float), axis=0)]


def named(rows):
    return beside(rows, "", [f"house {n}" for n in range(len(rows) - 1)])


SUMMARISED = {
    "bare total": lambda rows: [*rows, statistic(rows)],
    "bare mean": lambda rows: [*rows, statistic(rows, np.mean)],
    "bare mean and sd": lambda rows: [*rows, statistic(rows, np.mean), statistic(rows, np.std)],
    "total on top": lambda rows: [rows[0], statistic(rows), *rows[1:]],
    "total sorted in": lambda rows: [*rows[:9], statistic(rows), *rows[9:]],
    "label in a used column": lambda rows: [*rows, ["Total", "", "", statistic(rows)[3]]],
    "label in another language": lambda rows: [*rows, ["Gesamt", *statistic(rows)[1:]]],
    "describe": lambda rows: [
        *named(rows),
        ["count", *["70"] * 4],
        *([f.__name__, *statistic(rows, f)] for f in (np.mean, np.std, np.min, np.median, np.max)),
    ],
    "subtotals": lambda rows: [
        *named(rows)[:31],
        ["North Total", *statistic(rows[:31])],
        *named(rows)[31:],
        ["South Total", *statistic(rows[30:])],
        ["Grand Total", *statistic(rows)],
    ],
    "means of groups, labelled in a second cell": lambda rows: [
        ["", *row]
        for row in [
            *named(rows)[:31],
            ["Average", *statistic(rows[:31], np.mean)],
            *named(rows)[31:],
            ["Average", *statistic(rows[30:], np.mean)],
        ]
    ],
    "houses called Max and Total Care": lambda rows: with_cell(with_cell(named(rows), "Max", 70), "Total Care", 9),
}


@pytest.mark.parametrize("form", SUMMARISED)
def test_rows_that_summarise_are_left_out_and_no_others(read, houses, form):
    assert read(text(SUMMARISED[form](houses))).identity() == read(text(houses)).identity()


def test_summaries_that_are_left_out_are_named_by_their_lines(read, houses, caplog):
    rows = named(houses)
    read(text(rows))
    assert not caplog.messages
    read(text([*rows, [""], ["Total", *statistic(houses)]]))
    assert caplog.messages == ["t.csv: lines left out as summaries of other rows: 73."]


def test_a_grade_among_small_whole_numbers_is_no_summary(read):
    random = np.random.default_rng(0)
    rows = [["area", "rooms", "price"], *random.integers(0, [9, 2, 3], (900, 3)).astype(str).tolist()]
    graded = beside(rows, "grade", random.choice(["poor", "average", "max", "n"], 900))
    assert sum(vars(read(text(graded), ignore="grade", shift_side="high").sizes).values()) == 900


def test_a_subtotal_of_rows_that_are_not_there_is_refused(read, houses):
    rows = named(houses)
    with pytest.raises(UserError, match="Line 6 is a total"):
        read(text([*rows[:5], ["North Total", *statistic(houses[:40])], *rows[5:]]))


@pytest.mark.parametrize("separator", [",", "\t", "  ", ";"])
def test_columns_stand_in_for_a_header(read, houses, separator):
    for rows in (houses[1:], [list("abcd"), *houses[1:]]):
        assert read(text(rows, separator), columns=houses[0]).identity() == read(text(houses)).identity()


@pytest.mark.parametrize(("cell", "code"), [("?", "?"), ("", ""), ("n/a", ["N/A", "?"]), ("-200.0", -200)])
def test_rows_with_a_named_missing_code_are_left_out(read, houses, cell, code):
    assert (
        read(text(with_cell(houses, cell)), missing=code).identity() == read(text(houses[:3] + houses[4:])).identity()
    )


def test_settings_vouch_for_what_only_looks_wrong(read, houses):
    assert read(text(with_cell(houses, "-999")), missing=[]).ood.x.min() == -999
    assert read(text(houses + houses[1:]), repeats="drop").identity() == read(text(houses)).identity()
    assert sum(vars(read(text(houses + houses[1:]), repeats="keep").sizes).values()) == 140
    assert read(text(beside(houses, "year", range(1950, 2020))), features=["area", "year"]).ood.x.shape[1] == 2


LEAKING = {
    "Row No": lambda price: range(70),
    "with gaps": lambda price: np.arange(70) ** 2 + 1000,
    "falling": lambda price: -7 * np.arange(70) ** 2,
    "shuffled": lambda price: np.random.default_rng(0).permutation(90)[:70],
    "CustomerID": lambda price: np.random.default_rng(0).permutation(10**5)[:70],
    "numbered by price": lambda price: 1000 * price.argsort().argsort(),
    "copy": lambda price: price,
    "in thousands": lambda price: (price / 1000).round(1),
    "inverse": lambda price: 1 / price,
    "is dear": lambda price: (price > np.median(price)).astype(int),
}


@pytest.mark.parametrize("name", LEAKING)
def test_a_column_that_gives_the_target_away_is_refused(read, houses, name):
    leaking = text(beside(houses, name, LEAKING[name](np.double(houses[1:])[:, 3])))
    with pytest.raises(UserError, match=f'Column "{name}"'):
        read(leaking)
    assert read(leaking, ignore=name).identity() == read(text(houses)).identity()


def test_parts_of_the_target_are_refused(read, houses):
    price, land = np.double(houses[1:])[:, 3], np.random.default_rng(0).uniform(0, 900, 70).round(2)
    with pytest.raises(UserError, match='sum or difference of "building", "land"'):
        read(text(beside(beside(houses, "land", land), "building", (price - land).round(2))))


def test_rounded_copies_of_rows_are_not_ood(read, houses, tmp_path):
    (tmp_path / "ood.csv").write_text(text(each_cell(houses[:9], lambda cell: str(np.double(cell).round(1)))))
    with pytest.raises(UserError, match=r"8 rows of ood\.csv are also in t\.csv"):
        read(text(houses), ood_file="ood.csv")


@pytest.mark.parametrize(
    ("spoil", "settings", "message"),
    [
        (lambda rows: text(with_cell(rows, "")), {}, 'line 4, column "area", is empty'),
        (lambda rows: "Title\n\n" + text(with_cell(rows, "#N/A")), {}, 'line 6, column "area", holds "#N/A"'),
        (lambda rows: text(with_cell(rows, "1,5")), {}, "Line 4 has 5 cells, but the header has 4"),
        (lambda rows: text(with_cell(rows, "1,5"), ";"), {}, "mixes decimal points and commas"),
        (lambda rows: text(with_cell(rows, "12%")), {}, '"area" mixes units'),
        (lambda rows: text(with_cell(rows, '"1')), {}, "Line 4 cannot be read"),
        (lambda rows: text(with_cell(rows, "Area", 0, 1)), {}, 'Two columns are named "area"'),
        (lambda rows: text(with_cell(rows, "", 0, 1)), {}, "Column 2 has values but no name"),
        (lambda rows: text(with_cell([["n", *row] for row in rows], "Mean")), {"ignore": "n"}, "Line 4 is a total"),
        (lambda rows: text(rows[1:]), {}, "it has no header: line 1"),
        (lambda rows: text(rows[1:], "\t"), {}, "it has no header: line 1"),
        (lambda rows: "My houses\n" + text(rows[1:], "  "), {}, "it has no header: line 2"),
        (lambda rows: text(rows[1:]), {"target": "4"}, "it has no header"),
        (lambda rows: text(rows[1:]), {"columns": ["area", "price"]}, "columns has 2 names, but .* 4 cells"),
        (text, {"target": "cost"}, "The header seems to be line 1, with: area, rooms"),
        (lambda rows: text(with_cell(rows, "-999")), {}, 'Line 4, column "area", holds -999, far from'),
        (lambda rows: text(rows + rows[1:]), {}, "70 of its 140 rows repeat another"),
        (lambda rows: text(rows[:1]), {}, "no rows below the header"),
        (lambda rows: text(rows[:30]), {}, "too small: it gives 14, 5, 5 and 5"),
        (lambda rows: text([rows[0], *([*row[:3], "1"] for row in rows[1:])]), {}, "the same in every row"),
        (lambda rows: text([rows[0], *(["1", *row[1:]] for row in rows[1:])]), {}, "70 of the 70 rows"),
        (lambda rows: text(rows).encode("utf-16"), {}, "not utf-8 text"),
        (lambda rows: "\n", {}, "It is empty"),
        (lambda rows: text(rows + rows[1:2] * 50_000), {}, "more than 50,000 rows"),
        (lambda rows: bytes(20 * 2**20 + 1), {}, "the limit is 20 MiB"),
        (text, {"file": "other.csv"}, "no such file"),
        (text, {"encoding": "ansi-ish"}, "not an encoding"),
        (text, {"shift": "aera"}, 'Did you mean "area"'),
        (text, {"shift": "price"}, "shift must be a feature"),
        (text, {"shift": None}, "either shift"),
        (text, {"ignore": "roms"}, 'Did you mean "rooms"'),
        (text, {"features": ["area", "Price"]}, "cannot also be a feature"),
        (text, {"ood_file": "t.csv"}, "70 rows of t.csv are also in t.csv"),
    ],
)
def test_a_fault_is_named(read, houses, spoil, settings, message):
    with pytest.raises(UserError, match=message):
        read(spoil(houses), **settings)


def test_rows_that_tie_on_the_shift_stay_together(read, houses):
    table = read(text(houses), shift="rooms", shift_side="low", ood_share=0.01)
    assert len(table.ood) == sum(row[1] == "1" for row in houses) > 1
    assert table.familiar.x[:, 1].min() == 2


def test_an_ood_file_is_matched_by_its_column_names(read, houses, tmp_path):
    (tmp_path / "ood.csv").write_text(text([row[::-1] for row in [houses[0], *houses[-6:]]], ";"))
    table = read(text(houses[:-6]), ood_file="ood.csv")
    assert sorted(np.column_stack([table.ood.x, table.ood.y]).tolist()) == sorted(np.double(houses[-6:]).tolist())
    (tmp_path / "ood.csv").write_text(text(row[1:] for row in houses))
    with pytest.raises(UserError, match=r'ood\.csv: It has no column "area"'):
        read(text(houses), ood_file="ood.csv")
