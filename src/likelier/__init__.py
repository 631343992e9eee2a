"""Likelihood inference from a one-line model, with no starting values."""

from typing import TYPE_CHECKING

from likelier.deferral import defer_modules
from likelier.errors import DataError, FitError, LikelierError, ModelError
from likelier.version import __version__ as __version__

_EXPORTS = {
    "api.robust": ("Robust",),
    "api.comparison": ("compare",),
    "api.distribution": ("Distribution", "distribution"),
    "api.fit": ("Fit",),
    "api.peak": ("Optimization",),
    "api.fitting": ("fit", "fit_function"),
    "api.grid": ("Grid",),
    "api.groups": ("fit_groups",),
    "api.hypotheses": ("Test",),
    "api.intervals": ("Interval",),
    "api.likelihood": ("Likelihood",),
    "api.planning": ("Power", "SampleSize", "power", "sample_size"),
    "api.profiles": ("Profile", "Region"),
    "api.publishing": ("plot", "report"),
    "api.views.summary": ("Summary",),
    "data": ("load",),
    "families": ("Family", "check_family", "register"),
}
defer_modules(__name__, _EXPORTS)

if TYPE_CHECKING:
    from likelier.api.comparison import compare
    from likelier.api.distribution import Distribution, distribution
    from likelier.api.fit import Fit
    from likelier.api.fitting import fit, fit_function
    from likelier.api.grid import Grid
    from likelier.api.groups import fit_groups
    from likelier.api.hypotheses import Test
    from likelier.api.intervals import Interval
    from likelier.api.likelihood import Likelihood
    from likelier.api.peak import Optimization
    from likelier.api.planning import Power, SampleSize, power, sample_size
    from likelier.api.profiles import Profile, Region
    from likelier.api.publishing import plot, report
    from likelier.api.robust import Robust
    from likelier.api.views.summary import Summary
    from likelier.data import load
    from likelier.families import Family, check_family, register


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


__all__ = [
    "DataError",
    "Distribution",
    "Family",
    "Fit",
    "FitError",
    "Grid",
    "Interval",
    "LikelierError",
    "Likelihood",
    "ModelError",
    "Optimization",
    "Power",
    "Profile",
    "Region",
    "Robust",
    "SampleSize",
    "Summary",
    "Test",
    "check_family",
    "compare",
    "distribution",
    "fit",
    "fit_function",
    "fit_groups",
    "load",
    "plot",
    "power",
    "register",
    "report",
    "sample_size",
]
