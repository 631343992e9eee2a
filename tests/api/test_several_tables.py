"""Several tables in one likelihood, against likelihoods written with SciPy."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import end, maximum, normal_loglik
from scipy import stats

import likelier as lk

RNG = np.random.default_rng(7)
A = pd.DataFrame({"x": RNG.uniform(1, 5, 20), "g": np.resize(["a", "b"], 20)})
A["y"] = 2 + np.log(A["x"]) + 0.3 * RNG.normal(size=20)
# The same names, with values that would not do in the first table.
B = pd.DataFrame({"x": np.linspace(-4, 4, 9), "g": np.resize(["b", "c", "d"], 9)})
B["z"] = 1 + 0.5 * B["x"] + 0.3 * RNG.normal(size=9)
MODEL = "y ~ Normal(m1, s); z ~ Normal(m2, s); m1 ~ log(x) + g; m2 ~ x + g"
DESIGNS = [
    np.column_stack([x, pd.get_dummies(table["g"])]).astype(float)
    for x, table in ((np.log(A["x"]), A), (B["x"], B))
]
FITTED = [d @ np.linalg.lstsq(d, y)[0] for d, y in zip(DESIGNS, (A["y"], B["z"]), strict=True)]
RESIDUALS = np.concatenate([A["y"] - FITTED[0], B["z"] - FITTED[1]])


@pytest.fixture(scope="module")
def fit():
    return lk.fit(MODEL, [A, B])


def test_tables_share_a_parameter_and_keep_their_own_levels(fit):
    assert (fit.status, fit.nobs, fit.nparams) == ("ok", 29, 8)
    assert fit.loglik == pytest.approx(normal_loglik(RESIDUALS))
    assert {"m1.g[T.b]", "m2.g[T.c]", "m2.g[T.d]"} < set(fit.estimates)
    assert pickle.loads(pickle.dumps(fit)).loglik == pytest.approx(fit.loglik)
    assert lk.fit(MODEL, (B, A)).loglik == pytest.approx(fit.loglik)


def test_reml_counts_the_coefficients_of_both_tables():
    found = lk.fit(MODEL, [A, B], reml=True)
    assert found.estimates["s"] == pytest.approx(math.sqrt(RESIDUALS @ RESIDUALS / 22))


def test_results_by_row_are_of_the_responses_own_table(fit):
    assert fit.residuals(response="z") == pytest.approx(RESIDUALS[20:])
    assert fit.predict(response="y")["estimate"].to_numpy() == pytest.approx(FITTED[0])
    assert fit.distribution(2, response="z").mean == pytest.approx(FITTED[1][2])
    means = fit.means("g", what="m2")
    assert list(means["g"]) == ["b", "c", "d"]
    assert means["estimate"].mean() == pytest.approx(B["z"].mean())


def test_a_missing_cell_costs_only_the_observations_that_use_it():
    first = {"y": [1.0, None, 2.5, 4.0], "k": [None, 3, 1, 2], "x": [1, 2, None, 4]}
    found = lk.fit("y ~ Normal(b*x, 1); k ~ Poisson; z ~ Normal(b, 1)", [first, {"z": [2, None]}])
    assert dict(found.estimates) == pytest.approx({"b": (1 + 16 + 2) / (1 + 16 + 1), "mean": 2})
    counts = [(t["rows_used"], t["rows_left_out"]) for t in found.to_dict()["data"]["tables"]]
    assert counts == [(2, 2), (3, 1), (1, 1)]
    assert "k in table 1: 3 rows; 1 left out" in str(found)
    assert np.isnan(found.residuals(response="k")).tolist() == [True, False, False, False]


def test_a_column_that_a_table_does_not_use_may_hold_anything():
    found = lk.fit("y ~ Normal(b*x, 1); z ~ Poisson", [A, {"z": [1, 3], "x": ["north", "south"]}])
    assert found.estimates["b"] == pytest.approx(A["x"] @ A["y"] / (A["x"] @ A["x"]))


def test_an_index_that_both_tables_use_has_the_levels_of_both():
    found = lk.fit("y ~ Normal(m[g], 1); z ~ Normal(m[g], 1)", [A, B])
    wanted = pd.concat([A["y"], B["z"]]).groupby(pd.concat([A["g"], B["g"]]).to_numpy()).mean()
    assert dict(found.estimates) == pytest.approx({f"m[{g}]": v for g, v in wanted.items()})


def test_weights_and_filters_apply_to_the_tables_that_have_their_columns():
    tally = {"k": [0, 1, 2, 9], "n": [3, 2, 1, 5], "site": list("aaab")}
    model = "k ~ Poisson(m); j ~ Poisson(m)"
    found = lk.fit(model, [tally, {"j": [4, 2]}], weights="n", where={"site": "a"})
    assert (found.nobs, found.estimates["m"]) == (8, pytest.approx(10 / 8))


def test_an_on_off_count_has_li_and_mas_significance():
    on, off, ratio = 18, 40, 0.2
    tables = [{"on": on}, {"off": off, "ratio": ratio}]
    found = lk.fit("on ~ Poisson(s + b); off ~ Poisson(b/ratio)", tables)
    total = on + off
    wanted = on * math.log((1 + ratio) / ratio * on / total) + off * math.log(
        (1 + ratio) * off / total
    )
    assert found.test("s = 0").statistic == pytest.approx(2 * wanted)
    # One row has no replicates, so the sandwich must not take its variance for 0.
    assert found.robust().se["s"] == pytest.approx(math.sqrt(on + ratio**2 * off), rel=1e-4)


def test_an_extended_likelihood_with_a_calibration():
    rng = np.random.default_rng(0)
    mass = np.append(rng.normal(5, 0.2, 25), rng.uniform(0, 10, 150))
    line = rng.normal(0, 0.2, 12)
    model = """
        mass ~ Mixture(Normal(5, width), Uniform(0, 10), weight=s/(s + b))
        events ~ Poisson(s + b)
        line ~ Normal(0, width)
    """
    found = lk.fit(model, [{"mass": mass}, {"events": len(mass)}, {"line": line}])

    def loglik(s, b, width):
        rate = s * stats.norm.pdf(mass, 5, width) + b / 10
        extended = np.log(rate).sum() - s - b - math.lgamma(len(mass) + 1)
        return extended + stats.norm.logpdf(line, 0, width).sum()

    top, (s, b, width) = maximum(loglik, [25, 150, 0.2])
    assert found.loglik == pytest.approx(top)
    upper = end(loglik, top, (s, s + 30), [b, width])
    assert found.interval("s").upper == pytest.approx(upper, rel=1e-5)


def test_a_short_table_beside_a_long_one_gets_its_own_starts():
    rng = np.random.default_rng(0)
    x = np.arange(8.0)
    z, y = 1e4 * np.exp(-0.3 * x) + rng.normal(size=8), rng.normal(size=30_000)
    found = lk.fit("y ~ Normal(0, s); z ~ Normal(a*exp(-k*x), s)", [{"y": y}, {"x": x, "z": z}])
    _, (a, k) = maximum(lambda a, k: -((z - a * np.exp(-k * x)) ** 2), [1e4, 0.3])
    assert (found.estimates["a"], found.estimates["k"]) == pytest.approx((a, k), rel=1e-5)


EFFECTS = RNG.normal(size=10)
SITES, PLOTS = np.arange(7).repeat(4), np.arange(3, 10).repeat(3)
COUNTS = {"site": SITES, "k": RNG.poisson(np.exp(1 + EFFECTS[SITES]))}
SIZES = {"site": PLOTS, "z": EFFECTS[PLOTS] + 0.5 * RNG.normal(size=21)}


def test_a_latent_variable_is_shared_between_tables():
    model = "k ~ Poisson(exp(a + u[site])); z ~ Normal(u[site], s); u[site] ~ Normal(0, t)"
    found = lk.fit(model, [COUNTS, SIZES])
    a, t, s = (found.estimates[name] for name in "ats")
    u = np.linspace(-8, 8, 4001)[:, None] * t
    logs = [
        stats.poisson.logpmf(COUNTS["k"][site == SITES], np.exp(a + u)).sum(axis=1)
        + stats.norm.logpdf(SIZES["z"][site == PLOTS], u, s).sum(axis=1)
        for site in range(10)
    ]
    wanted = np.log(np.trapezoid(np.exp(logs) * stats.norm.pdf(u[:, 0], 0, t), u[:, 0])).sum()
    assert (found.integration, found.loglik) == ("exact", pytest.approx(wanted))
    assert len(found.effects()) == 10


@pytest.mark.parametrize("second", ["z ~ Normal(m2)", "z ~ Normal(m2); m2 ~ (1 | plot)"])
def test_tables_that_share_nothing_add_their_likelihoods(second):
    first, sizes = "k ~ Poisson(m1); log(m1) ~ (1 | site)", SIZES | {"plot": PLOTS + 100}
    together = lk.fit(f"{first}; {second}", [COUNTS, sizes])
    apart = lk.fit(first, COUNTS), lk.fit(second, sizes)
    assert (together.integration, together.loglik) == (
        "exact",
        pytest.approx(sum(f.loglik for f in apart)),
    )
    assert (together.effects()["group"] == "site").sum() == 7


def test_simulation_gives_a_table_for_each(fit):
    made = fit.simulate(seed=0)
    assert [len(table) for table in made] == [20, 9]
    assert made[1]["x"].to_numpy() == pytest.approx(B["x"])
    assert made[1]["z"].to_numpy() == pytest.approx(FITTED[1], abs=4 * fit.estimates["s"])
    assert lk.fit(MODEL, made).nobs == 29


def test_the_bootstrap_of_two_variances_is_the_exact_test():
    y, z = A["y"].to_numpy(), B["z"].to_numpy()[3:7]
    found = lk.fit("y ~ Normal(m1, s1); z ~ Normal(m2, s2)", [{"y": y}, {"z": z}])
    wanted = stats.f.sf(z.var(ddof=1) / y.var(ddof=1), 3, 19)
    test = found.test("s2 = s1", alternative="greater", method="bootstrap")
    assert test.pvalue == pytest.approx(wanted, abs=0.04)


def test_each_group_takes_its_own_rows_and_all_of_a_table_with_no_groups():
    blank = {"z": [1.0, 2.0, 3.0]}
    table = lk.fit_groups("y ~ Normal(m, 1); z ~ Normal(m, 1)", [A, blank], "g")
    wanted = (A.groupby("g")["y"].sum() + 6) / 13
    assert table["estimate"].to_numpy() == pytest.approx(wanted)
    assert list(table["nobs"]) == [13, 13]


@pytest.mark.parametrize(
    ("model", "tables", "words"),
    [
        ("y ~ Normal; z ~ Normal", [A, B.assign(y=1)], "y is in table 1 and table 2"),
        ("y ~ Normal", [A, B], "no response in table 2"),
        ("y ~ Normal(mean=z); z ~ Normal", [A, B], "z, which is a column of table 2 only"),
        ("y - z ~ Normal", [A, B], "No one table holds all of y and z"),
        ("y ~ Normal; z ~ Gamma", [A, B], r"not in rows? 1\b.* of table 2"),
        ("y ~ Normal; z ~ Normal; mean2 ~ log(x)", [A, B], "rows 1, 2, 3, 4 and 5 of table 2"),
        ("y ~ Normal", [{"y": 1}, {"y": 2}], "pandas.DataFrame"),
    ],
)
def test_refusals_name_the_tables(model, tables, words):
    with pytest.raises(lk.LikelierError, match=words):
        lk.fit(model, tables)


@pytest.mark.parametrize(
    "mean", ["{m} ~ scale(x)", "{m} = a{m} + b{m}*(x - mean(x))", "{m} = b{m}*max(x - c{m}, 0)"]
)
def test_a_column_of_the_same_name_on_another_scale_changes_nothing(mean):
    tables = [A, B.assign(x=1e9 * B["x"])]
    models = [f"{y} ~ Normal({m}, s{m}); {mean.format(m=m)}" for y, m in (("y", "u"), ("z", "v"))]
    apart = [lk.fit(*pair).estimates for pair in zip(models, tables, strict=True)]
    together = lk.fit("; ".join(models), tables).estimates
    assert dict(together) == pytest.approx({**apart[0], **apart[1]}, rel=1e-5)


def test_a_level_that_two_tables_spell_differently_is_refused():
    tables = [{"g": ["TRUE", "FALSE"], "y": [1, 2]}, {"g": [True, False], "z": [1, 4]}]
    with pytest.raises(lk.DataError, match="Spell them alike"):
        lk.fit("y ~ Normal(m[g], 1); z ~ Normal(m[g], 1)", tables)
