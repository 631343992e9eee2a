"""What is drawn is checked against closed forms, by reading it back from the axes."""

import io
import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from presentation.reading import drawn, legend, outline, remarks
from scipy import stats

import likelier as lk
from likelier.render.plots import factorial, forest, overlay

Y = np.array([2.1, 3.4, 1.9, 5.2, 4.4, 3.0])
X = np.arange(6.0)
CUTOFF = stats.chi2.ppf(0.95, 1) / 2


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def fit():
    return lk.fit("y ~ Normal(mean=m, sd=1)", {"y": Y})


@pytest.mark.parametrize("scale", ["loglik", "likelihood", "deviance", "signed_root"])
def test_profile(fit, ax, scale):
    assert fit.profile("m").plot(ax, scale) is ax
    m, heights = ax.lines[0].get_data()
    loglik, root = stats.norm.logpdf(Y, m[:, None]).sum(axis=1), math.sqrt(6) * (m - Y.mean())
    expected = {"loglik": loglik, "likelihood": np.exp(-(root**2) / 2), "deviance": -2 * loglik}
    assert heights == pytest.approx(expected.get(scale, root), abs=1e-5)
    assert "Interval 2.53 to 4.13" in legend(ax)
    assert ax.get_xlabel() == "m"


def test_grid_is_zoomed_to_the_peak(fit, ax):
    fit.likelihood.grid({"m": np.linspace(-100, 100, 20001)}).plot(ax)
    assert 1.5 < ax.get_xlim()[0] < 2.53 < 4.13 < ax.get_xlim()[1] < 5


@pytest.mark.parametrize("on_grid", [False, True])
def test_the_region_ends_at_the_cutoff(ax, on_grid):
    fit = lk.fit("y ~ Normal", {"y": Y})
    axes = {"mean": np.linspace(0, 7, 150), "sd": np.linspace(0.3, 5, 150)}
    (fit.likelihood.grid(axes) if on_grid else fit.region("mean", "sd")).plot(ax)
    mean, sd = outline(ax.collections[-1]).T[:, :, None]
    fall = stats.norm.logpdf(Y, Y.mean(), Y.std()).sum() - stats.norm.logpdf(Y, mean, sd).sum(1)
    assert np.median(fall) == pytest.approx(-math.log(0.05), abs=0.05)
    mean, sd = drawn(ax, "Profile trace of mean").get_data()
    assert sd == pytest.approx(np.hypot(Y.std(), mean - Y.mean()), abs=0.02)


def test_density_and_tail_of_one_value(ax):
    lk.distribution("Normal(0, 1)").plot(1.5, ax)
    assert "0.1295" in legend(ax)
    assert "0.0668" in legend(ax)
    other = lk.fit("y ~ Normal(0, 1)", {"y": [1.5]}).plot(Figure().add_subplot())
    assert legend(other) == legend(ax)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_the_shaded_tail_is_the_pvalue(fit, ax, alternative):
    fit.test("m = 3.8", alternative).plot(ax)
    x, y = outline(drawn(ax, "Tail")).T
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    pvalue = stats.norm.cdf(math.sqrt(6) * (Y.mean() - 3.8)) * (1 if alternative == "less" else 2)
    assert area == pytest.approx(pvalue, abs=0.006)


def test_the_shaded_simulations_are_the_pvalue(fit, ax):
    test = fit.test("m = 3", "greater", method="bootstrap", simulations=199)
    bars = test.plot(ax).containers[1]
    reached = 199 * sum(bar.get_width() * bar.get_height() for bar in bars)
    assert (reached + 1) / 200 == pytest.approx(test.pvalue)


def test_weighted_counts(ax):
    lk.fit("y ~ Poisson", {"y": [0, 1, 2], "w": [5, 3, 2]}, weights="w").plot(ax)
    k, expected = drawn(ax, "Fitted").get_data()
    assert expected == pytest.approx(10 * stats.poisson.pmf(k, 0.7))
    assert [bar.get_height() for bar in ax.containers[0]][:3] == [5, 3, 2]


@pytest.mark.parametrize("spread", [0.3, 4])
def test_density_is_on_the_scale_of_its_bars(ax, spread):
    y = np.exp(spread * stats.norm.ppf(np.linspace(0.02, 0.98, 50)))
    lk.fit("y ~ LogNormal", {"y": y}).plot(ax)
    x, density = drawn(ax, "Fitted").get_data()
    expected = stats.lognorm.pdf(x, np.log(y).std())
    assert density == pytest.approx(expected * (x * math.log(10) if spread > 1 else 1), abs=1e-6)


