"""R's densities and functions mean what they mean in R, where the values here were computed."""

import math
import re

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import likelier as lk
from likelier.algebra import POSITIVE, fn
from likelier.families import registry
from likelier.model.r_aliases import aliases_of

DATA = {
    "k": [0, 1, 3, 2, 7],
    "n": [8, 9, 8, 10, 12],
    "y": [0.3, 1.2, 2.5, 0.7, 4.1],
    "u": [0.1, 0.35, 0.5, 0.8, 0.62],
    "s": [0, 1, 1, 0, 1],
}
VALUES = {"a": 1.7, "b": 0.4}

LOG_LIKELIHOODS = {
    "y ~ dnorm(a, b)": -30.0444890067,
    "y ~ stats::dnorm(sd=a, log=TRUE)": -11.5869342674,
    "y ~ dnorm(s=a, m=b)": -10.5073494923,
    "k ~ dpois(lambda=a)": -12.611900747,
    "k ~ dbinom(n, b)": -12.5760505728,
    "k ~ dbinom(p=b, size=n)": -12.5760505728,
    "s ~ dbinom(1, b)": -3.77052344315,
    "k ~ dnbinom(a, b)": -10.4889818393,
    "k ~ dnbinom(mu=a, size=b)": -11.7302742082,
    "k ~ dnbinom(b, mu=a)": -11.7302742082,
    "k ~ dgeom(b)": -11.2221867683,
    "k ~ emdbook::dbetabinom(b, n, a)": -10.8793620078,
    "k ~ dbetabinom(size=n, shape1=a, shape2=b)": -18.4359866147,
    "k ~ dzinbinom(a, 2, b)": -12.3702971059,
    "k ~ dzip(a, b)": -13.6293125692,
    "y ~ dexp(a)": -12.3068587447,
    "y ~ dgamma(a, b)": -10.165166674,
    "y ~ dgamma(a, scale=b)": -13.0682242322,
    "y ~ dchisq(a)": -8.02119382689,
    "y ~ dweibull(a, b)": -73.3790734866,
    "y ~ dlnorm(a, b)": -49.9123357601,
    "y ~ dlnorm(sdlog=b)": -14.8386955975,
    "y ~ dinvgauss(a, b)": -8.98920082529,
    "y ~ dinvgauss(a, dispersion=b)": -7.97960597257,
    "u ~ dbeta(a, b)": -4.31608800336,
    "u ~ dunif(max=a)": -2.65314125531,
    "y ~ dt(a)": -11.8432957922,
    "y ~ dlst(3, a, b)": -13.5899588394,
    "y ~ dcauchy(a, b)": -11.8685339607,
    "y ~ dlogis(a, b)": -11.6484922008,
    "y ~ dlaplace(a, b)": -14.1342822434,
    "y ~ dgumbel(a, b)": -45.0946492529,
    "y ~ dgev(1, a, b)": -9.28754564714,
    "y ~ dgev(a, b)": -45.0946492529,
    "y ~ dgpd(scale=a, shape=b)": -8.27882967081,
    "y ~ dgpd(0.2, a, b)": -7.6561693622,
    "y ~ circular::dvonmises(a, b)": -8.76855416833,
}
WEIGHTED_SUMS = {
    "plogis(y, a, b)": 8.40817334664,
    "plogis(y, lower.tail=F)": 2.52484386444,
    "qlogis(u)": 4.55761557692,
    "qlogis(u, a, b, FALSE)": 23.6769537692,
    "pnorm(y, sd=a)": 12.4769602158,
    "pnorm(y, a, b, lower.tail=FALSE)": 6.83187956306,
    "qnorm(u, a, b)": 26.6366785506,
    "ifelse(test=y > 1, no=a, yes=b)": 12.5,
    "pmin(y, a, u*4) + pmax(y, b)": 52.7,
    "log(y, base=a) + log2(y)": 25.0800974739,
    "gamma(y) + lgamma(a*y)": 87.2884581263,
    "factorial(k) + lfactorial(k + a)": 25316.7439123,
    "(y > 1 & u < 0.7) + 2*(k == 0 | !(s == TRUE))": 20,
    "k %in% c(1, 7)": 7,
    "floor(-y) + 3*ceiling(y)": 86,
    "round(k/2) + round(y*100, -1)": 3380,
    "round(u, digits=1)": 8.4,
    "(y - mean(y))/sd(y) + scale(u)": 10.1815429626,
    "scale(y, FALSE) + scale(u, 0.5, a)": 14.0256701427,
}
"""Of each row's value times its number."""


