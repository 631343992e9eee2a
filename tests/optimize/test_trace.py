"""Traced profiles whose sets are known, and the evidence for each kind of end."""

import math

import numpy as np
import pytest
from optimize.helpers import (
    Coordinates,
    Derived,
    Formula,
    climb,
    firsts,
    gaussian,
    skewed,
    skewed_ends,
    where,
)
from pytest import approx

from likelier.optimize.nodes import Paths
from likelier.optimize.region import Points, Region
from likelier.optimize.sets import Evidence
from likelier.optimize.tracing import trace

INF = math.inf
SOLVED, JUMP, BOUND, LIMIT = Evidence.SOLVED, Evidence.JUMP, Evidence.BOUND, Evidence.LIMIT_FOUND


def traced(
    objective,
    start,
    drops=(2,),
    formula=None,
    unimodal=False,
    seeds=(),
    nodes=None,
    plateaus=(-INF, -INF),
):
    """A path for each drop, of a formula or else of the first coordinate."""
    space, peak, n = objective.space, climb(objective, [start]), len(drops)
    quantity = Coordinates() if formula is None else Derived(formula)
    plain = formula is None and not space.logged[0]
    edges = [space.low[0, 0], space.high[0, 0]] if plain else [-INF, INF]
    paths = Paths(
        owner=firsts(n),
        item=firsts(n),
        start=quantity(peak.x, firsts(1))[0].repeat(n),
        drop=np.array(drops, float),
        origin=np.zeros(n),
        unit=np.ones(n),
        logged=np.full(n, space.logged[0]),
        edges=np.tile(edges, (n, 1)),
        wanted=np.ones((n, 2), bool),
        plateaus=np.tile(plateaus, (n, 1)),
    )
    x = np.reshape(seeds, (-1, len(start))).astype(float)
    points = Points(firsts(len(x)), x, objective(x, firsts(len(x)), 0).value)
    return trace(Region(objective, firsts(1), peak, unimodal, points), quantity, paths, nodes)


def check(found, ends, evidence, rel=1e-6):
    assert found.pieces.ends.ravel() == approx(np.ravel(ends), rel=rel)
    assert found.pieces.evidence.ravel().tolist() == evidence


@pytest.mark.parametrize("unimodal", [False, True])
def test_a_gaussian_falls_by_each_drop_at_a_multiple_of_its_standard_deviation(unimodal):
    found = traced(Formula(gaussian, 2), [0, 0], [0.005, 2, 50], unimodal=unimodal)
    check(found, 1 + 2 * np.outer([0.1, 2, 10], [-1, 1]), [SOLVED] * 6)
    assert found.pieces.path.tolist() == [0, 1, 2]


@pytest.mark.parametrize("drop", [0.5, 2, 30])
def test_a_skewed_profile_and_its_nodes(drop):
    found = traced(Formula(skewed, 2), [0, 0], [drop])
    check(found, skewed_ends(drop), [SOLVED, SOLVED])
    x = found.nodes.at[found.inside]
    assert found.nodes.value[found.inside] == approx(3 * x - np.exp(x), abs=1e-2)
    assert found.pieces.x[0, :, 1] == approx(np.square(skewed_ends(drop)), rel=1e-3)


def test_a_trace_goes_on_from_its_nodes_to_a_deeper_drop():
    objective = Formula(skewed, 2)
    first = traced(objective, [0, 0], [1])
    deeper = traced(objective, [0, 0], [6], nodes=first.nodes)
    check(deeper, skewed_ends(6), [SOLVED, SOLVED])
    assert set(first.nodes.at) < set(deeper.nodes.at)


def test_a_curved_quantity():
    # The set is the disc of radius 2 about (3, 4), whose points are 3 to 7 from the origin.
    objective = Formula(lambda x, y: -((x - 3) ** 2 + (y - 4) ** 2) / 2, 2)
    check(traced(objective, [0, 0], formula=lambda x, y: x**2 + y**2), [9, 49], [SOLVED, SOLVED])


@pytest.mark.parametrize("landmarks", [{}, {0: np.array([[-5, 0.7, 3]])}], ids=["bare", "marked"])
def test_a_jump_across_the_cutoff_is_an_end(landmarks):
    def cliff(x, y):
        return -(x**2) / 2 - (y - x) ** 2 - 10.0 * (x.value > 0.7)

    found = traced(Formula(cliff, 2, landmarks=landmarks), [-1, 0])
    check(found, [-2, 0.7], [SOLVED, JUMP])
    assert found.pieces.ends[0, 1] == approx(0.7, abs=0 if landmarks else 1e-6)


def test_a_jump_that_stays_above_the_cutoff_is_not():
    objective = Formula(lambda x: -(x**2) / 2 - 0.875 * (x.value > 0.7), 1)
    check(traced(objective, [-1]), [-2, 1.5], [SOLVED, SOLVED])


@pytest.mark.parametrize(("low", "upper"), [(0.3, 5), (4, 6)], ids=["below the peak", "on it"])
def test_a_bound_inside_the_cutoff_is_exactly_the_end(low, upper):
    found = traced(Formula(gaussian, 2, low=[low, -INF]), [5, 0])
    check(found, [low, upper], [BOUND, SOLVED])
    assert found.pieces.ends[0, 0] == low


def test_a_bound_on_another_coordinate_bends_the_profile():
    # Past x = 1, y is stuck at 1, and x^2/2 + 3(x - 1)^2/2 = 3.5 at x = 2.
    objective = Formula(lambda x, y: -(x**2) / 2 - 1.5 * (y - x) ** 2, 2, high=[INF, 1])
    check(traced(objective, [1, 0], [3.5]), [-math.sqrt(7), 2], [SOLVED, SOLVED])