def test_curve_and_band(ax):
    lk.fit("y ~ Normal(mean=a + b*x, sd=1)", {"x": X, "y": Y}).plot(ax)
    line = np.poly1d(np.polyfit(X, Y, 1))
    assert ax.lines[0].get_ydata() == pytest.approx(line(ax.lines[0].get_xdata()))
    x, y = outline(drawn(ax, "95% profile")).T
    assert abs(y - line(x)) == pytest.approx(np.sqrt(2 * CUTOFF * (1 / 6 + (x - 2.5) ** 2 / 17.5)))


def test_proportions_by_level(ax):
    data = {"k": [1, 2, 0, 0], "n": [4, 8, 3, 0], "g": list("aabb")}
    lk.fit("k ~ Binomial(n=n, p=p[g])", data).plot(ax)
    assert drawn(ax, "Fitted proportion").get_ydata() == pytest.approx([0.25, 0])


def test_local_means_allow_for_over_dispersion(ax):
    # The few rows with very many trials lie low, and would drag means that are pooled by trials.
    rng, x = np.random.default_rng(0), np.repeat(np.arange(8.0), 60)
    n = np.tile([100_000, *[20] * 59], 8)
    k = rng.binomial(n, np.where(n > 20, 0.02, rng.beta(1, 1, len(x))))
    fit = lk.fit("k ~ BetaBinomial(n=n); logit(p) ~ x", {"k": k, "n": n, "x": x})
    worth = n / (n + fit.estimates["theta"])
    expected = np.average((k / n).reshape(8, -1), axis=1, weights=worth.reshape(8, -1))
    assert drawn(fit.plot(ax), "Local means").get_ydata() == pytest.approx(expected)
    assert expected.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("errors", [[0.5, 1, 2, 1, 0.7, 3], [0.5, 2] * 3, [2] * 6])
@pytest.mark.parametrize("family", ["Normal(a + b*x, ey)", "scipy.norm(a + b*x, ey)"])
def test_known_errors_are_error_bars(ax, family, errors):
    lk.fit(f"y ~ {family}", {"x": X, "y": Y, "ey": errors}).plot(ax)
    (bars,) = ax.containers[0].lines[2]
    ends = np.array(bars.get_segments())
    assert ends[:, :, 1] == pytest.approx(np.c_[Y - errors, Y + errors])
    assert (ax.get_xlabel(), ends[:, 0, 0].tolist()) == ("x", X.tolist())
    line = np.poly1d(np.polyfit(X, Y, 1, w=1 / np.array(errors)))
    x, y = ax.lines[0].get_data()
    assert y == pytest.approx(line(x), rel=1e-5)


def test_measurements_of_one_thing_are_drawn_by_row(ax):
    lk.fit("y ~ Normal(m, ey)", {"y": Y, "ey": X + 1}).plot(ax)
    assert (ax.get_xlabel(), len(ax.containers)) == ("Row", 1)
    assert ax.lines[0].get_ydata() == pytest.approx(np.average(Y, weights=(X + 1) ** -2))


def test_a_column_that_moves_the_mean_is_no_error(ax):
    lk.fit("y ~ Normal(a*x, s*x)", {"x": X + 1, "y": Y}).plot(ax)
    assert (ax.get_xlabel(), ax.containers) == ("x", [])


def test_a_zero_dose_leaves_the_axis_logarithmic(ax):
    dose = np.append(0, np.logspace(-9, -4, 11)).repeat(2)
    y = 100 * dose / (dose + 1e-7) + np.tile([-2, 2], 12)
    lk.fit("y ~ Normal(top*dose/(dose + half))", {"dose": dose, "y": y}).plot(ax)
    x, curve = ax.lines[0].get_data()
    assert (x[0], curve) == (0, pytest.approx(100 * x / (x + 1e-7), abs=1e-4))
    assert np.diff(curve).max() < 2
    places = ax.transData.transform([(v, 0) for v in (0, 1e-9, 1e-8, 1e-5, 1e-4)])[:, 0]
    assert np.diff(places)[[0, 3]] == pytest.approx(np.diff(places)[1])


def test_several_predictors(ax):
    fit = lk.fit("y ~ Normal; mean ~ x + z", {"x": X, "z": X**2, "y": Y})
    curve = np.polyfit(X, Y, 2)
    fitted, observed = drawn(fit.plot(ax), "Data").get_offsets().data.T
    assert [*fitted, *observed] == pytest.approx([*np.polyval(curve, X), *Y])
    x, y = fit.plot(Figure().add_subplot(), against="x").lines[0].get_data()
    assert y == pytest.approx(curve[0] * 6.5 + curve[1] * x + curve[2])


def test_several_responses_need_several_axes(ax):
    fit = lk.fit("y ~ Normal; x ~ Poisson", {"x": X, "y": Y})
    assert [each.get_xlabel() for each in fit.plot(Figure().subplots(2))] == ["y", "x"]
    assert fit.plot(ax, response="x").get_xlabel() == "x"
    with pytest.raises(lk.ModelError, match="2 panels"):
        fit.plot(ax)


