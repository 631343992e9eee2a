"""The likelihood at given values, on grids, along profiles and over regions."""

import math

import numpy as np
import oracle
import pytest
from oracle import CUTOFF
from pytest import approx
from scipy import stats

import likelier as lk

Y = np.array([4.1, 5.9, 3.2, 7.7, 5.0, 6.4, 2.9])


def test_the_likelihood_at_any_values():
    like = lk.Likelihood("y ~ Binomial(9, p)", {"y": [0, 4], "w": [3, 1]}, weights="w")
    expected = stats.binom.logpmf([0, 4], 9, 0.3) * [3, 1]
    assert like.pointwise({"p": 0.3}) == approx(expected)
    assert like.loglik({"p": [0.3, 0, 1, 1.5]}) == approx([expected.sum(), *[-math.inf] * 3])
    assert like.pointwise({"p": 0}).tolist() == [0, -math.inf]


@pytest.mark.parametrize(
    ("values", "message"), [({"mean": 1}, "needed for sd"), ({"mean": 1, "sdd": 1}, "'sd'")]
)
def test_every_parameter_needs_a_value(values, message):
    with pytest.raises(lk.ModelError, match=message):
        lk.Likelihood("y ~ Normal", {"y": Y}).loglik(values)


def test_a_grid_profiles_over_its_other_axes():
    means, sds = np.linspace(2, 8, 61), np.linspace(0.5, 5, 46)
    loglik = stats.norm.logpdf(Y[:, None, None], means[:, None], sds).sum(axis=0)
    inside = means[2 * (loglik.max() - loglik.max(axis=1)) <= CUTOFF]
    grid = lk.Likelihood("y ~ Normal", {"y": Y}).grid({"mean": means, "sd": sds})
    assert grid.table["loglik"].tolist() == approx(loglik.ravel())
    assert (grid.loglik, dict(grid.estimates)) == (
        approx(loglik.max()),
        approx({"mean": 5, "sd": 1.6}),
    )
    assert oracle.ends(grid.interval("mean")) == (inside[0], inside[-1])
    assert grid.notes == ()


def test_a_parameter_with_no_axis_is_maximised_over():
    grid = lk.Likelihood("y ~ Normal", {"y": Y}).grid({"mean": [3, 5, 9]})
    assert grid.table["loglik"].tolist() == approx([oracle.normal_loglik(Y - m) for m in (3, 5, 9)])


def test_a_grid_says_when_it_is_too_narrow_but_not_at_the_edge_of_a_range():
    like = lk.Likelihood("y ~ Binomial(9, p)", {"y": [0]})
    assert "edge of the grid" in like.grid({"p": np.linspace(0.1, 0.9, 81)}).notes[0]
    assert "Widen" in like.grid({"p": np.linspace(0, 0.1, 11)}).interval("p").note
    assert like.grid({"p": np.linspace(0, 1, 101)}).notes == ()


def test_a_huge_grid_is_refused():
    with pytest.raises(lk.ModelError, match="1,000,000,000,000 points"):
        lk.Likelihood("y ~ Normal", {"y": Y}).grid(dict.fromkeys(["mean", "sd"], range(10**6)))


@pytest.mark.parametrize("name", ["mean", "2*mean"])
def test_a_profile_is_exact_and_covers_its_interval(name):
    profile = lk.fit("y ~ Normal", {"y": Y}).profile(name)
    table, means = profile.table, profile.table[name] / (1 if name == "mean" else 2)
    assert table["loglik"].tolist() == approx([oracle.normal_loglik(Y - m) for m in means])
    assert table["sd"].tolist() == approx([np.sqrt(np.mean((Y - m) ** 2)) for m in means], rel=1e-5)
    assert table["signed_root"].iloc[0] < -2.5 and table["signed_root"].iloc[-1] > 2.5


def test_a_skewed_profile_warns_against_the_wald_interval():
    fits = (lk.fit("y ~ Poisson", {"y": [count]}) for count in (2, 2000))
    assert [any("Wald" in note for note in f.profile("mean").notes) for f in fits] == [True, False]


def test_a_region_is_cut_at_two_degrees_of_freedom_with_the_rest_profiled_out():
    x = np.arange(1990.0, 1997)
    region = lk.fit("y ~ Normal(a + b*x)", {"x": x, "y": Y}).region("a", "b", points=11)
    top = oracle.normal_loglik(Y - np.polyval(np.polyfit(x, Y, 1), x))
    table, boundary = region.table, region.boundary
    expected = [
        oracle.normal_loglik(Y - a - b * x) for a, b in zip(table["a"], table["b"], strict=True)
    ]
    assert table["loglik"].tolist() == approx(expected, abs=1e-5)
    assert 0.1 < table["inside"].mean() < 0.9
    for side in ("lower", "upper"):
        pairs = zip(boundary["a"], boundary[side], strict=True)
        drops = [top - oracle.normal_loglik(Y - a - b * x) for a, b in pairs]
        assert drops == approx([-math.log(0.05)] * len(drops), abs=1e-4)


def test_the_boundary_of_a_region_of_the_only_two_parameters():
    fit = lk.fit("y ~ Gamma", {"y": Y})
    edge = fit.region("shape", "scale", points=9).boundary
    loglik = stats.gamma.logpdf(Y[:, None], edge["shape"], scale=edge["upper"]).sum(axis=0)
    assert fit.loglik - loglik == approx(np.full(len(edge), -math.log(0.05)), abs=1e-5)
