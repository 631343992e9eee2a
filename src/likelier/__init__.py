"""Likelihood inference from a one-line model, with no starting values."""

from likelier.api.checking import Robust
from likelier.api.comparison import compare
from likelier.api.distribution import distribution
from likelier.api.fit import Fit, Optimization
from likelier.api.fitting import fit, fit_function
from likelier.api.grid import Grid
from likelier.api.groups import fit_groups
from likelier.api.hypotheses import Test
from likelier.api.intervals import Interval
from likelier.api.likelihood import Likelihood
from likelier.api.planning import Power, SampleSize, power, sample_size
from likelier.api.profiles import Profile, Region
from likelier.data import load
from likelier.errors import DataError, FitError, LikelierError, ModelError
from likelier.families import Distribution, Family, register

__version__ = "0.1.0"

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
    "Test",
    "compare",
    "distribution",
    "fit",
    "fit_function",
    "fit_groups",
    "load",
    "power",
    "register",
    "sample_size",
]
