"""Sums over the whole numbers, against totals that are known."""

import numpy as np
import pytest
from scipy import special, stats

from likelier.integration.summation import add_up


def sums(heights, low, high):
    """The logarithm of each sum, its stated error, and the number of its terms."""
    low, high = np.array(low, float), np.array(high, float)
    found = np.full(len(low), np.nan)

    def measure(cells, nodes, log_weights):
        logs = heights(cells, nodes)
        found[cells] = special.logsumexp(logs + log_weights, axis=0)
        return logs

    with np.errstate(all="ignore"):
        window, error = add_up(heights, measure, low, high, 100.0)
    return found, error, window.counts


def test_poisson_probabilities_of_any_mean_add_to_one_in_few_terms():
    means = np.array([1e-8, 0.3, 12, 700, 4e4, 1e7])
    found, error, counts = sums(
        lambda cells, k: stats.poisson.logpmf(k, means[cells]), [0] * 6, [np.inf] * 6
    )
    assert found == pytest.approx(0, abs=1e-7)
    assert error.max() < 1e-7
    assert counts.max() < 2500


@pytest.mark.parametrize("high", [0, 1, 12, 13, 100, 5000])
def test_a_finite_range_includes_both_ends(high):
    found, _, _ = sums(lambda cells, k: 0 * k, [0], [high])
    assert found[0] == pytest.approx(np.log(high + 1), abs=1e-9)


@pytest.mark.parametrize("ratio", [0.5, 0.9, 0.995])
def test_a_geometric_series_that_is_highest_at_its_first_term(ratio):
    found, error, _ = sums(lambda cells, k: k * np.log(ratio), [3], [np.inf])
    assert found[0] == pytest.approx(np.log(ratio**3 / (1 - ratio)), abs=1e-9)
    assert error[0] < 1e-9


def test_terms_that_are_zero_below_a_count():
    """A thinned Poisson count is Poisson."""
    seen, mean = np.array([0, 7, 480]), np.array([3, 20, 1000])

    def heights(cells, k):
        return stats.binom.logpmf(seen[cells], k, 0.5) + stats.poisson.logpmf(k, mean[cells])

    found, _, _ = sums(heights, [0] * 3, [np.inf] * 3)
    assert found == pytest.approx(stats.poisson.logpmf(seen, mean / 2), abs=1e-9)


def test_a_spike_at_zero_is_added_to_a_distant_mode():
    def heights(cells, k):
        return np.logaddexp(np.where(k == 0, 0, -np.inf), stats.poisson.logpmf(k, 900))

    assert sums(heights, [0], [np.inf])[0][0] == pytest.approx(np.log(2), abs=1e-9)


def test_a_series_that_diverges_has_a_large_error():
    assert sums(lambda cells, k: -np.log(k), [1], [np.inf])[1][0] > 0.1
