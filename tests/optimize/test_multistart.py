"""Many climbs at once, on functions with two peaks."""

import numpy as np
from optimize.helpers import Formula, climb, equals, firsts, rosenbrock
from pytest import approx

from likelier.optimize.multistart import climb_out, multistart

ROUNDS = ((2, 6), (8, 3), (60, 0))


def two_peaks(x, y, tilt):
    """Its slope along y = x is -(x + 1)(x - tilt)(x - 1). The peak further from tilt is higher."""
    return -(x**4) / 4 + tilt * x**3 / 3 + x**2 / 2 - tilt * x - (y - x) ** 2


def test_each_owner_finds_both_peaks_of_its_own_problem():
    objective, owner = Formula(two_peaks, 2, [[0.3, -0.6]]), np.repeat([0, 1], 12)
    starts = np.random.default_rng(0).normal(0, 2, (24, 2))
    found, owner = multistart(objective, starts, owner, np.array([1, 0]), rounds=ROUNDS)
    for k, tilt in enumerate([-0.6, 0.3]):
        own = found[(owner == k) & found.converged]
        assert set(own.x[:, 0].round(6)) == {-1, 1}
        assert own.x[own.value.argmax()] == approx([-np.sign(tilt)] * 2)
        assert own.value.max() == approx(1 / 4 + 2 * abs(tilt) / 3)


def test_only_the_highest_climbs_of_each_owner_go_on():
    starts, owner = np.array([[4.0, 4], [-1.5, -1.5], [3, 3], [5, 5]]), np.array([0, 0, 0, 1])
    objective, rounds = Formula(two_peaks, 2, [[0.3]]), ((1, 1), (60, 0))
    found, owner = multistart(objective, starts, owner, firsts(2), rounds=rounds)
    assert owner[found.converged].tolist() == [0, 1]
    assert found.x[found.converged, 0] == approx([-1, 1])


def test_copies_of_one_start_do_not_crowd_out_a_lower_start_on_the_higher_peak():
    starts = np.array([[1.5, 1.5]] * 5 + [[-4, -4]])
    objective, rounds = Formula(two_peaks, 2, [[0.3]]), ((1, 2), (60, 0))
    found, _ = multistart(objective, starts, firsts(6), firsts(1), rounds=rounds)
    assert sorted(found.x[found.converged, 0]) == approx([-1, 1])


def test_a_slow_climb_on_a_cusp_does_not_compete_with_those_off_it():
    objective = Formula(
        lambda x, y: two_peaks(x, y, 0.3) - (y - x) ** 4,
        2,
        low=[-1, -np.inf],
        cusps=np.array([True, False]),
    )
    starts, rounds = np.array([[1.5, 1.5], [-1, 30]]), ((1, 1), (60, 0))
    found, _ = multistart(objective, starts, firsts(2), firsts(1), rounds=rounds)
    assert sorted(found.x[found.converged, 1]) == approx([-1, 1])


def test_each_owner_keeps_its_own_equation():
    objective = Formula(lambda x, y: -((y**2 - x) ** 2) - 0.1 * (y**2 - x) ** 4, 2)
    starts, owner = np.array([[0.0, 1], [0, -7], [0, -1], [0, 7]]), np.array([0, 0, 1, 1])
    found, owner = multistart(
        objective, starts, owner, firsts(2), [equals(None, 4, 9)], rounds=ROUNDS
    )
    peaks = {(k, *x.round(6)) for k, x in zip(owner, found.x, strict=True)}
    assert peaks == {(0, 4, 2), (0, 4, -2), (1, 9, 3), (1, 9, -3)}


def test_an_unfinished_climb_is_taken_to_its_peak():
    objective = Formula(rosenbrock, 2)
    begun = climb(objective, [[-1.2, 1]], iterations=2)
    assert not begun.converged[0]
    found = climb_out(objective, begun, firsts(1))
    assert found.converged[0] and found.x[0] == approx([1, 1])
