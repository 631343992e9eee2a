"""Untidy files and labels that look like numbers lose no rows and merge no groups."""

import io

import dask.dataframe as dd
import openpyxl
import pandas as pd
import pytest

from likelier.data import load, select
from likelier.errors import DataError

pytestmark = pytest.mark.usefixtures("any_length")


def read(lines):
    return load(io.StringIO(lines.replace("/", "\n")))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.1", "1.10", "2.0"], ("1.1", "1.10", "2.0")),
        (["1E3", "2E1"], ("2E1", "1E3")),
        (["1,1", "1,10"], ("1.1", "1.10")),
        (["1", "TRUE"], ("1", "TRUE")),
        (["0.00001", "1.5", "2.0"], (0.00001, 1.5, 2.0)),
        (["1.0", "12"], (1, 12)),
    ],
)
def test_labels_are_numbers_only_if_nothing_is_lost(cells, values):
    assert repr(load({"x": cells}).labels("x").values) == repr(values)


def test_a_filter_prefers_the_exact_spelling():
    table = read("plot,y/1.1,1/1.10,2/2.50,3")
    for word, rows in [("1.1", [1]), ("1.10", [2]), (2.5, [3])]:
        assert select(table, {"plot": word}).row_numbers.tolist() == rows


@pytest.mark.parametrize(
    "cells",
    [
        ["12", "7", "007"],
        ["1.10", "1.1", "2.0"],
        ["1.0", "2.0", "a", "b", "c"],
        ["1.0", "2.0", "x"],
        ["NA", "", "US"],
        ["TRUE", "FALSE", ""],
        [2**53, 2**53 + 1, None],
        [1, 2, 3],
        pd.Categorical(["low", "high", None], ["low", "high"], ordered=True),
        pd.Categorical([2, 1, 1], [2, 1]),
    ],
)
@pytest.mark.parametrize("count", [1, 2, None])
def test_to_pandas_reads_back_the_same(cells, count):
    table = load({"x": cells}).take(list(range(len(cells)))[:count])
    frame = table.to_pandas(labels=["X"])
    before, after = table.labels("x"), load(frame).labels("x")
    assert (after.levels, after.codes.tolist()) == (before.levels, before.codes.tolist())
    if isinstance(cells, pd.Categorical):
        assert frame["x"].dtype == cells.dtype


def test_to_pandas_gives_numbers_unless_asked_for_labels():
    table = read("x,id/1.10,007/2,12")
    assert table.to_pandas().iloc[0].tolist() == [1.1, "007"]
    assert not load(table.take([1]).to_pandas()).is_numeric("id")


@pytest.mark.parametrize(
    ("lines", "phrase", "rows"),
    [
        ("g,y,/a,10,/b,20,/c,30,/,,/g,y,note/a,1,x/b,2,x/c,4,x", "one table", []),
        ("g,y/a,10//h,y,note/a,1,x/b,2,x", "one table", []),
        ("a,10/b,20//g,y,note/c,1,x/d,2,x", "one table", []),
        ("Name of plot,y/a,dead/b,2/c,4/d,5", "'y' has 'dead' in row 1", [1]),
        ("g,y,/a,dead,note/b,2,/c,4,", "'y' has 'dead' in row 1", [1]),
        ("y/dead/2/4", "'y' has 'dead' in row 1", [1]),
        ("y/1/dead/2/4", "'y' has 'dead' in row 2", [2]),
        ("g,y,N/a,1,10/b,2,10/c,6,10/Total,9,30/Source: lab,,", "total", [4]),
        ("g,y/a,1/b,2/c,6/Total,9/Mean,3", "total", [4, 5]),
        ("g,y/a,1/b,2/c,7//Average,3.33", "total", [5]),
        ("g,y/All sites,9/a,1/b,2/c,6", "total", [1]),
        ("g,y/a,1/a,4/a total,5/b,2/b,6/b total,8", "total", [3, 6]),
        ("g,y,N/a,3,10/b,2,10/c,6,10/Gesamt,11,30", "total", [4]),
        ("g,y,/a,1,5/b,2,5/c,4,25", "1,5 may be one number", [1]),
        ("g,y,/a,1,/b,1,234.5", "1,234.5 may be one number", [2]),
        ("y,/1,5/2,5", "1,5 may be one number", [1]),
        ("y,g,/1,a,/2,5,b", "2,5 may be one number", [2]),
        ("y,,g/1,5,a/2,,b", "1,5 may be one number", [1]),
    ],
)
def test_refusals(lines, phrase, rows):
    with pytest.raises(DataError, match=phrase) as caught:
        read(lines).numbers("y")
    assert caught.value.rows == rows


