"""Merged rows and split sums: less work, and the same digits."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel.helpers import Z0, Y, bound, on_path, one_group
from mpmath import mp
from scipy import stats

from likelier.algebra import fn, walk
from likelier.kernel.merging import merged
from likelier.kernel.simplify import simplified
from likelier.model.rows import Block, Rows, offsets_of

N = 5000


def _sizes(model):
    return sorted(len(part.rows) for part in simplified(model.blocks[0], True))


def _value(path, model, parameters):
    return on_path(path, model.blocks, model.coordinates.point(np.array(parameters)))[0][0]


def test_log_gamma_terms_are_computed_once_for_each_count(path):
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(size=N), rng.poisson(4, N), rng.integers(1, 4, N)
    model = bound("y ~ NegativeBinomial(mu, k); log(mu) ~ x", {"x": x, "y": y, "w": w}, "w")
    assert _sizes(model) == [len(set(y)), N]
    values = {"mu.Intercept": 1, "mu.x": 0.2, "k": 3.0}
    expected = w @ stats.nbinom.logpmf(y, 3, 3 / (3 + np.exp(1 + 0.2 * x)))
    found = _value(path, model, [values[name] for name in model.coordinates.names])
    assert found == pytest.approx(expected, rel=1e-13)


def test_a_model_of_factors_is_reduced_to_its_table(path):
    rng = np.random.default_rng(0)
    a, b, y = rng.choice(list("pqr"), N), rng.choice(list("uv"), N), rng.integers(2, size=N)
    model = bound("y ~ Bernoulli(p); logit(p) ~ a + b", {"a": a, "b": b, "y": y})
    assert _sizes(model) == [12]
    logit = 0.1 + 0.2 * (a == "q") + 0.3 * (a == "r") + 0.4 * (b == "v")
    expected = stats.bernoulli.logpmf(y, 1 / (1 + np.exp(-logit))).sum()
    assert _value(path, model, [0.1, 0.2, 0.3, 0.4]) == pytest.approx(expected, rel=1e-13)


def test_a_branch_that_no_row_takes_is_dropped():
    expr = fn.where(Y < 5, Y * Z0, fn.exp(Y * Z0))
    kept = [simplified(Block(expr, one_group(y)), True)[0].expr for y in ([1, 2], [1, 7])]
    assert [any(n.function is fn.exp for n in walk([e])) for e in kept] == [False, True]


def test_a_term_that_recurs_is_moved_each_time(path):
    y, term = np.linspace(1, 2, N), fn.log(Y)
    expr = (term + Z0 * term) - (-term - (abs(Z0 * Y) - fn.sqrt(Y)))
    value = on_path(path, [Block(expr, one_group(y))], [3.0], order=0)[0][0]
    assert value == pytest.approx((5 * np.log(y) + 3 * y - np.sqrt(y)).sum(), rel=1e-14)


_LEVELS = [0.0, 1.0, -3.0, 0.1, 0.1 + 2e-17, 5e-324, 1e15, 1e15 + 1, 2.0**63, np.inf, -np.inf]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(_LEVELS), min_size=1, max_size=3), min_size=1, max_size=3),
    st.lists(st.sampled_from([0, 1, 300, 700]), max_size=4),
)
def test_merging_keeps_each_distinct_row_and_its_weight(levels, counts):
    rng, offsets = np.random.default_rng(0), offsets_of(np.array([*counts, 400]))
    columns = {f"c{k}": rng.choice(own, offsets[-1]) for k, own in enumerate(levels)}
    rows = Rows(offsets, columns, {}, rng.integers(1, 4, offsets[-1]).astype(float))

    def table(rows):
        found = {}
        for weight, *key in zip(rows.weight, rows.group, *rows.columns.values(), strict=True):
            found[tuple(key)] = found.get(tuple(key), 0) + weight
        return found

    with np.errstate(all="ignore"):
        fewer = merged(rows)
    assert table(fewer) == table(rows)
    assert len(fewer) == len(table(rows))


def test_rows_that_only_look_repetitive_are_left_alone():
    y = np.random.default_rng(0).normal(size=50_000)
    y[20_000:30_000] = 1
    assert merged(one_group(y)) is None


_EXACT = {
    "Normal(m, s)": lambda y, m, s: -(((y - m) / s) ** 2) / 2 - mp.log(s * mp.sqrt(2 * mp.pi)),
    "Gumbel(m, 1)": lambda y, m: m - y - mp.exp(m - y),
    "Poisson(m)": lambda y, m: y * mp.log(m) - m - mp.loggamma(y + 1),
    "NegativeBinomial(m, k)": lambda y, m, k: (
        mp.log(mp.binomial(y + k - 1, y)) + k * mp.log(k / (k + m)) + y * mp.log(m / (k + m))
    ),
}


@pytest.mark.parametrize(
    ("family", "centre", "spread", "others"),
    [
        ("Normal(m, s)", 1e9, 1, [1.0]),
        ("Gumbel(m, 1)", 1e9, 1, []),
        ("Poisson(m)", 1e12, 1e6, []),
        ("NegativeBinomial(m, k)", 1e12, 1e6, [1e13]),
    ],
)
def test_large_values_with_a_small_spread_keep_their_digits(path, family, centre, spread, others):
    """The responses repeat but the offsets do not, so the sum is split and not merged whole."""
    rng, n = np.random.default_rng(0), 1200
    y = centre + spread * rng.integers(-2, 3, n)
    offset = np.round(rng.normal(size=n) * 1024) / 1024 * spread
    model = bound(f"y ~ {family}; m = c + shift", {"y": y, "shift": offset})
    values = [centre if name == "c" else others[0] for name in model.coordinates.names]
    with mp.workdps(50):
        rows = zip(y, centre + offset, strict=True)
        expected = mp.fsum(_EXACT[family](*map(mp.mpf, (*row, *others))) for row in rows)
    assert _value(path, model, values) == pytest.approx(float(expected), rel=1e-13)


def test_terms_free_of_parameters_are_summed_within_groups(path):
    rng, counts = np.random.default_rng(0), np.array([0, 3, 16_381, 0, 1, 40_000, 0, 5, 0])
    y, weight = rng.uniform(1, 2, counts.sum()), rng.integers(1, 4, counts.sum()).astype(float)
    rows = Rows(offsets_of(counts), {"y0": y}, {}, weight)
    found = on_path(
        path, [Block(abs(Z0 * Y) - fn.log(Y), rows)], np.ones((9, 1)), range(9), order=0
    )
    np.testing.assert_allclose(found[0], rows.total(y - np.log(y)), rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "n_left"),
    [
        ("k ~ Binomial(n=n, p=a/(1 + a*h*dose))", 4),
        ("k ~ Poisson(m); log(m) ~ dose", 4),
        ("t ~ Exponential(r)", 1),
        ("t ~ Exponential(mean=m); log(m) ~ factor(dose)", 4),
        ("t ~ Normal(m, s)", N),
        ("t ~ Weibull(k, s)", N),
    ],
)
def test_data_that_enter_linearly_are_averaged(path, text, n_left):
    rng = np.random.default_rng(0)
    n, dose = rng.integers(1, 400, N), rng.choice([1.0, 2, 4, 8], N)
    data = {"n": n, "k": rng.integers(n + 1), "t": rng.exponential(size=N), "dose": dose}
    model = bound(text, data | {"w": rng.integers(1, 4, N)}, "w")
    whole = model.blocks[0]
    assert _sizes(model)[-1] == n_left
    x = np.full((1, len(model.coordinates)), 0.3)
    found = on_path(path, [whole], x)
    # Blocks this small are never reduced.
    pieces = [Block(whole.expr, whole.rows.take(np.arange(k, k + 500))) for k in range(0, N, 500)]
    for own, expected in zip(found, on_path("numpy", pieces, x), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-13 * np.abs(expected).max())


def test_an_average_of_many_rows_keeps_its_digits():
    y = np.full(3_000_000, 0.1) + np.random.default_rng(0).random(3_000_000) * 1e-7
    (block,) = simplified(Block(Y * Z0, one_group(y)), True)
    assert len(block.rows) == 1
    assert on_path("numpy", [block], [1.0])[0][0] == pytest.approx(math.fsum(y), rel=4e-16, abs=0)


def test_a_difference_that_may_cancel_is_not_averaged(path):
    y = 1e9 + np.random.default_rng(0).normal(size=N)
    value = on_path(path, [Block(2 * (Y - Z0), one_group(y))], [1e9], order=0)[0][0]
    assert value == pytest.approx(2 * math.fsum(y - 1e9), rel=1e-14)


def test_an_averaged_count_of_zero_still_allows_a_probability_of_zero(path):
    rows = Rows(np.array([0, N, 2 * N]), {"y0": np.repeat([0, 1], N) * np.linspace(1, 2, 2 * N)})
    value = on_path(path, [Block(fn.times(Y, fn.log(Z0)), rows)], [[0], [0]], [0, 1], order=0)[0]
    assert value.tolist() == [0, -math.inf]
