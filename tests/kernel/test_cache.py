"""Compiled code on disk."""

import os
import shutil
import stat

import pytest
from kernel.helpers import Z0, Y, finish_script, on_path, one_group, run_script, start_script

from likelier.algebra import fn
from likelier.kernel import settings, store
from likelier.kernel.compiled import build
from likelier.kernel.identity import Variant, driver_key
from likelier.kernel.plan import plan
from likelier.model.rows import Block

pytestmark = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="the cache needs POSIX owners")

NAME, OTHER = "a" * 32, "b" * 32
SCRIPT = """
import sys
import numba.core.event
import numpy as np
from likelier.algebra import fn, symbol
from likelier.kernel import Kernel
from likelier.model.rows import Block, Rows, coordinate

{setup}
rows = Rows(np.array([0, 2]), {{"y0": np.array([1.0, 2.0])}})
with numba.core.event.install_recorder("numba:compile") as compiles:
    value = Kernel([Block({expr}, rows)])(np.ones((1, 1)), np.zeros(1, int), 0)[0][0]
print(round(value, 6), "compiled" if compiles.buffer else "loaded")
"""
POWER = SCRIPT.format(setup="", expr='(symbol("y0") * coordinate(0)) ** -2.0')


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKELIER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def _filled(tmp_path_factory):
    """A cache that three processes filled at once, and what they printed."""
    cache = tmp_path_factory.mktemp("filled") / "cache"
    options = {"LIKELIER_CACHE": str(cache), "LIKELIER_KERNEL": "numba"}
    processes = [start_script(POWER, **options) for _ in range(3)]
    return cache, [finish_script(process) for process in processes]


@pytest.fixture
def warm(_filled, directory, monkeypatch):
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    return shutil.copytree(_filled[0], directory)


def test_processes_fill_a_cache_at_once_and_a_later_one_loads_it(_filled, warm):
    assert [printed[0] for printed in _filled[1]] == ["1.25"] * 3
    assert [file.suffix for file in warm.iterdir()] == [".kernel"] * 2
    assert run_script(POWER) == ["1.25", "loaded"]


def test_a_damaged_entry_is_compiled_again_and_mended(warm):
    (entry,) = (file for file in warm.iterdir() if not file.name.startswith(driver_key()))
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run_script(POWER) == ["1.25", "compiled"]
    assert store.read(entry.stem) is not None


def test_a_changed_twin_is_compiled_again(warm, tmp_path):
    setup = "import own; from likelier.algebra import Function; sys.dont_write_bytecode = True"
    expr = 'Function("own", np.vectorize(own.twin), scalar=own.twin)(symbol("y0") * coordinate(0))'
    script = SCRIPT.format(setup=setup, expr=expr)
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    for factor, expected in ((2, "6.0"), (30, "90.0")):
        source = f"FACTOR = {factor}\ndef twin(x):\n    return FACTOR * float(x)\n"
        (tmp_path / "own.py").write_text(source)
        assert run_script(script, PYTHONPATH=paths) == [expected, "compiled"]


@pytest.mark.parametrize("package", ["likelier", "numba", "llvmlite", "numpy"])
def test_a_changed_version_changes_every_name(package, monkeypatch):
    from importlib import metadata

    def key():
        driver_key.cache_clear()
        return Variant(plan(Y * Z0, 0), False, False).key

    before, version = key(), metadata.version
    with monkeypatch.context() as patch:
        patch.setattr(metadata, "version", lambda name: "99" if name == package else version(name))
        changed = key()
    assert changed != before == key()


def test_code_for_another_processor_is_not_loaded(directory, monkeypatch):
    block = Block(fn.sqrt(Y * Z0) * 0.125, one_group([4.0]))
    for processor in ("one", "another"):
        monkeypatch.setattr(build, "_row_loops", {})
        monkeypatch.setattr(build, "_processor", lambda processor=processor: processor)
        assert on_path("numba", [block], [1.0], order=0)[0] == [0.25]
    key = Variant(plan(block.expr, 0), False, False).key
    assert len(list(directory.glob(f"{key}-*"))) == 2


def test_the_cache_is_private(directory):
    store.write(NAME, b"code")
    assert store.read(NAME) == b"code"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (directory, *directory.iterdir())]
    assert modes == [0o700, 0o600]


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
def test_a_directory_that_others_can_write_is_neither_read_nor_written(directory, mode):
    store.write(NAME, b"code")
    directory.chmod(mode)
    store.write(OTHER, b"code")
    assert (store.read(NAME), store.holds(NAME)) == (None, False)
    assert len(list(directory.iterdir())) == 1


def test_a_directory_of_another_user_is_not_read(directory, monkeypatch):
    store.write(NAME, b"code")
    monkeypatch.setattr(os, "geteuid", lambda: directory.stat().st_uid + 1)
    assert store.read(NAME) is None


def _flip_a_bit(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def _link_elsewhere(file):
    file.symlink_to(file.rename(file.parent.parent / "elsewhere"))


DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "a bit flipped": _flip_a_bit,
    "another entry's content": lambda file: shutil.copy(file.with_stem(OTHER), file),
    "open to others": lambda file: file.chmod(0o666),
    "a link": _link_elsewhere,
    "a directory": lambda file: (file.unlink(), file.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_doubtful_entry_is_a_miss(directory, damage):
    store.write(NAME, b"code")
    store.write(OTHER, b"other code")
    DAMAGE[damage](directory / f"{NAME}.kernel")
    assert (store.read(NAME), store.read(OTHER)) == (None, b"other code")


def test_a_read_only_cache_is_read_and_left_as_it_is(directory, monkeypatch):
    store.write(NAME, b"code")
    real_open = os.open

    def read_only(path, flags, *args, **options):
        # Permissions would not stop root, whom tests in a container often run as.
        if flags & os.O_CREAT:
            raise OSError(30, "Read-only file system")
        return real_open(path, flags, *args, **options)

    monkeypatch.setattr(os, "open", read_only)
    assert on_path("numba", [Block(Y * Z0 * 0.375, one_group([8.0]))], [1.0], order=0)[0] == [3]
    assert store.read(NAME) == b"code"
    assert len(list(directory.iterdir())) == 1


@pytest.mark.parametrize("setting", ["off", "file/cache"])
def test_compiling_needs_no_cache(setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIKELIER_CACHE", setting)
    monkeypatch.setattr(build, "_row_loops", {})
    (tmp_path / "file").touch()
    assert on_path("numba", [Block(Y * Z0 * 0.625, one_group([8.0]))], [1.0], order=0)[0] == [5]
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_the_oldest_entries_make_room_and_other_files_stay(directory, monkeypatch):
    monkeypatch.setattr(store, "MOST_ENTRIES", 2)
    directory.mkdir(0o700)
    (directory / "notes.kernel").touch()
    for age, letter in enumerate("abc"):
        store.write(letter * 32, b"code")
        os.utime(directory / f"{letter * 32}.kernel", (age, age))
    assert sorted(file.name[0] for file in directory.iterdir()) == ["b", "c", "n"]


def test_the_default_directory_is_the_users_own(tmp_path, monkeypatch):
    monkeypatch.delenv("LIKELIER_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert settings.cache_directory() == tmp_path / ".cache" / "likelier"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert settings.cache_directory() == tmp_path / "caches" / "likelier"
