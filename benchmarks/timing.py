"""What the benchmark commands share: their options, timing, and printing a table."""

import argparse
import math
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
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


def _foreign_seconds() -> float:
    """The processor time of all other programs, where Linux tells it."""
    counters = Path("/proc/stat")
    if not counters.exists():
        return 0.0
    ticks = sum(map(int, counters.read_text().split()[1:4]))
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


@contextmanager
def watching_load(name: str) -> Iterator[None]:
    """Other work slows threaded code several times over, and not each side alike."""
    start, foreign = time.perf_counter(), _foreign_seconds()
    yield
    cores = (_foreign_seconds() - foreign) / (time.perf_counter() - start)
    if cores > 0.1:
        print(f"Other programs used {cores:.1f} cores during {name}.", file=sys.stderr)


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


def asked_for(description: str, workloads: Collection[str]) -> tuple[list[str], float]:
    """The workloads that the command line names, and the seconds to spend on each call."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(workloads)}; default all")
    parser.add_argument("--seconds", type=float, default=8, help="time spent repeating a call")
    options = parser.parse_args()
    if unknown := set(options.names) - set(workloads):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    return options.names or list(workloads), options.seconds


def run_contests(names: list[str], agrees: Callable[[str], bool], footer: str) -> None:
    """Print a row for each, from an empty cache, and fail if any two sides' answers differ."""
    print_header("Workload", "Peer", "likelier", "Peer's time", "Ratio", "Goal", "Difference")
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        os.environ["LIKELIER_CACHE"] = str(Path(tempfile.gettempdir()) / "cache")
        differing = [name for name in names if not agrees(name)]
    print(f"\n{footer}")
    if differing:
        sys.exit(f"The answers differ: {', '.join(differing)}")
