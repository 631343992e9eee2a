"""What the benchmark commands share: timing, and printing a table."""

import math
import os
import platform
import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

_LONG = 10.0
"""After a call of this many seconds, warming up is lost in the total and one run will do."""


def best_time(call: Callable[[], Any], budget: float) -> tuple[float, Any]:
    """The least wall time over `budget` seconds of calls, and at least three, with an answer."""
    best, spent, runs = math.inf, 0.0, 0
    while True:
        start = time.perf_counter()
        answer = call()
        took = time.perf_counter() - start
        best, spent, runs = min(best, took), spent + took, runs + 1
        if best > _LONG or (runs >= 3 and spent > budget):
            return best, answer


def seconds(duration: float) -> str:
    return f"{duration * 1e3:.3g} ms" if duration < 0.1 else f"{duration:.3g} s"


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print_row("---" for _ in names)


def machine(*packages: str) -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores; {system}, {versions}."