@pytest.mark.parametrize(
    "lines",
    [
        "Seed weights/y/1/2/4",
        "Weights/Spring/y/1/2/4",
        "Seed weights, spring/g,y/a,1/b,2/c,4",
        "Beetles,Ann/g,y/a,1/b,2/c,4",
        "Year,2024//g,y/a,1/b,2/c,4",
        "Heat:,20/Days:,7//g,y/a,1/b,2/c,4",
        "g,y/Shell,1/BP,2/Total,4",
        "i,g,y/1,Shell,1/2,BP,2/3,Total,4",
        "g,y,N/a,1,10/b,2,10/mean,4,10",
        "N,y,/9,1,/9,2,windy/9,4,",
        "g,y,/a,1.0,7/b,2.0,7/c,4.0,7",
        "g;y;/a;1;5/b;2;5/c;4;25",
    ],
)
def test_honest_files(lines):
    assert read(lines).numbers("y").tolist() == [1, 2, 4]


def test_a_first_row_of_words_and_gaps_is_no_header():
    assert str(read("g,dose,y/blank,none,/a,1,2/b,2,4").numbers("y").tolist()) == "[nan, 2.0, 4.0]"


def test_a_stray_word_taken_for_the_header_is_reported_on_any_lookup():
    with pytest.raises(DataError, match="'dead' in row 1"):
        read("y/dead/2/4").find("Y")


def test_totals_can_be_filtered_out_or_used_alone():
    table = read("sex,y/f,1/m,4/total,5/f,2/m,6/total,8")
    assert select(table, {"sex": ["f", "m"]}).numbers("y").tolist() == [1, 4, 2, 6]
    assert select(table, {"sex": "total"}).numbers("y").tolist() == [5, 8]


@pytest.mark.parametrize("broken", ["<0.5", "> 10", "\u22640,5", "<LOD", "~3", "12*", "(4)"])
def test_broken_numbers_make_no_factor(broken):
    with pytest.raises(DataError, match="row 1"):
        load({"x": [broken, broken, "1.2", "nd", "2.2", "<0.1"]}).is_numeric("x")


def test_classes_are_labels():
    assert not load({"age": ["<18", "18-65", ">65"]}).is_numeric("age")


def test_merged_cells_fill_the_rows_in_use():
    book = openpyxl.Workbook()
    for row in [[], ["g", "y"], ["a", 1], [None, 2], [None, 4], ["b", 5], [], ["c", 6]]:
        book.active.append([None, *row])
    for cells in ("B3:B5", "B6:B7", "C6:C7", "A1:A2", "F20:F30"):
        book.active.merge_cells(cells)
    book.save(buffer := io.BytesIO())
    frame = load(io.BytesIO(buffer.getvalue())).to_pandas()
    assert frame.to_dict("list") == {"g": [*"aaabc"], "y": [1, 2, 4, 5, 6]}


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        ("z ~ Gamma", "model comes first"),
        ("z~Normal(mu, sd)\nmu ~ x", "model comes first"),
        ("absent~copy.csv", "no file"),
        (dd.from_pandas(pd.DataFrame({"y": [1]})), r"Only fit_groups.*\.compute\(\)"),
    ],
    ids=range(4),
)
def test_what_is_given_in_place_of_data(data, phrase):
    with pytest.raises(DataError, match=phrase):
        load(data)
