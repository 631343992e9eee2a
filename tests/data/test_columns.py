"""Columns as numbers and as labels, from any kind of table."""

import datetime
import io
import pickle
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import likelier as lk
from likelier.data import load
from likelier.errors import DataError


@pytest.fixture(params=["memory", "file"])
def words(request, any_length):
    """Makes a table whose column x holds the given words."""

    def table(*cells):
        if request.param == "memory":
            return load({"x": cells})
        return load(io.StringIO("i,x\n" + "".join(f'1,"{cell}"\n' for cell in cells)))

    return table


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", " 2.5 ", "", "NA", "NaN", "#N/A"], "[1.0, 2.5, nan, nan, nan, nan]"),
        (["TRUE", "false", "NA"], "[1.0, 0.0, nan]"),
        (["Inf", "-inf", "\u22121e3"], "[inf, -inf, -1000.0]"),
        (["0.30000000000000004", "9007199254740993"], "[0.30000000000000004, 9007199254740992.0]"),
        (["1,234", "0,5"], "[1.234, 0.5]"),
        (["1,234", "1,234,567.5"], "[1234.0, 1234567.5]"),
    ],
)
def test_words_as_numbers(words, cells, numbers):
    assert words(*cells).is_numeric("x")
    assert str(words(*cells).numbers("x").tolist()) == numbers


@pytest.mark.parametrize(
    ("cells", "phrase", "rows"),
    [
        (["1", "oops", "3"], "'x' has 'oops' in row 2", [2]),
        (["<1", "<1", "<1", "2", "3"], "'<1' in row 1", [1, 2, 3]),
        (["1", "1_000"], "not a number", [2]),
        (["1", "1e999"], "too large", [2]),
        (["1,234", "2.5"], "ambiguous", [1]),
        (["1.5", "2.5", "3,5"], "different decimal mark", [3]),
        (["12%", "15%"], "percent", [1, 2]),
        (["2024-03-01", "01/02/2024"], "date", [1, 2]),
    ],
)
def test_faults_never_make_a_factor(words, cells, phrase, rows):
    with pytest.raises(DataError, match=phrase) as caught:
        words(*cells).numbers("x")
    assert caught.value.rows == rows
    with pytest.raises(DataError, match=rf"{phrase}.*factor\(x\)"):
        words(*cells).is_numeric("x")


@pytest.mark.parametrize(
    ("cells", "codes", "levels", "values", "numeric"),
    [
        (["b", " a ", "NA", "a"], [1, 0, -1, 0], ("a", "b"), "('a', 'b')", False),
        (["US", "NA", ""], [1, 0, -1], ("NA", "US"), "('NA', 'US')", False),
        (["10", "007", "7"], [2, 0, 1], ("007", "7", "10"), "('007', '7', '10')", False),
        (["10", "9.0", "9"], [1, 0, 0], ("9", "10"), "(9, 10)", True),
        (["2", "0.50"], [1, 0], ("0.50", "2"), "('0.50', '2')", True),
        (["TRUE", "FALSE", "true"], [1, 0, 1], ("FALSE", "TRUE"), "(False, True)", True),
    ],
)
def test_words_as_labels(words, cells, codes, levels, values, numeric):
    labels = words(*cells).labels("x")
    assert (labels.codes.tolist(), labels.levels, str(labels.values)) == (codes, levels, values)
    assert words(*cells).is_numeric("x") == numeric


@pytest.mark.parametrize("marker", ["N/A", "n/a", "NULL", "<NA>", "."])
def test_markers_are_missing_in_any_column(words, marker):
    labels = words("yes", marker, "no").labels("x")
    assert (labels.levels, labels.codes.tolist()) == (("no", "yes"), [1, -1, 0])
    assert str(words("1.5", marker, "2").numbers("x").tolist()) == "[1.5, nan, 2.0]"
    assert words("007", marker, "12").labels("x").levels == ("007", "12")


@pytest.mark.parametrize("marker", ["-", "?", "null"])
def test_some_markers_are_missing_only_among_numbers(words, marker):
    table = words("1", marker, marker, marker)
    assert table.is_numeric("x")
    assert str(table.numbers("x").tolist()) == "[1.0, nan, nan, nan]"
    assert table.labels("x").levels == ("1",)
    assert words("+", marker, marker).labels("x").levels == ("+", marker)


def test_none_is_a_label(words):
    assert words("None", "Mild").labels("x").levels == ("Mild", "None")
    with pytest.raises(DataError, match="'None' in row 2"):
        words("1", "None").numbers("x")


@pytest.mark.parametrize(
    ("ordinary", "other"),
    [
        ("New York", "New\u00a0York"),
        ("10 mg", "10\u202fmg"),
        ("Z\u00fcrich", "Zu\u0308rich"),
        ("Oslo", "Oslo\u200b"),
    ],
)
def test_labels_that_print_alike_are_one_level(words, ordinary, other):
    table = words(other, ordinary)
    assert (table.labels("x").values, table.labels("x").codes.tolist()) == ((ordinary,), [0, 0])
    assert table.equals("x", other).all()
    alone = words(other).labels("x")
    assert (alone.levels, alone.values) == ((ordinary,), (other,))


