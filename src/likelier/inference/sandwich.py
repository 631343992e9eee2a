"""Standard errors that hold when the variance is misspecified, or units come in clusters."""

from dataclasses import replace

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.inference.fitted import Fitted
from likelier.inference.solution import Solution


def with_sandwich(fitted: Fitted, cluster: Ints | None) -> Fitted:
    """The same fit, with the sandwich behind every standard error and Wald statistic."""
    root = _sandwich_root(fitted.solution, cluster)
    solution = replace(fitted.solution, sandwich=root[None])
    return Fitted(solution, replace(fitted.parameters, solution=solution), fitted.start)


def _sandwich_root(solution: Solution, cluster: Ints | None) -> Floats:
    """A matrix whose product with its transpose is the robust covariance of the coordinates."""
    units = solution.likelihood.contributions(solution.maximum.x[0], 0, 1)
    root, scores, weight = solution.curvature.root[0], units.scores, units.weights
    if cluster is None:
        influence = scores @ root * np.sqrt(weight)[:, None]
    else:
        count = int(cluster.max()) + 1
        influence = np.zeros((count, root.shape[1]))
        np.add.at(influence, cluster, scores @ root * weight[:, None])
        influence *= np.sqrt(count / (count - 1))
    if units.unreplicated is not None and units.unreplicated.any():
        sizes, axes = np.linalg.eigh(root.T @ units.unreplicated @ root)
        influence = np.vstack([influence, (axes * np.sqrt(np.abs(sizes))).T])
    return np.asarray(root @ np.transpose(np.linalg.qr(influence, mode="r")))
