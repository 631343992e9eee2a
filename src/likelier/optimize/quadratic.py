"""The quadratic model of an objective, and its best step within a trust radius.

The model separates along conjugate directions, and each is maximised within the radius on its own,
so that a direction of no or of wrong curvature costs the others nothing. A direction that moves
only linear coordinates is solved for in full.
"""

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask
from likelier.optimize.constraints import Elimination, Linearised
from likelier.optimize.matrices import (
    Conjugate,
    conjugate,
    diagonal,
    dot,
    longest,
    rescaled,
    times,
    transposed_times,
)
from likelier.records import dataclass

LONG_STEP = 0.02
"""In unit steps. Near a peak Newton's steps fall below this, and on an asymptote they never do."""
_WORTH_BOOSTING = 0.2
"""The least gain of a direction that is lengthened, as a share of the average direction's."""
_MIRRORED, _ESCAPE = 2.0, 1.0
"""Along a convex direction: a step in Newton steps of the mirrored parabola, and twice the gain
that is sought from the curvature alone."""
_RIDGE_BEND, _SHORT = 100.0, 0.1
"""The most that a ridge is taken to bend in a unit step. And a short step, in unit steps."""


@dataclass
class Move(Batch):
    """A step that a model proposes, in unit steps."""

    bounded: Floats
    """The part that keeps within the radius."""
    solved: Floats
    """The part that solves for linear coordinates."""
    promised: Floats
    length: Floats
    available: Floats
    """What the model promises within a unit step, whatever the trust radius."""
    convex: Mask
    hidden: Floats
    """The most curvature, in a unit step, that rounding has hidden in any direction."""


@dataclass(frozen=True)
class Quadratic:
    """At some points, in unit steps, on the tangent space of any equations."""

    basis: Conjugate
    slopes: Floats
    """Along each of its directions."""
    curvature: Floats
    """Minus the Hessian of the Lagrangian."""
    elimination: Elimination | None

    @classmethod
    def of(
        cls,
        gradient: Floats,
        hessian: Floats,
        scale: Floats,
        held: Mask,
        order: Ints,
        equations: tuple[Linearised, Mask] | None,
        growth: Floats | float = 0.0,
    ) -> "Quadratic":
        """`equations` holds a system at the points, and which of its rows are active.

        `growth` is the second derivative of a coordinate that does not move in a straight line.
        """
        gradient, curvature = gradient * scale, hessian * (-scale[:, :, None] * scale[:, None])
        if equations is None or not equations[1].any():
            diagonal(curvature)[:] -= gradient * growth
            basis = conjugate(curvature, held, order)
            return cls(basis, transposed_times(basis.directions, gradient), curvature, None)
        here, active = equations
        slopes = np.where(active[:, :, None], here.slopes * scale[:, None], 0)
        elimination = Elimination.of(slopes, ease(diagonal(curvature)) * ~held, here.tolerance)
        multipliers = elimination.multipliers(gradient)
        terms = np.abs(diagonal(curvature)) + np.abs(gradient)
        if (bent := here.lagrangian(np.zeros(1), multipliers)).any():
            curvature -= rescaled(bent, scale)
            terms += np.abs(diagonal(curvature))
        diagonal(curvature)[:] -= (gradient - transposed_times(slopes, multipliers)) * growth
        terms += transposed_times(elimination.rows**2, times(elimination.pivots, terms))
        basis = conjugate(elimination.reduced(curvature), held | elimination.is_pivot, order, terms)
        directions = elimination.completed(basis.directions)
        basis = Conjugate(directions, basis.curvatures, basis.resolved)
        return cls(basis, transposed_times(directions, gradient), curvature, elimination)

    def within(
        self, radius: Floats, linear: Mask, trusted: Mask, noise: Floats, boost: Floats
    ) -> Move:
        """Linear coordinates that are not `trusted` keep within the radius too.

        Long steps that gain are lengthened by the factor `boost`.
        """
        directions, resolved = self.basis.directions, self.basis.resolved
        slope, bend = np.abs(self.slopes), self.basis.curvatures
        # NumPy reduces fastest over a leading axis.
        sizes = np.abs(directions.transpose(1, 0, 2), order="C")
        reach, solves = sizes.max(axis=0, initial=0), linear & (bend > 0) & resolved
        hidden = longest(np.where(resolved, 0, bend / reach**2))
        if linear.any():
            others = sizes[~linear].max(axis=0, initial=0)
            solves &= others == 0
            reach = np.where(others > 0, others, reach)
        newton, unit = np.where(bend > 0, slope / bend, np.inf), np.where(reach > 0, 1 / reach, 0)
        if (convex := bend < 0).any():
            # The way along a curved ridge can look convex until the slope across it is gone.
            across = longest(np.where(convex, 0, slope * unit))[:, None]
            doubted = (-bend * unit**2 < _RIDGE_BEND * across) & (slope < -bend * _SHORT * unit)
            escape = np.where(doubted, 0, np.sqrt(_ESCAPE / -bend))
            newton = np.where(convex, np.maximum(_MIRRORED * slope / -bend, escape), newton)
        # A direction in which both slope and curvature are rounding is left alone.
        newton[~resolved & (slope * unit < noise[:, None])] = 0

        def gain(distance: Floats) -> Floats:
            return dot(distance, slope - bend * distance / 2)

        available = gain(np.where(solves, newton, np.minimum(newton, unit)))
        most, free = radius[:, None] * unit, solves & trusted[:, None]
        distance = np.where(free, newton, np.minimum(newton, most))
        promised = gain(distance)
        if (boost > 1).any():
            long = ~solves & (distance * reach > LONG_STEP)
            long &= distance * slope > _WORTH_BOOSTING * promised[:, None] / slope.shape[1]
            distance = np.where(long, np.minimum(distance * boost[:, None], most), distance)
        signed = np.copysign(distance, self.slopes)
        parts = times(directions, signed * ~free), times(directions, signed * free)
        length = longest(np.where(free, 0, distance * reach))
        return Move(*parts, promised, length, available, longest(np.minimum(bend, 0)) > 0, hidden)


def ease(bends: Floats) -> Floats:
    """How far each coordinate can move at little cost, given its curvature in unit steps."""
    return np.asarray(1 / np.sqrt(1 + np.abs(bends)))
