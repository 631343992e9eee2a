"""Residual plots, pulls and the components of a histogram, beside closed forms."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from presentation.reading import drawn, legend, new_axes, points, remarks, strip_under, ticks
from pytest import approx
from scipy import stats

import likelier as lk

X = np.arange(24.0)
DATA = pd.DataFrame(
    {
        "x": X,
        "y": 2 + X + stats.norm.rvs(size=24, random_state=0),
        "ey": np.tile([0.5, 1, 2], 8),
        "site": list("abc") * 8,
        "depth": np.where(X == 3, np.nan, X**2),
    }
)
LINE = np.polyval(np.polyfit(X, DATA["y"], 1), X)
GAPS = (DATA["y"] - LINE).to_numpy()
SD = np.sqrt(np.mean(GAPS**2))


@pytest.fixture(scope="module")
def fit():
    return lk.fit("y ~ Normal; mean ~ x", DATA)


@pytest.mark.parametrize(("kind", "unit"), [(None, SD), ("pearson", SD), ("response", 1)])
def test_against_the_fitted_value(fit, kind, unit):
    ax = fit.plot(new_axes(), "residuals", residuals=kind)
    assert points(ax, "Residuals") == approx(np.array([LINE, GAPS / unit]), abs=1e-6)
    means = GAPS.reshape(3, 8).mean(axis=1) / unit
    assert drawn(ax, "Local means").get_ydata() == approx(means, abs=1e-6)
    lengths = [np.ptp(ends[:, 1]) for ends in ax.collections[-1].get_segments()]
    assert lengths == approx([2 * stats.norm.ppf(0.975) * SD / unit / np.sqrt(8)] * 3)


def test_against_an_unused_column_with_a_gap(fit):
    ax = fit.plot(new_axes(), "residuals", against="Depth")
    assert points(ax, "Residuals") == approx(np.array([X**2, GAPS / SD])[:, X != 3], abs=1e-6)
    assert "1 row with no depth" in remarks(ax)


@pytest.mark.parametrize(
    ("against", "names"), [("site", ["a", "b", "c"]), ("factor(ey)", ["0.5", "1", "2"])]
)
def test_against_labels(fit, against, names):
    ax = fit.plot(new_axes(), "residuals", against=against)
    assert ticks(ax) == names
    assert drawn(ax, "Means").get_ydata() == approx(GAPS.reshape(8, 3).mean(axis=0) / SD)


def test_without_predictors_they_are_in_the_order_of_the_rows():
    ax = lk.fit("depth ~ Normal", DATA).plot(new_axes(), "residuals")
    assert (ax.get_xlabel(), points(ax, "Residuals")[0].tolist()) == ("Row", [*X[X != 3] + 1])


def test_each_observation_in_a_weighted_count_has_its_own():
    data = {"y": [0, 1], "w": [300, 100]}
    ax = lk.fit("y ~ Bernoulli", data, weights="w").plot(new_axes(), "residuals")
    row, residuals = points(ax, "Residuals")
    assert (residuals < stats.norm.ppf(0.75)).tolist() == (row == 1).tolist()
    assert (len(row), stats.kstest(residuals, "norm").pvalue > 0.01) == (400, True)


def test_censored_values():
    t, event = np.array([[1, 2, 3, 4, 6], [1, 0, 1, 1, 0]])
    fit, least = (
        lk.fit("Surv(t, e) ~ Exponential", {"t": t, "e": event}),
        stats.expon.cdf(t * 3 / 16),
    )
    found = stats.norm.cdf(points(fit.plot(new_axes(), "residuals"), "Residuals")[1])
    assert found[event == 1] == approx(least[event == 1])
    assert (found > least)[event == 0].all()
    assert "2 rows with no finite residual" in remarks(fit.plot(new_axes(), residuals="pearson"))


def test_residuals_that_do_not_exist_are_refused():
    with pytest.raises(lk.ModelError, match="No row has a pearson residual"):
        lk.fit("y ~ Cauchy", DATA).plot(new_axes(), residuals="pearson")


def test_a_true_mixed_model_shows_no_trend():
    # Against fitted values that use the levels' mean effects, the correlation would be near 0.2.
    rng, g = np.random.default_rng(0), np.arange(4000) // 2
    data = {"g": g, "y": 0.7 * rng.normal(size=2000)[g] + rng.normal(size=4000)}
    ax = lk.fit("y ~ Normal; mean ~ 1 + (1 | g)", data).plot(new_axes(), "residuals")
    assert abs(np.corrcoef(points(ax, "Residuals"))[0, 1]) < 3 / np.sqrt(4000)


def test_an_outlier_in_large_data_is_drawn():
    y = np.append(stats.norm.rvs(size=100_000, random_state=0), 30)
    ax = lk.fit("y ~ Normal(0, 1)", {"y": y}).plot(new_axes(), "residuals")
    assert "5,000 of 100,001" in legend(ax)
    assert max(max(line.get_ydata()) for line in ax.lines) == approx(30)


def test_reports_have_residuals_if_there_are_predictors(fit, tmp_path):
    assert "Residuals against the fitted mean" in fit.report(tmp_path / "a.html").read_text()


@pytest.mark.parametrize("placed", ["subplot", "by hand", "inset"])
def test_known_errors_get_pulls_within_the_given_axes(placed):
    ax = Figure().add_axes((0.2, 0.2, 0.5, 0.6)) if placed == "by hand" else new_axes()
    ax = ax.inset_axes((0.1, 0.1, 0.8, 0.8)) if placed == "inset" else ax
    space = ax.get_position().frozen()
    assert lk.fit("y ~ Normal(a + b*x, ey)", DATA).plot(ax) is ax
    strip, line = strip_under(ax), np.polyfit(X, DATA["y"], 1, w=1 / DATA["ey"])
    pulls = (DATA["y"] - np.polyval(line, X)) / DATA["ey"]
    assert strip.collections[0].get_offsets().data == approx(np.c_[X, pulls], abs=1e-6)
    assert (strip.get_xlabel(), strip.get_ylabel()) == ("x", "Pull")
    ax.figure.draw_without_rendering()
    upper, lower = ax.get_position(), strip.get_position()
    assert space.y0 - 1e-9 <= lower.y0 < lower.y1 < upper.y0 < upper.y1 <= space.y1 + 1e-9


def test_pulls_can_be_switched(fit):
    ax = lk.fit("y ~ Normal(a + b*x, ey)", DATA).plot(new_axes(), pulls=False)
    assert len(ax.figure.axes) == len(fit.plot(new_axes()).figure.axes) == 1
    strip = strip_under(fit.plot(new_axes(), pulls=True, residuals="response"))
    assert strip.collections[0].get_offsets().data == approx(np.c_[X, GAPS], abs=1e-6)
    with pytest.raises(lk.ModelError, match="Pulls go under"):
        lk.fit("y ~ Normal; mean ~ site", DATA).plot(new_axes(), pulls=True)


@pytest.mark.parametrize("zeros", [0, 20])
def test_pulls_of_a_histogram(zeros):
    y = stats.norm.rvs(size=200, random_state=3)
    model = "y ~ Hurdle(Normal)" if zeros else "y ~ Normal"
    bars = strip_under(
        lk.fit(model, {"y": [*y, *[0] * zeros]}).plot(new_axes(), pulls=True)
    ).patches
    observed, edges = np.histogram(y, len(bars))
    expected = 200 * np.diff(stats.norm.cdf(edges, y.mean(), y.std()))
    pulls = (observed - expected) / np.sqrt(expected)
    assert [bar.get_height() for bar in bars] == approx(pulls, abs=1e-5)


@pytest.mark.parametrize("wrapper", ["{}", "Truncated({}, low=1)", "Shifted({}, shift=1)"])
def test_the_components_of_a_mixture(wrapper):
    model = wrapper.format("Mixture(Normal(9, 2), Exponential(mean=8), weight=0.3)")
    ax = lk.fit(f"y ~ {model}", DATA).plot(new_axes())
    parts = {"1: Normal": (0.3, stats.norm(9, 2)), "2: Exponential": (0.7, stats.expon(0, 8))}
    kept = sum(w * part.sf(1) for w, part in parts.values()) if "low" in wrapper else 1
    for name, (weight, part) in parts.items():
        x, height = drawn(ax, name).get_data()
        expected = weight * part.pdf(x - ("shift" in wrapper)) / kept
        assert height[x > 1] == approx(expected[x > 1])
    assert ("weight 0.3" in legend(ax)) == ("low" not in wrapper)


@pytest.mark.parametrize("mean", [2, 300])
def test_extra_zeros_are_a_component(mean):
    y = np.append(stats.poisson.rvs(mean, size=30, random_state=0), [0] * 10)
    ax = lk.fit(f"y ~ ZeroInflated(Poisson({mean}), zero=0.25)", {"y": y}).plot(new_axes())
    edges = [*(bar.get_x() for bar in ax.patches), ax.patches[-1].get_bbox().x1]
    counts = 30 * np.diff(stats.poisson.cdf(edges, mean))
    assert np.nan_to_num(drawn(ax, "Poisson").get_ydata()) == approx(counts, abs=1e-9)
    zeros = np.nan_to_num(drawn(ax, "Extra zeros").get_ydata())
    assert zeros == approx([10] + [0] * (len(zeros) - 1))
