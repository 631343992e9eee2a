"""Pictures of latent models, read back from the axes and checked against closed forms."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from presentation.reading import drawn
from scipy import special, stats

import likelier as lk

Z = stats.norm.ppf(0.975)
KNOWN = {"mean.sd[g]": 2, "sd": 1}


@pytest.fixture
def ax():
    return Figure().add_subplot()


def balanced(levels, each=4):
    rng = np.random.default_rng(levels)
    g, x = np.repeat(np.arange(levels), each), np.tile(np.arange(each, dtype=float), levels)
    u = rng.normal(size=levels)[g]
    return pd.DataFrame(
        {
            "g": g,
            "x": x,
            "y": 3 + x + 2 * u + rng.normal(size=len(g)),
            "k": rng.poisson(np.exp(0.3 * x + u)),
        }
    )


def shrunk(data):
    """The effects of balanced levels of 4 rows, with the `KNOWN` spreads."""
    return 16 / 17 * (data.groupby("g")["y"].mean().to_numpy() - data["y"].mean())


def lines(ax, width):
    return [
        line.get_data() for line in ax.lines if line.get_lw() == width and len(line.get_xdata())
    ]


def words(ax):
    entries = ax.get_legend().get_texts() if ax.get_legend() else []
    return " ".join(" ".join(each.get_text() for each in (*ax.texts, *entries)).split())


def test_each_level_has_its_shrunken_line(ax):
    data = balanced(6)
    lk.fit("y ~ Normal; mean ~ x + (1 | g)", data, fixed=KNOWN).plot(ax)
    line = np.polyfit(data["x"], data["y"], 1)
    for (x, y), effect in zip(lines(ax, 0.7), np.sort(shrunk(data)), strict=True):
        assert y == pytest.approx(np.polyval(line, x) + effect, abs=1e-6)
    x, y = drawn(ax, "95% profile").get_paths()[0].vertices.T
    variance = (4 + 1 / 4) / 6 + (x - 1.5) ** 2 / 30
    assert np.abs(y - np.polyval(line, x)) == pytest.approx(Z * np.sqrt(variance), abs=1e-4)


def test_the_population_curve_is_the_average_of_many_levels(ax):
    fit = lk.fit("k ~ Poisson; log(mean) ~ x + (1 | g)", balanced(60))
    fit.plot(ax)
    (a, b, s), ((x, y),) = fit.estimates.values(), lines(ax, 2)
    assert y == pytest.approx(np.exp(a + b * x + s**2 / 2), rel=1e-6)
    assert len(lines(ax, 0.7)) == 40
    for said in ("averaged over levels", "Wald band", "40 of 60 levels of g"):
        assert said in words(ax)
        assert said in fit._panels()[0].caption


def test_without_a_mean_the_curve_is_typical(ax):
    fit = lk.fit("y ~ Cauchy; loc ~ x + (1 | g)", balanced(8))
    fit.plot(ax)
    ((x, y),) = lines(ax, 2)
    assert y == pytest.approx(fit.estimates["loc.Intercept"] + fit.estimates["loc.x"] * x)
    assert "median, in a typical level" in words(ax)


def test_levels_without_predictors_are_ranked(ax):
    data = balanced(6)
    lk.fit("y ~ Normal; mean ~ 1 + (1 | g)", data, fixed=KNOWN).plot(ax)
    heights = [ends[0, 1] for ends in drawn(ax, "Fitted for each g").get_segments()]
    assert heights == pytest.approx(data["y"].mean() + np.sort(shrunk(data)), abs=1e-6)
    assert [int(tick.get_text()) for tick in ax.get_xticklabels()] == [*np.argsort(shrunk(data))]


def test_levels_are_joined_across_a_factor(ax):
    data = balanced(5)
    lk.fit("y ~ Normal; mean ~ factor(x) + (1 | g)", data, fixed=KNOWN).plot(ax)
    means = data.groupby("x")["y"].mean().to_numpy()
    found = np.array([y for _, y in lines(ax, 0.7)])
    assert found == pytest.approx(means + np.sort(shrunk(data))[:, None], abs=1e-6)


def test_a_crossed_effect_is_held_at_its_median(ax):
    data = balanced(6)
    fixed = {**KNOWN, "mean.sd[x]": 1}
    lk.fit("y ~ Normal; mean ~ 1 + (1 | g) + (1 | x)", data, fixed=fixed).plot(ax)
    heights = [ends[0, 1] for ends in drawn(ax, "Fitted for each g").get_segments()]
    assert heights == pytest.approx(data["y"].mean() + np.sort(shrunk(data)), abs=1e-6)
    assert "median effect of x" in words(ax)


def test_several_predictors_give_fitted_values_with_their_effects(ax):
    data = balanced(6).assign(w=lambda d: (d["x"] - 1.2) ** 2)
    lk.fit("y ~ Normal; mean ~ x + w + (1 | g)", data, fixed=KNOWN).plot(ax)
    curve = np.polyval(np.polyfit(data["x"], data["y"], 2), data["x"])
    fitted = np.array(drawn(ax, "Data").get_offsets())[:, 0]
    assert fitted == pytest.approx(curve + shrunk(data)[data["g"]], abs=1e-6)
    assert "own effects" in words(ax)


def test_occupancy_shows_detection_frequencies(ax):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(100), 3)
    y = (rng.random(100) < 0.6)[g] * rng.binomial(1, 0.5, 300)
    fit = lk.fit("y ~ Bernoulli(p=z[g]*d); z[g] ~ Bernoulli(p=psi)", {"g": g, "y": y})
    fit.plot(ax)
    k, expected = drawn(ax, "Expected").get_data()
    psi, d = fit.estimates["psi"], fit.estimates["d"]
    chances = psi * stats.binom.pmf(k, 3, d) + (1 - psi) * (k == 0)
    assert expected == pytest.approx(100 * chances, abs=0.6)
    assert [bar.get_height() for bar in ax.patches] == [*np.bincount(y.reshape(-1, 3).sum(axis=1))]


def test_survival_with_a_frailty_is_marginal(ax):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    t = rng.exponential(1 / rng.gamma(2, 0.5, 40)[g])
    data = {"g": g, "t": np.minimum(t, 2), "e": 1 * (t < 2)}
    fit = lk.fit("Surv(t, e) ~ Exponential(rate=r*z[g]); z[g] ~ Gamma(shape=2, mean=1)", data)
    fit.plot(ax)
    r, (x, y) = fit.estimates["r"], drawn(ax, "Fitted survival, averaged over levels").get_data()
    assert y == pytest.approx((1 + r * x / 2) ** -2, abs=1e-6)
    x, ends = (band := drawn(ax, "95% Wald").get_paths()[0].vertices)[band[:, 0] > 0].T
    s, se = (1 + r * x / 2) ** -2, fit.se["r"] * x * (1 + r * x / 2) ** -3
    reach = np.abs(special.logit(ends) - special.logit(s))
    assert reach == pytest.approx(Z * se / (s * (1 - s)), rel=1e-4)


@pytest.mark.parametrize(
    ("count", "intervals", "named"), [(5, 5, 5), (300, 300, 0), (10_000, 400, 0)]
)
def test_effects(ax, count, intervals, named):
    data = balanced(count)
    lk.fit("y ~ Normal; mean ~ x + (1 | g)", data, fixed=KNOWN).plot(ax, "effects", level=0.9)
    assert ax.lines[0].get_xdata() == pytest.approx(np.sort(shrunk(data)), abs=1e-5)
    widths = [np.ptp(ends[:, 0]) for ends in ax.collections[0].get_segments()]
    assert widths == pytest.approx([2 * stats.norm.ppf(0.95) * np.sqrt(4 / 17)] * intervals)
    assert ("Intervals are drawn for 400" in words(ax)) == (intervals < count)
    if named:
        ticks = [int(tick.get_text()) for tick in ax.get_yticklabels()]
        assert ticks == [*np.argsort(shrunk(data))]
    else:
        assert f"{count:,} levels of g" in ax.get_ylabel()


def test_effects_with_no_spread_are_not_magnified(ax):
    data = {"g": [*"aabbcc"], "y": [1, 3, 0, 4, 2.5, 1.5]}
    lk.fit("y ~ Normal; mean ~ 1 + (1 | g)", data).plot(ax, "effects")
    assert ax.get_xlim() == pytest.approx((-1, 1))
    assert "spread is 0" in words(ax)


def test_levels_of_a_model_with_no_parameters(ax):
    data = balanced(5)
    lk.fit("y ~ Normal(mean=u[g], sd=1); u[g] ~ Normal(mean=0, sd=2)", data).plot(ax)
    heights = [ends[0, 1] for ends in drawn(ax, "Fitted for each g").get_segments()]
    assert heights == pytest.approx(16 / 17 * np.sort(data.groupby("g")["y"].mean()))


def test_effects_are_chosen_by_name_or_grouping():
    fit = lk.fit("y ~ Normal; mean ~ 1 + (1 | g) + (1 | x)", balanced(6))
    counts = [len(fit._panels(kind="effects", of=of)) for of in ((), "x", "mean.Intercept")]
    assert counts == [2, 1, 2]
    with pytest.raises(lk.ModelError, match="no latent variable or grouping 'h'"):
        fit.plot(kind="effects", of="h")
    with pytest.raises(lk.ModelError, match="no latent variables"):
        lk.fit("y ~ Normal", balanced(6)).plot(kind="effects")


def test_quantile_residuals_of_a_true_model_are_normal(ax):
    lk.fit("y ~ Normal; mean ~ x + (1 | g)", balanced(100)).plot(ax, "qq")
    assert stats.kstest(drawn(ax, "Residuals").get_ydata(), "norm").pvalue > 0.01


@pytest.mark.parametrize(("count", "listed"), [(6, True), (201, False)])
def test_reports_list_a_few_effects_and_draw_all(tmp_path, count, listed):
    fit = lk.fit("k ~ Poisson; log(mean) ~ x + (1 | g)", balanced(count))
    page = fit.report(tmp_path / "fit.html").read_text()
    assert "could not be made" not in page
    assert "mean.Intercept for each g, in order" in page
    assert "a report leaves them out" in page
    assert ("Std. dev." in page) == listed
    assert "Std. dev." in fit.summary(effects=True)._repr_html_()


@pytest.mark.parametrize("terms", ["x", "x + (1 | g)"])
def test_reports_of_reml_say_so(tmp_path, terms):
    data, model = balanced(12).assign(half=lambda d: d["g"] % 2), f"y ~ Normal; mean ~ {terms}"
    for result in (lk.fit(model, data, reml=True), lk.fit_groups(model, data, "half", reml=True)):
        page = lk.report(result, tmp_path / "page.html").read_text()
        assert "by restricted maximum likelihood (REML)" in page
        for wrong in ("by maximum likelihood", "Maximum-likelihood", "could not be made"):
            assert wrong not in page
