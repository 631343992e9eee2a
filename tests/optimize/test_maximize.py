"""The maximiser, on problems whose answers are known."""

import math

import numpy as np
import pytest
from optimize.helpers import Derived, Formula, climb, equals, gaussian, rosenbrock
from pytest import approx

from likelier.optimize.maximum import Outcome
from likelier.optimize.newton import maximize


def test_each_quadratic_of_a_batch_reaches_its_own_peak():
    rng = np.random.default_rng(0)
    peaks, heights = rng.normal(0, 20, (50, 2)), rng.normal(size=50)
    shear, stiffness = rng.normal(0, 3, 50), 10 ** rng.uniform(-3, 5, 50)

    def quadratic(x, y, x0, y0, height, shear, stiffness):
        return height - (x - x0) ** 2 - stiffness * (y - y0 - shear * (x - x0)) ** 2

    objective = Formula(quadratic, 2, [*peaks.T, heights, shear, stiffness])
    problems = rng.permutation(50)
    found = maximize(objective, np.zeros((50, 2)), problems)
    assert found.converged.all()
    assert found.x == approx(peaks[problems], abs=1e-7)
    assert found.value == approx(heights[problems], abs=1e-10)
    assert found.hessian[:, 0, 1] == approx((2 * stiffness * shear)[problems])


def test_a_quadratic_that_is_declared_linear_takes_one_step_from_any_distance():
    found = climb(Formula(gaussian, 2, linear=True), [[1e3, -1e3]], iterations=1)
    assert found.x[0] == approx([1, -2])


@pytest.mark.parametrize(("curved", "far"), [(False, [3, -4]), (True, [30, -40])])
def test_rosenbrocks_valley(curved, far):
    found = climb(Formula(rosenbrock, 2, curved=curved), [[-1.2, 1], [0, 0], [-5, 25], far])
    assert found.converged.all()
    assert found.x == approx(np.ones((4, 2)), abs=1e-7)


def test_a_climb_that_runs_out_of_iterations_says_so():
    found = climb(Formula(rosenbrock, 2), [[-1.2, 1]], iterations=3)
    assert found.outcome[0] == Outcome.UNFINISHED and found.doubtful[0]
    assert rosenbrock(-1.2, 1) < found.value[0] == approx(rosenbrock(*found.x[0]))


@pytest.mark.parametrize("start", [[0, 0], [0, 3], [1e-3, -2]], ids=["on", "towards", "beside"])
def test_a_saddle_is_not_a_maximum(start):
    found = climb(Formula(lambda x, y: x**2 / 2 - x**4 / 4 - y**2, 2), [start])
    assert found.converged[0]
    assert (abs(found.x[0, 0]), found.x[0, 1], found.value[0]) == approx((1, 0, 0.25), abs=1e-8)


def test_a_start_in_a_convex_tail_comes_back():
    found = climb(Formula(lambda x: -np.log(1 + (x - 2) ** 2), 1), [[-1e4], [3.5], [50]])
    assert found.converged.all() and found.x[:, 0] == approx([2, 2, 2])


def test_a_bound_that_binds_is_met_exactly_and_never_crossed():
    objective = Formula(gaussian, 2, low=[-9, -9], high=[0.1, 9])
    found = climb(objective, [[-5, 4], [0.1, 0], [70, -70]])
    assert found.converged.all() and found.x[:, 0].tolist() == [0.1] * 3
    assert found.x[:, 1] == approx(-2 + 0.2 * (0.1 - 1))
    assert found.gradient[:, 0] == approx((1 - 0.1) / 4)
    assert (np.clip(objective.visited, -9, [0.1, 9]) == objective.visited).all()


def test_a_corner_is_met_exactly():
    found = climb(Formula(lambda x, y: x - 2 * y, 2, low=-0.7, high=0.3), [[0, 0]])
    assert found.converged[0] and found.x[0].tolist() == [0.3, -0.7]


def test_a_start_on_a_bound_that_does_not_bind_leaves_it():
    found = climb(Formula(gaussian, 2, low=[0, -3]), [[0, -3], [0, 5], [9, -3]])
    assert found.x == approx(np.tile([1, -2], (3, 1)))


def test_a_held_coordinate_stays_where_it_starts():
    found = climb(Formula(rosenbrock, 2), [[0.3, 5], [-2, 0]], held=np.array([True, False]))
    assert found.x[:, 0].tolist() == [0.3, -2] and found.x[:, 1] == approx([0.09, 4])


def test_an_equation_in_one_coordinate_is_met_exactly():
    found = climb(Formula(rosenbrock, 2), np.zeros((2, 2)), equals(None, 0.3, -2))
    assert found.x[:, 0].tolist() == [0.3, -2] and found.value == approx([-0.49, -9])


def ball(x, y, z):
    return -(x**2) - y**2 - z**2


def test_linear_equations_give_the_solution_of_least_norm():
    planes = equals(lambda x, y, z: x + 2 * y - z, 4), equals(lambda x, y, z: y + 3 * z, -1)
    found = climb(Formula(ball, 3), [[5, 5, 5]], *planes)
    assert found.converged[0]
    assert found.x[0] == approx(np.linalg.pinv([[1, 2, -1], [0, 1, 3]]) @ [4, -1])


def test_an_equation_that_follows_from_another_changes_nothing():
    twice = equals(lambda x, y, z: x + y, 2, 2), equals(lambda x, y, z: 3 * x + 3 * y, 6, 7)
    found = climb(Formula(ball, 3), [[5, 0, 1]] * 2, *twice)
    assert found.outcome.tolist() == [Outcome.CONVERGED, Outcome.INFEASIBLE]
    assert found.x[0] == approx([1, 1, 0])


