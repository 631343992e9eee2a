"""The internal `dataclass` against the standard one."""

import dataclasses
import math

import pytest

from likelier import records


def observed(decorator, **options):
    @decorator(**options)
    class Point:
        x: float
        label: str = dataclasses.field(default="", compare=False, repr=False)

    @decorator(**options)
    class Weighted(Point):
        weight: float = 1.0

    points = [Point(1), Point(1, "a"), Point(2), Point(math.nan), Weighted(1), Weighted(1, "", 2)]
    points.append(dataclasses.replace(points[-1], weight=1))
    equal = [[a == b for b in [*points, 1]] for a in points]
    distinct = Point.__hash__ and len(set(points))
    return equal, distinct, list(map(repr, points)), Weighted.__match_args__


@pytest.mark.parametrize(
    "options",
    [{}, {"frozen": True}, {"frozen": True, "eq": False}, {"frozen": True, "slots": True}],
)
def test_it_compares_hashes_and_prints_alike(options):
    assert observed(records.dataclass, **options) == observed(dataclasses.dataclass, **options)
