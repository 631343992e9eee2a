"""A family at known argument values."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likelier import progress
from likelier.algebra import Expr, Range, evaluate, fn, symbol
from likelier.errors import ModelError
from likelier.families.base import Family
from likelier.families.numeric import evaluator

_X = symbol("x")


class Distribution:
    """A distribution with every argument known.

    Functions of a value take a number and return a float, or take an array and return one of the
    same shape. For counts, `pdf` is the probability of exactly that count.
    """

    def __init__(self, family: Family, label: str) -> None:
        self.family = family
        """The Family, with numbers for its arguments."""
        self.label = label
        """Its text."""
        self._check_arguments()

    def __repr__(self) -> str:
        return f"<Distribution {self.label}>"

    @property
    def discrete(self) -> bool:
        """Whether it is of counts."""
        return self.family.discrete

    @functools.cached_property
    def support(self) -> tuple[float, float]:
        """The least and greatest value, which may be infinite."""
        low, high = self.family.support()
        return low.value, high.value

    @functools.cached_property
    @progress.step("Finding the moments")
    def _moments(self) -> tuple[Expr, Expr]:
        return self.family.moments()

    @property
    def mean(self) -> float:
        """NaN or infinite if there is none."""
        return self._moments[0].value

    @property
    def variance(self) -> float:
        """NaN or infinite if there is none."""
        return self._moments[1].value

    def pdf(self, y: ArrayLike) -> Any:
        """The density, or the probability of a count."""
        return self._at(y, lambda x: fn.exp(self.family.log_density(x)))

    def logpdf(self, y: ArrayLike) -> Any:
        """The log of `pdf`, which stays finite where that underflows."""
        return self._at(y, self.family.log_density)

    def cdf(self, y: ArrayLike) -> Any:
        """P(Y <= y)."""
        return self._at(y, lambda x: fn.exp(self.family.log_lower(x)))

    def logcdf(self, y: ArrayLike) -> Any:
        """The log of `cdf`, which stays finite where that underflows."""
        return self._at(y, self.family.log_lower)

    def sf(self, y: ArrayLike) -> Any:
        """P(Y > y)."""
        return self._at(y, lambda x: fn.exp(self.family.log_upper(x)))

    def logsf(self, y: ArrayLike) -> Any:
        """The log of `sf`, which stays finite where that underflows."""
        return self._at(y, self.family.log_upper)

    def hazard(self, y: ArrayLike) -> Any:
        """`pdf` over P(Y >= y). NaN where that has no meaning, as beyond the greatest value."""
        return self._at(y, self.family.hazard)

    def quantile(self, p: ArrayLike) -> Any:
        """The least y with P(Y <= y) >= p."""
        levels = _numbers(p)
        if (outside := levels[(levels < 0) | (levels > 1)]).size:
            raise ModelError(f"A quantile needs a probability from 0 to 1, not {outside[0]:g}.")
        return self._at(levels, self.family.quantile)

    @progress.step("Sampling")
    def sample(self, size: int | tuple[int, ...] = 1, seed: Any = None) -> Any:
        """An array of random values. `seed` is anything `numpy.random.default_rng` takes."""
        shape = size if isinstance(size, tuple) else (size,)
        if not all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
            raise ModelError(f"size must be a whole number, 0 or more, not {size!r}.")
        with np.errstate(all="ignore"):
            draws = self.family.draw(np.random.default_rng(seed), evaluator({}, math.prod(shape)))
        return np.reshape(draws, shape)

    @progress.step("Evaluating the distribution")
    def _at(self, values: ArrayLike, build: Callable[[Expr], Expr]) -> Any:
        x = _numbers(values)
        found = np.full(x.shape, math.nan)
        if (present := ~np.isnan(x)).any():
            found[present] = evaluate([build(_X)], {_X.name: x[present]})[0]
        return found if found.ndim else float(found)

    def _check_arguments(self) -> None:
        at_an_end = []
        for name, argument, allowed in self.family.ranges():
            if not argument.is_constant:
                raise ModelError(f"In {self.label}, {name} must be given as a number.")
            if not allowed.low <= argument.value <= allowed.high:
                raise ModelError(
                    f"In {self.label}, {name} is {argument.value:g}, "
                    f"but it must be {_describe(allowed)}."
                )
            if argument.value in (allowed.low, allowed.high):
                at_an_end.append(f"{name} = {argument.value:g}")
        for rule in self.family.rules(_X):
            if rule.subject and rule.holds is fn.FALSE:
                raise ModelError(f"In {self.label}, {rule.subject} must be {rule.wording}.")
        low, high = self.support
        # Weights that add up to 1 on paper may pass it by a rounding error.
        clash = not all(slack.value >= -1e-15 for slack in self.family.constraints())
        if clash or not (low <= high if self.discrete or self.family.atom_at_zero else low < high):
            raise ModelError(f"The arguments of {self.label} do not go together.")
        # An end of a range suits some families (a Poisson mean of 0) but not others (an sd of 0).
        if at_an_end and not math.isfinite(self.logpdf(self.quantile(0.5))):
            raise ModelError(f"{self.label} is not a distribution with {', '.join(at_an_end)}.")


def _numbers(values: ArrayLike) -> Any:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"A distribution is evaluated at numbers: {error}.") from error


def _describe(allowed: Range) -> str:
    if math.isinf(allowed.high):
        return "a number" if math.isinf(allowed.low) else f"at least {allowed.low:g}"
    if math.isinf(allowed.low):
        return f"at most {allowed.high:g}"
    return f"from {allowed.low:g} to {allowed.high:g}"
