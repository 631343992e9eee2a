"""The manual's peak on a background, binned and unbinned, against iminuit."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from iminuit import Minuit, cost
from scipy import stats

import likelier as lk

EXAMPLES = Path(__file__).parents[2] / "examples"
MASSES, ERRORS = (pd.read_csv(EXAMPLES / f"{name}.csv") for name in ("masses", "calibration"))
COUNTS, EDGES = np.histogram(MASSES["mass"], 60, (100, 160))
UNBINNED = """
    mass ~ Mixture(Normal(125, width), Truncated(Exponential(rate=k), 100, 160), weight=s/(s + b))
    events ~ Poisson(s + b)
    error ~ Normal(0, width)
"""
BINNED = """
    count ~ Poisson(s*peak + b*slope)
    peak = Phi((high - 125)/width) - Phi((low - 125)/width)
    slope = (exp(-k*low) - exp(-k*high))/(exp(-k*100) - exp(-k*160))
    error ~ Normal(0, width)
"""


def parts(width, k):
    return stats.norm(125, width), stats.truncexpon(60 * k, 100, 1 / k)


def density(x, s, b, width, k):
    peak, slope = parts(width, k)
    return s + b, s * peak.pdf(x) + b * slope.pdf(x)


def integral(x, s, b, width, k):
    peak, slope = parts(width, k)
    return s * peak.cdf(x) + b * slope.cdf(x)


def minimised(total, s, held):
    found = Minuit(total, s=s, b=800, width=1.5, k=0.03)
    found.limits["b", "width", "k"], found.fixed["s"] = (1e-3, None), held
    found.tol = 1e-5
    return found.migrad()


@pytest.mark.parametrize("binned", [False, True])
def test_yield_significance_and_limit(binned):
    if binned:
        model, own = BINNED, cost.ExtendedBinnedNLL(COUNTS, EDGES, integral)
        tables = [{"count": COUNTS, "low": EDGES[:-1], "high": EDGES[1:]}]
    else:
        model, own = UNBINNED, cost.ExtendedUnbinnedNLL(MASSES["mass"], density)
        tables = [MASSES, {"events": len(MASSES)}]
    total = own + cost.UnbinnedNLL(ERRORS["error"], lambda x, width: stats.norm.pdf(x, 0, width))
    best, none = minimised(total, 40, False), minimised(total, 0, True)
    limit = best.values["s"] + best.minos("s", cl=0.9).merrors["s"].upper

    fit = lk.fit(model, [*tables, ERRORS], bounds={"s": (0, None)})
    assert dict(fit.estimates) == pytest.approx(best.values.to_dict(), rel=1e-4)
    assert fit.test("s = 0").sigmas == pytest.approx(math.sqrt(none.fval - best.fval), rel=1e-5)
    assert fit.interval("s", side="upper").upper == pytest.approx(limit, rel=1e-3)
