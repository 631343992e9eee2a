"""Special functions as expressions, accurate in value and in their first two derivatives.

Modules named `scalar_*` hold the forms on single floats, in the subset of Python that Numba
compiles. A function there that has no branches serves arrays too.
"""

from likelier.deferral import defer_modules
from likelier.special.gamma import log_gamma
from likelier.special.incomplete import beta_tails, gamma_tails
from likelier.special.logspace import log_difference, log_mix
from likelier.special.series import expm1_over, log1p_over, log1pmx

defer_modules(__name__)

__all__ = [
    "beta_tails",
    "expm1_over",
    "gamma_tails",
    "log1p_over",
    "log1pmx",
    "log_difference",
    "log_gamma",
    "log_mix",
]