def test_the_bounds_of_the_coordinates_bound_a_quantity():
    objective = Formula(lambda x, y: -(x**2 + y**2) / 2, 2, high=[0.3, 0.4])
    found = traced(objective, [-1, 0], formula=lambda x, y: x + y)
    check(found, [-math.sqrt(8), 0.7], [SOLVED, BOUND])


@pytest.mark.parametrize("logged", [False, True])
def test_a_limit_inside_the_cutoff_is_an_infinite_end(logged):
    objective = Formula(lambda x, y: -((1 - np.exp(-x)) ** 2) - y**2, 2, logged=[logged, False])
    found = traced(objective, [0.3, 1], [4, 1.01, 0.81])
    ends = [[-math.log(3), INF], [-math.log(1 + math.sqrt(1.01)), INF], -np.log([1.9, 0.1])]
    check(found, ends, [SOLVED, LIMIT, SOLVED, LIMIT, SOLVED, SOLVED])


def test_a_profile_that_is_flat_for_ever_has_two_infinite_ends():
    check(traced(Formula(lambda x, y: -((y - 2) ** 2), 2), [0, 0]), [-INF, INF], [LIMIT, LIMIT])


@pytest.mark.parametrize("unimodal", [False, True])
@pytest.mark.parametrize("far", [1e3, 1e12, 1e60])
def test_a_profile_that_is_flat_for_a_long_while_and_then_falls_has_a_finite_end(far, unimodal):
    def shelf(x, y):
        level = -((1 - np.exp(-x)) ** 2) - y**2
        return where(x.value < far, level, level - 3 * (x / far - 1) ** 2)

    found = traced(Formula(shelf, 2), [0.3, 1], [4], unimodal=unimodal)
    check(found, [-math.log(3), 2 * far], [SOLVED, SOLVED])


def test_a_profile_that_falls_very_slowly_has_finite_ends():
    found = traced(Formula(lambda x: -np.log(1 + x**2) / 50, 1), [0.5])
    check(found, [-math.exp(50), math.exp(50)], [SOLVED, SOLVED], rel=1e-4)


def test_a_fall_that_has_not_ended_where_the_numbers_do_is_no_limit():
    # The true ends are at exp(500), and the search stops at exp(300).
    found = traced(Formula(lambda x: -np.log(1 + x**2) / 500, 1), [0.5])
    assert found.pieces.evidence.tolist() == [[Evidence.NOT_FOUND] * 2]
    assert np.isfinite(found.pieces.ends).all() and (found.pieces.ends * [-1, 1] > 1e100).all()


def test_spikes_end_a_set_and_say_so():
    objective = Formula(lambda x, y: gaussian(x, y) + np.exp(4 * (x - 3)) / 5, 2)
    objective.has_spikes, objective.degenerate = True, lambda x, value, problems: x[:, 0] > 3
    check(traced(objective, [0, 0]), [-3, 3], [SOLVED, Evidence.DEGENERATE], rel=4e-3)


def two_wells(x, y):
    return -((x**2 - 4) ** 2) - (y - x) ** 2


def test_a_known_point_on_a_second_peak_begins_a_second_piece():
    found = traced(Formula(two_wells, 2), [3, 0], [9], seeds=[[-2.2, -2]])
    check(found, [-math.sqrt(7), -1, 1, math.sqrt(7)], [SOLVED] * 4)


def test_two_peaks_are_one_piece_if_the_dip_between_them_is_inside():
    found = traced(Formula(two_wells, 2), [3, 0], [25], seeds=[[-2.2, -2]])
    check(found, [-3, 3], [SOLVED, SOLVED])


def two_branches(height):
    """One at y = 3 with a profile of -x^2/2, and a wider one at y = -3 of `height` - x^2/32."""

    def formula(x, y):
        narrow, wide = -(x**2) / 2 - (y - 3) ** 2, height - x**2 / 32 - (y + 3) ** 2
        return where(narrow.value > wide.value, narrow, wide)

    return Formula(formula, 2)


def test_another_branch_that_is_still_inside_takes_over_at_an_end():
    found = traced(two_branches(-1.5), [0, 3], seeds=[[0, -6]])
    check(found, [-4, 4], [SOLVED, SOLVED])
    assert found.pieces.x[0, :, 1] == approx([-3, -3])


def test_a_higher_peak_that_is_met_on_the_way_is_reported():
    found = traced(two_branches(1), [0, 3], seeds=[[0, -6]])
    assert (*found.highest.x[0], found.highest.value[0]) == approx((0, -3, 1), abs=1e-6)


@pytest.mark.parametrize("noise", [1e-6, 1e-4])
def test_declared_noise_costs_only_its_own_digits(noise):
    found = traced(Formula(skewed, 2, noise=noise), [0, 0], [0.5, 2, 8])
    assert found.pieces.ends == approx(np.array([*map(skewed_ends, [0.5, 2, 8])]), abs=10 * noise)
    assert (found.pieces.evidence == SOLVED).all()


def test_declared_noise_does_not_hide_a_limit():
    objective = Formula(lambda x, y: -((1 - np.exp(-x)) ** 2) - y**2, 2, noise=1e-6)
    check(traced(objective, [0.3, 1], [4]), [-math.log(3), INF], [SOLVED, LIMIT], rel=1e-5)


def test_a_plateau_is_a_proof_for_each_drop_that_it_lies_within():
    found = traced(Formula(gaussian, 2), [0, 0], [0.5, 2], plateaus=(-INF, -1))
    check(found, [[-1, 3], [-3, INF]], [SOLVED, SOLVED, SOLVED, Evidence.PROVED_INFINITE])
