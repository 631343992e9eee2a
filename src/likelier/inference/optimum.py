"""The maximum of each group with all that is known about it."""

from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.curvature import Curvature, examine
from likelier.estimate.maximiser import Peak
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities
from likelier.estimate.search import Found, Outcome, search
from likelier.inference.errands import Errands
from likelier.solve.linear import lengths


@dataclass
class Optimum:
    """Arrays are by position among `groups`. Where no peak was found, they mean nothing."""

    problem: Problem
    groups: Ints
    found: Found
    curvature: Curvature

    @classmethod
    def examined(cls, problem: Problem, groups: Ints, found: Found) -> "Optimum":
        curvature = Curvature.blank(*found.best.x.shape)
        if len(good := np.flatnonzero(found.outcome == Outcome.FOUND)):
            curvature[good] = examine(problem, found.best[good], groups[good])
        return cls(problem, groups, found, curvature)

    @property
    def peak(self) -> Peak:
        return self.found.best

    @property
    def succeeded(self) -> Ints:
        return np.flatnonzero(self.found.outcome == Outcome.FOUND)

    def restart(self, which: Ints, x: Floats) -> None:
        """Search these groups thoroughly, and from the points `x`, which win ties."""
        starts, groups = np.stack([x, self.peak.anchor[which]], axis=1), self.groups[which]
        again = self.examined(self.problem, groups, search(self.problem, groups, starts, True))
        again.peak.evaluations += self.peak.evaluations[which]
        self.found.best[which], self.curvature[which] = again.peak, again.curvature
        self.found.outcome[which], self.found.doubtful[which] = again.found.outcome, True
        for k, position in enumerate(which.tolist()):
            self.found.landscapes.pop(position, None)
            if k in again.found.landscapes:
                self.found.landscapes[position] = again.found.landscapes[k]

    def errands(
        self, quantities: Quantities, which: Ints, items: Ints, side: Floats, root: Floats
    ) -> Errands:
        """Ends to find, each starting from the peak of the group at position `which`."""
        at_limit = self.peak.ridge[which].any(axis=1, keepdims=True)
        x = np.where(at_limit, self.peak.anchor[which], self.peak.x[which])
        slope = quantities(x, items, 1)[1]
        with np.errstate(all="ignore"):
            spread = self.spread(self.curvature.root, which, slope)
            se = lengths(spread)
            tangent = self.spread(self.curvature.root.swapaxes(1, 2), which, spread / se[:, None])
            tangent /= se[:, None]
        # With one peak, coordinates at a limit of their own leave the others regular.
        escape = self.curvature.escape[which]
        settled = escape.any(axis=1) & ~(escape * slope).any(axis=1) & self.problem.single_peak
        known = (self.curvature.regular[which] | settled) & (se > 0) & np.isfinite(se)
        return Errands(
            self.groups[which],
            items,
            side,
            root,
            self.peak.value[which],
            x,
            self.peak.anchor[which],
            np.where(known[:, None], tangent, 0),
            np.where(known, se, np.nan),
            quantities.vast(items),
            np.full(len(which), np.nan),
        )

    @staticmethod
    def spread(matrices: Floats, which: Ints, slope: Floats) -> Floats:
        """Each slope times its group's matrix, with no copy of a large matrix for each slope."""
        if len(matrices) == 1:
            return np.asarray(slope @ matrices[0])
        return np.asarray(np.einsum("bi,bij->bj", slope, matrices[which]))


def find_optimum(problem: Problem, groups: Ints, preferred: Floats | None = None) -> Optimum:
    return Optimum.examined(problem, groups, search(problem, groups, preferred))
