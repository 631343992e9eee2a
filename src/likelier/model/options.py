"""The values that a user gives for parameters by name: starts, bounds and fixed values."""

import math
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from likelier.algebra import Range
from likelier.errors import ModelError
from likelier.records import dataclass


def number(value: Any, what: str) -> float:
    try:
        result = float(value)
    except (TypeError, ValueError):
        result = math.nan
    if math.isnan(result):
        raise ModelError(f"{what} must be a number, not {value!r}.")
    return result


def numbers(values: Mapping[str, Any] | None, option: str) -> dict[str, float]:
    return {name: number(v, f"{option} for {name}") for name, v in _by_name(values, option).items()}


def _by_name(values: Mapping[str, Any] | None, option: str) -> dict[str, Any]:
    if values is not None and not hasattr(values, "keys"):
        raise ModelError(f"{option} must map names to values, as in {{'p': ...}}.")
    return {} if values is None else {str(name).strip("`"): v for name, v in dict(values).items()}


def _range(name: str, ends: Any) -> Range:
    if isinstance(ends, str) or not hasattr(ends, "__len__") or len(ends) != 2:
        raise ModelError(f"bounds for {name} must be a pair (low, high), not {ends!r}.")
    low, high = (
        default if end is None else number(end, f"A bound for {name}")
        for end, default in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if not low < high:
        raise ModelError(
            f"The lower bound for {name}, {low:g}, must be below the upper, {high:g}. "
            "To hold a parameter at one value, fix it."
        )
    return Range(low, high)


def describe(allowed: Range) -> str:
    if allowed.high == math.inf:
        return f"at least {allowed.low:g}"
    if allowed.low == -math.inf:
        return f"at most {allowed.high:g}"
    return f"between {allowed.low:g} and {allowed.high:g}"


def require_within(name: str, value: float, allowed: Range, role: str) -> None:
    if not allowed.low <= value <= allowed.high:
        raise ModelError(f"{role} {name} is {value:g}, but {name} must be {describe(allowed)}.")


@dataclass(frozen=True)
class Options:
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, Range] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        start: Mapping[str, Any] | None = None,
        bounds: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> "Options":
        ranges = {name: _range(name, ends) for name, ends in _by_name(bounds, "bounds").items()}
        return cls(numbers(start, "start"), ranges, numbers(fixed, "fixed"))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.start, *self.bounds, *self.fixed]))

    def narrow(self, allowed: Range, *names: str) -> Range:
        """A parameter's range under these options. It may go by several names, the widest first."""
        for name in filter(self.bounds.__contains__, names):
            narrowed = allowed & self.bounds[name]
            if not narrowed.low < narrowed.high:
                raise ModelError(f"The bounds on {name} leave no room: it is {describe(allowed)}.")
            allowed = narrowed
        for name in filter(self.fixed.__contains__, reversed(names)):
            require_within(name, self.fixed[name], allowed, "The fixed value of")
            return Range(self.fixed[name], self.fixed[name])
        for name in filter(self.start.__contains__, names):
            require_within(name, self.start[name], allowed, "The start for")
        return allowed

    def start_for(self, *names: str) -> float:
        return next((self.start[n] for n in reversed(names) if n in self.start), math.nan)
