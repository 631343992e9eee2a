"""Find the fixed effects that REML integrates out, or say why a model has none."""

import numpy as np

from likelier.algebra import Role, differentiate, fn, substitute, symbol, symbols_of
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.families.real import Normal
from likelier.integration.joint import Joint
from likelier.integration.laplace import FixedEffects, is_quadratic
from likelier.kernel import Kernel
from likelier.model.bound import Model
from likelier.model.rows import Block

_SPANNED = 1e-10
"""With no more than this share of its squared length left, a column is spanned by the others."""


def fixed_effects(model: Model, joint: Joint) -> FixedEffects:
    coordinates, variables = model.coordinates, [v.variable for v in joint.latents]
    normal = all(
        type(r.family) is Normal and not r.censored and not r.once for r in model.responses
    )
    if not normal or not is_quadratic(joint):
        raise ModelError(
            "REML is for Normal responses that are not censored, whose means are linear in any "
            "normal latent variables. Leave out reml to fit this model by maximum likelihood."
        )
    means = [response.family["mean"] for response in model.responses]
    typical = substitute(means, dict.fromkeys(variables, 0.0))
    symbols = tuple(symbol(s) for s in sorted(symbols_of(typical)) if s.role.is_estimated)
    slopes = [slope for s in (*symbols, *variables) for slope in differentiate(means, s)]
    others = symbols_of([*slopes, *(response.family["sd"] for response in model.responses)])
    used = model.rows.coordinates_in(sum(typical, fn.ZERO))
    used = used[coordinates.free[used]]
    bounded = np.isfinite(coordinates.scales[used].edges).any()
    nonlinear = any(slope.is_estimated for s in symbols for slope in differentiate(means, s))
    if (
        nonlinear
        or bounded
        or any(s.name in others for s in symbols if s.name.role is not Role.DATA)
    ):
        raise ModelError(
            "REML needs a mean that is linear in its parameters, which must have no bounds and no "
            "part in a spread. Leave out reml to fit this model by maximum likelihood."
        )
    groups = np.arange(model.rows.n_groups)
    own = [response.within(model.rows) for response in model.responses]
    squares = Kernel(list(map(Block, typical, own)), squares=True)
    gram = -squares(np.zeros((len(groups), len(coordinates))), groups)[2].sum(axis=0)
    used = used[_independent(gram[np.ix_(used, used)])]
    scale = np.linalg.slogdet(coordinates.rotation[np.ix_(used, used)])[1]
    return FixedEffects(symbols, used, float(scale + len(used) * np.log(2 * np.pi) / 2))


def _independent(gram: Floats) -> list[int]:
    """The columns that those before them do not span."""
    left, found = gram.copy(), []
    for k in range(len(gram)):
        if left[k, k] > _SPANNED * gram[k, k]:
            found.append(k)
            left -= np.outer(left[k], left[k]) / left[k, k]
    return found
