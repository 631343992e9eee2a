"""likelier's side of each workload.

An answer has a row for each number to compare: a log-likelihood alone, an estimate and its standard
error, or an estimate and the ends of its interval.
"""

import io
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from samples import ACTIVE_COMPOUNDS, PREDICTORS, Columns

import likelier as lk

_HOLLING = "eaten ~ Binomial(n=prey, p=a/(1 + a*h*prey))"
_REGRESSION = f"y ~ NegativeBinomial; log(mean) ~ {' + '.join(PREDICTORS)}"
_COEFFICIENTS = [*(f"mean.{name}" for name in ["Intercept", *PREDICTORS]), "size"]
_ENDS = ["estimate", "lower", "upper"]


def _intervals(model: str, data: Columns, names: list[str]) -> Any:
    """Those of all the parameters are found, whichever are compared."""
    return lk.fit(model, data).intervals().loc[names, _ENDS].to_numpy()


def _estimates(model: str, data: Columns, names: list[str]) -> Any:
    fit = lk.fit(model, data)
    return np.array([(fit.estimates[name], fit.se[name]) for name in names])


def _loglik(model: str, data: Any) -> Any:
    return np.array([[lk.fit(model, data).loglik]])


def groups(data: Columns) -> Any:
    bounds = {"a": (0, 1), "h": (0, None)}
    table = lk.fit_groups(_HOLLING, data, by="predator", bounds=bounds, progress=False)
    return table[_ENDS].to_numpy()


def small(data: Columns) -> Any:
    return _intervals(_HOLLING, data, ["a", "h"])


def regression(data: Columns) -> Any:
    return _estimates(_REGRESSION, data, _COEFFICIENTS)


def regression_intervals(data: Columns) -> Any:
    return _intervals(_REGRESSION, data, _COEFFICIENTS)


def sample(data: Columns) -> Any:
    return _intervals("y ~ Weibull", data, ["shape", "scale"])


def cold(path: Path) -> Any:
    command = [sys.executable, "-m", "likelier", "fit", path, "flow ~ Gamma"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = {words[0]: words[1:] for words in map(str.split, report.splitlines()) if words}
    return np.array([rows["shape"], rows["scale"]], float)[:, [0, 2, 3]]


def plate(data: Columns) -> Any:
    """The log EC50 of the active compounds. The rest need an answer too, but may have no EC50."""
    model = "y ~ Normal(mean=low + (high - low)/(1 + (dose/ec50)^h))"
    bounds = {"ec50": (0, None), "h": (0, None)}
    table = lk.fit_groups(model, data, by="compound", bounds=bounds, progress=False)
    if (table["status"] == "not_converged").any():
        raise RuntimeError("Some compounds of the plate have no answer.")
    return np.log(table.loc[table["parameter"] == "ec50", _ENDS].to_numpy()[:ACTIVE_COMPOUNDS])


def empty_levels(data: Columns) -> Any:
    return _intervals("y ~ Poisson; log(mean) ~ x + factor(site)", data, ["mean.x"])


def zero_inflated(data: Columns) -> Any:
    parts = "log(mean) ~ species*soil; logit(zero) ~ species*soil"
    return _loglik(f"y ~ ZeroInflated(NegativeBinomial); {parts}", data)


def picture(data: Columns, **options: Any) -> Any:
    from matplotlib import pyplot

    fit = lk.fit("cones ~ NegativeBinomial(mean=a[ground]*height^b[ground])", data)
    figure = fit.plot(**options).figure
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)
    return np.array([[fit.loglik]])


def survey(data: Any) -> Any:
    return _loglik("y ~ Normal; mean ~ x + town", data)


def mixed_binary(data: Columns) -> Any:
    return _estimates("y ~ Bernoulli; logit(p) ~ x + (1 | g)", data, ["p.Intercept", "p.x"])


def mixed_slopes(data: Columns) -> Any:
    return _loglik("y ~ Normal; mean ~ x + (1 + x | g)", data)


def mixed_crossed(data: Columns) -> Any:
    return _loglik("y ~ Normal; mean ~ service + (1 | s) + (1 | d) + (1 | dept)", data)


def mixed_intervals(data: Columns) -> Any:
    return _intervals("y ~ Poisson; log(mean) ~ x0 + x1 + x2 + (1 | g)", data, _COEFFICIENTS[:4])
