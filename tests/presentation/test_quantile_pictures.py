"""Probability paper and return levels, beside closed forms and SciPy."""

import numpy as np
import pytest
from oracle import CUTOFF
from presentation.reading import drawn, legend, new_axes, outline, remarks
from pytest import approx
from scipy import optimize, stats

import likelier as lk

Y = stats.gumbel_r.rvs(10, 2, 30, random_state=1)
HAZEN = (np.arange(30) + 0.5) / 30


def picture(model, data, kind="probability", weights=None, **options):
    return lk.fit(model, data, weights=weights).plot(new_axes(), kind, **options)


def crookedness(pixels):
    """The furthest that some points are from a straight line."""
    x, y = pixels.T
    return np.abs(y - np.polyval(np.polyfit(x, y, 1), x)).max()


def test_return_levels():
    ax = picture("y ~ Gumbel", {"y": Y}, "return_levels", band=False)
    period, level = drawn(ax, "Fitted level").get_data()
    assert level == approx(stats.gumbel_r.isf(1 / period, *stats.gumbel_r.fit(Y)), rel=1e-5)
    assert (ax.get_xscale(), period[-1]) == ("log", approx(1000))
    assert drawn(ax, "Data").get_xydata() == approx(np.c_[1 / (1 - HAZEN), np.sort(Y)])


def test_the_band_of_a_return_level_is_at_the_likelihood_cutoff():
    period, level = outline(drawn(picture("y ~ Gumbel", {"y": Y}, "return_levels"), "95%")).T
    peak = stats.gumbel_r.logpdf(Y, *stats.gumbel_r.fit(Y)).sum()
    for z, end in zip(stats.gumbel_r.isf(1 / period[::5]), level[::5], strict=True):
        best = optimize.minimize_scalar(
            lambda s, z=z, end=end: -stats.gumbel_r.logpdf(Y, end - s * z, s).sum(), bounds=(0.5, 9)
        )
        assert peak + best.fun == approx(CUTOFF / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("family", "scale", "standard"),
    [
        ("Normal", "linear", stats.norm),
        ("Logistic", "linear", stats.logistic),
        ("Gumbel", "linear", stats.gumbel_r),
        ("Exponential", "linear", stats.expon),
        ("Weibull", "log", stats.gumbel_l),
        ("LogNormal", "log", stats.norm),
        ("LogLogistic", "log", stats.logistic),
    ],
)
def test_the_paper_is_the_classical_one(family, scale, standard):
    ax = picture(f"y ~ {family}", {"y": Y}, band=False)
    assert ax.get_xscale() == scale
    assert drawn(ax, "Data").get_xydata() == approx(np.c_[np.sort(Y), HAZEN])
    heights = ax.transData.transform(drawn(ax, "Data").get_xydata())[:, 1]
    assert crookedness(np.c_[standard.ppf(HAZEN), heights]) < 0.05
    assert crookedness(ax.transData.transform(drawn(ax, "Fitted").get_xydata())) < 0.05


@pytest.mark.parametrize("family", ["Gamma", "GEV", "scipy.rayleigh(loc=0)"])
def test_any_family_is_straight_on_its_own_paper(family):
    ax = picture(f"y ~ {family}", {"y": Y}, band=False)
    assert crookedness(ax.transData.transform(drawn(ax, "Fitted").get_xydata())) < 0.05


def test_the_band_on_paper_of_a_known_spread():
    y, p = outline(drawn(picture("y ~ Normal(sd=2)", {"y": Y}), "95%")).T
    assert np.abs(y - stats.norm.ppf(p, Y.mean(), 2)) == approx(1.959964 * 2 / np.sqrt(30), 1e-4)


def test_censored_values_stand_halfway_through_the_kaplan_meier_step():
    data = {"t": [1, 2, 3, 4, 5], "e": [1, 0, 1, 1, 0], "w": [1, 1, 2, 1, 3]}
    ax = picture("Surv(t, e) ~ Weibull", data, weights="w", band=False)
    survival = np.cumprod([1, 7 / 8, 4 / 6, 3 / 4])
    expected = np.c_[[1, 3, 4], 1 - (survival[1:] + survival[:-1]) / 2]
    assert drawn(ax, "Kaplan-Meier").get_xydata() == approx(expected)


