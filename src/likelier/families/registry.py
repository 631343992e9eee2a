"""Families by name."""

from typing import TypeVar

from likelier.errors import ModelError
from likelier.families import bounded, counts, extremes, limits, mixture, positive, real, zeros
from likelier.families.base import Family
from likelier.families.categories import Categorical, Ordinal
from likelier.families.com_poisson import COMPoisson
from likelier.families.generalized_gamma import GeneralizedGamma
from likelier.families.gompertz import Gompertz
from likelier.families.skew_normal import SkewNormal
from likelier.families.tweedie import Tweedie

_Declared = TypeVar("_Declared", bound=type[Family])

_families: dict[str, type[Family]] = {
    family.name: family
    for family in (
        counts.Bernoulli,
        counts.Binomial,
        counts.BetaBinomial,
        counts.Poisson,
        counts.NegativeBinomial,
        counts.Geometric,
        COMPoisson,
        real.Normal,
        real.StudentT,
        real.Cauchy,
        real.Logistic,
        real.Laplace,
        SkewNormal,
        extremes.Gumbel,
        extremes.GEV,
        positive.Exponential,
        positive.Gamma,
        positive.Weibull,
        positive.LogNormal,
        positive.LogLogistic,
        positive.InverseGaussian,
        Gompertz,
        GeneralizedGamma,
        Tweedie,
        extremes.GPD,
        bounded.Beta,
        bounded.Uniform,
        bounded.VonMises,
        Ordinal,
        Categorical,
        zeros.ZeroInflated,
        zeros.Hurdle,
        limits.Truncated,
        limits.Shifted,
        mixture.Mixture,
    )
}


def find_family(name: str) -> type[Family] | None:
    """The family of this name. "scipy.skewnorm" names a distribution of `scipy.stats`."""
    if name.startswith("scipy."):
        from likelier.families.from_scipy import scipy_family

        return scipy_family(name.removeprefix("scipy.").removeprefix("stats."))
    return _families.get(name)


def family_names() -> list[str]:
    return list(_families)


def families() -> list[type[Family]]:
    return list(_families.values())


def register(family: _Declared) -> _Declared:
    """A class decorator that lets models name a family of your own. It replaces a namesake."""
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise ModelError(f"Only a subclass of Family can be registered, not {family!r}.")
    if not getattr(family, "forms", None) or family.logpdf is Family.logpdf:
        raise ModelError(f"{family.name} must declare `forms` and `logpdf`.")
    _families[family.name] = family
    return family
