import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from families.table import law
from mpmath import mp
from scipy import stats

from likelier.algebra import constant, derivatives, evaluate, symbol
from likelier.errors import ModelError
from likelier.families import Sample, check_family, find_family
from likelier.families.scipy_shapes import MOVING_SUPPORT, shapes_of

Y, A, B, C = map(symbol, "yabc")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("skewnorm", {"a": 3, "loc": 1e3, "scale": 0.01}),
        ("burr12", {"c": 4, "d": 2, "loc": -1, "scale": 2}),
        ("genextreme", {"c": 0.3, "loc": 1, "scale": 2}),
        ("triang", {"c": 0.4, "loc": 1, "scale": 2}),
        ("truncnorm", {"a": -1, "b": 2, "loc": 1, "scale": 2}),
        ("pareto", {"b": 5, "loc": 0, "scale": 2}),
        ("nbinom", {"n": 2.5, "p": 0.3}),
        ("skellam", {"mu1": 3, "mu2": 5}),
        ("logser", {"p": 0.6, "loc": -3}),
        ("hypergeom", {"M": 30, "n": 12, "N": 6}),
    ],
)
def test_parts_agree_with_each_other(name, arguments):
    assert check_family(find_family(f"scipy.{name}"), arguments, draws=2000) is None


def jets(family, at):
    found = []
    for expr in (family.log_density(Y), *family.log_tails(Y)):
        gradient, hessian = derivatives(expr, [A, B, C])
        values = evaluate([expr, *gradient, *hessian.values()], at, absorbing=True)
        found.append([np.broadcast_to(value, len(at["y"])) for value in values])
    return np.array(found)


def built_in(name, *parts, **arguments):
    return find_family(name)(arguments, parts)


TWINS = [
    ("gamma", built_in("Shifted", built_in("Gamma", shape=A, scale=C), shift=B), 0.3,
     [1e-30, 1e-5, 0.4, 9, 3000]),
    ("gamma", built_in("Shifted", built_in("Gamma", shape=A, scale=C), shift=B), 400,
     [1, 790, 850, 9000]),
    ("t", built_in("StudentT", df=A, loc=B, scale=C), 4, [-1e5, -1, 0, 3]),
    ("genpareto", built_in("Shifted", built_in("GPD", shape=A, scale=C), shift=B), -0.4,
     [1e-3, 1, 4.999]),
    ("genpareto", built_in("Shifted", built_in("GPD", shape=A, scale=C), shift=B), 0, [0.5, 30]),
    ("laplace", built_in("Laplace", loc=B, scale=C), None, [-1000, -1e-9, 1e-4, 4]),
    ("expon", built_in("Shifted", built_in("Exponential", mean=C), shift=B), None, [1e-2, 3]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "twin", "shape", "y"), TWINS)
def test_numerical_derivatives_match_exact_ones(name, twin, shape, y):
    kind = find_family(f"scipy.{name}")
    family = kind(dict(zip(kind.forms[0], [B, C] if shape is None else [A, B, C], strict=True)))
    at = {"a": shape, "b": 0, "c": 2, "y": y}
    found, due = jets(family, at), jets(twin, at)
    # Beside an edge, a second derivative is what is left of products of huge slopes.
    slopes = np.abs(due[:, 1:4]).swapaxes(0, 1)
    products = [slopes[i] * slopes[j] for j in range(3) for i in range(j + 1)]
    size = np.abs(due) + np.stack([*np.zeros((4, *products[0].shape)), *products], axis=1) / 100
    np.testing.assert_array_less(np.abs(found - due), 1e-6 * size + 1e-8)


def test_a_tail_that_scipy_loses_is_recovered():
    counts = law("scipy.poisson", mu=3).frozen()
    with mp.workdps(30):
        due = mp.log(mp.gammainc(401, 0, 3, regularized=True))
    assert counts.logsf(400) == pytest.approx(float(due), rel=1e-12)


@pytest.mark.parametrize(
    ("case", "y", "due"),
    [
        (law("scipy.weibull_min", c=3, loc=0, scale=1), 20, -8000),
        (law("scipy.burr12", c=2, d=500, loc=0, scale=1), 3, -500 * np.log(10)),
        (law("scipy.gumbel_l", loc=0, scale=1), 9, -np.exp(9)),
    ],
    ids=str,
)
def test_a_log_tail_with_a_formula_is_not_integrated(case, y, due, monkeypatch):
    integrate = mock.Mock(side_effect=AssertionError("The tail was integrated."))
    monkeypatch.setattr("likelier.families.scipy_standard._integrated", integrate)
    assert case.frozen().logsf(y) == pytest.approx(due, rel=1e-14)