def test_an_equation_and_a_bound_hold_together():
    objective = Formula(ball, 3, high=[0.5, 9, 9])
    found = climb(objective, [[0, 0, 0]], equals(lambda x, y, z: x + y + z, 3))
    assert found.x[0, 0] == 0.5 and found.x[0, 1:] == approx([1.25, 1.25])


def test_a_plane_is_highest_on_a_circle_where_its_gradient_points():
    objective, radii = Formula(lambda x, y: 3 * x + 4 * y, 2), np.array([1, 1, 10, 0.01])
    starts = [[1, 0], [-0.5, -2], [1, 1], [3, -1]]
    found = climb(objective, starts, equals(lambda x, y: x**2 + y**2, *radii**2))
    assert found.converged.all()
    assert found.x == approx(np.outer(radii, [0.6, 0.8]), rel=1e-6)
    assert found.value == approx(5 * radii)


def test_every_point_that_is_tried_meets_a_curved_equation():
    objective = Formula(lambda x, y: -(x**2) - 4 * y**2, 2)
    found = climb(objective, [[9, 3]], equals(lambda x, y: x * y, 8))
    assert found.x[0] == approx([4, 2])
    assert np.prod(objective.visited, axis=1) == approx(8, rel=1e-9)


def test_an_inequality_is_kept_and_binds_only_if_it_must():
    above = [(Derived(lambda x, y: y - x), np.ones(2))]
    objective = Formula(
        lambda x, y, a: -((x - a) ** 2) - (y - 1) ** 2, 2, [[3, -3]], inequalities=above
    )
    found = maximize(objective, np.array([[0.0, 5], [4, 0]]), np.arange(2))
    assert found.converged.all() and found.x == approx(np.array([[2, 2], [-3, 1]]))
    assert np.diff(objective.visited).min() > -1e-9


@pytest.mark.parametrize(
    ("formula", "marks"),
    [
        (lambda x, y: 5 - np.exp(-x) - (y - 2) ** 2, {}),
        (lambda x, y: 5 - 1 / x - (y - 2) ** 2, {"low": 0.1, "curved": [True, False]}),
    ],
    ids=["exponential", "reciprocal"],
)
def test_an_asymptote_is_climbed_until_nothing_is_left_to_gain(formula, marks):
    found = climb(Formula(formula, 2, **marks), [[1, 1]])
    assert found.converged[0]
    assert (found.value[0], found.x[0, 1]) == approx((5, 2), abs=1e-7)


def test_growth_without_limit_is_not_a_maximum():
    found = climb(Formula(lambda s, y: -s - y**2, 2, logged=[True, False]), [[0, 1]])
    assert (found.outcome[0], found.assured[0]) == (Outcome.DEGENERATE, -math.inf)


def test_an_infeasible_start_fails_alone():
    found = climb(Formula(lambda x: 3 * np.log(x) - x, 1), [[1], [-1], [40]])
    assert found.outcome.tolist() == [Outcome.CONVERGED, Outcome.INFEASIBLE, Outcome.CONVERGED]
    assert found.value[1] == -math.inf and found.x[::2, 0] == approx([3, 3])


@pytest.mark.parametrize(
    "equation", [equals(None, 2), equals(lambda x, y: x**2 + y**2, -1)], ids=["box", "no root"]
)
def test_an_equation_that_cannot_be_met_is_infeasible(equation):
    found = climb(Formula(gaussian, 2, low=-1, high=1), [[0.5, 0.5]], equation)
    assert (found.outcome[0], found.value[0]) == (Outcome.INFEASIBLE, -math.inf)


@pytest.mark.parametrize(("formula", "peak"), [(rosenbrock, [1, 1]), (gaussian, [1, -2])])
def test_declared_noise_does_not_stop_a_climb_from_converging(formula, peak):
    starts = np.random.default_rng(0).normal(0, 2, (40, 2))
    found = climb(Formula(formula, 2, noise=1e-6), starts)
    assert found.converged.all()
    assert formula(*found.x.T) == approx(0, abs=1e-6)
    assert found.x == approx(np.tile(peak, (40, 1)), abs=3e-3)
    assert ((found.assured < 0) & (found.assured > -1e-5)).all()


def test_a_saddle_with_no_curvature_along_either_axis_is_left():
    found = climb(Formula(lambda x, y: x * y - (x**4 + y**4) / 4, 2), [[0, 0], [1e-9, 0]])
    assert found.converged.all()
    assert found.value == approx([0.5, 0.5])


def test_a_climb_whose_derivatives_overflow_assures_no_height():
    found = climb(Formula(lambda x, y: -(x**2) - y**2, 2), [[1, 1], [1, 1]])
    found.value[1], found.noise[1], found.outcome[1] = -np.inf, np.nan, Outcome.OUT_OF_RANGE
    assert found.assured.tolist() == approx([0, -np.inf], abs=1e-9)


def test_a_coordinate_that_is_held_far_from_its_origin_does_not_stop_the_others():
    objective = Formula(lambda x, y: -((y - x) ** 2), 2, curved=True)
    objective.space.origin[:, 0] = 7.3
    held = np.linspace(0.4, 0.9, 60)
    found = climb(objective, np.full((60, 2), 2.0), equals(None, *held), iterations=5)
    assert found.converged.all()
    assert found.x == approx(np.column_stack([held, held]))


def test_a_climb_that_starts_on_a_cusp_stays_there_and_any_other_leaves_the_bound():
    objective = Formula(gaussian, 2, low=[-3, -np.inf], cusps=np.array([True, False]))
    found = climb(objective, [[-3, 0], [-2.999, 0]])
    assert found.x == approx(np.array([[-3, -2.8], [1, -2]]))
