"""The first climbs: plain Newton steps, with `maximize` for any that they do not finish."""

import numpy as np
from optimize.helpers import Formula, firsts, gaussian, rosenbrock, skewed
from pytest import approx

from likelier.optimize.damped import nearby_peaks

LOG_3 = np.log(3)


def peaks(objective, starts):
    return nearby_peaks(objective, np.array(starts, float), firsts(len(starts)), 200)[0]


def test_climbs_to_one_peak_become_one():
    found = peaks(Formula(skewed, 2), [[0, 0], [2, 3], [1, 2]])
    assert found.x == approx(np.array([[LOG_3, LOG_3**2]]), abs=1e-12)
    assert found.converged.all()
    assert found.value == approx([3 * LOG_3 - 3], abs=1e-13)
    bend = [[3 + 8 * LOG_3**2, -4 * LOG_3], [-4 * LOG_3, 2]]
    assert -found.hessian[0] == approx(np.array(bend), rel=1e-6)


def test_peaks_that_are_a_sliver_of_a_standard_error_apart_stay_apart():
    found = peaks(Formula(lambda x: -1e-3 * (x**2 - 1) ** 2, 1), [[-1.2], [1.3]])
    assert sorted(found.x[:, 0]) == approx([-1, 1])


def test_peaks_that_are_a_sliver_of_a_unit_apart_stay_apart():
    found = peaks(Formula(lambda x: -(((100 * x) ** 2 - 1) ** 2), 1), [[-0.011], [0.012]])
    assert sorted(found.x[:, 0]) == approx([-0.01, 0.01])


def test_climbs_of_different_problems_never_meet():
    objective = Formula(lambda x, m: -((x - m) ** 2), 1, [[0.0, 0.01]])
    found, owner = nearby_peaks(objective, np.full((2, 1), 0.1), np.arange(2), 200)
    assert found.x[np.argsort(owner), 0] == approx([0, 0.01])


def test_a_peak_on_a_bound():
    found = peaks(Formula(gaussian, 2, high=[0, np.inf]), [[-3, 0]])
    assert found.x[0] == approx([0, -2.2])
    assert found.gradient[0] == approx([0.25, 0], abs=1e-9)


def test_a_start_on_a_saddle_or_in_a_long_valley_still_reaches_the_peak():
    assert abs(peaks(Formula(lambda x: -((x**2 - 1) ** 2), 1), [[0]]).x[0]) == approx([1])
    assert peaks(Formula(rosenbrock, 2), [[-1.2, 1]]).x[0] == approx([1, 1])


def test_a_step_that_lands_outside_the_support_is_shortened():
    objective = Formula(lambda x: np.log(x) - 50 * x, 1, low=0)
    assert peaks(objective, [[0.5]]).x[0] == approx([0.02])


def test_an_infeasible_start_is_reported():
    found = peaks(Formula(lambda x: np.log(x) - x, 1), [[-1], [3]])
    assert sorted(found.value) == approx([-np.inf, -1])