def loglik(model):
    likelihood = lk.Likelihood(model, DATA)
    return likelihood.loglik({name: VALUES[name] for name in likelihood.parameters})


def refusal(model, kind=lk.ModelError):
    with pytest.raises(kind) as caught:
        lk.fit(model, DATA)
    return str(caught.value)


@pytest.mark.parametrize("model", LOG_LIKELIHOODS)
def test_a_density_has_rs_order_names_and_defaults(model):
    assert loglik(model) == approx(LOG_LIKELIHOODS[model], rel=1e-10)


@pytest.mark.parametrize("text", WEIGHTED_SUMS)
def test_a_function_has_rs_meaning(text):
    fixed = {name: value for name, value in VALUES.items() if re.search(rf"\b{name}\b", text)}
    fit = lk.fit(f"n ~ Normal(mean={text}, sd=spread)", DATA, fixed=fixed)
    found = fit.predict(interval=None)["estimate"] @ np.arange(1, 6)
    assert found == approx(WEIGHTED_SUMS[text], rel=1e-10)


def test_every_density_that_is_listed_is_accepted():
    for family in registry.families():
        for name in set(re.findall(r"\b(d[\w.]+)\(", family.in_r)) - {"dtrunc"}:
            assert family.name in [alias.meaning.name for alias in aliases_of(name)]


def test_a_family_needs_only_its_own_declaration(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))

    @lk.register
    class Rayleigh(lk.Family):
        forms = ({"scale": POSITIVE},)
        responses = POSITIVE
        in_r = "extraDistr::drayleigh(sigma = scale)"

        def logpdf(self, y):
            return fn.log(y / self["scale"] ** 2) - 0.5 * (y / self["scale"]) ** 2

    assert loglik("y ~ drayleigh(sigma=a)") == approx(
        stats.rayleigh.logpdf(DATA["y"], 0, 1.7).sum()
    )


@pytest.mark.parametrize(
    ("in_r", "ours"),
    [
        ("y ~ Truncated(dnorm(a, b), low=0)", "y ~ Truncated(Normal(a, b), low=0)"),
        ("k ~ ZeroInflated(dpois(lambda=a), b)", "k ~ ZeroInflated(Poisson(a), b)"),
        ("Surv(y, s) ~ dgamma(a, b)", "Surv(y, s) ~ Gamma(shape=a, rate=b)"),
        (
            "y ~ Mixture(dexp(a), dlnorm(0, 1), b)",
            "y ~ Mixture(Exponential(a), LogNormal(0, 1), b)",
        ),
    ],
)
def test_densities_go_inside_wrappers(in_r, ours):
    assert loglik(in_r) == loglik(ours)


def test_an_argument_alone_keeps_its_name_and_range():
    by_mean = lk.fit("k ~ NegativeBinomial", DATA)
    fit = lk.fit("k ~ dnbinom(size=r, prob=chance)", DATA)
    found, wanted = fit.interval("chance"), by_mean.interval("size/(size + mean)")
    assert (found.estimate, found.lower) == approx((wanted.estimate, wanted.lower), rel=1e-5)
    assert found.upper <= 1
    for model, name in [("y ~ dchisq(v)", "v"), ("y ~ dinvgauss(m, dispersion=v)", "v")]:
        with pytest.raises(lk.ModelError, match="at least 0"):
            lk.fit(model, DATA, fixed={name: -1})


@pytest.mark.parametrize(
    ("model", "simpler"),
    [
        ("k ~ dnbinom(size=a, prob=b)", "k ~ Poisson"),
        ("k ~ dbetabinom(size=9, shape1=a, shape2=b)", "k ~ Binomial(n=9)"),
    ],
)
def test_too_little_dispersion_is_a_boundary_in_rs_forms_too(model, simpler):
    even = {"k": [3, 4, 3, 2, 4, 3, 3, 5]}
    fit = lk.fit(model, even)
    assert (fit.status, fit.estimates["a"]) == ("boundary", math.inf)
    assert fit.loglik == approx(lk.fit(simpler, even).loglik)


