import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from likelier.cli import main

ROOT = Path(__file__).parents[2]


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON.")


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=_refuse)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds the examples and two small files."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "trials.csv").write_text("site,k,n\nA,3,10\nB,4,10\nC,0,20\nA,,5\n")
    (tmp_path / "line.csv").write_text("x,y\n1,9.1\n2,6.8\n3,5.3\n4,2.6\n5,1.2\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(command):
        return Run(main(shlex.split(command)), *capsys.readouterr())

    return run
