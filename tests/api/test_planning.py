import dataclasses
import math
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import integrate, optimize, special, stats

import likelier as lk

ARMS = ("y ~ Bernoulli(p[arm])", {"arm": ["a", "b"]}, {"p[a]": 0.2, "p[b]": 0.4}, "p[a] = p[b]")
CRITICAL = stats.chi2.ppf(0.95, 1)


def divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def exact_power(n):
    a, b = np.meshgrid(*[np.arange(n + 1)] * 2)
    pooled = (a + b) / (2 * n)
    statistic = 2 * n * (divergence(a / n, pooled) + divergence(b / n, pooled))
    return (stats.binom.pmf(a, n, 0.2) * stats.binom.pmf(b, n, 0.4))[statistic > CRITICAL].sum()


def test_two_proportions_by_the_noncentral_chi_square():
    each = 2 * (divergence(0.2, 0.3) + divergence(0.4, 0.3))
    assert lk.power(*ARMS, n=50).power == approx(stats.ncx2.sf(CRITICAL, 1, 50 * each))
    size = lk.sample_size(*ARMS)
    assert (size.n, size.nobs, round(size.n_exact, 1)) == (82, 164, 81.2)
    assert stats.ncx2.sf(CRITICAL, 1, size.n_exact * each) == approx(0.8)


def test_two_proportions_by_simulation():
    found = lk.power(*ARMS, n=80, method="simulation", simulations=10_000)
    assert round(exact_power(80), 4) == 0.8016
    assert found.se == approx(math.sqrt(0.16 / 10_000), rel=0.03)
    assert found.power == approx(exact_power(80), abs=3 * found.se)
    assert exact_power(lk.sample_size(*ARMS, method="simulation").n) == approx(0.8, abs=0.025)


def test_a_continuous_response_with_a_nuisance_parameter_and_one_side():
    study = "y ~ Normal", None, {"mean": 1, "sd": 2}, "mean = 0"
    shift = math.sqrt(30 * math.log(1.25))
    found = [
        lk.power(*study, n=30, alternative=side, alpha=0.01).power for side in ("greater", "less")
    ]
    assert found == approx(stats.norm.cdf(np.array([shift, -shift]) + stats.norm.ppf(0.01)))


def test_several_responses_and_several_equations():
    found = lk.power(
        "a ~ Poisson(m); b ~ Normal(c, 1)", None, {"m": 3, "c": 0.5}, "m = 2, c = 0", n=9
    )
    noncentrality = 9 * (2 * (3 * math.log(1.5) - 1) + 0.25)
    assert (found.df, found.power) == (
        2,
        approx(stats.ncx2.sf(stats.chi2.ppf(0.95, 2), 2, noncentrality)),
    )


def test_under_the_null_power_is_alpha_and_no_size_is_enough():
    study = (*ARMS[:2], {"p": 0.3}, ARMS[3])
    assert lk.power(*study, n=100).power == approx(0.05)
    with pytest.raises(lk.ModelError, match="no study is large enough"):
        lk.sample_size(*study)


def test_the_truth_must_be_complete():
    with pytest.raises(lk.ModelError, match=r"needs a value for p\[b\]"):
        lk.power(*ARMS[:2], {"p[a]": 0.2}, ARMS[3])


def test_an_estimate_at_the_edge_of_the_support_is_tested_as_a_fit_would_test_it():
    study = "y ~ Uniform(0, b)", None, {"b": 8}, "b = 8.2"
    found = lk.power(*study, n=40, method="simulation")
    assert (found.df, found.power) == (2, approx(0.05 * (8.2 / 8) ** 40, abs=3 * found.se))
    with pytest.raises(lk.ModelError, match="does not hold"):
        lk.power(*study, n=40)


