"""Follow a curved ridge that may lead to infinity, as when a saturating curve is really a line.

Newton's method crawls along such a ridge, and loses it to rounding long before the gain is gone.
With the coordinate that runs away held, the others are well determined. So that coordinate is
moved in strides, on a log scale, and the rest are solved for each time.
"""

from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.problem import Problem
from likelier.model.coordinates import PLAIN
from likelier.solve.linear import invert
from likelier.solve.newton import Ascent, Space, ascend
from likelier.solve.paths import extrapolate

_MOST_STRIDES = 45
_SHORTEST, _LONGEST = 0.02, 2.0
_NEAR = 6.0
_SPENT = 1e-6
"""With this little left to gain, summing the series is as good as going on."""


@dataclass
class Ride:
    top: Ascent
    """The highest point, found with the leading coordinate held. Its value is that of any limit."""
    endless: Mask
    """Whether the value levelled off on the way out."""
    level: Mask
    """Whether it stopped at a top so broad that the last step lost next to nothing."""
    anchor: Floats
    """An earlier point, almost as high, where Newton's method still works."""
    ridge: Floats
    """The tangent at the top, times the distance from the anchor. 0 if the ridge is just level."""


def _remoteness(problem: Problem, x: Floats, groups: Ints, space: Space) -> Floats:
    """How far each coordinate is from the centre, on a log scale."""
    away = (x - problem.centre(groups)) / space.unit
    return np.where(problem.coordinates.scales.kind == PLAIN, np.arcsinh(away), away)


def leader(problem: Problem, x: Floats, groups: Ints, space: Space) -> Mask:
    """The coordinate to hold. A plain one is best, since it is in sums that digits get lost."""
    far = np.abs(_remoteness(problem, x, groups, space)) * ((x > space.low) & (x < space.high))
    far += 1e3 * ((problem.coordinates.scales.kind == PLAIN) & (far > 1.5))
    return np.asarray(np.arange(x.shape[1]) == far.argmax(axis=1)[:, None])


def on_ridge(problem: Problem, ascent: Ascent, among: Mask, groups: Ints, space: Space) -> Ints:
    """The climbs that stopped far out in a narrow valley, unfinished or blind along it."""
    far = np.abs(_remoteness(problem, ascent.x, groups, space)).max(axis=1, initial=0)
    among = among & (ascent.value > -np.inf)
    suspect = np.flatnonzero(among & (far > np.where(ascent.converged, 5, 1)))
    if not len(suspect):
        return suspect
    least = np.abs(invert(-ascent.hessian[suspect], ascent.held(space)[suspect]).least)
    narrow = np.where(far[suspect] > 5, np.inf, 1e-3)
    return suspect[least < np.where(ascent.converged[suspect], 1e-11, narrow)]


