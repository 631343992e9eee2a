"""Newton's method on the equations of an end. It may give up, but it may not be wrong."""

import numpy as np
import pytest
from optimize.helpers import Coordinates, Derived, Formula, firsts, gaussian, skewed, skewed_ends
from pytest import approx

from likelier.optimize.endpoints import EndEquations

SIDES = np.array([-1.0, 1.0])
LOG_3 = np.log(3)


def equations(objective, peaks, formula=None):
    x, problems = np.array(peaks, float), np.arange(len(peaks))
    top = objective(x, problems)
    root = np.linalg.cholesky(np.linalg.inv(-top.hessian))
    quantity = Coordinates() if formula is None else Derived(formula)
    return EndEquations(objective, quantity, problems, x, top.value, root)


def both_ends(equations, drop=2.0, item=0):
    found = equations.solve(firsts(2), firsts(2) + item, SIDES, np.full(2, drop))
    return found.value, found.x, found.reach


def test_the_ends_of_a_gaussian_are_those_of_its_parabola():
    solver = equations(Formula(gaussian, 2), [[1, -2]])
    ends, x, reach = both_ends(solver)
    assert (ends, reach) == (approx([-3, 5]), approx([1, 1]))
    assert x == approx(np.array([[-3, -2.8], [5, -1.2]]))
    assert both_ends(solver, 4.5, item=1)[0] == approx([-3.5, -0.5])


@pytest.mark.parametrize("drop", [0.1, 2, 5])
def test_the_ends_of_a_skewed_function_and_their_distance_from_the_parabolas(drop):
    ends, x, reach = both_ends(equations(Formula(skewed, 2), [[LOG_3, LOG_3**2]]), drop)
    expected = np.array(skewed_ends(drop))
    assert ends == approx(expected, abs=1e-6)
    assert x[:, 1] == approx(expected**2, abs=1e-4)
    assert reach == approx(np.abs(expected - LOG_3) / np.sqrt(2 * drop / 3), rel=1e-5)


def test_each_request_has_its_own_owner_side_and_drop():
    objective = Formula(lambda x, m, s: -(((x - m) / s) ** 2) / 2, 1, [[0, 50], [1e-3, 7]])
    owner, side, drop = np.array([1, 0, 1]), np.array([1.0, -1, -1]), np.array([2, 0.5, 8])
    ends = equations(objective, [[0], [50]]).solve(owner, firsts(3), side, drop)
    assert ends.value == approx([64, -1e-3, 22])


def test_a_curved_quantity():
    # The set is the disc of radius 2 about (3, 4). Its tangents through 0 have these slopes.
    objective = Formula(lambda x, y: -((x - 3) ** 2 + (y - 4) ** 2) / 2, 2)
    ends, _, _ = both_ends(equations(objective, [[3, 4]], lambda x, y: y / x))
    assert ends == approx(np.tan(np.arctan2(4, 3) + SIDES * np.arcsin(2 / 5)), rel=1e-6)


@pytest.mark.parametrize("size", [6, 40])
def test_many_coordinates(size):
    def chain(first, *rest):
        return 3 * first - np.exp(first) - sum((y - first) ** 2 for y in rest)

    ends, x, _ = both_ends(equations(Formula(chain, size), [[LOG_3] * size]))
    assert ends == approx(skewed_ends(2), abs=1e-5)
    assert x == approx(np.outer(skewed_ends(2), np.ones(size)), abs=1e-3)


def test_another_coordinate_is_held_at_its_bound():
    # At y = -1.5, v is 1, and u^2 - 1.6u + 1 = 1.44 at the cutoff.
    ends, x, _ = both_ends(equations(Formula(gaussian, 2, high=[np.inf, -1.5]), [[1, -2]]))
    assert ends == approx([-3, 1 + 2 * (0.8 + np.sqrt(1.08))])
    assert x[1, 1] == -1.5


def test_a_curved_quantity_against_a_bound():
    # The set is the part of the disc of radius 2 about (3, 4) that is below y = 4.5.
    objective = Formula(lambda x, y: -((x - 3) ** 2 + (y - 4) ** 2) / 2, 2, high=[np.inf, 4.5])
    ends, _, _ = both_ends(equations(objective, [[3, 4]], lambda x, y: y**2 + 0 * x - x))
    assert ends[1] == approx(4.5**2 - 3 + np.sqrt(3.75), rel=1e-6)


def test_a_bound_that_only_the_first_guess_meets_is_let_go():
    # The tangent to y = x^2 is below 0 at the lower end, though the curve is not.
    solver = equations(Formula(skewed, 2, low=[-np.inf, 0]), [[LOG_3, LOG_3**2]])
    assert both_ends(solver)[0] == approx(skewed_ends(2), abs=1e-6)


def test_a_quantity_ends_at_its_own_bound():
    solver = equations(Formula(gaussian, 2, low=[-1, -np.inf]), [[1, -2]])
    ends = solver.solve(firsts(2), firsts(2), SIDES, np.full(2, 2.0))
    assert (ends.value[0], ends.on_bound.tolist()) == (-1, [True, False])
    assert ends.x[0] == approx([-1, -2.4])


def test_a_numerical_bound_is_no_end():
    objective = Formula(lambda x: -((x / 200) ** 2) / 2, 1, logged=True)
    assert np.isnan(both_ends(equations(objective, [[0]]))[0]).all()


def test_an_end_that_is_sought_from_far_along_an_asymptote():
    # The profile of x is -exp(x), whose curvature at -25 says nothing of where it reaches -2.
    objective, peak = Formula(lambda x, y: -np.exp(x) - (y - x / 50) ** 2, 2), [[-25.0, -0.5]]
    root = np.array([[[100, 0], [2, np.sqrt(0.5)]]])
    solver = EndEquations(objective, Coordinates(), firsts(1), np.array(peak), np.zeros(1), root)
    end = solver.solve(firsts(1), firsts(1), np.ones(1), np.array([2.0]), np.array([40.0]))
    assert end.value == approx([np.log(2)], abs=1e-6)


def test_an_end_beyond_an_inequality_is_left_unsolved():
    objective = Formula(gaussian, 2, inequalities=[(Derived(lambda x, y: x - y), np.ones(1))])
    assert both_ends(equations(objective, [[1, -2]]))[0] == approx([np.nan, 5], nan_ok=True)


def test_a_profile_that_never_falls_far_enough_has_no_end():
    ends, _, _ = both_ends(equations(Formula(lambda x: -((1 - np.exp(-x)) ** 2), 1), [[0]]), 2.25)
    assert ends == approx([-np.log(2.5), np.nan], nan_ok=True)


def test_a_saddle_at_the_cutoff_is_not_an_end():
    # Both equations hold at (2, 0), but past x = 1 the maximum over y is no longer at 0.
    objective = Formula(lambda x, y: -(x**2) / 2 + (x - 1) * y**2 - y**4, 2)
    assert both_ends(equations(objective, [[0, 0]]))[0] == approx([-2, np.nan], nan_ok=True)


def test_declared_noise_costs_only_its_own_digits():
    ends, _, _ = both_ends(equations(Formula(skewed, 2, noise=1e-6), [[LOG_3, LOG_3**2]]))
    assert ends == approx(skewed_ends(2), abs=1e-5)
