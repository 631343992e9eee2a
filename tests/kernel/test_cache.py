"""Compiled code on disk."""

import os
import shutil
import stat
from importlib import metadata

import pytest
from kernel.helpers import Z0, Y, finish_script, on_path, one_group, run_script, start_script

from likelier import settings
from likelier.kernel import cache
from likelier.kernel.compiled import driver, rowloop
from likelier.kernel.identity import Variant, driver_key
from likelier.kernel.plan import plan
from likelier.model.rows import Block

pytestmark = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="the cache needs POSIX owners")

KEY, OTHER = "a" * 32, "b" * 32
SCRIPT = """
import sys
import numpy as np
from likelier.algebra import fn, symbol
from likelier.kernel import Kernel
from likelier.model.rows import Block, Rows, coordinate

{setup}
rows = Rows(np.array([0, 2]), {{"y0": np.array([1.0, 2.0])}})
print(round(Kernel([Block({expr}, rows)])(np.ones((1, 1)), np.zeros(1, int), 0)[0][0], 6))
"""
POWER = SCRIPT.format(setup="", expr='(symbol("y0") * coordinate(0)) ** -2.0')
"""It takes three entries: the driver, the row loop and the scalar form of a power."""


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKELIER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def _filled(tmp_path_factory):
    """A cache that three processes filled at once and a fourth used, and what they printed."""
    place = tmp_path_factory.mktemp("filled") / "cache"
    options = {"LIKELIER_CACHE": str(place), "LIKELIER_KERNEL": "numba"}
    processes = [start_script(POWER, **options) for _ in range(3)]
    return place, [*map(finish_script, processes), run_script(POWER, **options)]


@pytest.fixture
def warm(_filled, directory, monkeypatch):
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    return shutil.copytree(_filled[0], directory)


def _loaded_and_saved(script):
    """The script's answer, and how many functions Numba says that it loaded and saved."""
    words = run_script(script, NUMBA_DEBUG_CACHE="1")
    log = " ".join(words)
    return words[-1], log.count("data loaded"), log.count("data saved")


def _write(key):
    source = cache.source_file(key)
    (code := source.parent / "__pycache__" / "code.nbc").write_bytes(b"code")
    cache.seal(source)
    return code


def _flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def _compile(factor, monkeypatch):
    monkeypatch.setattr(rowloop, "_row_loops", {})
    value = on_path("numba", [Block(Y * Z0 * factor, one_group([8.0]))], [1.0], order=0)[0]
    assert value == [8 * factor]


def test_processes_fill_a_cache_at_once_and_a_later_one_loads_it(_filled, warm):
    assert _filled[1] == [["1.25"]] * 4
    assert _loaded_and_saved(POWER) == ("1.25", 3, 0)


def test_damaged_code_is_compiled_again_and_mended(warm):
    for file in warm.glob("*/__pycache__/*.nbc"):
        if "_drive" not in file.name:
            _flip_a_bit(file)
    assert _loaded_and_saved(POWER) == ("1.25", 1, 2)
    assert _loaded_and_saved(POWER) == ("1.25", 3, 0)


@pytest.mark.parametrize("body", ["FACTOR * x", "FACTOR * float(x)"], ids=["traced", "called"])
def test_a_changed_scalar_form_is_compiled_again(warm, tmp_path, body):
    setup = "sys.dont_write_bytecode = True; import own; from likelier.algebra import Function"
    expr = 'Function("own", np.vectorize(own.form), scalar=own.form)(symbol("y0") * coordinate(0))'
    script = SCRIPT.format(setup=setup, expr=expr)
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    for factor, expected in ((2, "6.0"), (30, "90.0")):
        (tmp_path / "own.py").write_text(f"FACTOR = {factor}\ndef form(x):\n    return {body}\n")
        assert run_script(script, PYTHONPATH=paths) == [expected]


def _fresh_key():
    driver_key.cache_clear()
    return Variant(plan(Y * Z0, 0), False, False).key


