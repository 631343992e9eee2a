"""The parts of a mixed distribution, as shares of its probability near each value."""

from collections.abc import Callable

from likelier.algebra import Expr, fn
from likelier.families import Family
from likelier.families.limits import Shifted
from likelier.families.mixture import Mixture
from likelier.families.zeros import Hurdle, ZeroInflated
from likelier.render import digits


def shares(
    family: Family, y: Expr, reach: float, value: Callable[[Expr], float] | None
) -> list[tuple[str, Expr]]:
    """The name of each component, and its share of the density at `y`. Empty if there are none.

    For counts it is the share of the probability within `reach` of `y`. Truncation leaves a share
    as it is, so a wrapper has the components of what it wraps. `value` gives the weights that go in
    the names.
    """

    def log_mass(part: Family) -> Expr:
        return part.log_between(y - reach, y + reach) if part.discrete else part.log_density(y)

    def weighted(name: str, weight: Expr) -> str:
        return f"{name}, weight {digits.general(value(weight), 2)}" if value else name

    if isinstance(family, Mixture):
        return [
            (
                weighted(f"{k}: {part.name}", weight),
                weight * fn.exp(log_mass(part) - log_mass(family)),
            )
            for k, (weight, part) in enumerate(zip(family.weights, family.parts, strict=True), 1)
        ]
    if len(family.parts) != 1:
        return []
    (inner,) = family.parts
    # Any other wrapper changes the areas that are drawn, which the weights would then misstate.
    inside = (y - family.shift, reach, value) if isinstance(family, Shifted) else (y, reach, None)
    within = shares(inner, *inside)
    if not (family.discrete and isinstance(family, ZeroInflated | Hurdle)):
        return within
    zeros = fn.where((y - reach < 0) & (y + reach >= 0), family.zero / fn.exp(log_mass(family)), 0)
    rest = within or [(weighted(inner.name, 1 - family.zero), fn.ONE)]
    own = weighted("Zeros" if isinstance(family, Hurdle) else "Extra zeros", family.zero)
    # A hurdle's two parts never overlap, so alone they would only trace the total again.
    if isinstance(family, Hurdle) and not within:
        return []
    return [*((name, (1 - zeros) * share) for name, share in rest), (own, zeros)]
