"""Read the value of one option."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from likelier.errors import ModelError
from likelier.model import options
from likelier.records import dataclass


def number(text: str) -> float:
    try:
        return options.number(text, "The value")
    except ModelError:
        raise ArgumentTypeError(f"{text!r} is not a number.") from None


def share(text: str) -> float:
    if not 0 < (value := number(text.removesuffix("%"))) < 1 or text.endswith("%"):
        hint = f" For {value:g}%, write {value / 100:g}." if 0 < value < 100 else ""
        raise ArgumentTypeError(f"{text} is not a number between 0 and 1.{hint}")
    return value


def listed(read: Callable[[str], float]) -> Callable[[str], float | list[float]]:
    """One value, or several with commas between them."""

    def values(text: str) -> float | list[float]:
        found = [read(part.strip()) for part in text.split(",")]
        return found if found[1:] else found[0]

    return values


def whole(text: str) -> int:
    if not text.isdecimal() or len(text) > 100:
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more.")
    return int(text)


def _split(text: str, form: str, last: bool = True) -> tuple[str, str]:
    """A label may hold "=", so a name is split from numbers at the last one."""
    name, equals, value = text.rpartition("=") if last else text.partition("=")
    if not (name.strip() and equals):
        raise ArgumentTypeError(f"write {form}, not {text!r}.")
    return name.strip(), value.strip()


def condition(text: str) -> tuple[str, str]:
    return _split(text, "COLUMN=VALUE", last=False)


def column(text: str) -> tuple[str, list[str]]:
    name, cells = _split(text, "NAME=VALUE,VALUE,...", last=False)
    return name, [cell.strip() for cell in cells.split(",")]


def assignment(text: str) -> tuple[str, float]:
    name, value = _split(text, "NAME=VALUE")
    return name, number(value)


def bound(text: str) -> tuple[str, tuple[float, float]]:
    name, limits = _split(text, "NAME=LOW:HIGH")
    if limits.count(":") != 1:
        raise ArgumentTypeError(f"write NAME=LOW:HIGH, not {text!r}. Either end may be empty.")
    low, high = limits.split(":")
    return name, (number(low or "-inf"), number(high or "inf"))


@dataclass(frozen=True)
class Steps:
    """Evenly spaced values, whose number is known before any is made."""

    low: Fraction
    step: Fraction
    count: int

    def values(self) -> list[float]:
        # Whole numbers over one denominator make 0.234 the same number as a typed 0.234.
        unit = math.lcm(self.low.denominator, self.step.denominator)
        low, step = int(self.low * unit), int(self.step * unit)
        return [(low + k * step) / unit for k in range(self.count)]


def axis(text: str) -> tuple[str, Steps | list[float]]:
    name, given = _split(text, "NAME=LOW:HIGH:STEP or NAME=VALUE,VALUE,...")
    if ":" not in given:
        return name, [number(value) for value in given.split(",")]
    limits = [number(value) for value in given.split(":")]
    if len(limits) != 3 or not all(map(math.isfinite, limits)):
        raise ArgumentTypeError(f"write NAME=LOW:HIGH:STEP with finite numbers, not {text!r}.")
    low, high, step = (Fraction(Decimal(repr(value))) for value in limits)
    if not (low <= high and step > 0):
        raise ArgumentTypeError(f"in {text!r}, LOW must not pass HIGH, and STEP must be above 0.")
    return name, Steps(low, step, (high - low) // step + 1)
