import json
import math
import pickle
import re

import pytest
from scipy import stats

import likelier as lk

Y = [2.1, 3.4, 1.9, 5.2, 4.4, 3.0]
MEAN = sum(Y) / len(Y)


@pytest.fixture(scope="module")
def fit():
    return lk.fit("y ~ Normal", {"y": Y})


def words(result):
    return " ".join(str(result).split())


STUDY = "y ~ Normal(mean=m, sd=1)", None, {"m": 0.5}, "m = 0"
RESULTS = {
    "fit": (lambda fit: fit, "3.3333"),
    "summary": (lambda fit: fit.summary(0.9, "wald", derive="2*mean"), "6.6667"),
    "interval": (lambda fit: fit.interval("mean"), "3.3333"),
    "test": (lambda fit: fit.test("mean = 3"), "do not reject mean = 3"),
    "profile": (lambda fit: fit.profile("mean"), "3.3333"),
    "region": (lambda fit: fit.region("mean", "sd", points=9), "3.3333"),
    "grid": (lambda fit: fit.likelihood.grid({"mean": [3, 3.25, 4]}), "3.25"),
    "robust": (lambda fit: fit.robust(), "3.3333"),
    "power": (lambda _: lk.power(*STUDY, n=16), f"{stats.ncx2.sf(3.841459, 1, 4):.4f}"),
    "size": (lambda _: lk.sample_size(*STUDY), "32 copies"),
}


@pytest.mark.parametrize(("make", "expected"), RESULTS.values(), ids=RESULTS)
def test_every_result_shows_itself(fit, make, expected):
    result = make(fit)
    assert expected in words(result)
    assert expected in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert repr(pickle.loads(pickle.dumps(result))) == str(result)


def test_a_fit_says_what_it_was_given():
    data = {"y": [1, 2, None, 9], "w": [2, 3, 1, 1], "site": list("aaab")}
    options = {"where": {"site": "a"}, "weights": "w", "fixed": {"sd": 2}}
    shown = words(lk.fit("y ~ Normal", data, **options))
    loglik = stats.norm.logpdf([1, 2], 1.6, 2) @ [2, 3]
    assert "Data columns y Parameters mean Fixed sd = 2 Filter site = a" in shown
    assert "2 rows (5 observations, weighted by w); 1 left out" in shown
    assert f"Log-likelihood {loglik:.4f} Deviance (-2 log-likelihood) {-2 * loglik:.4f}" in shown


def test_a_function_fit_has_no_rows():
    fit = lk.fit_function(lambda a: -((a - 2) ** 2) / 2, {"a": 0})
    assert re.search(r"a 2\.0+ 1\.0+ 0\.040+ 3\.960+ ", words(fit))
    assert (fit.to_dict()["nobs"], fit.to_dict()["data"]) == (None, None)


def test_a_set_with_gaps_shows_its_pieces():
    pieces = (-math.inf, -4.0), (1.0, math.inf)
    interval = lk.Interval("r", 3.0, 1.0, -math.inf, math.inf, pieces, 0.95, "profile")
    assert "-inf to -4.000 and 1.000 to inf" in words(interval)


def test_report(fit, tmp_path):
    path = fit.report(tmp_path / "a.html", level=0.9, derive="sd/mean", tests=["mean = 3"])
    page = path.read_text(encoding="utf-8")
    assert "fitted to 6 observations by maximum likelihood" in page
    assert "90% profile-likelihood confidence intervals" in page
    assert f"likelier {lk.__version__}" in page
    # The data, the Q-Q plot, three profiles, the region and the test, and nothing from outside.
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 7


def test_reports_of_tables(fit, tmp_path):
    groups = lk.fit_groups("y ~ Poisson", {"y": [1, 3, 8], "g": ["<b>", "<b>", "$x"]}, "g")
    page = lk.report(groups, tmp_path / "g.html").read_text(encoding="utf-8")
    assert "<td>&lt;b&gt;</td>" in page
    assert "to each group defined by g" in page
    table = lk.compare(fit, lk.fit("y ~ Exponential", {"y": Y}))
    aic = 2 - 2 * stats.expon.logpdf(Y, scale=MEAN).sum()
    assert f">{aic:.2f}<" in lk.report(table, tmp_path / "c.html").read_text(encoding="utf-8")
    with pytest.raises(lk.ModelError, match="no longer has"):
        lk.report(groups[["g", "estimate"]], tmp_path / "g.html")


@pytest.mark.parametrize("name", ["data.csv", "data.html"])
@pytest.mark.parametrize("linked", [False, True])
def test_a_report_never_replaces_the_data(tmp_path, name, linked):
    data, link = tmp_path / name, tmp_path / "link.html"
    data.write_text("y\n1\n2\n")
    link.symlink_to(data)
    with pytest.raises(lk.ModelError, match="holds the data"):
        lk.fit("y ~ Poisson", data).report(link if linked else data)
    assert data.read_text() == "y\n1\n2\n"


def test_a_sorted_comparison_keeps_each_model_with_its_numbers(fit, tmp_path):
    table = lk.compare(lk.fit("y ~ Exponential", {"y": Y}), fit).sort_values("aic")
    page = lk.report(table, tmp_path / "c.html").read_text(encoding="utf-8")
    assert "<dt>Model 1</dt><dd>y ~ Normal</dd>" in page


def test_every_public_name_loads():
    import likelier.render.digits  # noqa: F401

    assert all(callable(getattr(lk, name)) for name in lk.__all__)
