"""Small samples of maxima, whose likelihood ends where the support meets a row."""

import math

import numpy as np
import oracle
import pytest
from oracle import ends
from pytest import approx
from scipy import optimize, stats

import likelier as lk


def gev_loglik(y, loc, scale, shape):
    """Below a shape of -1 the likelihood is unbounded, so that is the edge of its range."""
    t = 1 + shape * (y - loc) / scale
    if shape < -1 or scale <= 0 or t.min() <= 0:
        return -math.inf
    return np.sum(-math.log(scale) - (1 + 1 / shape) * np.log(t) - t ** (-1 / shape))


def at_the_edge(gaps):
    """With a shape of -1, the distances below the end of the support are exponential."""
    return -len(gaps) * (math.log(gaps.mean()) + 1)


@pytest.mark.parametrize(("unit", "order"), [(1, 1), (1e-6, -1)])
def test_the_edge_of_the_shape_beats_a_lower_peak_inside(unit, order):
    y = unit * stats.genextreme.rvs(0.3, 20, 3, 10, random_state=np.random.default_rng(27))
    inner, best = oracle.maximum(lambda *p: gev_loglik(y / unit, *p), [20, 3, -0.2])
    assert best[2] > -0.9 and inner < at_the_edge((y.max() - y) / unit)
    fit = lk.fit("y ~ GEV", {"y": y[::order]})
    assert (fit.status, fit.loglik) == ("boundary", approx(at_the_edge(y.max() - y)))
    assert list(fit.estimates.values()) == approx([y.mean(), y.max() - y.mean(), -1])
    assert fit.estimates["shape"] == fit.interval("shape").lower == -1


@pytest.mark.parametrize("seed", range(4))
def test_a_small_regression_finds_the_better_of_the_edge_and_the_inside(seed):
    t = np.arange(15.0)
    y = 0.2 * t + stats.genextreme.rvs(0.3, 20, 3, 15, random_state=np.random.default_rng(seed))

    def loglik(b, a, scale, shape):
        return gev_loglik(y, a + b * t, scale, shape)

    # At the edge, the end of the support is the lowest line above every row.
    design = np.column_stack([np.ones(15), t])
    line = optimize.linprog(design.sum(axis=0), -design, -y, bounds=(None, None)).x
    edge, inner = at_the_edge(design @ line - y), oracle.maximum(loglik, [0.2, 20, 3, -0.1])[0]
    fit = lk.fit("y ~ GEV(a + b*t)", {"t": t, "y": y})
    assert fit.loglik == approx(max(edge, inner), abs=1e-5)
    assert fit.status == ("ok" if inner > edge + 1e-5 else "boundary")
    for name, estimate in fit.estimates.items():
        lower, upper = ends(fit.interval(name))
        assert lower <= estimate < upper


def test_a_peak_at_the_edge_that_a_gumbel_beats_is_no_maximum():
    y = np.array([10.67, 7.8, 13.72, 7.82])
    gumbel = stats.gumbel_r.logpdf(y, *stats.gumbel_r.fit(y)).sum()
    assert gumbel > at_the_edge(y.max() - y) + 0.3
    with pytest.raises(lk.FitError) as refusal:
        lk.fit("y ~ GEV", {"y": y})
    assert refusal.value.status == "unbounded"
