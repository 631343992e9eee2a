"""Each workload: its data, likelier's call, and the peer's."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import fits
import numpy as np
import pandas as pd
import peers
import samples
from numpy.random import Generator
from r_peers import RCall, ratings

_EUROPEAN: dict[str, Any] = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}


@dataclass(frozen=True)
class Workload:
    title: str
    data: Callable[..., Any]
    """Given a random generator, and in some cases a size."""
    fit: Callable[[Any], Any]
    peer_title: str
    peer: Callable[[Any], Any] | RCall
    compiles: bool = False
    """Whether it is so large that likelier compiles its model, once it has been called enough."""
    share: float = 1.0
    """Of the work that the peer does."""
    tolerance: float = 0.03
    """In standard errors, halves of an interval, or log-likelihood. MINOS stops at about 0.01."""


def _saved(frame: pd.DataFrame, **options: Any) -> Path:
    path = Path(tempfile.mkdtemp()) / "survey.csv"
    frame.to_csv(path, index=False, **options)
    return path


def _plain_file(rng: Generator) -> Path:
    return _saved(pd.DataFrame(samples.survey(rng)))


def _exported_file(rng: Generator) -> Path:
    frame = pd.DataFrame(samples.survey(rng))
    frame = frame.mask(rng.random(frame.shape) < 0.02)
    frame.insert(0, "form", np.char.add("F", np.arange(len(frame)).astype(str)))
    return _saved(frame, lineterminator="\r\n", **_EUROPEAN)


WORKLOADS = {
    "groups": Workload(
        "10,000 groups of 30 rows, each with its own Holling II curve and densities, all intervals",
        samples.predators,
        fits.groups,
        "a loop of iminuit on a NumPy cost",
        peers.groups,
        compiles=True,
        share=peers.SHARE_OF_GROUPS,
    ),
    "regression": Workload(
        "Negative binomial regression, 200,000 rows, 10 coefficients, estimates and SEs",
        samples.counts,
        fits.regression,
        "statsmodels",
        peers.regression,
        compiles=True,
    ),
    "regression_intervals": Workload(
        "The same regression with all 11 intervals",
        samples.counts,
        fits.regression_intervals,
        "iminuit on a parallel Numba cost",
        peers.regression_intervals,
        compiles=True,
    ),
    "sample": Workload(
        "Weibull sample of 2,000,000, both intervals",
        samples.lifetimes,
        fits.sample,
        "iminuit on a parallel Numba cost",
        peers.sample,
        compiles=True,
    ),
    "small": Workload(
        "Holling II on 16 rows, both intervals",
        samples.one_predator,
        fits.small,
        "iminuit on a `scipy.stats` cost",
        peers.small,
    ),
    "cold": Workload(
        "`likelier fit` of a gamma to 50 rows, whole process",
        lambda _: Path(__file__).resolve().parents[1] / "examples" / "floods.csv",
        fits.cold,
        "a script with pandas, `scipy.stats` and iminuit",
        peers.cold,
    ),
    "plate": Workload(
        "Hill curves of 96 compounds, a third inactive and a sixth weak, all intervals",
        samples.plate,
        fits.plate,
        "a loop of iminuit on a NumPy cost",
        peers.plate,
    ),
    "empty_levels": Workload(
        "Poisson regression on 200 levels, five with no events, all intervals",
        samples.sites,
        fits.empty_levels,
        "likelier without those five",
        peers.empty_levels,
    ),
    "zero_inflated": Workload(
        "Zero-inflated negative binomial, 7 by 2 in both parts, 658 rows, estimates",
        samples.factorial,
        fits.zero_inflated,
        "glmmTMB",
        # Its logLik is NA where an estimate is on an edge.
        RCall(
            "glmmTMB",
            "suppressWarnings(glmmTMB(y ~ species*soil, d, nbinom2, ziformula = ~species*soil))",
            "-m$fit$objective",
        ),
    ),
    "picture": Workload(
        "Fit and default picture of two power curves, 240 rows",
        samples.allometry,
        fits.picture,
        "likelier with Wald bands",
        partial(fits.picture, method="wald"),
    ),
    "large_file": Workload(
        "Linear model from a CSV file of 1,000,000 rows and 5 columns, some labels quoted",
        _plain_file,
        fits.survey,
        "pandas, then likelier",
        lambda path: fits.survey(pd.read_csv(path)),
        compiles=True,
    ),
    "exported_file": Workload(
        "The same file with semicolons, decimal commas, CRLF, gaps and a name for each row",
        _exported_file,
        fits.survey,
        "pandas, then likelier",
        lambda path: fits.survey(pd.read_csv(path, **_EUROPEAN)),
        compiles=True,
    ),
    "mixed_binary": Workload(
        "Binary, 100,000 rows in 10,000 levels, estimates and SEs",
        samples.binary,
        fits.mixed_binary,
        "glmmTMB",
        RCall("glmmTMB", "glmmTMB(y ~ x + (1 | g), d, binomial)", "coef(summary(m))$cond[, 1:2]"),
        # The peer's integral is Laplace's approximation, which moves its estimates.
        tolerance=0.5,
    ),
    "mixed_slopes": Workload(
        "Normal, 100,000 rows, 5,000 correlated intercepts and slopes",
        samples.slopes,
        fits.mixed_slopes,
        "lme4",
        RCall("lme4", "lmer(y ~ x + (1 + x | g), d, REML = FALSE)"),
    ),
    "mixed_crossed": Workload(
        "Normal, 73,421 rows, three crossed groupings (InstEval)",
        lambda _: ratings(),
        fits.mixed_crossed,
        "lme4",
        RCall("lme4", "lmer(y ~ service + (1 | s) + (1 | d) + (1 | dept), d, REML = FALSE)"),
    ),
    "mixed_intervals": Workload(
        "Poisson, 240 rows in 40 levels, all 5 intervals",
        samples.clustered_counts,
        fits.mixed_intervals,
        "glmmTMB",
        RCall(
            "glmmTMB",
            "confint(f <- glmmTMB(y ~ x0 + x1 + x2 + (1 | g), d, poisson), method = 'profile')",
            "cbind(fixef(f)$cond, m[1:4, ])",
        ),
    ),
}
