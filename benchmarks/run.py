"""Time likelier beside its peers, check that they agree, and print Markdown tables.

It needs the test extra. Peers in R need Rscript with lme4 and glmmTMB, and are skipped without.
"""

import argparse
import os
import platform
import sys
import tempfile
import tracemalloc
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import r_peers
from numpy.random import default_rng
from timing import best_time, first_time, watching_load
from workloads import WORKLOADS, Workload

_FIRST_CALLS = ["groups", "regression", "regression_intervals", "sample"]
_NEW_PROCESSES = 2
_GROWTH = {
    "groups": (3_000, "groups"),
    "regression_intervals": (200_000, "rows"),
    "sample": (1_000_000, "rows"),
    "mixed_binary": (3_000, "levels"),
}
_PACKAGES = ["numpy", "numba", "pandas", "iminuit", "statsmodels"]


def difference(ours: Any, theirs: Any, share: float = 1.0) -> float:
    """The largest gap between two answers, in the units of a workload's tolerance.

    A peer may leave up to half of its `share` unanswered. likelier must answer everything.
    """
    answered = ~np.isnan(theirs).any(axis=1)
    if ours.shape != theirs.shape or np.isnan(ours).any() or answered.mean() < share / 2:
        return np.inf
    if theirs.shape[1] == 3:
        unit = (theirs[:, 2:] - theirs[:, 1:2]) / 2
    else:
        unit = theirs[:, 1:] if theirs.shape[1] == 2 else 1
    return float((np.abs(ours - theirs) / unit)[answered].max())


def ratios(names: list[str], seed: int) -> list[str]:
    """Print each workload's time beside its peer's. Returns those whose answers differ."""
    _header("Name", "Workload", "Peer", "likelier", "Peer's time", "Ratio", "Difference")
    differing = []
    for name in names:
        workload = WORKLOADS[name]
        data, peer = workload.data(default_rng(seed)), workload.peer
        _warm_up(workload, data)
        with watching_load(name):
            ours, answer = best_time(workload.fit, data)
            in_r = isinstance(peer, r_peers.RCall)
            theirs, expected = peer.best_time(data) if in_r else best_time(peer, data)
        theirs, gap = theirs / workload.share, difference(answer, expected, workload.share)
        figures = [_seconds(ours), _seconds(theirs), _times(theirs / ours), f"{gap:.0e}"]
        _row(f"`{name}`", workload.title, workload.peer_title, *figures)
        if not gap < workload.tolerance:
            differing.append(name)
    return differing


def first_calls(seed: int) -> None:
    """Print the times of first calls, each with its imports and any compiling."""
    _header("Name", "`auto`, empty cache", "`auto`, filled cache", "`numpy`")
    for name in _FIRST_CALLS:
        workload, filled = WORKLOADS[name], tempfile.mkdtemp()
        fit, data = workload.fit, workload.data(default_rng(seed))
        first_time(fit, data, "numba", filled)
        with watching_load(f"the first calls of {name}"):
            times = [
                [
                    first_time(fit, data, "auto", tempfile.mkdtemp()),
                    first_time(fit, data, "auto", filled),
                    first_time(fit, data, "numpy", "off"),
                ]
                for _ in range(_NEW_PROCESSES)
            ]
        _row(f"`{name}`", *map(_seconds, np.min(times, axis=0)))


def growth(seed: int) -> None:
    """Print what ten times as much data costs in time and memory."""
    _header("Name", "Size", "Time", "Against a tenth of the size", "Data", "Further memory")
    for name, (size, unit) in _GROWTH.items():
        workload = WORKLOADS[name]
        less, more = (workload.data(default_rng(seed), count) for count in (size, 10 * size))
        _warm_up(workload, less)
        with watching_load(f"the growth of {name}"):
            before, after = (best_time(workload.fit, data)[0] for data in (less, more))
        tracemalloc.start()
        workload.fit(more)
        amounts = sum(column.nbytes for column in more.values()), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        memory = (f"{amount / 1e6:,.0f} MB" for amount in amounts)
        _row(f"`{name}`", f"{10 * size:,} {unit}", _seconds(after), _times(after / before), *memory)


def _warm_up(workload: Workload, data: Any) -> None:
    """Left alone, likelier would compile at some point among the calls that are timed."""
    if workload.compiles:
        with mock.patch.dict(os.environ, LIKELIER_KERNEL="numba"):
            workload.fit(data)


def _seconds(duration: float) -> str:
    return f"{duration * 1e3:.3g} ms" if duration < 0.1 else f"{duration:.3g} s"


def _times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.2g}x"


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _header(*names: str) -> None:
    print()
    _row(*names)
    _row(*["---"] * len(names))


def _machine() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    system = f"{platform.system()}, Python {platform.python_version()}"
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return f"{processor}, {cores} core{'s' * (cores != 1)}; {system}, {versions}"


def main() -> None:
    tables = {"first_calls": first_calls, "growth": growth}
    known = [*WORKLOADS, *tables]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=known, help=f"any of {', '.join(known)}")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated data (default 1)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no {', '.join(unknown)}. Choose from {', '.join(known)}")

    names = [name for name in options.names if name in WORKLOADS]
    in_r = [name for name in names if isinstance(WORKLOADS[name].peer, r_peers.RCall)]
    r_versions = r_peers.versions() if in_r else None
    if in_r and r_versions is None:
        print(f"Skipped, since R with lme4 and glmmTMB was not found: {', '.join(in_r)}.")
        names = [name for name in names if name not in in_r]
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        os.environ.update(LIKELIER_CACHE=tempfile.mkdtemp(), MPLBACKEND="agg")
        differing = ratios(names, options.seed) if names else []
        for name in filter(tables.__contains__, options.names):
            tables[name](options.seed)
    print(f"\n{', '.join(filter(None, [_machine(), r_versions]))}; seed {options.seed}.")
    if differing:
        sys.exit(f"The answers differ: {', '.join(differing)}.")


if __name__ == "__main__":
    main()