@pytest.mark.parametrize("package", ["likelier", "numba", "llvmlite", "numpy"])
def test_a_changed_version_changes_every_name(package, monkeypatch):
    before, version = _fresh_key(), metadata.version
    with monkeypatch.context() as patch:
        patch.setattr(metadata, "version", lambda name: "99" if name == package else version(name))
        changed = _fresh_key()
    assert changed != before == _fresh_key()


def test_another_processor_changes_every_name(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "another")
        changed = _fresh_key()
    assert changed != _fresh_key()


def test_the_cache_is_private(directory):
    _write(KEY)
    assert cache.holds(KEY)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (directory, *directory.iterdir())]
    assert modes == [0o700, 0o700]


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
def test_a_directory_that_others_can_write_is_not_used(directory, mode):
    _write(KEY)
    directory.chmod(mode)
    assert (cache.holds(KEY), cache.source_file(KEY)) == (False, None)
    assert cache.source_file(OTHER) is None


def test_a_directory_that_others_could_replace_is_not_used(directory):
    _write(KEY)
    directory.parent.chmod(0o777)
    assert (cache.holds(KEY), cache.source_file(KEY)) == (False, None)
    directory.parent.chmod(0o1777)
    assert cache.holds(KEY)


def test_a_directory_of_another_user_is_not_used(directory, monkeypatch):
    _write(KEY)
    monkeypatch.setattr(os, "geteuid", lambda: directory.stat().st_uid + 1)
    assert (cache.holds(KEY), cache.source_file(KEY)) == (False, None)


def test_an_entry_that_others_can_enter_is_not_used(directory):
    _write(KEY).parents[1].chmod(0o755)
    assert (cache.holds(KEY), cache.source_file(KEY)) == (False, None)


DAMAGE = {
    "emptied": lambda code: code.write_bytes(b""),
    "a bit flipped": _flip_a_bit,
    "a file added": lambda code: shutil.copy(code, code.with_stem("more")),
    "no code": lambda code: shutil.rmtree(code.parent),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_doubtful_entry_is_emptied_before_numba_sees_it(directory, damage):
    _write(OTHER)
    DAMAGE[damage](code := _write(KEY))
    assert (cache.holds(KEY), cache.holds(OTHER)) == (False, True)
    assert cache.source_file(KEY).is_file()
    assert not list(code.parent.iterdir())


def test_a_read_only_cache_is_not_used_and_is_left_as_it_is(directory, monkeypatch):
    code = _write(KEY)
    # Permissions would not stop root, whom tests in a container often run as.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert (cache.holds(KEY), cache.source_file(KEY), code.exists()) == (False, None, True)


def test_a_failed_write_still_gives_the_code(directory, monkeypatch):
    def full_disk(*args):
        raise OSError(28, "No space left on device")

    driver.driver()
    monkeypatch.setattr(os, "replace", full_disk)
    _compile(0.375, monkeypatch)


def test_numbas_own_directory_is_not_used(directory, tmp_path, monkeypatch):
    driver.driver()
    _write(KEY)
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
        assert (cache.holds(KEY), cache.source_file(KEY)) == (False, None)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "numba"))
    _compile(0.875, monkeypatch)
    assert not (tmp_path / "numba").exists()


@pytest.mark.parametrize("setting", ["off", "file/cache"])
def test_compiling_needs_no_cache(setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIKELIER_CACHE", setting)
    (tmp_path / "file").touch()
    _compile(0.625, monkeypatch)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_the_oldest_entries_make_room_and_other_files_stay(directory, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    directory.mkdir(0o700)
    (directory / "notes.numba").touch()
    for age, letter in enumerate("abc"):
        os.utime(_write(letter * 32).parents[1], (age, age))
    assert sorted(file.name[0] for file in directory.iterdir()) == ["b", "c", "n"]


def test_the_default_directory_is_the_users_own(tmp_path, monkeypatch):
    monkeypatch.delenv("LIKELIER_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert settings.cache_directory() == tmp_path / ".cache" / "likelier"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert settings.cache_directory() == tmp_path / "caches" / "likelier"
