"""Continuation along branches of constrained maxima that are known in closed form."""

import numpy as np
import pytest
from optimize.helpers import Formula, climb, equals, firsts, gaussian, rosenbrock
from pytest import approx

from likelier.optimize.continuation import Axis, follow, tangent
from likelier.optimize.maximum import Outcome


def followed(objective, start, *equations, unimodal=False):
    n = len(equations[0].target)
    axes = [Axis(np.zeros(n), np.ones(n))] * len(equations)
    return follow(objective, climb(objective, [start] * n), firsts(n), equations, axes, unimodal)


def test_the_tangent_is_the_slope_of_the_branch_and_of_its_height():
    objective, held = Formula(rosenbrock, 2), equals(None, 3, -0.5)
    at = climb(objective, np.zeros((2, 2)), held)
    found = tangent(objective, at, firsts(2), [held], np.array([[1.0], [10]]))
    assert found.direction == approx(np.array([[1, 6], [10, -10]]))
    assert (found.slope, found.bend) == (approx([-4, 30]), approx([2, 200]))


@pytest.mark.parametrize("unimodal", [False, True])
def test_targets_near_and_far_are_reached_in_one_batch(unimodal):
    x = np.array([1, 1.001, -3, 400])
    found = followed(Formula(rosenbrock, 2), [0, 0], equals(None, *x), unimodal=unimodal)
    assert found.converged.all() and (found.x[:, 0] == x).all()
    assert (found.x[:, 1], found.value) == (approx(x**2), approx(-((1 - x) ** 2)))


def test_a_branch_is_kept_where_a_fresh_climb_would_land_on_another():
    # There are ridges at y = x and y = x - 6. At x = 5, the second passes close to y = 0.
    objective = Formula(lambda x, y: -(((y - x) * (y - x + 6)) ** 2) - x**2 / 2, 2)
    held = equals(None, 5)
    assert followed(objective, [0, 0], held).x[0] == approx([5, 5])
    assert climb(objective, [[0, 0]], held).x[0] == approx([5, -1])


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_curved_equation_keeps_to_the_side_on_which_it_began(sign):
    objective = Formula(lambda x, y: -((x**2 - 1) ** 2) - (x - y) ** 2 - (y**2 - 1) ** 2, 2)
    found = followed(objective, [sign, sign], equals(lambda x, y: x * y, 0.81, 25))
    assert found.x == approx(sign * np.array([[0.9, 0.9], [5, 5]]))


def test_several_equations_move_together():
    objective = Formula(lambda x, y, z: gaussian(x, y) - (z - x * y) ** 2, 3)
    found = followed(objective, [0, 0, 0], equals(None, 5), equals(lambda x, y, z: x + y, 2))
    assert (*found.x[0], found.value[0]) == approx((5, -3, -15, gaussian(5, -3)))


def test_a_branch_goes_on_along_a_bound_that_it_meets():
    found = followed(Formula(rosenbrock, 2, high=[9, 4]), [0, 0], equals(None, 3))
    assert found.x[0].tolist() == [3, 4] and found.value[0] == approx(rosenbrock(3, 4))


def test_a_target_that_is_infeasible_fails_alone():
    objective = Formula(lambda x, y: np.log(x) - x - (y - x) ** 2, 2)
    found = followed(objective, [2, 0], equals(None, -1, 6))
    assert found.outcome.tolist() == [Outcome.INFEASIBLE, Outcome.CONVERGED]
    assert found.value == approx([-np.inf, np.log(6) - 6])
