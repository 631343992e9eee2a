"""Long and compressed files."""

import csv
import gzip
import io
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from likelier.data import load
from likelier.data.row_ends import find_row_ends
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


@pytest.mark.parametrize("last", ['1,"a"b,3', '1,"a" ,3'])
def test_text_after_a_closing_quote_is_refused_as_in_a_short_file(last):
    with pytest.raises(DataError, match=f"quote on line {COUNT + 2}"):
        long_file(last, row='1.5,"a, b",12')


def test_only_rows_with_nothing_written_in_them_are_passed_over():
    table = long_file("\n,,\nNA,,\n , ,\n2,b,3")
    assert table.row_numbers[-3:].tolist() == [COUNT, COUNT + 3, COUNT + 5]


def test_labels_that_look_like_numbers_for_a_long_stretch_keep_their_spelling():
    table = load(io.StringIO("x,g\n" + "1.5,a\n" * 200 + "1.5,07\n" * 3 * COUNT))
    assert table.labels("g").levels == ("07", "a")


@given(st.text('a,;" \n', max_size=14), st.sampled_from(",; "))
@example('"a,""b""\n", "c"\n\n,', ",")
def test_rows_found_without_the_csv_module_are_the_ones_it_finds(text, separator):
    text += "\n"
    if (ends := find_row_ends(text.encode(), separator)) is not None:
        dialect = {"delimiter": separator, "skipinitialspace": True, "strict": True}
        rows = list(csv.reader(io.StringIO(text), **dialect))
        assert ends.widths.tolist() == list(map(len, rows))
        cut = [text[start:end] for start, end in pairwise(ends.offsets)]
        assert [next(csv.reader([row], **dialect)) for row in cut] == rows


def test_a_total_is_found_among_names_that_never_repeat():
    rows = "".join(f"plot{k},1.5\n" for k in range(COUNT))
    with pytest.raises(DataError, match="total") as caught:
        load(io.StringIO(f"name,x\n{rows}TOTAL,{1.5 * COUNT}\n{rows[:100]}")).numbers("x")
    assert caught.value.rows == [COUNT + 1]


def test_a_dash_among_codes_is_no_gap():
    with pytest.raises(DataError, match="'-'"):
        long_file("1,a,-\n1,a,007").numbers("n")
