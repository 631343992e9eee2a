import csv
import io
import json
import math
import os

import numpy as np
import pytest

from likelier import ModelError
from likelier.render import export, files, html, text
from likelier.render.document import Facts, Heading, Notes, Paragraph, Table

TABLE = Table(["Name", "Estimate", "Lower", "Upper"], [["b[T.B]", "1.25", "-10.5", "123456.789"]])


def every_block(words):
    table = Table([words], [[words]])
    return [Heading(words), Paragraph(words), Facts([(words, words)]), Notes([words]), table]


@pytest.mark.parametrize("width", [20, 26, 34, 80])
def test_narrow_terminals_lose_nothing(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    shown = text.render([TABLE])
    assert max(map(len, shown.splitlines())) <= width
    assert {*TABLE.header, *TABLE.rows[0]} == set(shown.split())


def test_columns_line_up(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    table = Table(["Site", "Value"], [["北京", "1.5"], ["a", "100.25"]])
    assert text.render([table]).splitlines() == ["Site   Value", "北京    1.5", "a     100.25"]


def test_escape_codes_are_spelled_out():
    shown = text.render(every_block("\x1b[31mred"))
    assert (shown.count("\\x1b[31mred"), shown.count("\x1b")) == (7, 0)


def test_markup_is_escaped():
    page = html.page("<script>", every_block("<script>"), "")
    assert (page.count("&lt;script&gt;"), page.count("<script")) == (9, 0)


def test_json_is_strict():
    value = {"a": np.array([math.inf, -math.inf, math.nan]), "b": (np.int64(1), np.True_)}
    assert json.loads(export.to_json(value)) == {"a": ["inf", "-inf", None], "b": [1, True]}


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *((formula, f"'{formula}") for formula in ("=cmd()", "+a", "-1+a", "@x", " =1")),
        (-1.5e-9, "-1.5e-09"),
        ("-3", "-3"),
        (-math.inf, "-inf"),
        (math.nan, ""),
        ('a,"b"\nc', 'a,"b"\nc'),
        *((key, key) for key in ("a\u3000b", "10\u202fmg", "a\u200cb", "a\tb", "+/-", "-")),
        ("\uff1d1+1", "'\uff1d1+1"),
        ("\x1b[2J\x9b\r\u202e", r"\x1b[2J\x9b\r\u202e"),
    ],
)
def test_csv_cells(value, cell):
    file = io.StringIO()
    export.write_csv([{"=name": value, "other": 1}], file)
    assert list(csv.reader(io.StringIO(file.getvalue()))) == [["'=name", "other"], [cell, "1"]]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_writing_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real.html", tmp_path / "link.html"
    real.touch(0o600)
    link.symlink_to(real)
    files.write(files.destination(link, files.PAGES), b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)
    assert link.is_symlink()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_folder_is_no_destination(tmp_path):
    (tmp_path / "a.html").mkdir()
    with pytest.raises(ModelError, match="not an ordinary file"):
        files.destination(tmp_path / "a.html", files.PAGES)
