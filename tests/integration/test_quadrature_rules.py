"""The adaptive rules against closed forms and QUADPACK, on integrands that defeat a fixed rule."""

import math

import numpy as np
import pytest
from scipy import special
from scipy.integrate import quad

from likelier.integration.adaptive import Effort, by_size, integrate


def integrals(curve, count, concave):
    """The logarithm of each integral, its stated error, and the most nodes that any took."""
    found, sizes = np.full(count, np.nan), []

    def measure(cells, nodes, log_weights):
        values = curve(cells, nodes)
        found[cells] = special.logsumexp(values[0] + log_weights, axis=0)
        sizes.append(len(nodes))
        return values

    with np.errstate(all="ignore"):
        _, error = integrate(curve, measure, count, Effort(concave, False, 2000, 100.0))
    return found, error, max(sizes)


def binomial(events, trials, intercept, spread):
    """A standard normal density, unscaled, times a level's binomial kernel."""
    given = np.broadcast_arrays(*map(np.atleast_1d, (events, trials, intercept, spread)))

    def curve(cells, u):
        k, n, a, s = (each[cells] for each in given)
        eta = a + s * u
        p, q = special.expit(eta), special.expit(-eta)
        value = k * special.log_expit(eta) + (n - k) * special.log_expit(-eta) - u * u / 2
        return value, s * (k * q - (n - k) * p) - u, -s * s * n * p * q - 1

    return curve


def by_quadpack(curve, cell, centre, width):
    edges = np.union1d(np.arange(-12, 13), centre + width * np.array([-40, -10, -3, 0, 3, 10, 40]))
    top = curve(cell, edges)[0].max()

    def height(u):
        return math.exp(curve(cell, u)[0] - top)

    parts = (quad(height, *edges[k : k + 2], epsabs=1e-14)[0] for k in range(len(edges) - 1))
    return top + math.log(math.fsum(parts))


def test_normal_curves_of_any_place_and_width_take_few_nodes():
    centre, spread = np.array([0, 3, -40, 0.5]), np.array([1, 0.3, 0.01, 1e-4])

    def curve(cells, u):
        z = (u - centre[cells]) / spread[cells]
        return -z * z / 2, -z / spread[cells], 0 * u - spread[cells] ** -2

    found, _, nodes = integrals(curve, 4, True)
    assert found == pytest.approx(np.log(spread * math.sqrt(math.tau)), abs=1e-9)
    assert nodes < 100


@pytest.mark.parametrize("concave", [True, False])
def test_a_batch_of_easy_and_hard_binomial_levels(concave):
    rng = np.random.default_rng(1)
    trials = rng.choice([1, 5, 200], 24)
    events = rng.binomial(trials, rng.choice([0, 0.3, 1], 24))
    intercept, spread = rng.normal(size=24), rng.choice([0.3, 2, 15], 24)
    curve = binomial(events, trials, intercept, spread)
    found, error, _ = integrals(curve, 24, concave)
    exact = [by_quadpack(curve, k, -intercept[k] / spread[k], 1 / spread[k]) for k in range(24)]
    assert found == pytest.approx(exact, abs=1e-8)
    assert error.max() < 1e-8


@pytest.mark.parametrize("spread", [10, 1e2, 1e3, 1e4])
def test_a_cliff_costs_few_nodes_however_steep(spread):
    curve = binomial(0, 20, 0.7 * spread, spread)
    found, error, nodes = integrals(curve, 1, True)
    assert found[0] == pytest.approx(by_quadpack(curve, 0, -0.7, 1 / spread), abs=1e-8)
    assert error[0] < 1e-7
    assert nodes < 400


@pytest.mark.parametrize("shape", [0.05, 0.5, 4, 1000])
def test_the_long_tail_of_a_log_gamma(shape):
    def curve(cells, u):
        return shape * u - np.exp(u), shape - np.exp(u), -np.exp(u)

    assert integrals(curve, 1, True)[0][0] == pytest.approx(math.lgamma(shape), abs=1e-8)


@pytest.mark.parametrize("df", [1, 3, 30])
def test_polynomial_tails_are_right_to_their_stated_error(df):
    def curve(cells, u):
        room, power = df + u * u, df + 1
        return -power / 2 * np.log(room / df), -power * u / room, -power * (df - u * u) / room**2

    (found,), (error,), _ = integrals(curve, 1, False)
    assert abs(found - math.log(df) / 2 - special.betaln(df / 2, 0.5)) < 1e-8 + 30 * error
    assert error < 1e-6 or df == 1


@pytest.mark.parametrize(
    ("centres", "spreads", "share"),
    [
        ((-2.5, 2.5), (0.3, 0.3), 0.5),
        ((-3, 2), (0.1, 0.6), 0.01),
        ((0.1, 0.5), (0.003, 0.005), 0.5),
        ((-0.8, 0.8), (0.5, 0.5), 0.4),
    ],
)
def test_two_modes_are_both_counted(centres, spreads, share):
    def curve(cells, u):
        centre, spread = np.array(centres), np.array(spreads)
        z = (u[..., None] - centre) / spread
        logs = np.log([share, 1 - share] / spread) - z * z / 2
        part = special.softmax(logs, axis=-1)
        slope = (part * -z / spread).sum(axis=-1)
        bend = (part * (z * z - 1) / spread**2).sum(axis=-1) - slope**2
        return special.logsumexp(logs, axis=-1), slope, bend

    assert integrals(curve, 1, False)[0][0] == pytest.approx(math.log(math.tau) / 2, abs=1e-8)


def test_an_integral_that_diverges_has_a_large_error():
    def curve(cells, u):
        room = 1 + u * u
        return -np.log(room) / 4, -u / room / 2, -(1 - u * u) / room**2 / 2

    assert integrals(curve, 1, False)[1][0] > 1e-3


def test_sets_by_size_hold_each_cell_once_with_enough_nodes():
    counts = np.random.default_rng(0).choice([5, 6, 40, 900], 300)
    sets = by_size(counts, 50.0)
    assert sorted(np.concatenate([cells for cells, _ in sets])) == list(range(300))
    assert all(counts[cells].max() == size for cells, size in sets)
    assert sum(len(cells) * size for cells, size in sets) < 1.3 * counts.sum()
