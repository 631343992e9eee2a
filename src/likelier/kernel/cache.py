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

from likelier import settings

MOST_ENTRIES = 1000
_ENTRY = re.compile(r"[0-9a-f]{32}\.numba")
_CODE = "__pycache__"
_REDIRECTIONS = ("NUMBA_CACHE_DIR", "NUMBA_CACHE_LOCATOR_CLASSES")
"""With either set, Numba would read from a place that has not been checked."""


def holds(key: str) -> bool:
    """Whether `source_file` would find code that is already compiled."""
    entry = _entry(key)
    try:
        return (
            entry is not None and _is_private(entry.parent) and _is_own(entry) and _is_sealed(entry)
        )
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
        if not entry.exists():
            _drop_oldest(entry.parent)
        entry.mkdir(0o700, exist_ok=True)
        (entry / _CODE).mkdir(exist_ok=True)
        if not _is_own(entry):
            return None
        # Its time of change is left alone, since Numba may take a new one for new source.
        (entry / "source").open("a").close()
        if not _is_sealed(entry):
            for file in (entry / _CODE).iterdir():
                file.unlink(missing_ok=True)
    except OSError:
        return None
    return entry / "source"


def seal(source: Path) -> None:
    """Record what Numba has written beside a source file."""
    (source.parent / _checksum(source.parent)).touch()


def _entry(key: str) -> Path | None:
    directory = settings.cache_directory()
    if directory is None or not hasattr(os, "geteuid") or any(map(os.environ.get, _REDIRECTIONS)):
        return None
    return Path(os.path.realpath(directory), f"{key}.numba")


def _is_private(directory: Path) -> bool:
    """Whether this user can write in a directory, and no other can, or can replace it."""
    user, shared = os.geteuid(), stat.S_IWGRP | stat.S_IWOTH
    own, *above = (path.lstat() for path in (directory, *directory.parents))
    is_own = own.st_uid == user and not own.st_mode & shared and os.access(directory, os.W_OK)
    return is_own and all(
        each.st_uid in (0, user) and (each.st_mode & stat.S_ISVTX or not each.st_mode & shared)
        for each in above
    )


def _is_own(entry: Path) -> bool:
    status = entry.lstat()
    closed = status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    # Where it cannot write, Numba turns to a directory of its own.
    return closed and os.access(entry / _CODE, os.W_OK)


def _is_sealed(entry: Path) -> bool:
    return (entry / _checksum(entry)).exists()


def _checksum(entry: Path) -> str:
    files = sorted((entry / _CODE).iterdir())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _drop_oldest(directory: Path) -> None:
    entries = [path for path in directory.iterdir() if _ENTRY.fullmatch(path.name)]
    if len(entries) >= MOST_ENTRIES:
        shutil.rmtree(min(entries, key=lambda entry: entry.stat().st_mtime_ns))
