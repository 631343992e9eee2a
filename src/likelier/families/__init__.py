"""Distributions whose arguments are expressions, each declared once."""

from typing import TYPE_CHECKING

from likelier.deferral import defer_modules

_EXPORTS = {
    "base": ("Evaluator", "Family", "Rule"),
    "checks": ("check_family",),
    "frozen": ("Distribution",),
    "listing": ("Entry", "catalogue"),
    "registry": ("family_names", "find_family", "register"),
    "sample": ("Guess", "Sample"),
}
defer_modules(__name__, _EXPORTS)

if TYPE_CHECKING:
    from likelier.families.base import Evaluator, Family, Rule
    from likelier.families.checks import check_family
    from likelier.families.frozen import Distribution
    from likelier.families.listing import Entry, catalogue
    from likelier.families.registry import family_names, find_family, register
    from likelier.families.sample import Guess, Sample

__all__ = [
    "Distribution",
    "Entry",
    "Evaluator",
    "Family",
    "Guess",
    "Rule",
    "Sample",
    "catalogue",
    "check_family",
    "family_names",
    "find_family",
    "register",
]
