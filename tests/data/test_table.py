"""Finding columns, and taking and selecting rows."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from likelier.data import load, select
from likelier.errors import DataError

TEXT = "site,year,y,ok\nOslo,2005.0,1,TRUE\nRome,2005,oops,FALSE\nOslo,2006,3,FALSE\n"
COLUMNS = {"site": ["Oslo", "Rome", "Oslo"], "year": [2005.0, 2005, 2006], "ok": [1, 0, 0]}


def test_finding_columns():
    table = load({" Mass ": 1, "p": 2, "P": 3, "ab": 4, "AB": 5, 2005: 6})
    assert [table.find(name) for name in ("mass", "P", "2005", "q")] == [
        " Mass ",
        "P",
        "2005",
        None,
    ]
    with pytest.raises(DataError, match="'ab' or 'AB'"):
        table.find("Ab")
    with pytest.raises(DataError, match="Did you mean ' Mass '"):
        table.require("masss")


def test_faults_matter_only_in_rows_that_remain():
    table = load(io.StringIO(TEXT))
    assert table.take(np.array([2, 0])).numbers("y").tolist() == [3, 1]
    assert table.take(np.array([2, 0])).labels("site").levels == ("Oslo",)
    with pytest.raises(DataError, match="row 2") as caught:
        table.take(np.array([False, True, True])).take(np.array([0])).is_numeric("y")
    assert caught.value.rows == [2]


def test_faults_matter_only_in_columns_that_are_used():
    table = load({"y": [1, 2], "matrix": np.eye(2), "lists": [[1], [2]], "n": 10})
    assert table.numbers("n").tolist() == [10, 10]
    for name in ("matrix", "lists"):
        with pytest.raises(DataError, match=f"'{name}' cannot be used"):
            table.numbers(name)


def test_numbers_are_read_only_and_apart_from_the_users_array():
    mine = np.array([1.0, 2.0])
    numbers = load({"y": mine}).numbers("y")
    mine[0] = 9
    assert numbers.tolist() == [1, 2]
    assert not numbers.flags.writeable


def test_keep_releases_the_other_columns():
    frame = pd.DataFrame(np.ones((1000, 50))).rename(columns={0: "y"})
    table = load(frame).take(np.array([4])).keep(["Y"])
    assert (table.names, table.row_numbers.tolist()) == (("y",), [5])
    assert len(pickle.dumps(table)) < 20_000


def test_other_tables():
    table = load(pd.DataFrame({"g": ["a"], "y": [1]}).set_index("g"))
    assert table.names == ("y", "g")
    assert load(table) is table
    assert load(pl.LazyFrame({"y": [1]})).names == ("y",)
    assert load(np.zeros(2, dtype=[("y", float)])).numbers("y").tolist() == [0, 0]


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        ({}, "no columns"),
        ({"y": []}, "no rows"),
        ({"x": [1], "y": [1, 2]}, "1 for 'x' and 2 for 'y'"),
        ([1, 2], "not list"),
        (None, "not NoneType"),
    ],
)
def test_what_is_not_a_table(data, phrase):
    with pytest.raises(DataError, match=phrase):
        load(data)


def test_to_pandas():
    frame = load(io.StringIO(TEXT)).to_pandas()
    assert frame.iloc[1].tolist() == ["Rome", 2005.0, "oops", 0.0]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (None, [1, 2, 3]),
        ({"year": "2005"}, [1, 2]),
        ({"Year": 2005.0, "site": "Oslo"}, [1]),
        ({"site": ["Oslo", "Rome"], "year": np.array([2006])}, [3]),
        ({"ok": "true"}, [1]),
        ({"ok": False}, [2, 3]),
    ],
)
def test_select(where, rows):
    for table in (load(io.StringIO(TEXT)), load(COLUMNS)):
        assert select(table, where).row_numbers.tolist() == rows


@pytest.mark.parametrize(
    ("where", "phrase"),
    [
        ({"sight": "Oslo"}, "no column 'sight'"),
        ({"site": ["Rome", "Olso"]}, "Did you mean 'Oslo'"),
        ({"year": "soon"}, "choices are '2005' and '2006'"),
        ({"site": "Rome", "year": 2006}, "together"),
        ({"site": []}, "empty"),
        ("site=Oslo", "must map"),
    ],
)
def test_select_refusals(where, phrase):
    with pytest.raises(DataError, match=phrase):
        select(load(COLUMNS), where)


def test_select_keeps_codes_apart():
    table = load({"id": ["007", "7", "7"], "plot": ["1.1", "1.10", "2"]})
    assert select(table, {"id": 7}).row_numbers.tolist() == [2, 3]
    assert len(select(table, {"plot": ["1.1", "1.10"]})) == 2
    with pytest.raises(DataError, match="one number but different labels"):
        select(table, {"plot": "1.100"})
