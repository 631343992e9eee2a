"""Tests of fit, and the notes that say a model does not fit. SciPy gives the right answers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import BEETLES
from pytest import approx
from scipy import special, stats
from table_oracle import STUDY, Peer, glm

import likelier as lk

X, ERROR = np.arange(11.0), np.linspace(0.1, 0.3, 11)
NOISE = np.random.default_rng(0).normal(0, ERROR)
STRAIGHT = pd.DataFrame({"x": X, "error": ERROR, "y": 1 + X + NOISE})
CURVED = STRAIGHT.assign(y=STRAIGHT["y"] + 0.1 * X**2)
LINE = "y ~ Normal(mean=a + b*x, sd=error)"


def chi_square(data):
    line = np.polyfit(data["x"], data["y"], 1, w=1 / data["error"])
    return np.sum(((data["y"] - np.polyval(line, data["x"])) / data["error"]) ** 2)


def misfit_notes(fit):
    return [note for note in fit.notes if "does not fit" in note]


def near(pvalue, simulations):
    return approx(pvalue, abs=3.5 * np.sqrt(pvalue * (1 - pvalue) / simulations) + 1 / simulations)


@pytest.mark.parametrize("data", [STRAIGHT, CURVED], ids=["straight", "curved"])
def test_known_errors_give_the_chi_square_test_in_the_table_and_the_summary(data):
    fit, value = lk.fit(LINE, data), chi_square(data)
    expected = {"statistic": value, "df": 9, "pvalue": stats.chi2.sf(value, 9)}
    table = fit.goodness(simulations=19)[list(expected)]
    for found in (table.loc["pearson"], table.loc["deviance"], fit.to_dict()["chi_square"]):
        assert dict(found) == approx(expected, rel=1e-6, abs=0)
    (line,) = (line for line in str(fit).splitlines() if line.startswith("Chi-square"))
    assert float(line.split()[1]) == approx(value, rel=1e-3) and "on 9 df" in line


def test_only_a_clearly_bad_chi_square_gets_a_note_in_one_fit_or_in_groups():
    words = f"chi-square is {chi_square(CURVED):.1f} on 9 df"
    (note,) = misfit_notes(lk.fit(LINE, CURVED))
    assert words in note and not misfit_notes(lk.fit(LINE, STRAIGHT))
    both = pd.concat([STRAIGHT.assign(run="good"), CURVED.assign(run="bad")])
    notes = lk.fit_groups(LINE, both, "run").groupby("run")["note"].first()
    assert words in notes["bad"] and notes["good"] == ""


def test_an_outside_measurement_adds_one_term_and_one_degree_of_freedom():
    columns = np.vstack([np.column_stack([1 / ERROR, X / ERROR]), [0, 1 / 0.01]])
    (value,) = np.linalg.lstsq(columns, [*STRAIGHT["y"] / ERROR, 1.02 / 0.01])[1]
    found = lk.fit(f"{LINE}; 1.02 ~ Normal(b, 0.01)", STRAIGHT).to_dict()["chi_square"]
    assert (found["statistic"], found["df"]) == (approx(value), 10)


def test_an_estimated_spread_leaves_no_chi_square():
    fit = lk.fit("y ~ Normal(mean=a + b*x, sd=k*error)", CURVED)
    assert fit.to_dict()["chi_square"] is None and "Chi-square" not in str(fit)
    assert list(fit.goodness(simulations=19).index) == ["anderson-darling"]


def test_large_counts_have_the_chi_square_distribution():
    data = STUDY.assign(y=np.random.default_rng(1).poisson(400 * np.exp(0.1 * STUDY["x"])))
    peer = Peer(data, "y", ["a", "x"]).fit
    table = lk.fit("y ~ Poisson; log(mean) ~ a + x", data).goodness()
    assert list(table.index) == ["pearson", "deviance"] and list(table["df"]) == [146, 146]
    assert list(table["statistic"]) == approx([peer.pearson_chi2, peer.deviance])
    assert list(table["pvalue"]) == approx(stats.chi2.sf([peer.pearson_chi2, peer.deviance], 146))


def test_single_trials_are_pooled_and_weights_count_as_rows():
    dose, exposed, killed = BEETLES.values()
    outcomes = np.column_stack([killed, exposed - killed])
    peer = glm(outcomes, sm.add_constant(dose), sm.families.Binomial())
    tally = pd.DataFrame({"dose": dose.repeat(2), "dead": [1, 0] * 8, "n": outcomes.ravel()})
    single = "dead ~ Bernoulli; logit(p) ~ dose"
    for fit in (
        lk.fit("killed ~ Binomial(n=exposed); logit(p) ~ dose", BEETLES),
        lk.fit(single, tally, weights="n"),
        lk.fit(single, tally.loc[tally.index.repeat(tally["n"])]),
    ):
        table = fit.goodness(simulations=19)
        assert list(table["statistic"]) == approx([peer.pearson_chi2, peer.deviance])
        assert list(table["df"]) == [6, 6]


def test_the_deviance_of_trials_with_no_replicates_has_no_p_value():
    row = lk.fit("k ~ Bernoulli; logit(p) ~ x", STUDY).goodness(simulations=19).loc["deviance"]
    assert np.isnan(row["pvalue"]) and "single trials" in row["note"]


def test_a_saturated_model_has_no_p_value():
    table = lk.fit("y ~ Poisson; log(mean) ~ a", {"a": list("pqr"), "y": [30, 40, 50]}).goodness()
    assert list(table["statistic"]) == approx([0, 0], abs=1e-8)
    assert table["pvalue"].isna().all() and table["note"].str.contains("must fit").all()


def test_sparse_counts_get_the_p_value_of_a_parametric_bootstrap():
    def statistics(y):
        mean = y.mean(axis=-1, keepdims=True)
        return np.sum((y - mean) ** 2 / mean, -1), 2 * np.sum(special.xlogy(y, y / mean), -1)

    y = np.repeat([0, 1, 2, 3], [150, 38, 10, 2])
    simulated = statistics(np.random.default_rng(0).poisson(y.mean(), (20_000, len(y))))
    table = lk.fit("y ~ Poisson", {"y": y}).goodness(simulations=1999)
    for row, value, others in zip(table.itertuples(), statistics(y), simulated, strict=True):
        assert row.statistic == approx(value)
        assert row.pvalue == near(np.mean(others >= value), 1999)


def test_anderson_darling_allows_for_the_estimated_mean_and_sd():
    y = np.random.default_rng(3).gamma(8, size=60)
    known = {"loc": y.mean(), "scale": y.std()}
    statistic = stats.goodness_of_fit(stats.norm, y, known_params=known, n_mc_samples=1).statistic
    peer = stats.goodness_of_fit(stats.norm, y, n_mc_samples=19_999, random_state=0)
    row = lk.fit("y ~ Normal", {"y": y}).goodness(simulations=1999).iloc[0]
    assert row["statistic"] == approx(statistic) and row["pvalue"] == near(peer.pvalue, 1999)


def censored(times, ends):
    return {"t": np.minimum(times, ends), "event": times < ends}


TRUE_MODELS = {
    # The chi-square distribution would reject nearly all of these by their deviance.
    "y ~ Poisson": lambda rng: {"y": rng.poisson(1.3, 600)},
    "y ~ Gumbel": lambda rng: {"y": rng.gumbel(size=25)},
    "Surv(t, event) ~ Exponential": lambda rng: censored(*rng.exponential(size=(2, 40))),
}


@pytest.mark.parametrize("model", TRUE_MODELS)
def test_p_values_of_a_true_model_are_uniform(model):
    rng, count = np.random.default_rng(0), 100
    fits = (lk.fit(model, TRUE_MODELS[model](rng)) for _ in range(count))
    pvalues = np.array([f.goodness(simulations=19, seed=k)["pvalue"] for k, f in enumerate(fits)])
    assert np.sum(pvalues <= 0.1, axis=0).max() <= stats.binom.isf(0.001, count, 0.1)
    assert pvalues.mean(axis=0) == approx(0.525, abs=3.5 / np.sqrt(12 * count))


def test_a_seed_repeats_the_p_value_and_another_does_not():
    fit = lk.fit("z ~ Logistic", STUDY)
    first, again, other = (
        fit.goodness(simulations=499, seed=s)["pvalue"].iloc[0] for s in (1, 1, 2)
    )
    assert first == again != other


def test_the_wrong_distribution_gets_a_note_and_the_right_one_does_not():
    data = {"y": np.random.default_rng(0).lognormal(size=200)}
    (note,) = misfit_notes(lk.fit("y ~ Normal", data))
    assert "Anderson-Darling" in note and not misfit_notes(lk.fit("y ~ LogNormal", data))


RARE_EVENTS = {
    "Surv(t, event) ~ Exponential": lambda rng: censored(rng.exponential(size=3000), 0.005),
    "y ~ NegativeBinomial": lambda rng: {"y": rng.negative_binomial(0.01, 0.5, 3000)},
    "y ~ Hurdle(LogNormal)": lambda rng: {
        "y": rng.lognormal(size=3000) * (rng.random(3000) < 0.01)
    },
}


@pytest.mark.parametrize("model", RARE_EVENTS)
def test_a_true_model_of_rare_events_is_not_said_to_be_wrong(model):
    assert not misfit_notes(lk.fit(model, RARE_EVENTS[model](np.random.default_rng(0))))


def test_a_steeply_rising_hazard_is_seen_although_most_times_are_censored():
    data = censored(np.random.default_rng(0).weibull(4, 3000), 0.35)
    table = lk.fit("Surv(t, event) ~ Exponential", data).goodness(simulations=99)
    assert table["pvalue"].iloc[0] <= 0.02


def test_one_value_that_was_rounded_to_the_edge_of_the_support_is_no_misfit():
    fit = lk.fit("y ~ Exponential", {"y": stats.expon.ppf(np.arange(200) / 200)})
    assert not misfit_notes(fit) and fit.goodness(simulations=99)["pvalue"].iloc[0] > 0.1


def test_counts_that_scatter_far_too_little_do_not_pass_without_a_word():
    table = lk.fit("y ~ Geometric", STUDY).goodness(simulations=199)
    assert table["pvalue"].min() < 0.02 or table["note"].str.contains("less").any()


def test_residuals_line_up_with_the_rows_of_the_data():
    data = STUDY.assign(z=STUDY["z"].mask(STUDY.index % 7 == 0)).sample(frac=1, random_state=0)
    used = data["z"].where(data["a"] != "q")
    expected = (used - used.groupby(data["b"]).transform("mean")).to_numpy()
    fit = lk.fit("z ~ Normal; mean ~ b", data, where={"a": ["p", "r"]})
    assert fit.residuals() == approx(expected, nan_ok=True)
    standard = expected / np.nanstd(expected)
    for kind in ("pearson", "quantile"):
        assert fit.residuals(kind) == approx(standard, nan_ok=True, abs=1e-6)