@pytest.mark.parametrize("slip", ["OSLO", "oslo", "Oslo.", "\uff2f\uff53\uff4c\uff4f"])
def test_a_rarer_spelling_of_a_label_makes_no_level_unasked(words, slip):
    table = words("Oslo", "Rome", slip, "Oslo")
    with pytest.raises(DataError, match=r"row 3 and 'Oslo' elsewhere.*factor\(x\)"):
        table.is_numeric("x")
    assert len(table.labels("x").levels) == 3
    assert not table.take([0, 1]).is_numeric("x")


def test_rows_with_a_marker_are_counted_as_left_out():
    text = "smoker,y\nyes,5\nno,2\nN/A,9\nyes,7\nno,4\nNULL,1\n"
    fit = lk.fit("y ~ Normal; mean ~ smoker", io.StringIO(text))
    assert (fit.nobs, fit.estimates["mean.smoker[T.yes]"]) == (4, pytest.approx(3))
    assert re.search(r"\b2\b.* left out", str(fit.summary()))


def test_a_model_may_name_a_label_as_the_file_spells_it():
    data = {"g": ["a\u00a0b", "a b", "c", "c"], "y": [5, 7, 1, 3]}
    fit = lk.fit('y ~ Poisson(mean=2 + more*(g == "a\u00a0b"))', data)
    assert fit.estimates["more"] == pytest.approx(4)


def test_genotypes_differ_by_case(words):
    assert not words("AA", "AA", "Aa", "aa", "AaBb", "AABB", "AABB").is_numeric("x")


def tables(values):
    """The column in a mapping, and in its own library's table."""
    yield load({"x": values})
    if isinstance(values, pd.Series | pl.Series):
        yield load(values.rename("x").to_frame())
    if isinstance(values, pa.Array):
        yield load(pa.table({"x": values}))


@pytest.mark.parametrize(
    "values",
    [
        [3, None, 0],
        (3.0, float("nan"), -0.0),
        [Decimal("3.0"), pd.NA, "0"],
        np.array([3, np.nan, 0], dtype=">f4"),
        np.array([[3], [np.nan], [0]], dtype=np.float16),
        np.ma.array([3, 9, 0], mask=[False, True, False]),
        pd.Series([3, None, 0], dtype="Int64"),
        pd.Series([3, None, 0], dtype="Float32"),
        pd.Series([3, None, 0], dtype="int64[pyarrow]"),
        pd.array([3, None, 0]),
        pl.Series([3, None, 0]),
        pl.Series([Decimal(3), None, Decimal(0)]),
        pa.array([3, None, 0]),
        pa.array([3.0, None, 0.0]),
    ],
)
def test_number_containers(values):
    for table in tables(values):
        table = pickle.loads(pickle.dumps(table))
        assert table.is_numeric("x")
        np.testing.assert_array_equal(table.numbers("x"), [3, np.nan, 0])
        assert table.labels("x").codes.tolist() == [1, -1, 0]
        assert table.labels("x").levels == ("0", "3")


TRUTHS = [True, None, False]


@pytest.mark.parametrize(
    "values", [TRUTHS, pd.Series(TRUTHS, dtype="boolean"), pl.Series(TRUTHS), pa.array(TRUTHS)]
)
def test_boolean_containers(values):
    for table in tables(values):
        np.testing.assert_array_equal(table.numbers("x"), [1, np.nan, 0])
        assert str(table.labels("x").values) == "(False, True)"


DOSES = ["low", None, "high"]
ORDERED = pd.Series(pd.Categorical(DOSES, ["none", "low", "high"], ordered=True))


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (np.array(["low", "", "high"]), ("high", "low")),
        (pd.Series(DOSES), ("high", "low")),
        (pl.Series(DOSES), ("high", "low")),
        (pa.array(DOSES), ("high", "low")),
        (pa.array(DOSES, pa.string_view()), ("high", "low")),
        (pl.Series(DOSES, dtype=pl.Categorical), ("high", "low")),
        (ORDERED, ("low", "high")),
        (pa.array(ORDERED), ("low", "high")),
        (pl.Series(DOSES, dtype=pl.Enum(["none", "low", "high"])), ("low", "high")),
        (pd.Series(pd.Categorical([2, None, 1], [2, 1])), ("2", "1")),
        (pa.array([2, None, 1]).dictionary_encode(), ("2", "1")),
    ],
)
def test_label_containers(values, levels):
    for table in tables(values):
        assert not table.is_numeric("x")
        assert table.labels("x").levels == levels
        assert table.labels("x").codes[1] == -1


DAYS = [datetime.datetime(2024, 3, 1), None]


@pytest.mark.parametrize(
    "values", [DAYS, np.array(DAYS, "M8[ns]"), pd.Series(DAYS), pl.Series(DAYS), pa.array(DAYS)]
)
def test_dates_are_labels_only_on_request(values):
    for table in tables(values):
        assert table.labels("x").levels == ("2024-03-01",)
        with pytest.raises(DataError, match=r"date.*factor\(x\)"):
            table.is_numeric("x")


def test_large_integers_and_short_floats_keep_their_spelling():
    table = load({"id": [2**53, 2**53 + 1], "dose": np.array([0.1, 2], dtype=np.float32)})
    assert table.labels("id").values == (9007199254740992, 9007199254740993)
    assert table.labels("dose").levels == ("0.1", "2")
