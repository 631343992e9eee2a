"""A value that arrives typed is never read again as text."""

import io
from decimal import Decimal
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import likelier as lk
from likelier.data import load, select
from likelier.errors import DataError

REGIONS = ["NA", "Europe", None, "-", "1.0", "1"]


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(REGIONS),
        pl.Series(REGIONS, dtype=pl.Categorical),
        pa.array(REGIONS).dictionary_encode(),
        pa.array(REGIONS, pa.string_view()).dictionary_encode(),
        pa.chunked_array([pa.array(p).dictionary_encode() for p in (REGIONS[:3], REGIONS[3:])]),
    ],
)
def test_a_categoricals_levels_are_labels_as_they_stand(values):
    table = load({"g": values})
    for labels in (table.labels("g"), load(table.to_pandas()).labels("g")):
        assert [labels.values[k] if k >= 0 else None for k in labels.codes] == REGIONS
    assert select(table, {"g": "NA"}).row_numbers.tolist() == [1]


def sheet(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return load(io.BytesIO(buffer.getvalue()))


@pytest.mark.parametrize(("text", "number"), [("0,5", 0.5), ("1.234,5", 1234.5), ("7", 7)])
def test_number_cells_keep_their_values_beside_text(text, number):
    cells = [1.234, 2.5, 1e-7, text]
    for table in (sheet(["x"], *zip(cells)), load({"x": cells})):
        assert table.numbers("x").tolist() == [1.234, 2.5, 1e-7, number]


def test_a_fraction_is_a_number():
    assert load({"x": [Fraction(1, 4), 2]}).numbers("x").tolist() == [0.25, 2]


def test_text_cells_of_a_sheet_share_a_decimal_mark():
    with pytest.raises(DataError, match=r"'1\.800' in row 1.*ambiguous"):
        sheet(["x", "n"], ["0,5", "1.800"], ["2,25", "7"]).numbers("n")


IDS = [1234567890123456789, 1234567890123456790]


@pytest.mark.parametrize(
    "values",
    [
        np.array(IDS),
        np.array(IDS, np.uint64),
        [*IDS, 0.5],
        list(map(str, IDS)),
        list(map(Decimal, IDS)),
        pl.Series(IDS, dtype=pl.Int128),
    ],
)
def test_long_identifiers_stay_apart_in_a_filter(values):
    for wanted in (IDS[1], str(IDS[1])):
        assert select(load({"id": values}), {"id": wanted}).row_numbers.tolist() == [2]


@pytest.mark.parametrize("container", [np.array, pd.Series, pl.Series, pa.array, pd.Categorical])
def test_a_float32_is_the_decimal_that_it_prints_as(container):
    typed = [0.1, -0.3, 1234.567, 2.5e-30, 16777216, 0, np.inf]
    assert load({"x": container(np.float32(typed))}).numbers("x").tolist() == typed


def test_a_float32_dose_is_on_the_right_side_of_a_threshold():
    data = {"dose": np.float32([0.1, 0.1, 0.2, 0.2]), "y": [1, 3, 7, 9]}
    fit = lk.fit("y ~ Poisson(mean=a*(dose <= 0.1) + b*(dose > 0.1))", data)
    assert [fit.estimates["a"], fit.estimates["b"]] == pytest.approx([2, 8])


def test_parquet_keeps_periods_and_a_named_index():
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"month": months}, index=pd.RangeIndex(2001, 2004, name="year"))
    table = load(io.BytesIO(frame.to_parquet()))
    assert table.numbers("year").tolist() == [2001, 2002, 2003]
    for own in (table, load(pa.Table.from_pandas(frame))):
        assert own.labels("month").levels == ("2024-01", "2024-02", "2024-03")


def test_a_named_series_is_data():
    counts = pd.Series([1, 5], pd.Index(["a", "b"], name="site"), name="y")
    assert load(counts).names == ("y", "site")
    assert load(pl.Series("y", [1, 5])).numbers("y").tolist() == [1, 5]
    for unnamed in (pd.Series([1, 5]), pl.Series([1, 5])):
        with pytest.raises(DataError, match="no name"):
            load(unnamed)


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([[1], [2]]),
        pl.Series([{"a": 1}, {"a": 2}]),
        pa.array([[1], [2]]),
        pa.array([2**62, 1], pa.timestamp("s")),
    ],
)
def test_a_column_of_a_type_that_cannot_be_read_is_named(values):
    with pytest.raises(DataError, match="Column 'x' cannot be used"):
        load({"x": values}).labels("x")


def test_a_lazy_table_that_fails_is_a_fault_in_the_data():
    with pytest.raises(DataError, match="cannot be collected"):
        load(pl.LazyFrame({"y": ["a"]}).cast(pl.Int64))


@pytest.mark.parametrize(
    ("cells", "numeric"), [([1, 3, "02", 7], True), (["01", "02", 100], False)]
)
def test_a_padded_word_among_typed_numbers(cells, numeric):
    assert load({"x": cells}).is_numeric("x") == numeric


def test_a_categorical_of_numbers_stays_one_in_parquet():
    pd.DataFrame({"g": pd.Categorical([1, 2, 3])}).to_parquet(file := io.BytesIO())
    assert not load(io.BytesIO(file.getvalue())).is_numeric("g")


def test_the_levels_of_a_float32_dictionary_are_as_they_print():
    column = pa.array([0.1, 0.2], pa.float32()).dictionary_encode()
    assert load(pa.table({"g": column})).labels("g").levels == ("0.1", "0.2")
