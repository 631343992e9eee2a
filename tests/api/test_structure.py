import math

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from scipy.interpolate import CubicSpline

import likelier as lk


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, 150),
            "z": rng.normal(size=150),
            "g": rng.choice(["b", "c", "a"], 150),
            "h": rng.choice(["u", "v"], 150),
            "many": [f"level{k % 30:02}" for k in range(150)],
            "k": rng.integers(1, 4, 150),
            "t": rng.uniform(1, 5, 150),
        }
    )
    return frame.assign(y=rng.poisson(3 + 2 * frame["x"]), yes=rng.integers(0, 2, 150))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("x + z", "x + z"),
        ("g*h", "g*h"),
        ("g*x", "g*x"),
        ("g:x", "g:x"),
        ("g + x - 1", "g + x - 1"),
        ("g + g:h", "g + g:h"),
        ("factor(k) + x", "C(k) + x"),
        ("log(x) + I(z^2)", "np.log(x) + I(z**2)"),
        ("many + x", "many + x"),
        ("many*z", "many*z"),
    ],
)
def test_sub_models_agree_with_statsmodels(data, ours, theirs):
    fit = lk.fit(f"y ~ Poisson(mu); log(mu) ~ {ours} + offset(log(t))", data)
    peer = smf.glm(f"y ~ {theirs}", data, family=sm.families.Poisson(), exposure=data["t"])
    peer = peer.fit(tol=1e-13)
    assert fit.loglik == approx(peer.llf)
    assert sorted(fit.estimates.values()) == approx(sorted(peer.params), abs=1e-7)
    assert sorted(fit.se.values()) == approx(sorted(peer.bse), rel=1e-5)


@pytest.mark.parametrize("link", ["Logit", "Probit", "CLogLog"])
def test_links_agree_with_statsmodels(data, link):
    fit = lk.fit(f"yes ~ Bernoulli; {link.lower()}(p) ~ x + g", data)
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    peer = smf.glm("yes ~ x + g", data, family=family).fit(tol=1e-13)
    assert dict(fit.estimates) == approx({f"p.{k}": v for k, v in peer.params.items()}, abs=1e-6)


def test_a_categorical_column_sets_the_reference_level(data):
    ordered = data.assign(g=pd.Categorical(data["g"], ["c", "a", "b"]))
    fit, means = lk.fit("y ~ Normal; mean ~ g", ordered), data.groupby("g")["y"].mean()
    assert fit.estimates["mean.Intercept"] == approx(means["c"])
    assert fit.interval("mean.g[T.a] - mean.g[T.b]").estimate == approx(means["a"] - means["b"])


def test_one_parameter_for_each_level(data):
    fit = lk.fit("y ~ Normal(m[g], s[g])", data)
    for level, y in data.groupby("g")["y"]:
        assert fit.estimates[f"s[{level}]"] == approx(y.std(ddof=0))
        assert oracle.ends(fit.interval(f"m[{level}]")) == approx(oracle.normal_mean_interval(y))


def test_a_spline_reproduces_a_natural_cubic_with_its_knots():
    x = np.linspace(0, 9, 28)
    curve = CubicSpline([0, 3, 6, 9], [1, 4, 2, 3], bc_type="natural")
    fit = lk.fit("y ~ Normal(m, 1); m ~ spline(x, 3)", {"x": x, "y": curve(x)})
    expected = np.array([curve(4.4), curve(9) + 2 * curve(9, 1)])
    assert fit.predict({"x": [4.4, 11]})["estimate"].tolist() == approx(expected)


def test_statements_add_and_share_parameters():
    data = {"a": [1, 2, 6], "b": [4, 0, 2]}
    assert lk.fit("a ~ Poisson(m); b ~ Poisson(2*m)", data).estimates["m"] == approx(15 / 9)
    assert dict(lk.fit("a ~ Poisson\nb ~ Poisson", data).estimates) == approx(
        {"mean1": 3, "mean2": 2}
    )


def test_an_omitted_argument_is_never_a_column():
    assert lk.fit("y ~ Poisson", {"y": [1, 5], "mean": [9, 9]}).estimates["mean"] == approx(3)


def test_an_alias_passes_on_its_range():
    fit = lk.fit("y ~ Binomial(5, q); q = r", {"y": [0, 0]})
    assert (fit.estimates["r"], fit.interval("r").lower) == (0, 0)


def test_right_censoring():
    data = {"t": [2.0, 3, 5, 8, 8], "dead": [True, False, True, True, False]}
    fit = lk.fit("Surv(t, dead) ~ Exponential", data)
    assert (fit.estimates["rate"], fit.loglik) == approx((3 / 26, 3 * math.log(3 / 26) - 3))


def test_intervals_may_be_open_or_exact():
    data = {"lo": [None, 1, 2.5, 4, 0], "hi": [2, 3, 2.5, None, 1]}

    def loglik(shape, scale):
        law = stats.weibull_min(shape, scale=scale)
        return np.log([law.cdf(2), law.cdf(3) - law.cdf(1), law.pdf(2.5), law.sf(4), law.cdf(1)])

    top, best = oracle.maximum(loglik, [1, 2])
    fit = lk.fit("Interval(lo, hi) ~ Weibull", data)
    assert (fit.loglik, *fit.estimates.values()) == approx((top, *best), rel=1e-6)


def test_an_interval_of_counts_includes_both_ends_and_survival_is_strict():
    like = lk.Likelihood("Interval(lo, hi) ~ Poisson", {"lo": [2, 3, None], "hi": [4, None, 1]})
    law = stats.poisson(2.5)
    expected = [law.pmf([2, 3, 4]).sum(), law.sf(2), law.cdf(1)]
    assert np.exp(like.pointwise({"mean": 2.5})) == approx(expected)
    censored = lk.Likelihood("Surv(t, d) ~ Poisson", {"t": [3], "d": [0]})
    assert censored.loglik({"mean": 2.5}) == approx(law.logsf(3))


def test_mixture_components_are_ordered_by_location():
    rng = np.random.default_rng(1)
    parts = [rng.normal(mean, 1, n) for mean, n in ((-30, 20), (0, 50), (30, 30))]
    fit = lk.fit("y ~ Mixture(Normal, Normal, Normal)", {"y": np.concatenate(parts[::-1])})
    assert [fit.estimates[f"mean{k}"] for k in (1, 2, 3)] == approx([y.mean() for y in parts])
    assert [fit.estimates[f"weight{k}"] for k in (1, 2)] == approx([0.2, 0.5])
    assert oracle.ends(fit.interval("mean2")) == approx(oracle.normal_mean_interval(parts[1]))


def test_an_angle_is_reported_between_minus_pi_and_pi():
    y = np.array([3.0, 3.3, 3.6, 3.2, 9.7])
    direction = np.angle(np.exp(1j * y).sum())
    assert lk.fit("y ~ VonMises", {"y": y}).estimates["loc"] == approx(direction)


def test_a_scipy_distribution_can_be_named():
    y = np.array([0.8, 1.9, 1.1, 2.7, 0.5])
    fit = lk.fit("y ~ scipy.rayleigh(loc=0, scale=s)", {"y": y})
    scale = math.sqrt(np.mean(y**2) / 2)
    assert (fit.estimates["s"], fit.se["s"]) == approx((scale, scale / math.sqrt(20)), rel=1e-6)


def test_a_sub_model_chooses_the_form_that_has_its_name():
    fit = lk.fit("y ~ Exponential; log(mean) ~ g", {"y": [1, 3, 8], "g": list("aab")})
    assert list(fit.estimates.values()) == approx([math.log(2), math.log(4)])
