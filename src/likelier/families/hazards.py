"""Lifetimes whose hazard has a closed form, and so whose late entry needs no division."""

from likelier.algebra import Expr, fn
from likelier.families.base import INF, Family, is_open
from likelier.special.logspace import Tails


class KnownHazard(Family):
    """The hazard that was survived before entry can be vast, so it is never formed."""

    def log_rate(self, y: Expr) -> Expr:
        """`log_hazard` for a `y` inside the support."""
        raise NotImplementedError

    def cumulative_hazard(self, start: Expr, end: Expr) -> tuple[Expr, Expr]:
        """From a `start` of 0 or more, as the log of one factor and a moderate other factor."""
        raise NotImplementedError

    def time_of(self, start: Expr, total: Expr) -> Expr:
        """When the cumulative hazard from a `start` above 0 reaches `total`."""
        raise NotImplementedError

    def log_hazard(self, y: Expr) -> Expr:
        return fn.where(y >= 0, self.log_rate(y), -INF)

    def logpdf_between(self, y: Expr, low: Expr, high: Expr) -> Expr:
        if is_open(low) or not is_open(high):
            return super().logpdf_between(y, low, high)
        return self.log_rate(y) + self.tails_between(y, low, high)[1]

    def tails_between(self, y: Expr, low: Expr, high: Expr) -> Tails:
        if is_open(low) or not is_open(high):
            return super().tails_between(y, low, high)
        log_size, factor = self.cumulative_hazard(fn.where(low > 0, low, 0), y)
        return fn.log1mexp_exp(log_size + fn.log(factor)), -fn.exp(log_size) * factor

    def inverse_between(self, p: Expr, low: Expr, high: Expr) -> Expr:
        if is_open(low) or not is_open(high):
            return super().inverse_between(p, low, high)
        return fn.where(low > 0, self.time_of(low, -fn.log1m(p)), self.inverse(p))
