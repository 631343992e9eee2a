"""Standard errors that hold when the variance is misspecified, or units come in clusters.

The sandwich reads a variance from how the clusters' scores differ. Fitting pulls each score towards
0 in proportion to the cluster's share of the information, its leverage, so the sandwich misses the
variance of whatever a few clusters determine (Bell and McCaffrey, 2002).
"""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.likelihood.protocol import Likelihood
from likelier.optimize.matrices import lengths
from likelier.records import dataclass

LEAST_SEEN, MOSTLY_SEEN = 0.25, 0.8
"""Shares of a variance. Below the first there is no robust error, and below the second a note."""
NO_SANDWICH = "The sandwich has no variance for this, since it rests on too few clusters or rows."
_ROUNDING = 1e-4
"""A robust standard error below this share of the model's is one whose scores cancel."""
_NO_LEVERAGE = 0.005
"""A cluster with less, in all directions together, is left out of the sum."""


@dataclass(frozen=True)
class Sandwich:
    """In coordinates that have unit covariance under the model. Directions are rows."""

    root: Floats
    """Its product with its transpose is the robust covariance."""
    seen: Floats
    """What that covariance would be on average, if the model's were right."""
    clusters: int
    """How many there are, or 0 if each unit stands alone."""

    @classmethod
    def of(
        cls, likelihood: Likelihood, x: Floats, axes: Floats, cluster: Ints | None, smooth: bool
    ) -> "Sandwich":
        """`axes` is a root of the model's covariance at the maximum `x`."""
        units, size = likelihood.contributions(x, 0, 1), axes.shape[1]
        count = 0 if cluster is None else int(cluster.max()) + 1
        if cluster is None:
            cluster, copies, correction = np.arange(len(units.weights)), units.weights, 1.0
        else:
            copies, correction = np.ones(count), count / (count - 1)
        totals = np.zeros((len(copies), size))
        np.add.at(totals, cluster, units.scores @ axes * units.weights[:, None])
        influence = totals * np.sqrt(correction / copies)[:, None]
        missed = _squared_leverage(likelihood, x, axes, cluster, copies) if smooth else 0
        if units.unreplicated is not None and units.unreplicated.any():
            sizes, directions = np.linalg.eigh(axes.T @ units.unreplicated @ axes)
            influence = np.vstack([influence, (directions * np.sqrt(np.abs(sizes))).T])
        root = np.transpose(np.linalg.qr(influence, mode="r"))
        return cls(root, correction * (np.eye(size) - missed), count)

    def share_seen(self, directions: Floats) -> Floats:
        return np.asarray(
            ((directions @ self.seen) * directions).sum(axis=1) / lengths(directions) ** 2
        )

    def widening(self, directions: Floats) -> Floats:
        """Each robust standard error over the model's, or NaN if there is none."""
        ratio = lengths(directions @ self.root) / lengths(directions)
        return np.where(
            (ratio > _ROUNDING) & (self.share_seen(directions) > LEAST_SEEN), ratio, np.nan
        )

    def wald(self, basis: Floats, gap: Floats) -> tuple[float, float]:
        """The statistic for a `gap` along an orthonormal `basis`, and the least share seen."""
        axes, sizes, _ = np.linalg.svd(basis @ self.root, full_matrices=False)
        seen = float(np.linalg.eigvalsh(basis @ self.seen @ basis.T)[0])
        if np.count_nonzero(sizes > _ROUNDING) < len(basis) or not seen > LEAST_SEEN:
            return np.nan, seen
        return float(((basis @ gap @ axes / sizes) ** 2).sum()), seen


def _squared_leverage(
    likelihood: Likelihood, x: Floats, axes: Floats, cluster: Ints, copies: Floats
) -> Floats:
    """Summed over the clusters, each of which may stand for several `copies`."""
    total, covariance = np.zeros((axes.shape[1],) * 2), axes @ axes.T
    for own, information in likelihood.information_by_cluster(x, cluster):
        matters = np.abs(np.tensordot(information, covariance)) > _NO_LEVERAGE * copies[own]
        leverage = axes.T @ information[matters] @ axes / np.sqrt(copies[own][matters, None, None])
        total += np.tensordot(leverage, leverage, ([0, 1], [0, 1]))
    return total


def leverage_note(seen: float) -> str:
    if not seen < MOSTLY_SEEN:
        return ""
    return (
        "This rests on a few clusters or rows, so its robust error is too small, by "
        f"{1 - np.sqrt(seen):.0%} or more."
    )