def test_one_row_is_design_enough_for_a_shape_that_few_rows_cannot_fit():
    y = stats.genextreme.ppf(special.ndtr(z := np.linspace(-7, 7, 801)), -0.1)
    weight = stats.norm.pdf(z) / stats.norm.pdf(z).sum()
    null = optimize.minimize(
        lambda v: -weight @ stats.gumbel_r.logpdf(y, *v), [0, 1], method="Nelder-Mead", tol=1e-10
    )
    found = lk.power("y ~ GEV", None, {"loc": 0, "scale": 1, "shape": 0.1}, "shape = 0")
    assert found.noncentrality == approx(2 * (weight @ stats.genextreme.logpdf(y, -0.1) + null.fun))


RATES = np.array([0.1, 0.05])
TRIAL = (
    "Surv(time, event) ~ Exponential(rate=r[arm])",
    {"arm": ["a", "b"]},
    {"r[a]": 0.1, "r[b]": 0.05},
    "r[a] = r[b]",
)


def two_arms(events, rates=RATES):
    """The deviance of exponential arms that see these events, and so events / rate of time."""
    return 2 * events @ np.log(rates * (events / rates).sum() / events.sum())


@pytest.mark.parametrize("follow_up", [1e-7, 0.5, 12, 5000, math.inf])
def test_censored_exponential_arms_have_the_closed_form(follow_up):
    events = -50 * np.expm1(-RATES * follow_up)
    found = lk.power(*TRIAL, n=50, follow_up=follow_up)
    assert found.events == approx(events.sum(), rel=1e-9, abs=0)
    assert found.noncentrality == approx(two_arms(events), rel=1e-7, abs=0)


def test_the_events_needed_are_about_schoenfelds():
    size = lk.sample_size(*TRIAL[:2], {"r[a]": 0.1, "r[b]": 0.08}, TRIAL[3], follow_up=12)
    needed = 4 * ((stats.norm.isf(0.025) + stats.norm.ppf(0.8)) / math.log(0.8)) ** 2
    assert size.events == approx(needed, rel=0.01)
    assert f"Expected events  {size.events:.1f}" in str(size)


def test_staggered_follow_up_with_late_entry_and_weights():
    design = {"arm": list("aabbb"), "in": [0, 2, 1, 3, 4], "out": [6, 12, 9, 15, 4]}
    design["w"] = [3, 1, 2, 1, 7]
    model = "Surv(time, event) ~ Truncated(Exponential(rate=r[arm]), low=`in`)"
    found = lk.power(model, design, *TRIAL[2:], follow_up="out", weights="w")
    # An exponential time has no memory, so only the length of each stay matters.
    each = -np.expm1(-RATES[[0, 0, 1, 1, 1]] * [6, 10, 8, 12, 0]) * design["w"]
    events = np.array([each[:2].sum(), each[2:].sum()])
    assert (found.nobs, found.events) == (14, approx(events.sum()))
    assert found.noncentrality == approx(two_arms(events))


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("Weibull(shape=1.5, scale=s)", lambda s: stats.weibull_min(1.5, scale=s)),
        ("Gamma(shape=0.7, scale=s)", lambda s: stats.gamma(0.7, scale=s)),
        ("Normal(s, 2)", lambda s: stats.norm(s, 2)),
        ("Poisson(s)", stats.poisson),
    ],
)
def test_any_family_has_the_divergence_of_its_censored_law(family, law):
    true, null = law(5), law(6)
    if family == "Poisson(s)":
        seen = special.rel_entr(true.pmf(range(5)), null.pmf(range(5))).sum()
    else:
        seen = true.expect(lambda y: true.logpdf(y) - null.logpdf(y), ub=4)
    found = lk.power(f"Surv(t, e) ~ {family}", None, {"s": 5}, "s = 6", follow_up=4)
    assert found.noncentrality == approx(2 * (seen + special.rel_entr(true.sf(4), null.sf(4))))
    assert found.events == approx(true.cdf(4))


def test_a_censored_response_beside_another():
    model, truth = f"{TRIAL[0]}; y ~ Normal(m, 1)", {**TRIAL[2], "m": 0.3}
    found = lk.power(model, TRIAL[1], truth, "r[a] = r[b], m = 0", follow_up=12)
    assert found.noncentrality == approx(two_arms(-np.expm1(-12 * RATES)) + 2 * 0.3**2)


