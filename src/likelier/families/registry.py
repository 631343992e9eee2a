"""Families by name."""

from typing import TypeVar

from likelier.errors import ModelError
from likelier.families import (
    bounded,
    categories,
    com_poisson,
    counts,
    extremes,
    from_scipy,
    generalized_gamma,
    gompertz,
    limits,
    mixture,
    positive,
    real,
    skew_normal,
    tweedie,
    zeros,
)
from likelier.families.base import Family

_Declared = TypeVar("_Declared", bound=type[Family])

_BUILT_IN = {
    name: module
    for module, names in (
        (counts, "Bernoulli Binomial BetaBinomial Poisson NegativeBinomial Geometric"),
        (com_poisson, "COMPoisson"),
        (real, "Normal StudentT Cauchy Logistic Laplace"),
        (skew_normal, "SkewNormal"),
        (extremes, "Gumbel GEV"),
        (positive, "Exponential Gamma Weibull LogNormal LogLogistic InverseGaussian"),
        (gompertz, "Gompertz"),
        (generalized_gamma, "GeneralizedGamma"),
        (tweedie, "Tweedie"),
        (extremes, "GPD"),
        (bounded, "Beta Uniform VonMises"),
        (categories, "Ordinal Categorical"),
        (zeros, "ZeroInflated Hurdle"),
        (limits, "Truncated Shifted"),
        (mixture, "Mixture"),
    )
    for name in names.split()
}
"""The module of each, in the order of the list that users see. A model loads only its own."""
_registered: dict[str, type[Family]] = {}


def find_family(name: str) -> type[Family] | None:
    """The family of this name. "scipy.skewnorm" names a distribution of `scipy.stats`."""
    if name.startswith("scipy."):
        return from_scipy.scipy_family(name.removeprefix("scipy.").removeprefix("stats."))
    return _named(name) if name in _registered or name in _BUILT_IN else None


def _named(name: str) -> type[Family]:
    return _registered.get(name) or getattr(_BUILT_IN[name], name)


def family_names() -> list[str]:
    return list({**_BUILT_IN, **_registered})


def families() -> list[type[Family]]:
    return list(map(_named, family_names()))


def register(family: _Declared) -> _Declared:
    """A class decorator that lets models name a family of your own. It replaces a namesake."""
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise ModelError(f"Only a subclass of Family can be registered, not {family!r}.")
    if not getattr(family, "forms", None) or family.logpdf is Family.logpdf:
        raise ModelError(f"{family.name} must declare `forms` and `logpdf`.")
    _registered[family.name] = family
    return family
