"""Choose how a model's latent variables are integrated."""

from collections.abc import Callable
from dataclasses import replace

from likelier.algebra import differentiate, fn, has_latent, symbols_of, walk
from likelier.arrays import Floats
from likelier.choices import CLOSED_FORM, LAPLACE, QUADRATURE
from likelier.errors import ModelError, listing
from likelier.families.base import is_open
from likelier.integration.compression import compressed
from likelier.integration.joint import Joint
from likelier.integration.laplace import FixedEffects, Laplace, is_quadratic
from likelier.integration.nested import NODES, Nested, in_nested_order
from likelier.integration.restricted import fixed_effects
from likelier.model.bound import Model
from likelier.model.links import link_of
from likelier.model.smoothing import is_kink
from likelier.records import dataclass

MAX_DIMENSIONS = 3
MAX_NODES = 300_000_000
"""Rows times nodes, in one evaluation."""
_LAPLACE_PASSES = 5


@dataclass(frozen=True)
class Method:
    name: str
    joint: Joint
    nodes: float
    """About how many times an evaluation reads each row."""
    why: str
    """Why there is no exact method, if there is none."""
    fixed: FixedEffects | None
    concave: bool

    def integrator(self, unit: Callable[[], Floats]) -> Nested | Laplace:
        """`unit` gives the units of the coordinates in each problem."""
        if self.name == QUADRATURE:
            return Nested(self.joint, self.concave)
        return Laplace(self.joint, unit, self.fixed)


def method_for(model: Model, given: str = "") -> Method:
    """With the name of the method that other rows of the model were `given`, that method."""
    _check_smooth(model)
    joint = compressed(model) or Joint.of(model)
    fixed = fixed_effects(model, joint) if model.call.reml else None
    name, why = (given, "") if given else _chosen(model, joint)
    if name != QUADRATURE:
        return Method(name, joint, _LAPLACE_PASSES, why, fixed, False)
    nested = replace(joint, latents=in_nested_order(joint.latents, joint.rows) or ())
    return Method(name, nested, NODES ** len(joint.latents), why, None, _is_concave(model))


def _chosen(model: Model, joint: Joint) -> tuple[str, str]:
    asked, latents = model.call.integration, joint.latents
    if is_quadratic(joint):
        return LAPLACE if asked == LAPLACE and latents else CLOSED_FORM, ""
    discrete = [v.name for v in latents if v.discrete]
    dimensions, why = len(latents) - len(discrete), ""
    if in_nested_order(latents, joint.rows) is None:
        why = "the groupings are crossed"
    elif dimensions > MAX_DIMENSIONS:
        why = f"the integral has {dimensions} dimensions, and quadrature takes {MAX_DIMENSIONS}"
    if discrete and (why or asked == LAPLACE):
        raise ModelError(
            f"Laplace's method cannot take a discrete latent variable such as {listing(discrete)}"
            + (f", and there is no exact method since {why}." if why else ".")
        )
    if why and asked == "exact":
        raise ModelError(f"These latent variables cannot be integrated exactly, since {why}.")
    if why or asked == LAPLACE:
        return LAPLACE, why
    if (work := int(joint.rows.counts.max()) * NODES**dimensions) > MAX_NODES:
        raise ModelError(
            f"An exact integral in {dimensions} dimensions would take about {work:,} rows times "
            f"nodes, and the limit is {MAX_NODES:,}. Use integration='laplace'."
        )
    for latent in latents:
        if latent.family and latent.discrete and is_open(latent.family.support()[0]):
            raise ModelError(f"{latent.name} is discrete, so it needs a least value to sum from.")
    return QUADRATURE, ""


def _check_smooth(model: Model) -> None:
    """Across a corner or a jump, an integral's derivatives are not integrals of derivatives."""
    specification, hierarchy = model.layout.specification, model.layout.hierarchy
    continuous = {v.variable.name for v in hierarchy.latents if not v.discrete}
    tests = [n for n in walk(specification.arguments) if n.function and n.function.condition]
    terms = [*(block.expr for block in model.blocks), *(v.prior for v in hierarchy.latents)]
    if symbols_of([*model.layout.rewrite(tests), *filter(is_kink, walk(terms))]) & continuous:
        raise ModelError(
            "The likelihood has a corner or a jump in a continuous latent variable, so it cannot "
            "be integrated accurately. That comes from abs(), min(), max(), a comparison or a "
            "Laplace response. Use a smooth function, or the Logistic or StudentT family."
        )
    edges = symbols_of(block.expr for block in model.support_slacks) & continuous
    if edges and not any(family.edge_shape for family in model.families):
        raise ModelError(
            "A continuous latent variable moves an edge of the support, as in Uniform or "
            "Truncated. The density jumps there, so it cannot be integrated accurately."
        )
    if any(
        n.name.role.is_parameter or n.name.role.has_design
        for c in model.corners
        for n in walk([c.expr])
    ):
        raise ModelError(
            "With latent variables, a corner such as max(x - c, 0) must be placed by one "
            "parameter. This model has another kind."
        )


def _is_concave(model: Model) -> bool:
    """Whether each response is log-concave in one linear predictor of normal effects."""
    latents = model.layout.hierarchy.latents
    for response in model.by_row:
        family = response.family
        moving = [(name, e) for name, e, _ in family.ranges() if has_latent(e)]
        for name, argument in moving:
            link, inner = link_of(argument, response)
            slopes = [differentiate([inner], v.variable)[0] for v in latents]
            linear = not any(map(has_latent, slopes)) and any(s is not fn.ZERO for s in slopes)
            if moving[1:] or not linear or link not in family.single_peak.get(name, ()):
                return False
    return all(v.family is None for v in latents)
