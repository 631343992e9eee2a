"""Comments and totals among the rows of a file are never fitted, and honest rows always are."""

import io

import pytest

from likelier.data import load, select
from likelier.errors import DataError

pytestmark = pytest.mark.usefixtures("any_length")


def read(lines):
    return load(io.StringIO(lines.replace("|", "\n")))


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ("x,y|1,1|#2,100|3,2|4,4", [1, 3, 4]),
        ("x,y|1,1|# 007,1.234|3,2|4,4|# checked, twice, by Ann", [1, 3, 4]),
        ("g,y|a,1|# moved to the shade|b,2|c,4", [1, 3, 4]),
        ("g y|a 1|# a 100|b 2|c 4", [1, 3, 4]),
        ("y|1|#100|2|4", [1, 3, 4]),
        ("g,y|#1,1|#2,2|#3,4", [1, 2, 3]),
        ('g,y|"#1",1|b,2|c,4', [1, 2, 3]),
        ("g,y|#N/A,1|#REF!,2|c,4", [1, 2, 3]),
        ("#,y|1,1|2,2|3,4", [1, 2, 3]),
        ("Survey||#,g,y|1,a,1|2,b,2|3,a,4", [1, 2, 3]),
        ("#id,2019,y|a,7,1|b,5,2|c,9,4", [1, 2, 3]),
        ("g,x,y|,-,-|a,5,1|b,6,2|c,8,4", [2, 3, 4]),
    ],
)
def test_comments_are_passed_over_and_keep_their_row_numbers(lines, rows):
    table = read(lines)
    assert (table.numbers("y").tolist(), table.row_numbers.tolist()) == ([1, 2, 4], rows)


def test_a_comment_has_no_say_in_what_a_column_means():
    assert read("x,y|1,1|#2,007|3,2").is_numeric("y")


@pytest.mark.parametrize("lines", ["site,y|a,1|#a,100|b,3", "site y|a    1|#a   9|b    3|c d  4"])
def test_a_row_that_may_be_commented_out_or_labelled_with_a_hash_is_refused(lines):
    table = read(lines)
    with pytest.raises(DataError, match="# at the start of row 2") as caught:
        table.numbers("y")
    assert caught.value.rows == [2]
    assert select(table, {"site": ["a", "b"]}).numbers("y").tolist() == [1, 3]


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ("g,y|a,41|b,52|c,60|,153", [4]),
        ("g,y|a,41|b,52|,93", [3]),
        ("g,y|a,1|b,2|c,4|,7", [4]),
        ("g,y|a,3|b,5|c,6|\u5408\u8a08,14", [4]),
        ("g;y|a;1,5|b;2,25|c;4|Summe;7,75", [4]),
        ("g,y|a,41.2|b,52.3|c,60.4|Yhteens\u00e4,154.0", [4]),
        ("y|41|52|60|153", [4]),
        ("g,y|a,12.5|b,-15.1|c,20.2|d,-7.3|,10.3", [5]),
        ("g,y|a,12|b,18|c,31|d,40|Mittelwert,25.25|Summe,101", [5, 6]),
        ("g,y|a,12|a,18|a,11|Summe a,41|b,31|b,40|b,22|Summe b,93", [4, 8]),
        ("g,y|a,1.2|b,1.8|c,3.1|d,4.3|Total,10.5", [5]),
        ("g,y|a,12|b,31|c,41|Summe,84|Quelle: Destatis,", [4]),
        ("y|41|52|60||153", [5]),
        ("x,y|1,41|2,52|3,60|,153", [4]),
        ("g,year,y|a,2020,3|b,2020,5|c,2020,6|Razem,2020,14", [4]),
        ("g,n,y,rate|a,10,3,0.3|b,20,5,0.25|c,40,6,0.15|Totaal,70,14,0.2", [4]),
        ("g,y|Insgesamt,153|a,41|b,52|c,60", [1]),
        ("g,y|a,41|b,52|c,60|Summe,153|Mittelwert,51", [4]),
        ("g,y|a,11|b,4|Summe,15|a,2|b,16|Summe,18|Gesamt,33", [3, 6, 7]),
        ('"","y"|"a",1|"b",2|"Sum",3', [3]),
    ],
)
def test_totals_in_any_language_or_none(lines, rows):
    with pytest.raises(DataError, match="total") as caught:
        read(lines).numbers("y")
    assert caught.value.rows == rows


@pytest.mark.parametrize(
    "lines",
    [
        "g,y|a,10|a,20|b,30",
        "y|1|2|3|6",
        "g,y|a,1|b,2|c,4|d,7",
        "g,minutes,y|a,10,3|b,20,5|c,30,4|d,60,9",
        "g,y|a,20|b,10|c,6|d,4",
        "x,y|0,200|1,100|2,60|3,40",
        "y|-12|30|-3|15",
        "g,y|a,1|b,2|c,3|a,2|b,2|c,4",
    ],
)
def test_honest_rows_that_add_up(lines):
    expected = [float(line.split(",")[-1]) for line in lines.split("|")[1:]]
    assert read(lines).numbers("y").tolist() == expected
