"""Measure first calls, and how time and memory grow. Each figure has a process of its own."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import workloads
from timing import best_time, machine, print_header, print_row, seconds

WORKLOADS = {
    "groups": ("Holling II, all intervals", workloads.groups_data, workloads.groups),
    "estimates": (
        "Negative binomial, estimates and SEs",
        workloads.regression_data,
        workloads.regression_estimates,
    ),
    "intervals": (
        "Negative binomial, 11 intervals",
        workloads.regression_data,
        workloads.regression_intervals,
    ),
    "weibull": ("Weibull, both intervals", workloads.weibull_data, workloads.weibull),
    "levels": ("Binary with a random intercept", workloads.binary_data, workloads.binary),
}
FIRST_CALLS = {"groups": 10_000, "estimates": 200_000, "intervals": 200_000, "weibull": 2_000_000}
ROWS = (100_000, 1_000_000, 10_000_000)
GROUPS = (1_000, 10_000, 100_000)
GROWTH = {"groups": GROUPS, "intervals": ROWS, "weibull": ROWS, "levels": GROUPS}
MOST_TIME_RATIO = 12


def _measure_here(name: str, size: int, budget: float) -> dict[str, float]:
    _, make, fit = WORKLOADS[name]
    data = make(size)
    start = time.perf_counter()
    fit(data)
    first = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    warm = best_time(lambda: fit(data), budget)[0] if budget else first
    return {
        "first": first,
        "warm": warm,
        "peak": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        "columns": sum(column.nbytes for column in data.values()) / 1e6,
    }


def _measure(name: str, size: int, budget: float, cache: Path, kernel: str) -> dict[str, float]:
    command = [sys.executable, __file__, "--one", name, str(size), str(budget)]
    settings = os.environ | {"LIKELIER_CACHE": str(cache), "LIKELIER_KERNEL": kernel}
    output = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(output))


def _amount(name: str, size: int) -> str:
    return f"{size:,} {name if name in ('groups', 'levels') else 'rows'}"


def first_calls(folder: Path) -> None:
    ways = ["`auto`, empty cache", "`numba`, empty cache", "`numba`, filled cache", "`numpy`"]
    print_header("Workload", "Size", *ways)
    for name, size in FIRST_CALLS.items():
        runs = [("auto", "auto"), ("forced", "numba"), ("forced", "numba"), ("none", "numpy")]
        found = [_measure(name, size, 0, folder / name / cache, kernel) for cache, kernel in runs]
        print_row([WORKLOADS[name][0], _amount(name, size), *(seconds(f["first"]) for f in found)])


def growth(folder: Path, names: Iterable[str]) -> None:
    """Always compiled, since a switch from NumPy on the way up would flatter the ratios."""
    print_header(
        "Workload", "Size", "Time", f"Ratio (goal {MOST_TIME_RATIO})", "Peak memory", "Goal"
    )
    for name in names:
        before = None
        for size in GROWTH[name]:
            found = _measure(name, size, 2, folder / "growth", "numba")
            ratio = "" if before is None else f"{found['warm'] / before:.1f}"
            before = found["warm"]
            memory = [f"{mb:,.0f} MB" for mb in (found["peak"], 3 * found["columns"] + 500)]
            print_row([WORKLOADS[name][0], _amount(name, size), seconds(before), ratio, *memory])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["first", "growth", "levels"])
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        name, size, budget = options.one
        print(json.dumps(_measure_here(name, int(size), float(budget))))
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "first"):
            first_calls(Path(folder))
            print()
        if options.only != "first":
            growth(Path(folder), ["levels"] if options.only == "levels" else GROWTH)
            print()
    print(machine("numpy", "numba"))


if __name__ == "__main__":
    main()
