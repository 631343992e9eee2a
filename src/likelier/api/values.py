"""Numbers for parameters: as results hold them, and as users give them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from likelier.arrays import Floats
from likelier.errors import ModelError, suggest


class Values(Mapping[str, float]):
    """A number for each estimated parameter. Fixed ones can be looked up, but are not listed."""

    def __init__(
        self,
        names: Iterable[str],
        values: Iterable[float],
        unlisted: Mapping[str, float] | None = None,
    ) -> None:
        self._listed = dict(zip(names, map(float, values), strict=True))
        self._all = {**(unlisted or {}), **self._listed}

    def __getitem__(self, name: str) -> float:
        if name not in self._all:
            raise KeyError(f"There is no parameter {name!r}.{suggest(str(name), self._listed)}")
        return self._all[name]

    def __contains__(self, name: object) -> bool:
        return name in self._listed

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __repr__(self) -> str:
        return repr(self._listed)


def as_numbers(name: str, values: Any) -> Floats:
    try:
        found = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        found = np.array(math.nan)
    if np.isnan(found).any():
        raise ModelError(f"Every value of {name} must be a number.")
    return found


def axis_values(name: str, values: Any, most: int) -> Floats:
    """Distinct values in ascending order."""
    if isinstance(values, range) and len(values) > most:
        raise ModelError(f"{name} has {len(values):,} values, and the limit is {most:,}.")
    found = np.unique(as_numbers(name, values))
    if not 0 < len(found) <= most:
        raise ModelError(f"{name} needs from 1 to {most:,} values, not {len(found):,}.")
    return found
