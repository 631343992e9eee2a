"""Long and compressed files."""

import gzip
import io
import pickle

import numpy as np
import pytest

from likelier.data import load
from likelier.errors import DataError

COUNT = 120_000


def long_file(last, row="1.5,a,12"):
    return load(io.StringIO("x,g,n\n" + f"{row}\n" * COUNT + last))


def test_numbers_are_those_that_typing_them_gives():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=COUNT) * 10.0 ** rng.integers(-30, 30, COUNT)).tolist()
    assert load(io.StringIO("\n".join(["x", *map(repr, numbers)]))).numbers("x").tolist() == numbers


@pytest.mark.parametrize(
    ("last", "phrase"),
    [
        ("2.5,b", "has 2"),
        ("2,5,b,3", "has 4"),
        ("2.5,b\n2,5,b,3", "has 2"),
        ("dead,b,3", "'dead'"),
        ("1e999,b,3", "too large"),
        (f"{1.5 * COUNT},,{12 * COUNT}", "total"),
    ],
)
def test_a_fault_far_down_is_found(last, phrase):
    with pytest.raises(DataError, match=phrase) as caught:
        long_file(last).numbers("x")
    assert caught.value.rows[0] == COUNT + 1


def test_a_stray_quote_far_down_swallows_no_rows():
    with pytest.raises(DataError, match=f"quote on line {COUNT + 2}"):
        long_file('1,"a,3\n2,b,3\n3,"c,3')


def test_a_spelling_far_down_decides_the_meaning_of_its_column():
    table = long_file("-,N/A,007")
    assert np.isnan(table.numbers("x")[-1])
    assert table.labels("g").codes[-1] == -1
    assert (table.is_numeric("n"), table.labels("n").levels) == (False, ("007", "12"))


def test_cells_may_hold_line_breaks():
    table = long_file("2,c,3", row='1,"a,\nb",2')
    assert (len(table), table.labels("g").levels) == (COUNT + 1, ("a,\nb", "c"))


def test_a_saved_table_holds_nothing_of_the_columns_left_out():
    saved = pickle.dumps(long_file("2.50,secret,3").keep(["x"]))
    assert b"secret" not in saved
    assert pickle.loads(saved).labels("x").levels == ("1.5", "2.50")


def test_a_gzip_bomb_is_refused():
    with pytest.raises(DataError, match="unpacks to more than"):
        load(io.BytesIO(gzip.compress(b"0\n" * 5_000_000) * 10))
