"""Standard errors that hold when the variance is misspecified, or rows come in clusters."""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.inference.solution import Solution


def sandwich_root(
    solution: Solution, scores: Floats, weight: Floats, cluster: Ints | None
) -> Floats:
    """A matrix whose product with its transpose is the robust covariance of the coordinates."""
    root = solution.optimum.curvature.root[0]
    if cluster is None:
        influence = scores @ root * np.sqrt(weight)[:, None]
    else:
        count = int(cluster.max()) + 1
        influence = np.zeros((count, root.shape[1]))
        np.add.at(influence, cluster, scores @ root * weight[:, None])
        influence *= np.sqrt(count / (count - 1))
    return np.asarray(root @ np.transpose(np.linalg.qr(influence, mode="r")))
