"""How calls are timed, in this process and in new ones."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LEAST_CALLS, LEAST_SECONDS = 3, 2.0
MOST_SECONDS = 8.0
"""No further call is begun after this long, by when noise matters little."""
_BUSY_CORES = 0.1

_FIRST_CALL = """
import pickle, sys, time
data = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
pickle.load(sys.stdin.buffer)(data)
print(time.perf_counter() - start)
"""


def best_time(call: Callable[[Any], Any], data: Any) -> tuple[float, Any]:
    """The least wall time of repeated calls, and their answer."""
    times = []
    while True:
        start = time.perf_counter()
        answer = call(data)
        times.append(time.perf_counter() - start)
        if sum(times) > (LEAST_SECONDS if len(times) >= LEAST_CALLS else MOST_SECONDS):
            return min(times), answer


def first_time(call: Callable[[Any], Any], data: Any, kernel: str, cache: str) -> float:
    """The wall time of one call in a new process. Unpickling it imports likelier, which counts."""
    finished = subprocess.run(
        [sys.executable, "-c", _FIRST_CALL],
        input=pickle.dumps(data) + pickle.dumps(call),
        env=os.environ | {"LIKELIER_KERNEL": kernel, "LIKELIER_CACHE": cache},
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        check=True,
    )
    return float(finished.stdout)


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
    if cores > _BUSY_CORES:
        print(f"Other programs used {cores:.1f} cores during {name}.", file=sys.stderr)
