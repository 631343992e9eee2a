"""The names that options take. It imports nothing heavy, so that `--help` can list them at once."""

from typing import Literal, get_args

INTERVAL_METHODS = ("profile", "wald", "rstar", "bootstrap")
TEST_METHODS = ("lr", "wald", "score", "rstar", "bootstrap")
COMPARISON_METHODS = ("lr", "bootstrap")
POWER_METHODS = ("chi-square", "simulation")
ALTERNATIVES = {"two-sided": 0.0, "less": -1.0, "greater": 1.0}
OPTIMIZERS = ("auto", "newton", "bfgs", "l-bfgs-b", "nelder-mead", "brent", "annealing", "grid")
CLOSED_FORM, QUADRATURE, LAPLACE = "closed form", "quadrature", "laplace"
INTEGRATIONS = ("auto", "exact", LAPLACE)
EFFECTS = ("fitted", "average", "typical")
Picture = Literal[
    "data",
    "residuals",
    "qq",
    "probability",
    "return_levels",
    "profiles",
    "region",
    "intervals",
    "effects",
    "test",
]
PICTURES: tuple[str, ...] = get_args(Picture)
