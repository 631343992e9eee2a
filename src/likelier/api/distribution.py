"""A family at known values, named as in a model."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from likelier.api.drawable import Drawable
from likelier.api.option_checks import choice
from likelier.data import load
from likelier.errors import ModelError
from likelier.families import frozen
from likelier.model.options import number
from likelier.model.resolution import specify
from likelier.render import digits
from likelier.render.plots import tails
from likelier.render.plots.canvas import Panel, draw, finish

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tail = Literal["upper", "lower"]


class Distribution(frozen.Distribution, Drawable):
    """A distribution with every argument known: its density, tails, quantiles and picture."""

    def plot(
        self,
        value: float | None = None,
        ax: Any = None,
        *,
        tail: Tail = "upper",
        title: str | None = None,
    ) -> Any:
        """Draw the density. It returns the axes.

        Args:
            value: Where to mark the height and to start a shaded tail.
            ax: Matplotlib axes. By default, a new figure.
            tail: Which one to shade.
            title: In place of the picture's own. It is shown as it is typed.
        """
        return draw(self._panels(value, tail), ax, title)

    def _panels(self, value: float | None = None, tail: Tail = "upper") -> list[Panel]:
        return [self.panel(value, tail)]

    def panel(self, value: float | None, tail: Tail) -> Panel:
        """The picture that `plot` draws, before it is drawn."""
        if value is not None and not np.isfinite(value := number(value, "The value")):
            raise ModelError("The value must be finite.")
        upper = choice(tail, get_args(Tail), "tail") == "upper"
        caption = f"The distribution {self.label}."
        return Panel(partial(self._draw, value=value, upper=upper), caption)

    def _span(self, value: float | None) -> Any:
        """Values that cover nearly all the probability, unless the tails are too long for that."""
        least, low, high, most = self.quantile([0.0002, 0.1, 0.9, 0.9998])
        reach = 2 * (high - low) + 10 * self.discrete
        bulk = max(least, low - reach), min(most, high + reach)
        marks = [] if value is None else [value, value + 0.1 * (value - (low + high) / 2)]
        ends = min([*bulk, *marks]), max([*bulk, *marks])
        at = np.concatenate([np.linspace(*bulk, 300), np.linspace(*ends, 300), marks[:1]])
        return np.unique(np.round(at) if self.discrete else at)

    def _draw(self, ax: "Axes", value: float | None, upper: bool) -> None:
        at, height = self._span(value), "Probability" if self.discrete else "Density"
        density = self.pdf(at)
        tails.law(ax, at, density, self.discrete)
        if value is not None:
            shown = digits.exact(value)
            chance = digits.general(self.sf(value) if upper else self.cdf(value), 3)
            label = f"P(Y {'>' if upper else '<='} {shown}) = {chance}, the shaded tail"
            beyond = at > value if self.discrete else at >= value
            tails.shade(ax, at, density, beyond if upper else at <= value, self.discrete, label)
            label = f"{height} at {shown} = {digits.general(self.pdf(value), 4)}, the likelihood"
            tails.height(ax, value, self.pdf(value), label)
        finish(ax, "Value", height, self.label)


def distribution(text: str) -> Distribution:
    """A distribution such as "Normal(0, 1)", with its density, tails, quantiles and sampler."""
    if not isinstance(text, str) or "~" in text:
        raise ModelError('Give a family with a number for each argument, as in "Normal(0, 1)".')
    (observation,) = specify(
        f"`a value` ~ {text}", load({"a value": [0]}), planned=True
    ).observations
    return Distribution(observation.family, text.strip())
