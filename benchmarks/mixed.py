"""Time models with random effects beside lme4 and glmmTMB, and print a Markdown table.

The peers need Rscript with those two packages. Without them likelier is timed alone, and the
crossed workload is left out, since its data are lme4's.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import workloads
from timing import asked_for, best_time, machine, print_row, run_contests, seconds, watching_load

_PACKAGES = "suppressMessages({library(lme4); library(glmmTMB)})"
_TIMED = """
d <- read.csv(commandArgs(TRUE)[1])
times <- c()
while (length(times) < 3 && sum(times) < 10) {{
    times <- c(times, system.time(m <- {call})[["elapsed"]])
}}
cat(sprintf("%.12g", c(min(times), {answer})))
"""


def _in_r(code: str, *arguments: str | Path) -> str:
    command = ["Rscript", "-e", _PACKAGES, "-e", code, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _peer_versions() -> str:
    """Empty if the peers cannot be run."""
    if not shutil.which("Rscript"):
        return ""
    code = "cat(format(c(getRversion(), packageVersion('lme4'), packageVersion('glmmTMB'))))"
    try:
        return "R {}, lme4 {}, glmmTMB {}.".format(*_in_r(code).split())
    except subprocess.CalledProcessError:
        return ""


def _ratings() -> workloads.Data:
    code = "write.csv(InstEval[c('y', 'service', 's', 'd', 'dept')], row.names = FALSE)"
    return {name: c.to_numpy() for name, c in pd.read_csv(io.StringIO(_in_r(code))).items()}


@dataclass(frozen=True)
class Contest:
    workload: str
    peer: str
    goal: float
    data: Callable[[], workloads.Data]
    ours: Callable[[workloads.Data], Any]
    call: str
    answer: str
    """The numbers that `ours` gives, from the result `m` of the call in R."""
    tolerance: float = 1e-3
    """Of their difference. It is wider where Laplace's approximation moves the peer's."""


CONTESTS = {
    "binary": Contest(
        "Binary, 100,000 rows in 10,000 levels, estimates and SEs",
        "glmmTMB",
        10,
        workloads.binary_data,
        workloads.binary,
        "glmmTMB(y ~ x + (1 | g), d, binomial)",
        "fixef(m)$cond",
        tolerance=1e-2,
    ),
    "slopes": Contest(
        "Normal, 100,000 rows, 5,000 correlated intercepts and slopes",
        "lme4",
        10,
        workloads.slopes_data,
        workloads.slopes,
        "lmer(y ~ x + (1 + x | g), d, REML = FALSE)",
        "fixef(m), sigma(m)",
    ),
    "crossed": Contest(
        "Normal, 73,421 rows, three crossed groupings (InstEval)",
        "lme4",
        8,
        _ratings,
        workloads.crossed,
        "lmer(y ~ service + (1 | s) + (1 | d) + (1 | dept), d, REML = FALSE)",
        "fixef(m), sigma(m)",
    ),
    "counts": Contest(
        "Poisson, 240 rows in 40 levels, all 5 profile intervals",
        "glmmTMB",
        10,
        workloads.counts_data,
        workloads.counts,
        "confint(glmmTMB(y ~ x0 + x1 + x2 + (1 | g), d, poisson), method = 'profile')",
        "m[1:4, ]",
    ),
}


def _peer(contest: Contest, data: workloads.Data) -> tuple[float, Any]:
    """R times itself, so neither its start nor its reading of the data is counted."""
    path = Path(tempfile.gettempdir()) / "rows.csv"
    pd.DataFrame(data).to_csv(path, index=False)
    printed = _in_r(_TIMED.format(call=contest.call, answer=contest.answer), path)
    took, *answer = map(float, printed.split())
    return took, np.array(answer)


def _hold(contest: Contest, budget: float, with_peer: bool) -> bool:
    data = contest.data()
    with watching_load(f'"{contest.workload}"'):
        ours, answer = best_time(lambda: contest.ours(data), budget)
        if not with_peer:
            print_row([contest.workload, "", seconds(ours), "", "", "", ""])
            return True
        theirs, expected = _peer(contest, data)
    gap = float(np.abs(answer - expected).max())
    times = [seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x", f"{contest.goal}x"]
    print_row([contest.workload, contest.peer, *times, f"{gap:.0e}"])
    return gap < contest.tolerance


def main() -> None:
    names, budget = asked_for(__doc__, CONTESTS)
    if not (peers := _peer_versions()):
        print("R with lme4 and glmmTMB was not found: no peers, and no InstEval.", file=sys.stderr)
        names = [name for name in names if name != "crossed"]
    footer = f"{machine('numpy', 'numba')} {peers}".rstrip()
    run_contests(names, lambda name: _hold(CONTESTS[name], budget, bool(peers)), footer)


if __name__ == "__main__":
    main()