def test_a_tail_with_no_formula_for_its_log_is_followed_past_underflow():
    found = law("scipy.gompertz", c=2, loc=0, scale=1).frozen().logsf(9)
    assert found == pytest.approx(-2 * np.expm1(9), rel=1e-10)


def test_the_support_moves_with_the_arguments():
    family = find_family("scipy.genextreme")({"c": A, "loc": B, "scale": C})
    low, high = evaluate(family.support(), {"a": [0.5, 0, -0.5], "b": 1, "c": 3})
    np.testing.assert_array_equal([low, high], [[-np.inf, -np.inf, -5], [7, np.inf, np.inf]])


def test_arguments_come_from_scipy():
    binomial = find_family("scipy.stats.binom")
    assert binomial is find_family("scipy.binom")
    assert {k: (v.low, v.high) for k, v in binomial.forms[0].items()} == {
        "n": (0, np.inf),
        "p": (0, 1),
        "loc": (-np.inf, np.inf),
    }
    assert (binomial.data_arguments, binomial.defaults) == (("n", "loc"), {"loc": 0})


def test_wrappers_take_scipy_families():
    found = law("Truncated", law("scipy.norm", loc=1, scale=2), low=0, high=4).frozen()
    due = stats.truncnorm(-0.5, 1.5, 1, 2)
    assert [found.pdf(1), found.quantile(0.3), found.mean, found.variance] == pytest.approx(
        [due.pdf(1), due.ppf(0.3), due.mean(), due.var()]
    )


@pytest.mark.parametrize("known", [(), ("loc",), ("scale",), ("loc", "scale")], ids=str)
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("skewnorm", [-4]),
        ("gamma", [3]),
        ("beta", [2, 5]),
        ("pareto", [3]),
        ("weibull_max", [2]),
        ("levy", []),
    ],
)
def test_guesses_suit_each_group(name, shapes, known):
    kind, rng = find_family(f"scipy.{name}"), np.random.default_rng(1)
    given = {"loc": 2e6, "scale": 3e4}
    truth = getattr(stats, name)(*shapes, **given)
    y, group = truth.rvs(600, random_state=rng), np.repeat([0, 1], 300)
    family = kind({k: constant(given[k]) if k in known else symbol(k) for k in kind.forms[0]})

    def value(expr):
        return np.full(y.size, expr.value) if expr.is_constant else None

    for variant in (0, 1, 7):
        guesses = family.guesses(Sample(y, np.ones(y.size), group, value, variant))
        at = {guess.argument.name: guess.pooled for guess in guesses}
        (logs,) = evaluate([family.log_density(Y)], at | {"y": y})
        assert logs.mean() > (-np.inf if variant else truth.logpdf(y).mean() - 0.5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("skewnrom", "Did you mean 'scipy.skewnorm'"),
        ("ttest_ind", "no distribution 'ttest_ind'"),
        ("multivariate_normal", "of one variable"),
        ("vonmises", "Use VonMises"),
    ],
)
def test_other_names_are_refused(name, message):
    with pytest.raises(ModelError, match=message):
        find_family(f"scipy.{name}")


def test_scipy_stats_is_imported_only_when_named():
    script = (
        "import sys; from likelier.families import find_family; find_family('Normal');"
        "print('scipy.stats' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_the_declared_ranges_are_those_that_scipy_keeps_to_itself():
    kinds = stats.rv_continuous, stats.rv_discrete
    laws = {name: law for name, law in vars(stats).items() if isinstance(law, kinds)}
    assert len(laws) > 120
    for name in laws.keys() - {"poisson_binom"}:
        law, declared = laws[name], shapes_of(name, laws[name])
        # The size of nbinom is marked as whole, but may be any positive value.
        assert [(n, s.range.low, s.range.high, s.whole) for n, s in declared.items()] == [
            (s.name, *s.endpoints, s.integrality and name != "nbinom") for s in law._shape_info()
        ], name
        moves = type(law)._get_support is not stats.rv_continuous.__base__._get_support
        assert moves == (name in MOVING_SUPPORT), name


@pytest.mark.parametrize("name", ["skewnorm", "truncexpon", "triang", "binom"])
def test_a_new_law_with_other_ranges_is_refused(name):
    with pytest.raises(ModelError, match="not known to this version"):
        shapes_of("newer", getattr(stats, name))