@pytest.mark.parametrize(
    ("model", "phrase", "marked"),
    [
        ("k ~ dnbinom(size=a)", "needs prob, or else mu", "dnbinom(size=a)"),
        ("y ~ dgamma(a, rate=b, scale=d)", "together", "dgamma(a, rate=b, scale=d)"),
        ("y ~ dgamma(s=a, rate=b)", "no argument 's'", "s"),
        ("k ~ dpois(mean=m)", "It takes lambda", "mean"),
        ("y ~ dt(a, b)", "takes df", "b"),
        ("y ~ dnorm(y, m)", "leave it out", "y"),
        ("k ~ VGAM::dbetabinom(n, a, b)", "that of emdbook", "VGAM::dbetabinom(n, a, b)"),
        ("k ~ dbinom(size=n, prob=2)", "prob is 2", "dbinom(size=n, prob=2)"),
        ("k ~ dbinom(size=nn, prob=p)", "no column 'nn'", "nn"),
        ("y ~ gamma(shape=a, rate=b)", "written Gamma", "gamma(shape=a, rate=b)"),
        ("y ~ dnorm(pnorm(a, lower.tail=b), 1)", "TRUE or FALSE", "b"),
        ("y ~ dnorm(floor(u - a), 1)", "takes only data", "u - a"),
        ("y ~ dnorm(scale(u*a), 1)", "only columns", "u*a"),
        ("y ~ dnorm(a*round(u, b), 1)", "whole number", "b"),
    ],
)
def test_a_refusal_is_in_the_users_own_words(model, phrase, marked):
    sentence, line, carets = refusal(model).split("\n")
    assert phrase in sentence
    assert line[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize(
    ("model", "phrase"),
    [
        ("n ~ dbinom(k, p)", "n must be at most size"),
        ("s ~ dbinom(y, p)", "size must be a whole number"),
        ("k ~ dpois(y - 1)", "lambda must be at least 0"),
    ],
)
def test_faults_in_the_data_use_rs_names(model, phrase):
    assert phrase in refusal(model, lk.DataError)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("erf(m)", special.erf),
        ("lgamma(m + 2)", lambda m: special.gammaln(m + 2)),
        ("plogis(m)", special.expit),
        ("qnorm(m/9)", lambda m: special.ndtri(m / 9)),
    ],
)
def test_functions_of_parameters_serve_models_quantities_and_hypotheses(text, function):
    plain = lk.fit("u ~ Normal(m, 0.2)", DATA)
    m, found = plain.interval("m"), plain.interval(text)
    assert (found.lower, found.upper) == approx((function(m.lower), function(m.upper)))
    assert plain.test(f"{text} = {function(0.3)}").pvalue == approx(plain.test("m = 0.3").pvalue)

    slope = (function(m.estimate + 1e-6) - function(m.estimate - 1e-6)) / 2e-6
    moved = {"u": np.array(DATA["u"]) - m.estimate + function(m.estimate)}
    fit = lk.fit(f"u ~ Normal({text}, 0.2)", moved, bounds={"m": (0, 9)})
    assert (fit.estimates["m"], fit.se["m"]) == approx((m.estimate, plain.se["m"] / slope))


def test_erf_keeps_its_tails():
    for p in ("(1 + erf(-5*a))/2", "(1 - erf(5*a))/2"):
        assert loglik(f"n > 0 ~ Bernoulli({p})") == approx(5 * math.log(special.erfc(8.5) / 2))


@pytest.mark.parametrize("text", ["floor(m)", "round(m, 1)", "mean(y)"])
def test_a_quantity_cannot_be_a_staircase_or_learn(text):
    with pytest.raises(lk.ModelError):
        lk.fit("y ~ Normal(m, 1)", DATA).interval(text)


def test_rounding_ties_go_as_in_r():
    x = [0.15, 0.25, 0.35, 0.45, 0.55, 0.65, -2.25]
    fit = lk.fit("x ~ Normal(round(x, 1), sd)", {"x": x})
    assert list(fit.predict(interval=None)["estimate"]) == [0.1, 0.2, 0.3, 0.4, 0.6, 0.7, -2.2]


@pytest.mark.parametrize(
    ("density", "left_out", "law"),
    [
        ("dnorm(mean=a)", "sd", lambda a: stats.norm(a)),
        ("dgamma(shape=a)", "rate", lambda a: stats.gamma(a)),
        ("dweibull(a)", "scale", lambda a: stats.weibull_min(a)),
        ("dlnorm(sdlog=a)", "meanlog", lambda a: stats.lognorm(a)),
    ],
)
def test_an_argument_that_is_left_out_has_rs_default_and_a_note(density, left_out, law):
    y = np.array([0.4, 0.9, 1.3, 2.6])
    fit = lk.fit(f"y ~ {density}", {"y": y})
    assert fit.loglik == pytest.approx(law(fit.estimates["a"]).logpdf(y).sum())
    assert any(f"was given no {left_out}, so" in note for note in fit.notes)
