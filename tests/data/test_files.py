"""Files as people save them read like clean ones, or are refused with the cause."""

import datetime
import gzip
import io
import sys
from contextlib import suppress

import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from likelier.data import load
from likelier.errors import DataError

pytestmark = pytest.mark.usefixtures("any_length")

CLEAN = "site,dose,n\nZürich,1.5,6\nOslo,0.125,13\nZürich,20,1800\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [["site", "dose", "n"], ["Zürich", 1.5, 6], ["Oslo", 0.125, 13], ["Zürich", 20, 1800]]


def read(content, **options):
    return load(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet():
    pl.DataFrame(ROWS[1:], schema=ROWS[0], orient="row").write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def assert_clean(table):
    assert table.labels("site").levels == ("Oslo", "Zürich")
    assert table.numbers("dose").tolist() == [1.5, 0.125, 20]
    assert table.labels("dose").levels == ("0.125", "1.5", "20")
    assert table.numbers("n").tolist() == [6, 13, 1800]


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.125", '"0,125"'),
    "spaced thousands": EUROPEAN.replace("1800", "1\u00a0800"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("6\n", "6\n\n,,\n  \n") + ",,\n\n",
    "title": "Beetles\n" + CLEAN,
    "padded title": "Beetles,,\n,,\n" + CLEAN,
    "title with commas": "Beetles, flour, gas\n\n" + EUROPEAN,
    "comments": "# Date: today\n# By: me, you, them\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "untidy header": CLEAN.replace("site,dose,n", " Site , DOSE,n "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows": CLEAN.replace("\n", ",\n").replace("n,", "n"),
    "write.csv": '"","site","dose","n"\n"1",Zürich,1.5,6\n"2",Oslo,0.125,13\n"3",Zürich,20,1800',
    "write.table": '"site","dose","n"\n"1",Zürich,1.5,6\n"2",Oslo,0.125,13\n"3",Zürich,20,1800',
    "gzip": gzip.compress(EUROPEAN.encode("cp1252"), mtime=0),
    "spaces": CLEAN.replace(",", " "),
    "xlsx": workbook(data=ROWS),
    "untidy xlsx": workbook(data=[["Beetles"], [], *([None, *row] for row in ROWS)]),
    "Parquet": parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(form):
    assert_clean(read(SAVED[form]))


@pytest.mark.parametrize("form", ["clean", "gzip", "xlsx", "Parquet"])
def test_path_and_standard_input(form, tmp_path, monkeypatch):
    content = SAVED[form].encode() if form == "clean" else SAVED[form]
    (path := tmp_path / "beetles").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    for data in (path, str(path), "-"):
        assert_clean(load(data))
    assert load(path).source == "beetles"


def test_open_text_file():
    assert_clean(load(io.StringIO("\ufeff" + CLEAN)))


@pytest.mark.parametrize(
    ("label", "encoding"), [("\u22655", "utf-8"), ("\u00d7", "utf-8"), ("ÄÖÜ", "cp1252")]
)
def test_short_text_full_of_symbols_is_not_garbled(label, encoding):
    assert read(f"g,y\n{label},1\n".encode(encoding)).labels("g").levels == (label,)


@pytest.mark.parametrize(
    ("text", "name", "numbers"),
    [
        ("y\n1\n\n3\n\n\n", "y", "[1.0, nan, 3.0]"),
        ("y\n1,5\n2,25\n3\n", "y", "[1.5, 2.25, 3.0]"),
        ("Masses, 2024\n\ny\n1,5\n2\n", "y", "[1.5, 2.0]"),
        ("y\ninf\n1\n2\n", "y", "[inf, 1.0, 2.0]"),
        ("# a\n# b\ny\n1\n2\n", "y", "[1.0, 2.0]"),
        ("mass, g\n1.5\n2\n", "mass, g", "[1.5, 2.0]"),
        ('"","y"\n"1",4\n"2",5\n', "y", "[4.0, 5.0]"),
        ("x;y\n1,691;6\n1,724;13\n", "x", "[1.691, 1.724]"),
        ("x;y\n1.691;0.5\n1.724;13\n", "x", "[1.691, 1.724]"),
        ("x;y\n1.234,5;6\n2.000;13\n", "x", "[1234.5, 2000.0]"),
        ('x,note\n1,"a;b\n;c"\n2,d;e\n', "x", "[1.0, 2.0]"),
    ],
)
def test_narrow_files(text, name, numbers):
    assert str(read(text).numbers(name).tolist()) == numbers


def test_empty_rows_keep_their_numbers():
    assert read("Title\nx,y\n1,2\n\n3,4\n").row_numbers.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("content", "phrase", "rows"),
    [
        ("", "empty", []),
        ("x,y\n\n", "no rows", []),
        ("x,y\n1,2\n3\n4,5\n", "row 2 has 1", [2]),
        ("x,y\n1,2,5\n2,3,5\n", "row 1 has 3", [1, 2]),
        ('x,y\n1,"a\n2,b\n', "quote on line 2", []),
        ("g,x\na,1\nb,2\nTotal,3\n", "total", [3]),
        ("x,y\n1,2\n\nx,y\n3,4\n5,6\n", "one table", []),
        ("x,y\ng,cm\n1,2\n3,4\n", "'g' in row 1", [1]),
        ("x\n1,234\n2,500\n", "ambiguous", [1, 2]),
        ("x;y\n987;1\n1,234;2\n", "ambiguous", [2]),
        ("x;y\n1.200;0,5\n7;2\n", "ambiguous", [1]),
        ("x,x\n1,2\n", "2 columns are named 'x'", []),
        ("1,2\n3,4\n", "names of the columns", []),
        ("x|y\n1|2\n", "must separate", []),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "as gzip", []),
        ("x,y\n1,2\n3,4\nSource: lab\n", "row 3 has 1", [3]),
        ('x,y\n1.800,"0,5"\n7,"2,25"\n', "ambiguous", [1]),
        (b"PK\x03\x04 broken", "as a workbook", []),
        (b"PAR1 broken PAR1", "as Parquet", []),
        (workbook(), "nothing", []),
        (workbook(a=ROWS, b=ROWS), "'a' and 'b'.*--sheet.*lk.load", []),
        (workbook(a=[["x"], [datetime.date(2024, 3, 1)]]), "'2024-03-01' in row 1", [1]),
        (workbook(a=[["x"], [1], ["#N/A"], ["#DIV/0!"]]), "'#DIV/0!' in row 3", [3]),
    ],
    ids=range(23),
)
def test_refusals(content, phrase, rows):
    with pytest.raises(DataError, match=phrase) as caught:
        read(content).numbers("x")
    assert caught.value.rows == rows


def test_sheets():
    content = workbook(notes=[["hello"]], Trial=ROWS)
    assert_clean(read(content, sheet="trial"))
    with pytest.raises(DataError, match="Did you mean 'Trial'"):
        read(content, sheet="Trail")
    with pytest.raises(DataError, match="not a workbook"):
        read(CLEAN, sheet="Trial")


def test_paths_that_are_not_files(tmp_path):
    for path, phrase in [
        (tmp_path / "absent.csv", "no file"),
        (tmp_path, "directory"),
        ((tmp_path / "absent.csv").as_uri(), "Only local files"),
        (CLEAN, "StringIO"),
    ]:
        with pytest.raises(DataError, match=phrase):
            load(path)


def test_parquet_without_pyarrow(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match="parquet extra"):
        read(SAVED["Parquet"])


PIECES = [*'xy10#,,;\t."- \n\n\n\r', "NA", "TRUE", "1,234", "Total", "é"]


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_file_reads_or_raises_data_error(content):
    with suppress(DataError):
        table = read(content)
        assert len(table.to_pandas()) == len(table)