class _Rider:
    """Points on ridges, each the peak of its problem with the leading coordinate held."""

    def __init__(self, problem: Problem, x: Floats, groups: Ints, space: Space) -> None:
        self._problem, self._groups, self._space = problem, groups, space
        self._lead = lead = leader(problem, x, groups, space)
        self._plain = np.broadcast_to(problem.coordinates.scales.kind == PLAIN, x.shape)[lead]
        self._centre, self._unit = problem.centre(groups)[lead], space.unit[lead]
        self.place = _remoteness(problem, x, groups, space)[lead]
        self.outward = np.where(self.place < 0, -1.0, 1.0)
        self.top, self.tangent = self._solve(x.copy(), np.arange(len(x)), self.place)
        self.step, self.last_step = 0.1 * self.outward, np.ones(len(x))
        self._earlier = self.tangent.copy()

    @property
    def noise(self) -> Floats:
        return np.asarray(self._space.noise(self.top.value) + np.sqrt(self.top.grain()))

    def _solve(self, start: Floats, which: Ints, at: Floats) -> tuple[Ascent, Floats]:
        room, lead, plain, unit = (
            self._space[which],
            self._lead[which],
            self._plain[which],
            self._unit[which],
        )
        groups = self._groups[which]
        start[lead] = self._centre[which] + unit * np.where(plain, np.sinh(at), at)
        inside = (start[lead] >= room.low[lead]) & (start[lead] <= room.high[lead])
        room = room.holding(lead, np.clip(start, room.low, room.high))
        found = ascend(lambda x, k: self._problem.evaluate(x, groups[k]), start, room, limit=30)
        found.converged &= inside
        hessian = np.where((found.value > -np.inf)[:, None, None], found.hessian, 0)
        tangent = lead + invert(-hessian, found.held(room)).solve(hessian[lead])
        return found, tangent * (unit * np.where(plain, np.cosh(at), 1))[:, None]

    def stride(self, which: Ints, most_loss: Floats) -> tuple[Floats, Mask]:
        """Try a step on each ridge. Gives the gain, NaN if unsolved, and whether it was taken."""
        step, since = self.step[which], self.last_step[which]
        guess = extrapolate(
            self.top.x[which], self.tangent[which], self._earlier[which], since, step
        )
        found, tangent = self._solve(guess, which, self.place[which] + step)
        gain = np.where(found.converged, found.value - self.top.value[which], np.nan)
        taken = gain > -most_loss
        k = which[taken]
        self.top[k], self._earlier[k], self.tangent[k] = (
            found[taken],
            self.tangent[k],
            tangent[taken],
        )
        self.last_step[k], self.place[k] = step[taken], self.place[k] + step[taken]
        growth = np.where(taken, np.where(found.evaluations < 8, 3, 1.2), 0.25)
        self.step[which] = np.clip(step * growth, -_LONGEST, _LONGEST)
        return gain, taken

    def strained(self, which: Ints) -> Mask:
        """Whether another stride would leave too few digits, even with the leader held."""
        held = self._lead[which] | self.top[which].held(self._space[which])
        least = invert(-self.top.hessian[which], held).least
        return np.asarray((np.abs(least) < 1e-10) | (self.noise[which] > 1e-8))

    def retreat(self) -> None:
        """Come back to where gains can still be told from rounding."""
        self.step *= -1
        going = np.flatnonzero(self.top.value > -np.inf)
        for _ in range(_MOST_STRIDES):
            going = going[
                (np.abs(self.place[going]) > _NEAR) & (np.abs(self.step[going]) > _SHORTEST)
            ]
            if not len(going):
                break
            gain, _ = self.stride(going, np.full(len(going), 0.01))
            going = going[~(gain < -1e-4 - 100 * self.noise[going])]
        self.step = 0.1 * self.outward


def ride(problem: Problem, x: Floats, groups: Ints, space: Space) -> Ride:
    rider = _Rider(problem, x, groups, space)
    rider.retreat()
    top, place, outward = rider.top, rider.place, rider.outward
    anchor, anchored, anchor_value = top.x.copy(), place.copy(), top.value.copy()
    pace, left, moved = np.full(len(x), np.nan), np.full(len(x), np.inf), np.zeros(len(x), bool)
    fell_at, level = np.zeros(len(x)), np.zeros(len(x), bool)
    going = np.flatnonzero(top.converged)
    for _ in range(_MOST_STRIDES):
        if not len(going):
            break
        step, since, noise = rider.step[going], rider.last_step[going], rider.noise[going]
        gain, taken = rider.stride(going, 10 * noise)
        leaving = step * outward[going] > 0
        fell = ~taken & ~np.isnan(gain) & leaving
        fell_at[going[fell]] = np.abs(place[going] + step)[fell]
        turned = fell & ~moved[going]
        rider.step[going[turned]] = -step[turned]
        moved[going[taken]] = True
        level[going] = ~taken & ~turned & (gain > -2e-7)
        late = going[taken & (~leaving | (top.value[going] > anchor_value[going] + 0.01))]
        anchor[late], anchored[late], anchor_value[late] = top.x[late], place[late], top.value[late]

        # Near a limit the gains form a geometric series, which can be summed.
        decay = np.log(pace[going] * np.abs(step) / gain) / np.abs(step + since) * 2
        rest = np.where(
            (decay > 0.2) & (decay < 4.5), gain / np.expm1(decay * np.abs(step)), np.inf
        )
        rest = np.where(np.abs(gain) < 30 * noise, 0, rest)
        left[going[taken]] = np.where(leaving, rest, np.inf)[taken]
        pace[going[taken]] = (gain / np.abs(step))[taken]
        spent = (left[going] < _SPENT) & (np.abs(place - anchored)[going] >= 2)
        spent |= (left[going] < 30 * _SPENT) & rider.strained(going)
        going = going[~spent & (np.abs(rider.step[going]) > _SHORTEST)]
    endless = top.converged & (left < 30 * _SPENT) & (np.abs(place) > np.maximum(fell_at, 5))
    rose = top.value - anchor_value > 100 * rider.noise
    top.value += np.where(endless, left, 0)
    ridge = rider.tangent * np.where(endless & rose, place - anchored, 0)[:, None]
    return Ride(top, endless, level, anchor, ridge)
