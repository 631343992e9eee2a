"""The range of each shape of SciPy's distributions, which SciPy offers by no public interface."""

import math
from typing import Any, NamedTuple

import numpy as np

from likelier.algebra import POSITIVE, REAL, UNIT, Range
from likelier.errors import ModelError


class Shape(NamedTuple):
    range: Range
    whole: bool = False


_POSITIVE, _REAL, _UNIT = Shape(POSITIVE), Shape(REAL), Shape(UNIT)
_ABOVE_ONE, _SIGNED_UNIT = Shape(Range(1.0)), Shape(Range(-1.0, 1.0))
_COUNT, _COUNT_FROM_ONE = Shape(POSITIVE, True), Shape(Range(1.0), True)

_NOT_JUST_POSITIVE: dict[str, dict[str, Shape]] = {
    "bernoulli": {"p": _UNIT},
    "betabinom": {"n": _COUNT},
    "betanbinom": {"n": _COUNT},
    "binom": {"n": _COUNT, "p": _UNIT},
    "boltzmann": {"N": _COUNT},
    "crystalball": {"m": _ABOVE_ONE},
    "dpareto_lognorm": {"u": _REAL},
    "erlang": {"a": _COUNT_FROM_ONE},
    "gausshyper": {"c": _REAL, "z": Shape(Range(-1.0))},
    "genextreme": {"c": _REAL},
    "gengamma": {"c": _REAL},
    "genhyperbolic": {"p": _REAL, "b": _REAL},
    "geninvgauss": {"p": _REAL},
    "genpareto": {"c": _REAL},
    "geom": {"p": _UNIT},
    "hypergeom": dict.fromkeys("MnN", _COUNT),
    "irwinhall": {"n": _COUNT_FROM_ONE},
    "johnsonsb": {"a": _REAL},
    "johnsonsu": {"a": _REAL},
    "kappa4": {"h": _REAL, "k": _REAL},
    "ksone": {"n": _COUNT_FROM_ONE},
    "kstwo": {"n": _COUNT_FROM_ONE},
    "levy_stable": {"alpha": Shape(Range(0.0, 2.0)), "beta": _SIGNED_UNIT},
    "logser": {"p": _UNIT},
    "nbinom": {"p": _UNIT},
    "nchypergeom_fisher": dict.fromkeys("MnN", _COUNT),
    "nchypergeom_wallenius": dict.fromkeys("MnN", _COUNT),
    "nct": {"nc": _REAL},
    "nhypergeom": dict.fromkeys("Mnr", _COUNT),
    "norminvgauss": {"b": _REAL},
    "pearson3": {"skew": _REAL},
    "randint": dict.fromkeys(("low", "high"), Shape(REAL, True)),
    "skewcauchy": {"a": _SIGNED_UNIT},
    "skewnorm": {"a": _REAL},
    "studentized_range": {"k": _ABOVE_ONE},
    "trapezoid": {"c": _UNIT, "d": _UNIT},
    "triang": {"c": _UNIT},
    "truncnorm": {"a": _REAL, "b": _REAL},
    "truncpareto": {"b": _REAL, "c": _ABOVE_ONE},
    "tukeylambda": {"lam": _REAL},
    "wrapcauchy": {"c": _UNIT},
    "zipf": {"a": _ABOVE_ONE},
    "zipfian": {"n": _COUNT},
}
MOVING_SUPPORT = {
    *("bernoulli", "betabinom", "binom", "boltzmann", "genextreme", "genhalflogistic", "genpareto"),
    *("hypergeom", "irwinhall", "kappa4", "kstwo", "loguniform", "nchypergeom_fisher"),
    *("nchypergeom_wallenius", "nhypergeom", "randint", "reciprocal", "truncexpon", "truncnorm"),
    *("truncpareto", "truncweibull_min", "tukeylambda", "zipfian"),
}
"""Those whose support SciPy works out from their shapes."""


def shapes_of(name: str, law: Any) -> dict[str, Shape]:
    """In SciPy's order."""
    names = (law.shapes or "").replace(",", " ").split()
    if name not in {*_NOT_JUST_POSITIVE, *MOVING_SUPPORT} and not _is_plain(law, len(names)):
        raise ModelError(
            f"The ranges of the arguments of scipy.{name} are not known to this version of "
            "likelier. Declare it as a Family of your own."
        )
    return {shape: _NOT_JUST_POSITIVE.get(name, {}).get(shape, _POSITIVE) for shape in names}


def _is_plain(law: Any, count: int) -> bool:
    """Whether its shapes seem just positive, and its support fixed. A later SciPy may add laws."""
    fixed = all(law.support(*[size] * count) == (law.a, law.b) for size in (0.3, 30.5))
    one_negative = np.where(np.eye(count), -0.3, 0.3)
    return fixed and all(math.isnan(law.support(*shapes)[0]) for shapes in one_negative)
