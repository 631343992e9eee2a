"""The list of families that users are shown."""

from typing import NamedTuple

from likelier.families.base import Family
from likelier.families.registry import families


class Entry(NamedTuple):
    """One line of the list of families."""

    name: str
    kind: str
    arguments: str
    r: str
    scipy: str


def _arguments(family: type[Family]) -> str:
    inner = {0: [], 1: ["d"]}.get(family.wraps.start, ["d1", "d2", "..."])
    return " | ".join(", ".join([*inner, *form]) for form in family.forms)


def catalogue() -> list[Entry]:
    """Every family, with its arguments and its counterparts in R and SciPy."""
    return [Entry(f.name, f.kind, _arguments(f), f.in_r, f.in_scipy) for f in families()]