def test_inspections_give_the_share_found_by_each():
    data = {"a": [0, 1, 2, 4], "b": [1, 2, 4, np.nan], "w": [2, 3, 1, 4]}
    ax = picture("Interval(a, b) ~ Weibull", data, weights="w", band=False)
    assert drawn(ax, "Turnbull").get_xydata() == approx(np.c_[[1, 2, 4], [0.2, 0.5, 0.6]], 1e-5)


def test_truncation_moves_the_positions_but_not_the_return_periods():
    model, y = "y ~ Truncated(Exponential, low=5)", 5 + stats.expon.rvs(0, 3, 30, random_state=2)
    missed = stats.expon.cdf(5, scale=y.mean() - 5)
    ax = picture(model, {"y": y}, band=False)
    assert drawn(ax, "Data").get_ydata() == approx(missed + (1 - missed) * HAZEN)
    ax = picture(model, {"y": y}, "return_levels", band=False)
    period, level = drawn(ax, "Fitted").get_data()
    assert level == approx(5 + (y.mean() - 5) * np.log(period))


@pytest.mark.parametrize(("term", "against"), [("g", None), ("x", None), ("d", "d")])
def test_each_group_has_a_line(term, against):
    data = {"y": Y, "g": list("ab") * 15, "x": [1, 4] * 15}
    model = f"y ~ Exponential; mean ~ {term}" + "; d = sqrt(x)" * (term == "d")
    ax = picture(model, data, against=against, band=False)
    names = {"g": "g = a | g = b", "x": "x = 1 | x = 4", "d": "d = 1 | d = 2"}
    assert legend(ax) == names[term]
    for k in (0, 1):
        assert ax.lines[3 * k + 1].get_xdata() == approx(np.sort(Y[k::2]))
        y, p = ax.lines[3 * k + 2].get_data()
        assert y == approx(stats.expon.ppf(p, scale=Y[k::2].mean()), rel=1e-6)


def test_a_group_with_no_events_has_only_a_lower_limit():
    data = {"t": [1, 2, 3, 4, 6], "e": [1, 1, 1, 0, 0], "g": list("aaabb")}
    ax = picture("Surv(t, e) ~ Exponential; log(mean) ~ g", data)
    assert np.isnan(ax.lines[5].get_xdata()).all()
    assert "no line, for g = b" in remarks(ax)
    t, p = outline(ax.collections[1]).T
    within = t < ax.get_xlim()[1]
    assert t[within] == approx(stats.expon.ppf(p[within], scale=10 / (CUTOFF / 2)), rel=1e-4)
    assert within.any()


def test_a_quantile_that_is_slow_to_profile_has_a_wald_band():
    ax = picture("y ~ StudentT(scale=2, df=4)", {"y": Y})
    assert "95% Wald band" in legend(ax)


def test_a_trend_is_taken_out():
    x = np.arange(29.0)
    ax = picture("y ~ Normal; mean ~ x", {"x": x, "y": Y[1:] + x}, band=False)
    slope = np.polyfit(x, Y[1:] + x, 1)[0]
    assert drawn(ax, "Data").get_xdata() == approx(np.sort(Y[1:] + x - slope * (x - 14)))
    assert "at x = 14" in remarks(ax)


@pytest.mark.parametrize(
    ("model", "against", "said"),
    [
        ("k ~ Poisson", None, "continuous response"),
        ("k ~ Hurdle(Gamma)", None, "continuous response"),
        ("y ~ Normal; mean ~ 1 + (1 | g)", None, "latent variables"),
        ("y ~ Normal; mean ~ k", "k", "30 values"),
    ],
)
@pytest.mark.parametrize("kind", ["probability", "return_levels"])
def test_refusals(model, against, said, kind):
    with pytest.raises(lk.ModelError, match=said):
        picture(model, {"y": Y, "k": np.arange(30), "g": list("abc") * 10}, kind, against=against)


def test_a_report_of_extremes_has_return_levels(tmp_path):
    for family, shown in (("Gumbel", True), ("Normal", False)):
        page = lk.fit(f"y ~ {family}", {"y": Y}).report(tmp_path / "a.html").read_text()
        assert ("exceeded once in each period" in page) == shown
