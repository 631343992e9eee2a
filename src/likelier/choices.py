"""The names that options take. It imports nothing heavy, so that `--help` can list them at once."""

from typing import Literal, get_args

Method = Literal["profile", "lr", "wald", "score", "rstar", "bootstrap"]
"""Of an interval, and of the test that it inverts. The first two are the same."""
TermMethod = Literal["profile", "lr", "wald", "bootstrap"]
ComparisonMethod = Literal["lr", "bootstrap"]
PowerMethod = Literal["chi-square", "simulation"]
Side = Literal["both", "lower", "upper"]
Alternative = Literal["two-sided", "less", "greater"]
Adjustment = Literal["holm", "bonferroni", "fdr", "none"]
IntervalKind = Literal["confidence", "prediction"]
Residual = Literal["response", "pearson", "quantile"]
Returns = Literal["loglik", "nll", "deviance", "residuals"]
Optimizer = Literal[
    "auto", "newton", "bfgs", "l-bfgs-b", "nelder-mead", "brent", "annealing", "grid"
]
Integration = Literal["auto", "exact", "laplace"]
Effects = Literal["fitted", "average", "typical"]

METHODS: tuple[str, ...] = get_args(Method)
TERM_METHODS: tuple[str, ...] = get_args(TermMethod)
ADJUSTMENTS: tuple[str, ...] = get_args(Adjustment)
SIDES = dict(zip(get_args(Side), (0.0, -1.0, 1.0), strict=True))
COMPARISON_METHODS: tuple[str, ...] = get_args(ComparisonMethod)
POWER_METHODS: tuple[str, ...] = get_args(PowerMethod)
ALTERNATIVES = dict(zip(get_args(Alternative), (0.0, -1.0, 1.0), strict=True))
OPTIMIZERS: tuple[str, ...] = get_args(Optimizer)
CLOSED_FORM, QUADRATURE, LAPLACE = "closed form", "quadrature", "laplace"
INTEGRATIONS: tuple[str, ...] = get_args(Integration)
EFFECTS: tuple[str, ...] = get_args(Effects)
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
