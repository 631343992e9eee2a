"""Text whose columns are separated by spaces, as R, NumPy, pandas and people write it."""

import io

import numpy as np
import pandas as pd
import pytest

from likelier.data import load
from likelier.errors import DataError

pytestmark = pytest.mark.usefixtures("any_length")

X, Y = [10, 20, 40], [2.5, 3.25, 172.5]
CITIES = pd.DataFrame({"city": ["New York", "Rome", "La Paz"], "x": X, "y": Y})


def read(lines):
    return load(io.StringIO(lines.replace("|", "\n")))


def savetxt(**options):
    np.savetxt(text := io.StringIO(), np.c_[X, Y], **options)
    return text.getvalue()


WRITTEN = {
    "single spaces": "x y|10 2.5|20 3.25|40 172.5",
    "aligned": "   x      y |  10    2.5||  20   3.25  |  40  172.5|",
    "tabs and spaces": "x   y|10\t2.5|20\t\t3.25|40 \t172.5",
    "underlined": "x   y|--- -----|10  2.5|20  3.25|40  172.5",
    "title": "Growth of 3 cultures|in 2024||x y|10 2.5|20 3.25|40 172.5",
    "comments": '# The "best", so far|x y|10 2.5|# 15 9|# 5" jars|20 3.25|40 172.5',
    "decimal commas": "x y|10 2,5|20 3,25|40 172,5",
    "write.table": '"x" "y"|"1" 10 2.5|"2" 20 3.25|"3" 40 172.5',
    "write.table of a subset": '"x" "y"|"7" 10 2.5|"3" 20 3.25|"12" 40 172.5',
    "write.table, sorted": "x y|3 10 2.5|1 20 3.25|2 40 172.5",
    "print of a subset": "    x      y|7  10   2.50|3  20   3.25|12 40 172.50",
    "aligned, with a rule and a note": (
        "  site     x    y|--------------------|  New York 10   2.5|# Wet year|"
        "  Rome     20   3.25|  La Paz   40   172.5"
    ),
    "write.table with decimal commas": "x y|1 10 2,5|2 20 3,25|3 40 172,5",
    "write.table with named rows": "x y|a 10 2.5|b 20 3.25|c 40 172.5",
    "write.table with tabs": "x\ty|1\t10\t2.5|2\t20\t3.25|3\t40\t172.5",
    "write.table with text": r'"g" "x" "y"|"a, b" 10 2.5|"\"c\" d" 20 3.25|"" 40 172.5',
    "print": "         x      y|Fiat 128 10   2.50|Valiant  20   3.25|Volvo    40 172.50",
    "savetxt": savetxt(header="x y"),
    "savetxt with commas in the header": savetxt(header="x,y"),
    "savetxt with commas": savetxt(header="Growth\nx, y", delimiter=",", footer="The end"),
    "savetxt with tabs": savetxt(header="x\ty", delimiter="\t"),
    "to_string": CITIES[["x", "y"]].to_string(),
    "to_string with labels": CITIES.to_string(),
    "to_csv": CITIES.to_csv(sep=" "),
}


@pytest.mark.parametrize("form", WRITTEN)
def test_written_forms(form):
    table = read(WRITTEN[form])
    assert table.names[-2:] == ("x", "y")
    assert (table.numbers("x").tolist(), table.numbers("y").tolist()) == (X, Y)


@pytest.mark.parametrize("index", [True, False])
def test_aligned_labels_keep_their_spaces(index):
    labels = read(CITIES.to_string(index=index)).labels("city")
    assert (labels.levels, labels.codes.tolist()) == (("La Paz", "New York", "Rome"), [1, 2, 0])


def test_a_gap_in_aligned_text_stays_in_its_column():
    table = read("g  x   y|a  10  1|b      2")
    assert str([table.numbers(name).tolist() for name in "xy"]) == "[[10.0, nan], [1.0, 2.0]]"


@pytest.mark.parametrize(
    ("lines", "numbers"),
    [
        ("height|1 172.5|2 168.1|3 181", [172.5, 168.1, 181]),
        ("Heights in 2024||height|0 172.5|1 168.1|2 181", [172.5, 168.1, 181]),
        ('"height"|"4" 172.5|"9" 168.1', [172.5, 168.1]),
        ("height|1 172.5|987|12 168", [1172.5, 987, 12168]),
        ("height|1\u00a0172.5|2\u00a0168.1", [1172.5, 2168.1]),
    ],
)
def test_a_row_name_is_never_joined_to_its_value(lines, numbers):
    assert read(lines).numbers("height").tolist() == numbers


@pytest.mark.parametrize(
    ("lines", "y"),
    [
        ("site       y    z|Plot 7          2.5|Oslo       3    3.5", "[nan, 3.0]"),
        ("   x    y    z|1  1       2.5|2  3       3.5", "[nan, nan]"),
        ("site      y|Site 1    2.5|Plot 2    3.5", "[2.5, 3.5]"),
    ],
)
def test_alignment_outweighs_a_count_of_words(lines, y, monkeypatch):
    monkeypatch.undo()
    table = read(lines)
    assert str(table.numbers("y").tolist()) == y
    assert "site" not in table.names or not table.is_numeric("site")


def test_one_column_may_hold_spaces():
    assert read("body mass|1.5|2").numbers("body mass").tolist() == [1.5, 2]
    assert read("tree|Scots pine|oak|Scots pine").labels("tree").levels == ("Scots pine", "oak")


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ("y|4 172.5|9 168.1", [1, 2]),
        ("y|1 172.5|2 |3 181", [1, 3]),
        ("y|2 172.5|3 |5 165.2", [1, 3]),
        ("x y|10 2.5 0.1|20 3.5 0.2", [1, 2]),
        ("x,y|10,2.5,0.1|20,3.5,0.2", [1, 2]),
        ("g;y|Oslo;2.5;0.1|Rome;3.5;0.2", [1, 2]),
        ('g,y|"Oslo",12,5|"Rome",13,2', [1, 2]),
        ("year  y|2001  1 200|2002  1 350", [1, 2]),
        ("x y z|1 2 3|4 5 |6 7 8", [2]),
        ("x y|1.5 2 3|2.5 4 5", [1, 2]),
        ("name y|Ann Smith 1|Robert Smith 2", [1, 2]),
        ("dose y|10 mg 1|20 mg 2", [1, 2]),
        ("g y|a 1|New York 2|b 3", [2]),
    ],
)
def test_cells_that_may_have_slipped_are_refused(lines, rows):
    with pytest.raises(DataError, match="quote any") as caught:
        read(lines)
    assert caught.value.rows == rows
