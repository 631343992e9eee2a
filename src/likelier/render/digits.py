"""How many digits each kind of number is shown with."""

import math
from collections.abc import Iterable

MISSING = "-"
_SPREAD_DIGITS = 4
_FLOAT_DIGITS = 16


def general(value: float, digits: int = 6) -> str:
    """At most this many significant digits, with no trailing zeros."""
    return MISSING if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def exact(value: float) -> str:
    """A number that the user chose, without the noise of binary fractions."""
    return general(value, 14)


def decimals(value: float, places: int = 4) -> str:
    """For log-likelihoods and statistics, whose differences matter more than their size."""
    return f"{value:z.{places}f}" if abs(value) < 1e12 else general(value, 10)


def count(value: float) -> str:
    return MISSING if math.isnan(value) else f"{value:,.0f}"


def counted(number: float, noun: str, plural: str = "") -> str:
    """ "1 row" or "1,200 rows"."""
    return f"{number:,.12g} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.12g}%"


def pvalue(value: float, statistic: float = 0.0) -> str:
    """A p-value is 0 only if the statistic is infinite. Otherwise it has underflowed."""
    if value < 1e-300 and math.isfinite(statistic):
        return "< 1e-300"
    return general(value) if value in (0, 1) or math.isnan(value) else f"{value:#.3g}"


def from_log(log_value: float) -> str:
    """The exponential of a number, even where that would overflow."""
    if not 700 < log_value < math.inf:
        return general(math.exp(log_value), 3)
    exponent, fraction = divmod(log_value / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.2e}".split("e")
    return f"{mantissa}e+{int(exponent) + int(carry)}"


def spread_of(estimate: float, se: float, ends: Iterable[float]) -> float:
    """The finest scale on which an estimate is uncertain, or NaN if nothing tells."""
    spreads = [se, *(abs(float(end) - float(estimate)) / 2 for end in ends)]
    return min((spread for spread in spreads if 0 < spread < math.inf), default=math.nan)


def widened(spread: float, reach: float) -> float:
    """The far end of a lopsided interval, `reach` from the estimate, needs fewer decimals."""
    return max(spread, abs(reach) / 1000) if math.isfinite(reach) else spread


def to_precision(value: float, spread: float) -> str:
    """Down to the decimal place of the fourth digit of `spread`."""
    if value == 0 or not math.isfinite(value) or math.isnan(spread):
        return general(value)
    last = math.floor(math.log10(spread)) - _SPREAD_DIGITS + 1
    first = math.floor(math.log10(abs(value)))
    if first < last:
        # Rounding to 0 would hide which side of 0 an interval ends on.
        return general(value, 3)
    digits = min(first - last + 1, _FLOAT_DIGITS)
    places = max(digits - first - 1, 0)
    if (first < -5 and places > 8) or (first > 8 and last > 2) or first >= _FLOAT_DIGITS:
        return f"{value:.{max(digits, 3) - 1}e}"
    return f"{value:.{places}f}"


def estimate_cells(estimate: float, se: float, *ends: float) -> list[str]:
    """An estimate, its standard error and the ends of its interval, to one precision."""
    spread = spread_of(estimate, se, ends)
    if abs(estimate) < 1e-9 * spread:
        estimate = 0.0
    reaches = (0.0, se, *(float(end) - float(estimate) for end in ends))
    cells = [
        to_precision(value, widened(spread, reach))
        for value, reach in zip((estimate, se, *ends), reaches, strict=True)
    ]
    if math.isnan(se) and math.isfinite(estimate) and float(general(estimate)) == estimate:
        # An estimate at an edge is exactly that edge.
        cells = [general(estimate) if cell == cells[0] else cell for cell in cells]
    return cells
