"""Compiled code on disk. Anything doubtful is a miss, and no failure here reaches the user."""

import functools
import hashlib
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from likelier.kernel import settings

MOST_ENTRIES = 1000
_SUFFIX = ".kernel"
_OURS = re.compile(r"[0-9a-f-]{32,}\.(kernel|partial)")
_SEAL_LENGTH = 32


def _check_private(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("Others could have written this.")


@contextmanager
def _directory(create: bool = False) -> Iterator[int]:
    """The open directory. Going through it means that what was checked cannot be swapped."""
    path = settings.cache_directory()
    if path is None or not hasattr(os, "geteuid"):
        raise FileNotFoundError("There is no cache whose owner can be checked.")
    if create:
        path.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _check_private(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _entries(directory: int) -> list[str]:
    return list(filter(_OURS.fullmatch, os.listdir(directory)))


def holds(prefix: str) -> bool:
    """Whether some entry's name starts this way."""
    with suppress(OSError), _directory() as directory:
        return any(name.startswith(prefix) for name in _entries(directory))
    return False


def read(name: str) -> bytes | None:
    with suppress(OSError), _directory() as directory:

        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)

        with open(name + _SUFFIX, "rb", opener=opener) as file:
            _check_private(file.fileno())
            seal, content = file.read(_SEAL_LENGTH), file.read()
        if content and seal == _seal(name, content):
            return content
    return None


def write(name: str, content: bytes) -> None:
    """An entry appears whole or not at all, so processes need no lock."""
    with suppress(OSError), _directory(create=True) as directory:
        partial = f"{uuid.uuid4().hex}.partial"
        opener = functools.partial(os.open, mode=0o600, dir_fd=directory)
        try:
            with open(partial, "xb", opener=opener) as file:
                file.write(_seal(name, content) + content)
            os.replace(partial, name + _SUFFIX, src_dir_fd=directory, dst_dir_fd=directory)
        except OSError:
            os.unlink(partial, dir_fd=directory)
        _drop_oldest(directory)


def _drop_oldest(directory: int) -> None:
    names = _entries(directory)
    if len(names) > MOST_ENTRIES:
        names.sort(key=lambda name: os.stat(name, dir_fd=directory).st_mtime_ns)
        for name in names[:-MOST_ENTRIES]:
            os.unlink(name, dir_fd=directory)
