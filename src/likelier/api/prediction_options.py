"""What is to be predicted, and how a table of predictions describes that."""

from collections.abc import Sequence

import numpy as np

from likelier.algebra import (
    Expr,
    Range,
    fn,
    symbol,
    symbols_of,
)
from likelier.api import wording
from likelier.api.naming import NamedLikelihood
from likelier.api.option_checks import choice
from likelier.arrays import Floats
from likelier.choices import EFFECTS
from likelier.data import Table
from likelier.errors import ModelError, listing
from likelier.families.categories import Categories, Scale
from likelier.frames import pd
from likelier.inference.reference import probability
from likelier.model.bound import Model
from likelier.model.newdata import Needs
from likelier.model.options import number
from likelier.model.response import Response
from likelier.records import dataclass
from likelier.render import digits

Numbers = float | Sequence[float] | Floats
AT = symbol("asked")
"""The probability of a quantile, or a time."""
_EFFECTS = {
    "fitted": ", given its level's own effects",
    "average": ", averaged over new levels",
    "typical": ", in a typical level",
}


@dataclass(frozen=True)
class Wanted:
    """What to predict, and with what kind of interval."""

    what: str | None
    quantile: Numbers | None
    survival: Numbers | None
    interval: str | None
    level: float
    method: str
    response: str | None
    effects: str | None = None
    hazard: Numbers | None = None
    side: str = "both"

    @property
    def along(self) -> tuple[str, Floats] | None:
        """The name of the probabilities or times that were given, and their values."""
        given = {name: getattr(self, name) for name in ("what", "quantile", "survival", "hazard")}
        given = {name: values for name, values in given.items() if values is not None}
        if len(given) > 1:
            raise ModelError("Give only one of `what`, `quantile`, `survival` and `hazard`.")
        if not given or self.what is not None:
            return None
        ((name, values),) = given.items()
        check, each = (
            probability if name == "quantile" else number,
            np.array(values, object).ravel(),
        )
        if not len(each):
            raise ModelError(f"{name} needs at least one value.")
        return "quantile" if name == "quantile" else "time", np.array(
            [check(v, name) for v in each]
        )

    def categories(self, response: Response) -> Scale | None:
        """Those whose probabilities are wanted, if any."""
        plain = self.what is None and not self.along
        return response.family.scale if plain and isinstance(response.family, Categories) else None

    @property
    def is_list(self) -> bool:
        return any(map(np.iterable, (self.quantile, self.survival, self.hazard)))

    @property
    def central_level(self) -> float:
        """That of the interval with equal tails which shares an end with the one that is wanted."""
        return self.level if self.side == "both" else 2 * self.level - 1

    def opened(self, ends: Floats, allowed: Range) -> Floats:
        """That interval, with any end that is not wanted at the edge of the range."""
        kept = np.array([self.side != "upper", self.side != "lower"])
        return np.where(kept | np.isnan(ends), ends, [allowed.low, allowed.high])

    def needs(self, model: Model, exprs: list[Expr], table: Table) -> tuple[str, Needs]:
        """With what is done about latent variables, which is nothing if none matters."""
        effects = "" if self.effects is None else choice(self.effects, EFFECTS, "kind of effects")
        if effects and not model.has_latent:
            raise ModelError("effects is for a model with latent variables, and this has none.")
        if not (latents := model.layout.hierarchy.using(exprs).latents):
            return "", Needs.of(model, exprs)
        used = [v for v in latents if v.variable.name in symbols_of(exprs)]
        named = all(table.find(column) for v in used for column in v.grouping.columns)
        effects = effects or ("fitted" if named else "average")
        return effects, Needs.of(model, exprs, effects)

    def expression(self, named: NamedLikelihood, model: Model, response: Response) -> Expr:
        family = response.family
        if isinstance(family, Categories):
            self._check_categories(family, named)
        if self.categories(response):
            return fn.exp(family.logpdf(AT))
        if self.along and self.quantile is not None:
            return family.quantile(AT)
        if self.along:
            return family.hazard(AT) if self.survival is None else fn.exp(family.log_upper(AT))
        if self.what is None:
            return family.expectation()
        found = named.namespace.for_rows(model.layout, family).quantity(self.what)
        if found in model.layout.specification.inputs and self.what == "mean":
            raise ModelError("mean is a column here. For the mean of the response, name nothing.")
        return found

    def _check_categories(self, family: Categories, named: NamedLikelihood) -> None:
        if self.interval and self.interval.lower() == "prediction":
            raise ModelError(
                "A new response is one of the categories, so it has no interval. Predict their "
                "probabilities, with interval='confidence'."
            )
        of_mean = self.what == "mean" and "mean" not in named.namespace.defined
        if not family.ordered and (self.along or of_mean):
            raise ModelError(
                "Categories with no order have no mean, quantile, survival or hazard. For the "
                "probability of each, name nothing."
            )
        if self.along or of_mean:
            family.scale.check_countable()

    def description(
        self, expr: Expr, response: Response, subject: str, robust: bool, effects: str
    ) -> str:
        what = f"The mean of {subject}"
        at = "each time" if self.is_list or not self.along else digits.exact(self.along[1][0])
        if self.categories(response):
            what = f"The probability of each category of {subject}"
        elif self.quantile is not None:
            what = (
                f"Each quantile of {subject}" if self.is_list else f"The {at} quantile of {subject}"
            )
        elif self.survival is not None:
            what = f"The probability that {subject} is above {at}"
        elif self.hazard is not None:
            what = f"The hazard of {subject} at {at}"
        elif self.what is not None and expr is not response.family.expectation():
            what = f"{self.what}, as in the model of {subject},"
        what += f" for each row{_EFFECTS.get(effects, '')}"
        family = response.family
        if isinstance(family, Categories) and not family.scale.is_numeric:
            counted = self.along or expr is family.expectation()
            what += f", where {listing(family.scale.levels)} count as 1, 2 and so on" * bool(
                counted
            )
        if not self.interval:
            return f"{what}."
        called = wording.intervals_named(self.level, self.method, robust, self.side) + " intervals"
        if effects == "fitted":
            called = (
                f"{digits.percent(self.level)} intervals that allow for the effects' own errors"
            )
        if self.interval.lower() == "prediction":
            called = f"{digits.percent(self.level)} intervals for a new observation"
        return f"{what}, with {called}."


def asked_in(predictions: "pd.DataFrame") -> tuple["pd.DataFrame | None", Wanted]:
    """The rows and the options behind a table from `predict`."""
    about = predictions.attrs
    if "options" not in about or not set(about["predictors"]) <= set(predictions.columns):
        raise ModelError("predictions must be a table from predict, with its predictors.")
    wanted = Wanted(**about["options"])
    if wanted.is_list and (along := wanted.along):
        predictions = predictions[predictions[along[0]] == along[1][0]]
    if column := about.get("categories"):
        predictions = predictions[predictions[column] == predictions[column].iloc[0]]
    rows = predictions[list(about["predictors"])].rename(columns=about["predictors"])
    return rows if len(rows.columns) else None, wanted
