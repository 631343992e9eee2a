"""The tables of a fit on the command line. The counts are balanced, so totals give answers."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracle import normal_mean_interval
from pytest import approx
from scipy import optimize, special, stats

EXAMPLES = Path(__file__).parents[2] / "examples"
APHIDS, REMISSION = (pd.read_csv(EXAMPLES / f"{name}.csv") for name in ("aphids", "remission"))
COUNTS = APHIDS["aphids"]
CELLS = APHIDS.pivot_table("aphids", "variety", "spray", "sum")
FITTED = APHIDS.groupby(["variety", "spray"])["aphids"].transform("mean")
FIT = 'fit examples/aphids.csv "aphids ~ Poisson; log(mean) ~ variety*spray"'
EVERY_TABLE = "--terms --means spray --contrasts spray --goodness --correlation"
HEADINGS = ["Tests of terms", "Marginal means", "Contrasts", "Goodness of fit", "Correlations"]
LINE = 'fit line.csv "y ~ Normal(mean=a + b*x, sd=0.2)"'


def g_test(totals):
    return stats.power_divergence(totals, lambda_=0)


TERMS = [
    g_test(CELLS.sum(axis=1)).statistic,
    g_test(CELLS.sum(axis=0)).statistic,
    stats.chi2_contingency(CELLS, lambda_=0).statistic,
]


def csv(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_terms_as_csv(run):
    table = csv(run(f"{FIT} --terms --format csv"))
    assert list(table["term"]) == ["mean.variety", "mean.spray", "mean.variety:spray"]
    assert list(table["statistic"]) == approx(TERMS) and list(table["df"]) == [2, 1, 2]


def test_means_by_a_factor_and_at_chosen_levels(run):
    table = csv(run(f'{FIT} --means "spray | variety" --format csv'))
    assert table.pivot_table("estimate", "variety", "spray").to_numpy() == approx(CELLS / 8)
    table = csv(run(f"{FIT} --means spray --at variety=early,wild --format csv"))
    assert list(table["estimate"]) == approx(stats.gmean(CELLS.loc[["early", "wild"]] / 8))


def test_contrasts_with_an_adjustment(run):
    table = csv(run(f"{FIT} --contrasts variety --at spray=soap --adjust bonferroni --format csv"))
    pairs = [CELLS["soap"][label.split(" / ")].to_numpy() for label in table["contrast"]]
    assert list(table["contrast"]) == ["late / early", "wild / early", "wild / late"]
    assert list(table["estimate"]) == approx([one / two for one, two in pairs])
    assert list(table["adjusted"]) == approx([min(1, 3 * g_test(own).pvalue) for own in pairs])


def test_every_table_is_in_the_json(run):
    found = run(f"{FIT} {EVERY_TABLE} --pvalues --format json").json
    means = stats.gmean(CELLS / 8)
    assert [row["statistic"] for row in found["terms"]] == approx(TERMS)
    assert [row["estimate"] for row in found["means"]] == approx(means)
    assert [row["estimate"] for row in found["contrasts"]] == approx([means[1] / means[0]])
    pearson = np.sum((COUNTS - FITTED) ** 2 / FITTED)
    deviance = 2 * special.xlogy(COUNTS, COUNTS / FITTED).sum()
    assert [row["statistic"] for row in found["goodness"]] == approx([pearson, deviance])
    none, soap = CELLS.loc["early"]
    assert found["correlation"][0]["mean.spray[T.soap]"] == approx(-np.sqrt(soap / (none + soap)))
    pvalues = {row["name"]: row["pvalue"] for row in found["parameters"]}
    assert pvalues["mean.spray[T.soap]"] == approx(g_test([none, soap]).pvalue, rel=1e-4, abs=0)


def test_every_table_is_printed_and_reported_only_on_request(run):
    printed, plain = run(f"{FIT} {EVERY_TABLE} --report all.html").out, run(FIT).out
    for text in (printed, Path("all.html").read_text(encoding="utf-8")):
        assert all(words in text for words in [*HEADINGS, f"{TERMS[0]:.3f}", "soap / none"])
    assert not any(heading in plain for heading in HEADINGS)


def test_a_cluster_makes_every_table_robust(run):
    y = APHIDS.assign(bed=APHIDS.index % 16)
    y.to_csv("beds.csv", index=False)
    means = y.groupby("spray")["aphids"].transform("mean")
    scores = (y["aphids"] / means - 1) / 24 * np.where(y["spray"] == "soap", 1, -1)
    se = np.sqrt(np.sum(scores.groupby(y["bed"]).sum() ** 2) * 16 / 15)
    log_ratio = np.log(CELLS["soap"].sum() / CELLS["none"].sum())
    command = 'fit beds.csv "aphids ~ Poisson; log(mean) ~ spray" --cluster bed --format json'
    found = run(f"{command} --terms --contrasts spray --pvalues").json
    assert found["terms"][0]["statistic"] == approx((log_ratio / se) ** 2)
    assert found["contrasts"][0]["upper"] == approx(np.exp(log_ratio + stats.norm.ppf(0.975) * se))
    pvalue = approx(2 * stats.norm.sf(abs(log_ratio) / se), rel=1e-4, abs=0)
    assert found["parameters"][1]["pvalue"] == found["contrasts"][0]["pvalue"] == pvalue


def test_chi_square_is_in_the_json(run):
    x, y = pd.read_csv("line.csv").to_numpy().T
    value = np.sum((y - np.polyval(np.polyfit(x, y, 1), x)) ** 2) / 0.2**2
    expected = {"statistic": value, "df": 3, "pvalue": stats.chi2.sf(value, 3)}
    assert run(f"{LINE} --format json").json["chi_square"] == approx(expected)


def test_a_one_sided_limit(run):
    row = csv(run('fit examples/aphids.csv "aphids ~ Normal" --side upper --format csv')).iloc[0]
    upper = normal_mean_interval(COUNTS, stats.norm.ppf(0.95) ** 2)[1]
    assert (row["lower"], row["upper"]) == (-np.inf, approx(upper))


def test_lists_of_hazards_and_quantiles(run):
    events, weeks = REMISSION["relapsed"].sum(), REMISSION["weeks"].sum()
    command = 'fit examples/remission.csv "Surv(weeks, relapsed) ~ Exponential" --format csv'
    table = csv(run(f"{command} --hazard 5,10"))
    assert list(table["time"]) == [5, 10] and list(table["estimate"]) == approx(
        [events / weeks] * 2
    )
    cutoff = stats.norm.ppf(0.95) ** 2
    most = optimize.brentq(lambda r: 2 * events * (r - 1 - np.log(r)) - cutoff, 1, 3)
    table = csv(run(f"{command} --quantile 0.1,0.5 --side lower"))
    assert list(table["lower"]) == approx(stats.expon.ppf([0.1, 0.5]) * weeks / events / most)


def test_options_of_the_picture_reach_it(run):
    def drawn(options):
        assert run(f"{LINE} --plot line.svg {options}").status == 0
        return Path("line.svg").read_text(encoding="utf-8")

    plain, changed = drawn(""), drawn("--title 'Run 7' --no-band --pulls --residuals pearson")
    assert "Run 7" in changed and "Run 7" not in plain
    assert "95%" in plain and "95%" not in changed
    assert changed.count('id="axes_') == plain.count('id="axes_') + 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--terms --goodness --format csv", "CSV holds one table"),
        ("--at spray=soap", "no effect without --means or --contrasts"),
        ("--adjust fdr", "no effect without --contrasts"),
        ("--means sprey", "'spray'"),
        ("--means spray --at variety=tame", "'tame'"),
        ("--terms --by spray", "cannot be used with --by"),
        ("--quantile 0.1,x", "'x' is not a number"),
        ("--hazard 1 --quantile 0.2", "not allowed with"),
    ],
)
def test_mistakes_are_refused_in_a_line(run, options, words):
    result = run(f"{FIT} {options}")
    assert (result.status, result.out) == (2, "") and words in result.err
