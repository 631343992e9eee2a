"""The commands in the help pages and the manual run as they are written."""

import re
from pathlib import Path

import pytest

from likelier.cli import examples

MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
TEXT = "\n".join([examples.OVERVIEW, *examples.BY_COMMAND.values(), MANUAL]).replace("\\\n", "")


@pytest.mark.parametrize("command", re.findall(r"^ *likelier (.*)", TEXT, re.MULTILINE))
def test_example(run, command):
    Path("new.csv").write_text("dose,exposed\n1.7,100\n")
    found = run(command)
    assert (found.status, found.err) == (0, "")
    assert found.out


@pytest.mark.parametrize("command", examples.BY_COMMAND)
def test_the_manual_names_every_option(run, command):
    options = set(re.findall(r"--[a-z-]+", run(f"{command} --help").out))
    assert options <= set(re.findall(r"--[a-z-]+", MANUAL))
