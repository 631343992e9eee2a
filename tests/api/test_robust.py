"""All that a robust result shows is from the sandwich. statsmodels gives the right answers."""

import math
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from oracle import ends
from pytest import approx
from scipy import stats

import likelier as lk
from likelier.cli import main

_rng, SITE = np.random.default_rng(3), np.repeat(np.arange(40), 12)
DATA = pd.DataFrame({"site": SITE, "x": _rng.normal(size=40)[SITE], "z": _rng.normal(size=480)})
DATA["y"] = _rng.poisson(np.exp(2 + 0.1 * DATA["x"] + _rng.normal(0, 0.8, 40)[SITE]))
MODEL, NEW = "y ~ Poisson; log(mean) ~ x + z", pd.DataFrame({"x": [-1.0, 2.0], "z": 0.5})
Z = stats.norm.ppf(0.975)

_peer = smf.poisson("y ~ x + z", DATA)
_options = {"groups": SITE, "use_correction": False}
_clustered = _peer.fit(cov_type="cluster", cov_kwds=_options, disp=False, tol=1e-12)
BETA, COV = _clustered.params.to_numpy(), _clustered.cov_params().to_numpy() * 40 / 39
SE = np.sqrt(np.diag(COV))
PVALUE = 2 * stats.norm.sf(abs(BETA[1]) / SE[1])
RATIO = np.exp(BETA[1]) * (1 + Z * SE[1] * np.array([-1, 1]))


def band(x, z):
    design = np.column_stack([np.ones(len(x)), x, np.broadcast_to(z, len(x))])
    reach = Z * np.sqrt(np.einsum("ij,jk,ik->i", design, COV, design))
    return np.exp(design @ BETA)[:, None] * np.column_stack([1 - reach, 1 + reach])


@pytest.fixture(scope="module")
def fit():
    return lk.fit(MODEL, DATA)


def test_intervals_tests_and_predictions(fit):
    robust = fit.robust("site")
    assert ends(robust.interval("exp(mean.x)")) == approx(RATIO)
    assert robust.test("mean.x = 0").pvalue == approx(PVALUE)
    assert robust.test("mean.x = 0", "less").pvalue == approx(stats.norm.cdf(BETA[1] / SE[1]))
    both = robust.test("mean.x = 0, mean.z = 0, mean.x + mean.z = 0")
    assert (both.df, both.statistic) == (
        2,
        approx(BETA[1:] @ np.linalg.solve(COV[1:, 1:], BETA[1:])),
    )
    assert robust.predict(NEW)[["lower", "upper"]].to_numpy() == approx(band(NEW["x"], 0.5))
    assert fit.test("mean.x = 0").pvalue < PVALUE / 100


def test_a_summary_shows_nothing_else(fit):
    tests = ["mean.x = 0", fit.test("mean.x = 0")]
    asked = {"derive": "exp(mean.x)", "tests": tests, "predictions": fit.predict(NEW)}
    summary = fit.summary(cluster="site", **asked)
    assert [found.upper for found in summary.parameters] == approx(BETA + Z * SE)
    assert ends(summary.derived[0]) == approx(RATIO)
    assert [test.pvalue for test in summary.tests] == approx([PVALUE] * 2)
    assert summary.predictions[["lower", "upper"]].to_numpy() == approx(band(NEW["x"], 0.5))
    text = " ".join(str(summary).split())
    assert "Clusters 40, by site" in text
    assert not re.search("profile|Likelihood.ratio|times as likely|too narrow", text)
    assert math.isnan(summary.tests[0].likelihood_ratio)


def test_pictures_and_the_report(fit, tmp_path):
    summary = fit.summary(cluster="site")
    ax = summary.plot(Figure().add_subplot(), against="x")
    (shaded,) = (each for each in ax.collections if "sandwich" in each.get_label())
    x, y = shaded.get_paths()[0].vertices.T
    assert np.abs(band(x, DATA["z"].median()) - y[:, None]).min(axis=1) == approx(0, abs=1e-5)
    with pytest.raises(lk.ModelError, match="trusts the model's variance"):
        summary.plot(kind="profiles")
    page = fit.report(tmp_path / "fit.html", cluster="site", tests="mean.x = 0").read_text()
    assert "clustered by site (40 clusters)" in page
    assert not re.search("[Pp]rofile|ikelihood.ratio", page)


