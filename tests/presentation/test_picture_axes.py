"""What `against` puts on the horizontal axis: a factor, or a name that the model defines."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from presentation.reading import drawn, legend, new_axes, outline, points, remarks, ticks
from pytest import approx
from scipy import stats

import likelier as lk

Z = stats.norm.ppf(0.975)
CELLS = pd.DataFrame(itertools.product("mf", "pqr", "uv", (1, 2)), columns=[*"sat", "copy"])
CELLS = CELLS.assign(y=stats.norm.rvs(size=24, random_state=0)).query("s + a + t != 'mrv'")
MEANS = CELLS.pivot_table("y", ["t", "s"], "a")
DOSE = np.array([0.01, 0.1, 1, 10, 100, 1000] * 2)
CURVED = {"dose": DOSE, "w": np.arange(12.0), "y": np.log10(DOSE) + np.sin(np.arange(12))}


@pytest.fixture(scope="module")
def factorial():
    return lk.fit("y ~ Normal(mean=m[s, a, t], sd=1)", CELLS)


def means(ax):
    return np.array([line.get_ydata() for line in ax.lines if len(line.get_xdata())])


@pytest.mark.parametrize("given", [1, 2])
def test_factors_take_the_axis_the_colours_and_the_facets(factorial, given):
    axes = factorial.plot(Figure().subplots(given))
    assert (legend(axes[0]), axes[1].get_legend()) == ("s = f | s = m", None)
    assert axes[0].get_ylim() == axes[1].get_ylim()
    for ax, t in zip(axes, "uv", strict=True):
        assert (ticks(ax), ax.get_xlabel(), ax.texts[0].get_text()) == ([*"pqr"], "a", f"t = {t}")
        expected = MEANS.loc[t].to_numpy()
        assert means(ax) == approx(expected, nan_ok=True)
        ends = np.array([e[:, 1] for bars in ax.collections[1::2] for e in bars.get_segments()])
        assert ends == approx(expected[~np.isnan(expected), None] + np.array([-Z, Z]) / np.sqrt(2))
        data = np.concatenate([each.get_offsets()[:, 1] for each in ax.collections[::2]])
        assert sorted(data) == sorted(CELLS["y"][CELLS["t"] == t])


def test_against_chooses_the_factor_on_the_axis(factorial):
    first, _ = factorial.plot(new_axes(), against="t")
    assert (ticks(first), legend(first)) == (["u", "v"], "a = p | a = q | a = r")
    assert means(first) == approx(MEANS.xs("f", level="s").to_numpy().T)


def test_against_a_factor_holds_numbers_at_their_medians():
    data = pd.DataFrame(CURVED).assign(g=list("aabbcc") * 2)
    ax = lk.fit("y ~ Normal; mean ~ g + w", data).plot(new_axes(), against="g")
    *levels, slope = np.linalg.lstsq(np.c_[pd.get_dummies(data["g"]), data["w"]], data["y"])[0]
    assert drawn(ax, "Fitted mean").get_ydata() == approx(np.array(levels) + 5.5 * slope)
    assert "median of w" in remarks(ax)


def test_too_many_levels():
    fit = lk.fit("y ~ Normal(m[g], 1)", {"y": np.arange(50.0), "g": np.arange(50)})
    assert fit.plot(new_axes()).get_xlabel() == "Fitted mean"
    with pytest.raises(lk.ModelError, match="too many levels of g"):
        fit.plot(new_axes(), against="g")


@pytest.mark.parametrize("name", ["x", "log10(dose)"])
def test_a_defined_name_is_the_axis(name):
    ax = lk.fit("y ~ Normal(a + b*x, 1); x = log10(dose)", CURVED).plot(new_axes(), against=name)
    x, line = np.log10(DOSE), np.poly1d(np.polyfit(np.log10(DOSE), CURVED["y"], 1))
    assert (ax.get_xlabel(), points(ax, "Data")[0]) == (name, approx(x))
    at, curve = ax.lines[0].get_data()
    assert curve == approx(line(at))
    assert (at[0], at[-1], np.diff(at).max() < 0.02) == (approx(-2), approx(3), True)
    at, ends = outline(drawn(ax, "95%")).T
    assert abs(ends - line(at)) == approx(Z * np.sqrt(1 / 12 + (at - 0.5) ** 2 / (12 * x.var())))


@pytest.mark.parametrize("index", ["eta = a + b*log(dose) + c*w", "eta ~ log(dose) + w"])
def test_an_index_of_several_columns_is_the_axis(index):
    fit = lk.fit(f"y ~ Normal(mean=exp(eta) - 3); {index}", CURVED)
    ax = fit.plot(new_axes(), against="eta")
    a, b, c = (value for name, value in fit.estimates.items() if name != "sd")
    eta, (at, curve) = a + b * np.log(DOSE) + c * CURVED["w"], ax.lines[0].get_data()
    assert points(ax, "Data")[0] == approx(eta)
    assert (curve, at[[0, -1]]) == (approx(np.exp(at) - 3), approx([eta.min(), eta.max()]))
    assert "No band" in remarks(ax)


def test_a_name_that_does_not_decide_the_fit_gets_no_curve():
    fit = lk.fit("y ~ Normal; mean ~ r + w; r = log(dose) + w", CURVED)
    ax, design = fit.plot(new_axes(), against="r"), np.c_[np.ones(12), np.log(DOSE), CURVED["w"]]
    expected = design @ [0, 1, 1], design @ np.linalg.lstsq(design, CURVED["y"])[0]
    assert points(ax, "Fitted mean of each row") == approx(np.array(expected))


@pytest.mark.parametrize(
    ("against", "said"),
    [
        ("doze", "neither a column nor a name.*dose"),
        ("w", "not a predictor of y.*residuals"),
        ("b", "same in every row"),
        (["dose"], "one name"),
    ],
)
def test_what_cannot_be_an_axis(against, said):
    with pytest.raises(lk.ModelError, match=said):
        lk.fit("y ~ Normal(a + b*x); x = log10(dose)", CURVED).plot(new_axes(), against=against)
