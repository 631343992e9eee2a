"""The directories in which Numba keeps compiled code, one for each function.

Numba caches beside a function's source file, and runs whatever it finds there. So each function is
given an empty file as its source, in a directory that only this user can reach. A checksum taken
after Numba has written shows any later damage.
"""

import hashlib
import os
import re
import shutil
import stat
from pathlib import Path

from likelier.kernel import settings

MOST_ENTRIES = 1000
_ENTRY = re.compile(r"[0-9a-f]{32}\.numba")
_REDIRECTIONS = ("NUMBA_CACHE_DIR", "NUMBA_CACHE_LOCATOR_CLASSES")
"""With either set, Numba would read from a place that has not been checked."""


def holds(key: str) -> bool:
    """Whether `source_file` would find code that is already compiled."""
    entry = _entry(key)
    try:
        return entry is not None and _is_private(entry) and _is_whole(entry)
    except OSError:
        return False


def source_file(key: str) -> Path | None:
    """The file beside which Numba may cache, or None if there is no safe place for one."""
    if (entry := _entry(key)) is None:
        return None
    try:
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(entry.parent):
            return None
        if entry.exists() and not holds(key):
            shutil.rmtree(entry)
        if not entry.exists():
            _drop_oldest(entry.parent)
            entry.mkdir(0o700)
            (entry / "__pycache__").mkdir()
            (entry / "source").touch()
    except OSError:
        return None
    # Where it cannot write, Numba turns to a directory of its own.
    return entry / "source" if os.access(entry / "__pycache__", os.W_OK) else None


def seal(source: Path) -> None:
    """Record what Numba has written beside a source file."""
    if not _is_whole(entry := source.parent):
        (entry / _checksum(entry)).touch()


def _entry(key: str) -> Path | None:
    directory = settings.cache_directory()
    if directory is None or not hasattr(os, "geteuid") or any(map(os.environ.get, _REDIRECTIONS)):
        return None
    return Path(os.path.realpath(directory), f"{key}.numba")


def _is_private(directory: Path) -> bool:
    """Whether no one else could have written in a directory, or could put another in its place."""
    user, shared = os.geteuid(), stat.S_IWGRP | stat.S_IWOTH
    own, *above = (path.lstat() for path in (directory, *directory.parents))
    return (own.st_uid, own.st_mode & shared) == (user, 0) and all(
        each.st_uid in (0, user) and (each.st_mode & stat.S_ISVTX or not each.st_mode & shared)
        for each in above
    )


def _is_whole(entry: Path) -> bool:
    return (entry / "source").is_file() and (entry / _checksum(entry)).exists()


def _checksum(entry: Path) -> str:
    files = sorted((entry / "__pycache__").iterdir())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _drop_oldest(directory: Path) -> None:
    entries = [path for path in directory.iterdir() if _ENTRY.fullmatch(path.name)]
    if len(entries) >= MOST_ENTRIES:
        shutil.rmtree(min(entries, key=lambda entry: entry.stat().st_mtime_ns))
