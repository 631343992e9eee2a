"""The script that sets up an environment. pip is replaced by a stand-in that logs its calls."""

import runpy
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
posix = pytest.mark.skipif(sys.platform == "win32", reason="The stand-ins are shell scripts.")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.delenv("LIKELIER_VENV", raising=False)
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip" / "__init__.py").touch()
    (tmp_path / "pip" / "__main__.py").write_text(
        f"import os; print(os.getcwd(), file=open({str(tmp_path / 'installs')!r}, 'a'))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    create = venv.create
    monkeypatch.setattr(venv, "create", lambda home, with_pip, **rest: create(home, **rest))
    (folder := tmp_path.resolve() / "clone").mkdir()
    for name in ("run.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


def script(folder):
    return runpy.run_path(str(folder / "run.py"))


def test_an_old_python_is_named_and_leaves_nothing_behind(clone, monkeypatch):
    main = script(clone)["main"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "version_info", (3, 10, 14))
        main(["test"])
    assert "needs Python 3.11 or later, and this is Python 3.10" in str(stopped.value)
    assert not (clone / ".venv").exists()


def test_the_oldest_python_is_that_of_the_package(clone):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == ">={}.{}".format(*script(clone)["OLDEST_PYTHON"])


@posix
def test_a_clone_is_installed_once_and_again_when_it_moves(clone):
    script(clone)["environment"]("")
    script(clone)["environment"]("")
    moved = clone.rename(clone.with_name("moved"))
    script(moved)["environment"]("")
    assert (clone.parent / "installs").read_text().splitlines() == [str(clone), str(moved)]


@posix
def test_an_environment_whose_python_is_unusable_gets_this_one(clone):
    (programs := clone / ".venv" / "bin").mkdir(parents=True)
    (programs.parent / "pyvenv.cfg").write_text("version = 3.10.14")
    (notes := programs.parent / "notes.txt").write_text("mine")
    (programs / "python").write_text("#!/bin/sh\nexit 1\n")
    (programs / "python").chmod(0o755)
    python = script(clone)["environment"]("")
    version = subprocess.check_output([python, "-c", "import sys; print(sys.version)"], text=True)
    assert version.strip() == sys.version
    assert notes.read_text() == "mine"