def test_quantile_residuals(fit, ax):
    expected, residuals = drawn(fit.plot(ax, "qq"), "Residuals").get_data()
    assert residuals == pytest.approx(np.sort(Y - Y.mean()))
    assert expected == pytest.approx(stats.norm.ppf((np.arange(6) + 0.5) / 6))


def test_a_function_is_drawn_as_its_profile(ax):
    a, loglik = lk.fit_function(lambda a: -((a - 2) ** 2), {"a": 0}).plot(ax).lines[0].get_data()
    assert loglik == pytest.approx(-((a - 2) ** 2), abs=1e-6)


def test_many_groups_keep_their_labels(tmp_path):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    counts = np.arange(156)[::-1]
    ax = lk.plot(lk.fit_groups("y ~ Poisson", {"y": counts, "g": counts * 2}, "g"))
    labels = ax.get_yticklabels()
    pyplot.close(ax.figure)
    assert [label.get_text() for label in labels] == [str(2 * k) for k in range(156)]
    assert ax.lines[0].get_xdata() == pytest.approx(np.arange(156))
    assert labels[0].get_fontsize() >= 7


def test_dollars_are_not_mathematics(ax):
    data = {"$y^$": Y, "x": X, "_g": [r"$\no$", "b"] * 3}
    lk.fit("`$y^$` ~ Normal; mean ~ x + `_g`", data).plot(ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    assert r"_g = \$\no\$" in legend(ax)
    assert ax.get_ylabel() == r"\$y^\$"


@pytest.mark.parametrize("term", ["g", "x"])
def test_wide_intervals_are_in_view(ax, term):
    y = [1] * 6 + [0] * 4 + [1] * 5 + [0] * 5
    data = {"y": y, "g": ["a"] * 10 + ["b"] * 10}
    if term == "x":
        data = {"y": [6, 5, 5], "n": [10] * 3, "x": [0, 1, 2]}
    fit = lk.fit(f"y ~ {'Binomial(n=n)' if 'n' in data else 'Bernoulli'}; logit(p) ~ {term}", data)
    ends = fit.predict(what="p")[["lower", "upper"]].to_numpy()
    heights = np.concatenate([p.vertices[:, 1] for p in drawn(fit.plot(ax), "95%").get_paths()])
    assert (heights.min(), heights.max()) == pytest.approx((ends.min(), ends.max()), abs=1e-3)
    assert ax.get_ylim()[0] < ends.min() < ends.max() < ax.get_ylim()[1]


@pytest.mark.parametrize("far", [1e9, math.inf])
def test_an_interval_that_leaves_the_picture_says_so(far):
    points = overlay.Points(X[:3], Y[:3], np.ones(3))
    ends, labels = np.array([[1, 3], [2, 4], [1, far]]), overlay.Labels("", "", "", band="Ends")
    levels, curves = Figure().subplots(2)
    cells = factorial.Cells("", points, np.column_stack([Y[:3], ends]))
    factorial.facet(levels, [factorial.Facet("", [cells])], 0, list("abc"), labels)
    band = np.column_stack([X[:3], ends])
    overlay.curves(curves, [overlay.Series("", points, X[:3], Y[:3], band)], labels)
    for ax in (levels, curves):
        assert drawn(ax, "Ends").get_paths()[-1].vertices[:, 1].max() <= ax.get_ylim()[1] < 8
        assert "goes further" in remarks(ax)


def test_an_unknown_end_leaves_the_other(ax):
    forest.forest(ax, ["a"], np.array([[2, 1, math.nan]]), "", "", "", ranked=False)
    assert outline(ax.collections[0])[:, 0].tolist() == [1, 2]


def test_a_tail_of_five_percent_can_be_seen(fit, ax):
    fit.test("m = 4.15").plot(ax)
    assert outline(drawn(ax, "Tail"))[:, 1].max() > ax.get_ylim()[1] / 10


@pytest.mark.parametrize("order", [1, -1])
def test_a_multiplier_that_spans_the_doubles_is_drawn_in_logs(ax, order):
    data = {"t": 1990 + np.arange(10.0), "y": [1, 0, 2, 1, 3, 2, 5, 4, 7, 9][::order]}
    fit = lk.fit("y ~ Poisson(a*exp(b*t))", data)
    fit.profile("a").plot(ax)
    ax.figure.savefig(io.BytesIO())
    low, high = ax.get_xlim()
    assert ax.get_xscale() == "log"
    assert low < fit.estimates["a"] < high


def test_a_flat_profile_spans_the_whole_range():
    fit = lk.fit("y ~ Binomial(n=n, p=p[g])", {"y": [3, 0], "n": [9, 0], "g": ["a", "b"]})
    assert fit.profile("p[b]").values[[0, -1]].tolist() == [0, 1]
