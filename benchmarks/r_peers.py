"""Peers in R: lme4 and glmmTMB."""

import io
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from samples import Columns
from timing import LEAST_CALLS, MOST_SECONDS

_VERSIONS = """
found <- vapply(c("lme4", "glmmTMB"), requireNamespace, TRUE, quietly = TRUE)
versions <- if (all(found)) sapply(names(found), function(name) format(packageVersion(name)))
if (all(found)) cat(paste(c("R", names(found)), c(format(getRversion()), versions)), sep = ", ")
"""
_TIMED = """
suppressMessages(library({package}))
d <- read.csv(file("stdin"))
times <- c()
while (length(times) < {calls} && sum(times) < {seconds}) {{
    times <- c(times, system.time(m <- {call})[["elapsed"]])
}}
cat(min(times), "\\n")
write.table({answer}, row.names = FALSE, col.names = FALSE)
"""


def _output(code: str, given: str = "") -> str:
    lines = [word for line in code.strip().splitlines() for word in ("-e", line)]
    command = ["Rscript", *lines]
    return subprocess.run(
        command, input=given, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def versions() -> str | None:
    """None unless R and both packages are installed."""
    return (_output(_VERSIONS) or None) if shutil.which("Rscript") else None


def ratings() -> Columns:
    """lme4's InstEval."""
    frame = pd.read_csv(io.StringIO(_output("write.csv(lme4::InstEval, row.names = FALSE)")))
    return {name: frame[name].to_numpy() for name in ("y", "service", "s", "d", "dept")}


@dataclass(frozen=True)
class RCall:
    package: str
    call: str
    """On the data frame `d`."""
    answer: str = "c(logLik(m))"
    """As in `fits`, from the call's result `m`."""

    def best_time(self, data: Columns) -> tuple[float, Any]:
        """R times itself, so that neither its start nor its reading of the data is counted."""
        code = _TIMED.format(**vars(self), calls=LEAST_CALLS, seconds=MOST_SECONDS)
        took, *answer = _output(code, pd.DataFrame(data).to_csv(index=False)).splitlines()
        return float(took), np.loadtxt(answer, ndmin=2)