def test_the_command_line(tmp_path, capsys):
    DATA.to_csv(path := tmp_path / "data.csv", index=False)
    options = ["--cluster", "site", "--test", "mean.x = 0", "--format", "csv"]
    assert main(["fit", str(path), MODEL, *options]) == 0
    path.write_text(capsys.readouterr().out)
    table = pd.read_csv(path)
    assert (table["se"][:3].tolist(), table["pvalue"][3]) == (approx(SE), approx(PVALUE))


@pytest.mark.parametrize("options", [{"method": "rstar"}, {"test_method": "lr"}])
def test_a_method_that_cannot_be_robust_is_refused(fit, options):
    with pytest.raises(lk.ModelError, match="Wald"):
        fit.summary(robust=True, **options)


def test_an_interval_for_a_new_response_is_refused(fit):
    predictions = fit.predict(NEW, interval="prediction", simulations=99)
    with pytest.raises(lk.ModelError, match="cannot be robust"):
        fit.summary(robust=True, predictions=predictions)


def test_what_rests_on_one_cluster_has_no_robust_error():
    robust = lk.fit("y ~ Poisson(m[site])", DATA[SITE < 3]).robust("site")
    found, test = robust.interval("m[0]"), robust.test("m[0] = m[1]")
    assert np.isnan([found.se, found.lower, test.pvalue]).all()
    assert "too few clusters" in found.note and "more clusters" in test.note


@pytest.mark.parametrize(
    ("terms", "name"), [("factor(site) + z", "mean.factor(site)[T.1]"), ("first + z", "mean.first")]
)
def test_nor_has_what_rests_almost_on_one(terms, name):
    data = DATA.assign(first=SITE == 0)
    robust = lk.fit(f"y ~ Normal; mean ~ {terms}", data).robust("site")
    assert np.isnan([robust.se[name], robust.test(f"`{name}` = 0").pvalue]).all()
    assert robust.se["mean.z"] > 0


def test_what_rests_on_a_few_clusters_says_how_much_is_missed():
    robust = lk.fit("y ~ Normal(m[few], 1)", DATA.assign(few=1 * (SITE < 3))).robust("site")
    # The squared deviations of three means from their own mean hold two thirds of their variance.
    missed = f"by {1 - math.sqrt(2 / 3 * 40 / 39):.0%} or more"
    assert missed in robust.interval("m[1]").note and missed in robust.test("m[1] = 9").note
    assert not robust.interval("m[0]").note


def test_a_row_that_is_fitted_apart_has_no_robust_error_in_a_model_or_a_function():
    y, z, odd = DATA["y"].to_numpy(), DATA["z"].to_numpy(), np.arange(480) == 0
    model = lk.fit("y ~ Normal(a + b*z + c*odd, 9)", DATA.assign(odd=odd))
    start = dict.fromkeys("abc", 1.0)
    function = lk.fit_function(lambda a, b, c: (y - a - b * z - c * odd) ** 2, start, "deviance")
    peer = smf.ols("y ~ odd + z", DATA.assign(odd=odd)).fit(cov_type="HC0")
    for fit in (model, function):
        assert math.isnan(fit.robust().se["c"])
        assert fit.robust().se["b"] == approx(peer.bse["z"], rel=1e-5)


def test_more_equations_than_the_clusters_can_test():
    robust = lk.fit("y ~ Poisson; log(mean) ~ z + I(z^2)", DATA[SITE < 2]).robust("site")
    assert math.isnan(robust.test("mean.z = 0, `mean.I(z^2)` = 0").pvalue)
    assert 0 < robust.test("mean.z = 0").pvalue < 1


def test_few_clusters_get_a_note():
    summary = lk.fit(MODEL, DATA[SITE < 8]).summary(cluster="site")
    assert f"by {1 - Z / stats.t.ppf(0.975, 7):.0%} or more" in summary.notes[0]
