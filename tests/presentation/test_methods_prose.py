"""The methods paragraph says in words what was done, and nothing that was not."""

import html
import re

import numpy as np
import pytest
from presentation.reading import new_axes
from table_oracle import STUDY

import likelier as lk

COUNTS = "y ~ Poisson; log(mean) ~ a*b + x"


@pytest.fixture
def methods(tmp_path):
    def methods(model, data=STUDY, setting=None, **options):
        path = lk.fit(model, data, **(setting or {})).report(tmp_path / "report.html", **options)
        page = path.read_text(encoding="utf-8")
        words = html.unescape(re.sub("<[^>]+>", " ", page[page.rindex("Methods") :]))
        assert "~" not in words and "nan" not in words.split()
        return " ".join(words.split())

    return methods


def missing(text, *phrases):
    return [phrase for phrase in phrases if phrase not in text]


def test_the_family_link_terms_and_each_table(methods):
    text = methods(COUNTS, terms=True, means="a", contrasts="a", goodness=True, simulations=99)
    assert not missing(
        text,
        "150 observations by maximum likelihood",
        "Poisson distribution",
        "log of the parameter mean was linear in a, b, x and the a by b interaction",
        "95% profile-likelihood",
        "(type II), with likelihood-ratio tests",
        "Marginal means give equal weight",
        "Holm",
        "99 parametric bootstrap simulations",
    )
    assert not re.search("ensor|cluster|random|entry|missing", text)


def test_censoring_late_entry_and_clusters(methods):
    data = STUDY.assign(entry=0.3 * STUDY["copies"], died=STUDY["k"])
    model = "Surv(effort, died) ~ Truncated(Exponential, low=entry); log(rate) ~ b"
    text = methods(model, data, cluster="site", level=0.9)
    censored = f"Right-censored observations ({(data['died'] == 0).sum()} of 150)"
    assert not missing(text, censored, "Late entry", "by site (50 clusters)", "90% robust")
    assert not re.search("profile|type II|Holm|Goodness|Surv", text)


def test_each_kind_of_censoring_is_counted(methods):
    data = {"low": [None, None, 0.7, 1.1, 1, 2.9, 5], "high": [0.5, 0.5, 0.7, 1.1, 2, 2.9, None]}
    text = methods("Interval(low, high) ~ LogNormal", data)
    assert not missing(text, "log-normal", "2 left-censored", "1 right-", "1 interval-censored")


def test_random_effects_and_the_refit_of_reml(methods):
    text = methods("z ~ Normal; mean ~ b + (1 | site)", STUDY[:60], {"reml": True}, terms=True)
    assert not missing(
        text, "restricted", "random intercepts", "site (20 in all)", "full maximum likelihood"
    )


def test_the_rows_that_were_used_and_what_was_held(methods):
    data = STUDY.assign(x=STUDY["x"].mask(STUDY.index < 9))
    chosen = data[data["b"] == "v"]
    setting = {"where": {"b": "v"}, "weights": "copies", "fixed": {"mean.x": 0.25}}
    assert not missing(
        methods("y ~ Poisson; log(mean) ~ x + offset(log(effort))", data, setting),
        f"{chosen.dropna()['copies'].sum()} observations",
        f"{chosen['x'].isna().sum()} rows with missing values",
        "b = v",
        "its value of copies",
        "offset from effort",
        "mean.x = 0.25",
    )


def test_p_values_are_credited_to_the_test_that_made_them(methods):
    text = methods("z ~ Normal", pvalues=True, test_method="wald", side="upper")
    assert not missing(text, "one-sided profile-likelihood", "assessed with Wald tests")
    assert "likelihood-ratio" not in text


def test_a_table_of_contrasts_is_drawn_and_reported_on_its_own(tmp_path):
    table = lk.fit("y ~ Poisson; log(mean) ~ a", STUDY).contrasts("a")
    p, q, r = STUDY.groupby("a")["y"].mean()
    ax = lk.plot(table, new_axes())
    assert {tick.get_text() for tick in ax.get_yticklabels()} == {"q / p", "r / p", "r / q"}
    across = np.concatenate([np.ravel(line.get_xdata()) for line in ax.lines])
    assert all(np.isclose(across, value).any() for value in (1, q / p, r / p, r / q))
    page = lk.report(table, tmp_path / "contrasts.html").read_text(encoding="utf-8")
    assert not missing(page, "Ratios of the fitted mean", "Holm", "r / q")
