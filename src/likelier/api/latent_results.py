"""What a fit says of its latent variables: their values, and how they were integrated."""

import numpy as np

from likelier.arrays import Floats
from likelier.choices import LAPLACE, QUADRATURE
from likelier.errors import ModelError, listing
from likelier.frames import pd
from likelier.inference.levels import Levels
from likelier.inference.solution import Solution
from likelier.likelihood.protocol import ONLY_PROBLEM, Likelihood
from likelier.model import simulation
from likelier.model.bound import Model
from likelier.records import dataclass
from likelier.render import digits
from likelier.render.export import Record

LAPLACE_NOTE = "The likelihood is Laplace's approximation."


def effects(model: Model, levels: Levels, level: float) -> "pd.DataFrame":
    columns: dict[str, list[object]] = {
        name: [] for name in ("name", "group", "level", "mean", "sd", "lower", "upper")
    }
    for latent in model.layout.hierarchy.latents:
        labels, (_, first) = (
            latent.grouping.encoder.labels(":"),
            latent.grouping.levels_in(model.rows),
        )
        rows = model.rows.take(first := first[: len(labels)], np.array([0, len(labels)]))
        found = levels.posterior.of(latent.value, rows, [0.5 - level / 2, 0.5 + level / 2])
        numbers = np.array([found.mean, np.sqrt(found.variance), *found.quantiles])
        words = [latent.name] * len(first), [latent.grouping.name] * len(first), labels
        for column, values in zip(
            columns.values(), [*words, *(numbers + 0.0).tolist()], strict=True
        ):
            column += values
    frame = pd.DataFrame(columns)
    frame.attrs = {"level": level}
    return frame


@np.errstate(all="ignore")
def check_range(model: Model, likelihood: Likelihood) -> None:
    """An integrand that is cut off where it is not small has a jump, which no rule resolves."""
    if not model.has_latent:
        return
    if simulation.out_of_range(model, (x := likelihood.centre(ONLY_PROBLEM))[0]):
        at = likelihood.objective(x, ONLY_PROBLEM, 1)
        if np.isfinite(at.value[0]) and np.isnan(at.gradient).all():
            raise ModelError(
                "Likely values of the latent variables put an argument out of its range, so the "
                "integral over them cannot be found accurately. Use a link such as log or logit."
            )


def range_notes(model: Model, x: Floats) -> list[str]:
    if not model.has_latent or not (share := simulation.out_of_range(model, x)):
        return []
    return [
        f"About {100 * share:.2g}% of the latent variables' distribution puts an argument out of "
        "its range, and adds nothing to the likelihood. A link such as log or logit avoids that."
    ]


def entry_notes(model: Model) -> list[str]:
    observations = model.layout.specification.observations
    if not model.has_latent or all(each.entry is None for each in observations):
        return []
    return [
        "The latent variables have their stated distribution among those who enter, whenever that "
        "is. This suits rows that are episodes of a subject. If it is their distribution at birth, "
        "and the frail died before they could enter, the estimates are biased."
    ]


@dataclass(frozen=True)
class Integral:
    method: str
    levels: dict[str, int]
    """How many each grouping has."""
    continuous: bool
    discrete: bool
    why: str
    """Why there is no exact method, if there is none."""
    error: float
    """The size of a quadrature's. For Laplace's method, the exact log-likelihood less this one."""
    error_se: float | None

    @classmethod
    def of(cls, model: Model, solution: Solution, levels: Levels) -> "Integral":
        method, latents = solution.likelihood.method, model.layout.hierarchy.latents
        assert method is not None
        counts = {g.name: g.size for g in model.layout.hierarchy.groupings}
        error, se = float(solution.maximum.noise[0]), None
        if method.name == LAPLACE:
            error, se = levels.posterior.error()
        kinds = {latent.discrete for latent in latents}
        return cls(method.name, counts, False in kinds, True in kinds, method.why, error, se)

    @property
    def called(self) -> str:
        if self.method != QUADRATURE:
            return "Laplace's approximation" if self.method == LAPLACE else "a closed form"
        return listing(["adaptive quadrature"] * self.continuous + ["summation"] * self.discrete)

    def facts(self) -> list[tuple[str, str]]:
        how = f"exact, by {self.called}"
        if self.method == LAPLACE:
            how = f"{self.called}, " + (f"since {self.why}" if self.why else "as was asked")
        elif self.method == QUADRATURE:
            how += f" (error in the log-likelihood about {self.error:.0e})"
        counts = [
            f"{digits.counted(count, 'level')} of {name}" for name, count in self.levels.items()
        ]
        return [("Groupings", listing(counts)), ("Integration", how)]

    def notes(self) -> list[str]:
        if self.error_se is None:
            return []
        size, side = abs(self.error), "higher" if self.error > 0 else "lower"
        if not np.isfinite(size + self.error_se):
            return [f"{LAPLACE_NOTE} Importance sampling could not estimate its error."]
        found = (
            f"{LAPLACE_NOTE} At the estimates, importance sampling puts the exact log-likelihood "
            f"{size:,.2f} {side} (Monte Carlo error {self.error_se:.2g})."
        )
        return [found if self.why else f"{found} For the exact one, leave out `integration`."]

    def content(self) -> Record:
        return {
            "method": self.method,
            "levels": self.levels,
            "error": self.error,
            "error_se": self.error_se,
        }
