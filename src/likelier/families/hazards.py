"""Lifetimes whose hazard has a closed form, and so whose late entry needs no division."""

from likelier.algebra import Expr, fn
from likelier.families.base import Family, is_open
from likelier.special.logspace import Tails


class KnownHazard(Family):
    """The hazard that was survived before entry can be vast, so it is never formed."""

    def log_hazard(self, y: Expr) -> Expr:
        raise NotImplementedError

    def cumulative_hazard(self, start: Expr, end: Expr) -> tuple[Expr, Expr]:
        """From a `start` of 0 or more, as the log of one factor and a moderate other factor."""
        raise NotImplementedError

    def logpdf_between(self, y: Expr, low: Expr, high: Expr) -> Expr:
        if is_open(low) or not is_open(high):
            return super().logpdf_between(y, low, high)
        return self.log_hazard(y) + self.tails_between(y, low, high)[1]

    def tails_between(self, y: Expr, low: Expr, high: Expr) -> Tails:
        if is_open(low) or not is_open(high):
            return super().tails_between(y, low, high)
        log_size, factor = self.cumulative_hazard(fn.where(low > 0, low, 0), y)
        return fn.log1mexp_exp(log_size + fn.log(factor)), -fn.exp(log_size) * factor
