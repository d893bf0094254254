import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tood_bench.errors import UserError
from tood_bench.regression.numerals import parse
from tood_bench.regression.reading import read_table
from tood_bench.regression.settings import TableSettings

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
SETTINGS = TableSettings(file="t.csv", target="y", shift="a")


def read(factory, text):
    (factory.getbasetemp() / "t.csv").write_text(text)
    return read_table("t.csv", SETTINGS, factory.getbasetemp())[1]


@seeded
@given(st.floats(-1e100, 1e100))
def test_a_number_reads_as_python_wrote_it(value):
    assert parse(repr(value), "point") == parse(repr(value).replace(".", ","), "comma") == value
    assert math.isclose(parse(f"{value:,.2f}", "point"), round(value, 2))


@seeded
@given(
    seed=st.integers(0, 10**6),
    decimals=st.sampled_from([0, 1, 2, 4]),
    separator=st.sampled_from(",;\t| "),
    order=st.permutations(range(3)),
    summaries=st.sampled_from([(), (np.sum,), (np.mean,), (np.sum, np.mean), (np.mean, np.std, np.max)]),
)
def test_every_row_and_no_summary_is_read(tmp_path_factory, seed, decimals, separator, order, summaries):
    values = np.random.default_rng(seed).normal([0, 20, -5], [3, 3, 10], (60, 3)).round(decimals)
    rows = [["", *np.array(list("aby"))[order]], *([f"r{n}", *row[order]] for n, row in enumerate(values))]
    rows += [[each.__name__, *each(values, axis=0).round(decimals)[order]] for each in summaries]
    text = "\n".join(separator.join(f'"{cell}"' for cell in row) for row in rows)
    assert sorted(read(tmp_path_factory, text).tolist()) == sorted(values.tolist())


@seeded
@given(
    st.lists(
        st.sampled_from(["a", "y", "Total", "1", "2.5", "@data", "a,y\n", "1,2\n" * 12, *' ,;\t"#\n']), max_size=12
    )
)
def test_any_text_is_read_or_refused_by_name(tmp_path_factory, pieces):
    try:
        is_sound = np.isfinite(read(tmp_path_factory, "".join(pieces))).all()
    except UserError as error:
        is_sound = str(error).startswith("t.csv: ")
    assert is_sound
