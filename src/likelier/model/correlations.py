"""A correlation matrix from coordinates that can take any values.

Each coordinate is Fisher's z of a partial correlation, given the variables before the pair's first
(Lewandowski, Kurowicka and Joe, 2009). So every point gives a valid matrix, and a singular one is
a limit, as a spread of 0 is on the log scale.
"""

import itertools
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, fn
from likelier.arrays import Floats, Ints
from likelier.model.rows import coordinate
from likelier.records import dataclass

_TINY = 1e-150
_ROUNDING = 1e-7
"""By this much, the estimates of a singular matrix can miss being one."""


@dataclass(frozen=True)
class Correlations:
    spreads: Ints
    """The coordinates of the variables' spreads. Those of the pairs follow them."""

    @property
    def size(self) -> int:
        return len(self.spreads)

    @cached_property
    def places(self) -> dict[tuple[int, int], int]:
        """The coordinate of each pair of variables."""
        pairs = itertools.combinations(range(self.size), 2)
        return {pair: int(self.spreads[-1]) + 1 + k for k, pair in enumerate(pairs)}

    @cached_property
    def factor(self) -> list[list[Expr]]:
        """The rows of the Cholesky factor."""
        rows = []
        for j in range(self.size):
            row, left = [], fn.ONE
            for z in (coordinate(self.places[i, j]) for i in range(j)):
                row.append(left * fn.tanh(z))
                left = left * (2 / (fn.exp(z) + fn.exp(-z)))
            rows.append([*row, left, *[fn.ZERO] * (self.size - 1 - j)])
        return rows

    @cached_property
    def indirect(self) -> dict[int, Expr]:
        """Fisher's z of each correlation that is not its own partial correlation."""
        found = {}
        for (i, j), k in self.places.items():
            pairs = list(zip(self.factor[i], self.factor[j], strict=True))
            # As sums of squares, 1 + r and 1 - r keep their digits when they are small.
            above, below = (sum(((a + s * b) ** 2 for a, b in pairs), fn.ZERO) for s in (1, -1))
            if i:
                found[k] = 0.5 * (fn.log(above + _TINY) - fn.log(below + _TINY))
        return found

    def partial(self, z: Floats) -> Floats:
        """Points with Fisher's z of each correlation, as coordinates. NaN if no matrix has them."""
        z, left = z.copy(), {pair: np.tanh(z[..., k]) for pair, k in self.places.items()}
        for given in range(self.size - 2):
            for i, j in itertools.combinations(range(given + 1, self.size), 2):
                a, b = left[given, i], left[given, j]
                room, gap = np.sqrt((1 - a * a) * (1 - b * b)), left[i, j] - a * b
                valid = np.abs(gap) <= room + _ROUNDING
                left[i, j] = np.where(valid, np.nan_to_num(gap / room).clip(-1, 1), np.nan)
                z[..., self.places[i, j]] = np.arctanh(left[i, j])
        return z
