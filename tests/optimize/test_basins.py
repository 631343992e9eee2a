"""Which points belong to a proper peak, and which to a spike."""

import numpy as np
from optimize.helpers import Formula, climb, equals, firsts
from pytest import approx

from likelier.optimize.basins import kept_if_proper, let_go
from likelier.optimize.maximum import Outcome


class TwoWells(Formula):
    """Peaks at x = -1 and x = 1. Every point further than 0.5 from the first looks degenerate."""

    has_spikes = True

    def __init__(self):
        super().__init__(lambda x, y: -((x**2 - 1) ** 2) - (y - x) ** 2, 2)

    def degenerate(self, x, value, problems):
        return np.abs(x[:, 0] + 1) > 0.5


def test_a_point_belongs_to_the_peak_that_it_climbs_to():
    found = let_go(TwoWells(), np.array([[-1.8, -1.8], [-0.3, -0.3], [0.3, 0.3]]), firsts(3))
    assert found.x[:, 0] == approx([-1, -1, 1])
    assert found.outcome.tolist() == [Outcome.CONVERGED, Outcome.CONVERGED, Outcome.DEGENERATE]


def test_a_held_maximum_is_kept_if_it_is_on_the_way_down_from_a_proper_peak():
    objective = TwoWells()
    held = climb(objective, np.zeros((2, 2)), equals(None, -1.8, 1.8))
    assert not held.converged.any()
    assert kept_if_proper(objective, held, firsts(2), np.zeros(2)).converged.tolist() == [
        True,
        False,
    ]