def test_censored_simulation_agrees_with_one_made_by_hand():
    ends = np.tile([4.0, 12.0], 15)
    times = np.random.default_rng(1).exponential(1 / RATES[:, None], (40_000, 2, 30))
    events, exposure = (times <= ends).sum(axis=2), np.minimum(times, ends).sum(axis=2)
    pooled = events.sum(axis=1, keepdims=True) / exposure.sum(axis=1, keepdims=True)
    share = np.mean(2 * special.rel_entr(events, pooled * exposure).sum(axis=1) > CRITICAL)
    design = {"arm": list("aabb"), "end": [4, 12, 4, 12]}
    found = lk.power(TRIAL[0], design, *TRIAL[2:], 15, follow_up="end", method="simulation")
    assert found.power == approx(share, abs=3.5 * found.se)


FRAILTY = (
    "Surv(t, e) ~ Exponential(rate=r); log(r) ~ 1 + (1 | subject)",
    {"subject": [1]},
    {"r.Intercept": -2},
    "r.Intercept = -2.3",
)


def test_censoring_with_a_random_effect():
    z, weight = special.roots_hermitenorm(60)
    weight /= weight.sum()

    def survival(t, centre):
        return np.exp(-t * np.exp(centre + 0.7 * z)) @ weight

    def density(t, centre):
        return np.exp(centre + 0.7 * z - t * np.exp(centre + 0.7 * z)) @ weight

    seen = integrate.quad(lambda t: special.rel_entr(density(t, -2), density(t, -2.3)), 0, 8)[0]
    each = 2 * (seen + special.rel_entr(survival(8, -2), survival(8, -2.3)))
    options = {"n": 100, "follow_up": 8, "fixed": {"r.sd[subject]": 0.7}}
    found = lk.power(*FRAILTY, **options)
    assert found.events == approx(100 * (1 - survival(8, -2)))
    assert (found.noncentrality, found.note) == (approx(100 * each, rel=0.03), "")
    simulated = lk.power(*FRAILTY, **options, method="simulation", simulations=300)
    assert simulated.power == approx(stats.ncx2.sf(CRITICAL, 1, 100 * each), abs=3 * simulated.se)


def test_an_average_over_few_simulated_events_says_so():
    found = lk.power(*FRAILTY, follow_up=0.1, fixed={"r.sd[subject]": 0.7})
    assert "simulated events" in found.note


@pytest.mark.parametrize(
    ("left", "follow_up", "error", "message"),
    [
        ("Surv(t, e)", None, lk.ModelError, "Give `follow_up`"),
        ("Interval(a, b)", 3, lk.ModelError, "inspected"),
        ("t", 3, lk.ModelError, "for a censored response"),
        ("Surv(t, e)", [3, 4], lk.ModelError, "name of a column"),
        ("Surv(t, e)", 0, lk.ModelError, "no event can happen"),
        ("Surv(t, e)", -1, lk.DataError, "follow_up = -1"),
        ("Surv(t, e)", "end", lk.DataError, "not in row 2"),
        ("Surv(t, e)", "ends", lk.DataError, "no column 'ends'"),
    ],
)
def test_follow_up_that_cannot_be_used(left, follow_up, error, message):
    with pytest.raises(error, match=message):
        lk.power(
            f"{left} ~ Exponential",
            {"end": [1, None]},
            {"rate": 1},
            "rate = 2",
            follow_up=follow_up,
        )


def chi_square_power(n, second=0.4):
    pooled = (0.2 + second) / 2
    return stats.ncx2.sf(
        CRITICAL, 1, 2 * n * (divergence(0.2, pooled) + divergence(second, pooled))
    )


@pytest.mark.parametrize("n", [0.5, 1, 7, 82, 1234])
def test_the_usual_curve_holds_the_plan_and_goes_well_beyond_it(n):
    curve = lk.power(*ARMS, n=n).curve()
    assert n in curve["n"].tolist() and curve["n"].max() >= 2 * n and 8 < len(curve) < 33
    assert curve["nobs"].tolist() == approx(2 * curve["n"])
    assert curve["power"].tolist() == approx(chi_square_power(curve["n"]))


