"""Time each workload beside its peer, check that they agree, and print a Markdown table."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import peers
import workloads
from timing import asked_for, best_time, machine, print_row, run_contests, seconds, watching_load

TOLERANCE = 0.02
"""Of a standard error, or of half an interval. MINOS stops within about 1% of that."""


@dataclass(frozen=True)
class Contest:
    workload: str
    peer: str
    goal: float
    data: Callable[[], Any]
    ours: Callable[[Any], Any]
    theirs: Callable[[Any], Any]
    large: bool = True


def _command_file() -> Path:
    path = Path(tempfile.gettempdir()) / "predation.csv"
    pd.DataFrame(workloads.command_data()).to_csv(path, index=False)
    return path


def _printed(*command: str | Path) -> Any:
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return pd.read_csv(io.StringIO(output))[["estimate", "lower", "upper"]].to_numpy()


def _command(path: Path) -> Any:
    program = Path(sys.executable).with_name("likelier")
    return _printed(program, "fit", path, workloads.HOLLING, "--format", "csv")


def _script(path: Path) -> Any:
    return _printed(sys.executable, Path(__file__).with_name("peer_script.py"), path)


CONTESTS = {
    "groups": Contest(
        "10,000 groups of 30 rows, Holling II, all profile intervals",
        "a loop of iminuit on a NumPy cost",
        20,
        workloads.groups_data,
        workloads.groups,
        peers.groups,
    ),
    "estimates": Contest(
        "Negative binomial regression, 200,000 rows, 10 coefficients, estimates and SEs",
        "statsmodels",
        5,
        workloads.regression_data,
        workloads.regression_estimates,
        peers.regression_estimates,
    ),
    "intervals": Contest(
        "The same with all 11 profile intervals",
        "iminuit on a parallel Numba cost",
        20,
        workloads.regression_data,
        workloads.regression_intervals,
        peers.regression_intervals,
    ),
    "weibull": Contest(
        "Weibull sample of 2,000,000, both intervals",
        "iminuit on a parallel Numba cost",
        2,
        workloads.weibull_data,
        workloads.weibull,
        peers.weibull,
    ),
    "holling": Contest(
        "Holling II on 16 rows, both intervals",
        "iminuit on a `scipy.stats` cost",
        1,
        workloads.holling_data,
        workloads.holling,
        peers.holling,
        large=False,
    ),
    "command": Contest(
        "`likelier fit` on 33 rows, whole process",
        "a script with pandas, `scipy.stats` and iminuit",
        1,
        _command_file,
        _command,
        _script,
        large=False,
    ),
}


def disagreement(ours: Any, theirs: Any) -> float:
    """The largest difference, in standard errors or in halves of an interval. NaN if any is."""
    scale = ours[:, 1] if ours.shape[1] == 2 else (ours[:, 2] - ours[:, 1]) / 2
    return float(np.max(np.abs(ours - theirs) / scale[:, None]))


def _hold(contest: Contest, budget: float) -> bool:
    data = contest.data()
    if contest.large:
        # Left alone, likelier compiles only after several such calls have paid for it.
        with mock.patch.dict(os.environ, LIKELIER_KERNEL="numba"):
            contest.ours(data)
    with watching_load(f'"{contest.workload}"'):
        ours, answer = best_time(lambda: contest.ours(data), budget)
        theirs, expected = best_time(lambda: contest.theirs(data), budget)
    gap = disagreement(answer, expected)
    times = [seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x", f"{contest.goal}x"]
    print_row([contest.workload, contest.peer, *times, f"{gap:.0e}"])
    return gap < TOLERANCE


def main() -> None:
    names, budget = asked_for(__doc__, CONTESTS)
    footer = machine("numpy", "numba", "iminuit", "statsmodels")
    run_contests(names, lambda name: _hold(CONTESTS[name], budget), footer)


if __name__ == "__main__":
    main()
