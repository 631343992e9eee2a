"""The distributions that likelihood-ratio statistics are referred to."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from likelier.algebra import constant
from likelier.arrays import Floats, Ints
from likelier.errors import ModelError
from likelier.special.incomplete import gamma_tails


def probability(value: Any, name: str) -> float:
    """A level or an error rate, checked."""
    if isinstance(value, bool) or not isinstance(value, float | int | np.floating):
        raise ModelError(f"{name} must be a number between 0 and 1, not {value!r}.")
    if not 0 < value < 1:
        hint = f" For {value:g}%, write {value / 100:g}." if 1 <= value < 100 else ""
        raise ModelError(f"{name} must be between 0 and 1, not {value:g}.{hint}")
    return float(value)


def critical_root(level: float, df: Ints | int) -> Floats:
    """The square root of the chi-square quantile."""
    if not np.count_nonzero(df != 1):
        return np.full(np.shape(df), -NormalDist().inv_cdf((1 - level) / 2))
    from scipy.special import chdtri

    return np.sqrt(chdtri(df, 1 - level))


def chi_square_tail(statistic: float, df: int) -> float:
    """P(X >= statistic). With 0 degrees of freedom, X is 0."""
    if statistic <= 0 or df == 0:
        return float(statistic <= 0)
    if df == 1:
        return math.erfc(math.sqrt(statistic / 2))
    from scipy.special import chdtrc

    return float(chdtrc(df, statistic))


@dataclass(frozen=True)
class Reference:
    """A mixture of chi-squares, as the weight of each number of degrees of freedom."""

    weights: tuple[tuple[int, float], ...]

    @classmethod
    def of(cls, df: int, on_boundary: int = 0, vanishing: int = 0) -> "Reference | None":
        """None where no standard distribution holds (Self and Liang, 1987; Davies, 1977).

        `on_boundary` parameters are put on an edge by the null, and `vanishing` others then mean
        nothing.
        """
        if vanishing > 0 or on_boundary > 1 or df < 1:
            return None
        return cls(((df - 1, 0.5), (df, 0.5)) if on_boundary else ((df, 1.0),))

    def tail(self, statistic: float) -> float:
        return sum(weight * chi_square_tail(statistic, df) for df, weight in self.weights)

    def log_tail(self, statistic: float) -> float:
        """For a statistic above 0. It stays finite where the tail itself underflows."""
        logs = [
            math.log(weight) + gamma_tails(df / 2, constant(math.log(statistic / df)))[1].value
            for df, weight in self.weights
            if df
        ]
        return float(np.logaddexp.reduce(logs))

    def __str__(self) -> str:
        dfs = [str(df) for df, _ in self.weights]
        if len(dfs) == 1:
            return f"chi-square with {dfs[0]} df"
        return f"an equal mixture of chi-squares with {' and '.join(dfs)} df"