def test_a_curve_over_true_values_says_why_one_has_no_power():
    curve = lk.power(*ARMS, n=50).curve([20, 50], truth={"p[b]": [0.3, 0.5, 1.5]})
    assert curve[["truth", "n"]].to_numpy().tolist() == [
        [p, n] for n in (20, 50) for p in (0.3, 0.5, 1.5)
    ]
    valid, invalid = curve[curve["truth"] < 1], curve[curve["truth"] > 1]
    assert valid["power"].tolist() == approx(chi_square_power(valid["n"], valid["truth"]))
    assert invalid["power"].isna().all() and invalid["note"].str.contains("true value of").all()


def test_a_simulated_curve_is_simulated():
    curve = lk.power(*ARMS, n=8, method="simulation", simulations=10_000).curve()
    exact = np.array([exact_power(n) for n in curve["n"]])
    assert (np.abs(curve["power"] - exact) < 4 * curve["se"]).all()
    assert (np.abs(chi_square_power(curve["n"]) - exact) > 8 * curve["se"]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": [0, 5]}, "above 0"),
        ({"truth": {"p[c]": [0.1]}}, "no free parameter"),
        ({"truth": {"p[a]": [0.1], "p[b]": [0.1]}}, "one parameter"),
        ({"truth": {"p[a]": [2]}}, "No point of the curve"),
        ({"truth": {"p[a]": [0.1]}, "n": range(1, 10)}, "at most 8 sizes"),
    ],
)
def test_curves_that_cannot_be_drawn(options, message):
    with pytest.raises(lk.ModelError, match=message):
        lk.power(*ARMS).plot(Figure().add_subplot(), **options)


def test_the_picture_marks_the_target_and_the_size():
    ax = lk.sample_size(*ARMS).plot(Figure().add_subplot())
    x, y = ax.lines[0].get_data()
    assert y == approx(chi_square_power(x))
    lines = {line.get_label(): line for line in ax.lines}
    chosen = lines[f"82 copies: power {chi_square_power(82):.3f}"]
    assert chosen.get_xydata()[0] == approx([82, chi_square_power(82)])
    assert lines["Target, 0.8"].get_ydata() == [0.8, 0.8]


def test_a_plan_is_frozen_and_keeps_its_curve_through_a_pickle():
    design = {"arm": ["a", "b"], "end": np.array([12.0, 12.0])}
    size = lk.sample_size(TRIAL[0], design, *TRIAL[2:], follow_up="end")
    design["end"][:] = 1
    last = pickle.loads(pickle.dumps(size)).to_dict()["curve"][-1]
    noncentrality = two_arms(-last["n"] * np.expm1(-12 * RATES))
    assert last["power"] == approx(stats.ncx2.sf(CRITICAL, 1, noncentrality))
    with pytest.raises(dataclasses.FrozenInstanceError):
        size.n = 1
    with pytest.raises(TypeError):
        size.truth["r[a]"] = 1


def test_the_report_of_a_plan_has_its_curve_and_methods_in_prose(tmp_path):
    page = lk.report(lk.sample_size(*TRIAL, follow_up=12), tmp_path / "a.html").read_text("utf-8")
    at_20 = stats.ncx2.sf(CRITICAL, 1, two_arms(-20 * np.expm1(-12 * RATES)))
    assert f">{at_20:.4f}<" in page and page.count("<img") == 1
    methods = page.partition("Methods")[2]
    assert "gives 80% power" in methods and "censored when time reaches 12" in methods
    assert "~" not in methods


@pytest.mark.parametrize("mean", [3.0, 300.0, 1e5])
def test_no_study_is_large_enough_if_the_null_is_true(mean):
    study = "y ~ Poisson", None, {"mean": mean}, f"mean = {mean}"
    assert lk.power(*study, n=1e12).power == pytest.approx(0.05)
    with pytest.raises(lk.ModelError, match="no study is large enough"):
        lk.sample_size(*study)
