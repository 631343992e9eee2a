"""The environment variables that steer the kernel and the threads. They are read at each use."""

import os
from pathlib import Path

from likelier.errors import LikelierError

_KERNELS = ("auto", "numpy", "numba")


def kernel() -> str:
    chosen = os.environ.get("LIKELIER_KERNEL") or "auto"
    if chosen not in _KERNELS:
        raise LikelierError(f"LIKELIER_KERNEL is {chosen!r}, but must be auto, numpy or numba.")
    return chosen


def threads() -> int:
    chosen = os.environ.get("LIKELIER_THREADS")
    if not chosen:
        allowed = getattr(os, "sched_getaffinity", None)
        return len(allowed(0)) if allowed else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise LikelierError(f"LIKELIER_THREADS is {chosen!r}, but must be a whole number above 0.")
    return int(chosen)


def cache_directory() -> Path | None:
    """Where compiled code is kept, or None if it is not."""
    if chosen := os.environ.get("LIKELIER_CACHE"):
        return None if chosen == "off" else Path(chosen)
    if (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return base / "likelier"
    try:
        return Path.home() / ".cache" / "likelier"
    except RuntimeError:
        return None
