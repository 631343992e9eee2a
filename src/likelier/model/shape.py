"""What a model's form alone says about its peaks."""

import itertools

import numpy as np

from likelier.algebra import Expr, Role, constant, differentiate, extent, fn, symbol, walk
from likelier.arrays import Floats, Ints
from likelier.families import Family
from likelier.model.bound import Model
from likelier.model.response import Response
from likelier.model.rows import Rows, offsets_of

_LINKS = {
    "log": (fn.exp,),
    "logit": (fn.expit,),
    "probit": (fn.Phi,),
    "cloglog": (fn.negative, fn.expm1, fn.negative, fn.exp),
    "identity": (),
}
_SKETCH = 2000
_HALF, _MOST = constant(0.5), constant(0.9)


def families_in(family: Family) -> list[Family]:
    return [family, *(inner for part in family.parts for inner in families_in(part))]


def _unknowns(expr: Expr) -> set[str]:
    return {name for name in expr.symbols if name.role.is_estimated}


def _link_of(argument: Expr, response: Response) -> tuple[str, Expr]:
    # An exposure multiplies the mean, which is an offset on the log scale.
    while argument.function is fn.multiply and any(a.function is fn.exp for a in argument.args):
        factor, rest = sorted(argument.args, key=lambda arg: arg.is_estimated)
        if factor.is_estimated or extent(factor, response.known).low < 0:
            break
        argument = rest
    found = ((link, fn.inside(argument, *inverse)) for link, inverse in _LINKS.items())
    return next((link, inner) for link, inner in found if inner is not None)


def _is_linear(expr: Expr) -> bool:
    slopes = [differentiate([expr], symbol(name))[0] for name in _unknowns(expr)]
    return not any(_unknowns(slope) or slope is fn.ZERO for slope in slopes)


def has_single_peak(model: Model) -> bool:
    used: list[str] = []
    for response in model.responses:
        family, predictors = response.family, 0
        if not family.single_peak or len(model.thresholds):
            return False
        for name, argument in family.arguments.items():
            link, inner = _link_of(argument, response)
            used += _unknowns(inner)
            if _unknowns(inner) and inner.name.role is not Role.COORDINATE:
                predictors += 1
                if link not in family.single_peak.get(name, ()) or not _is_linear(inner):
                    return False
        if predictors > 1:
            return False
    return len(used) == len(set(used))


def has_mixture(model: Model) -> bool:
    return any(len(f.parts) > 1 for r in model.responses for f in families_in(r.family))


def is_robust(model: Model) -> bool:
    """Whether a family can have several peaks even when its arguments are plain parameters."""
    families = [f for response in model.responses for f in families_in(response.family)]
    leaves = [family for family in families if not family.parts]
    return has_mixture(model) or bool(model.support_walls) or not all(f.single_peak for f in leaves)


def sketch_rows(model: Model) -> Rows | None:
    """A sample of each large group that keeps its extreme responses, or None if none is large."""
    rows = model.rows
    size = max(_SKETCH, 20 * len(model.coordinates))
    large = np.flatnonzero(rows.counts > 4 * size)
    if not len(large):
        return None
    pieces, counts, done = [], rows.counts.copy(), 0
    for group in large:
        first, last = rows.offsets[group : group + 2]
        chosen = np.random.default_rng(0).integers(last - first, size=size)
        ys = [rows.columns[r.low.name][first:last] for r in model.responses]
        ends = [pick(y) for y in ys for pick in (np.argmin, np.argmax)] if model.has_walls else []
        chosen = np.unique(np.concatenate([chosen, np.array(ends, dtype=np.intp)]))
        pieces += [np.arange(done, first), first + chosen]
        counts[group], done = len(chosen), last
    return rows.take(np.concatenate([*pieces, np.arange(done, len(rows))]), offsets_of(counts))


def canonical(model: Model, x: Floats, groups: Ints) -> Floats:
    """Angles in (-pi, pi], and the exchangeable components of mixtures ordered by location."""
    periods = model.coordinates.periods
    if not np.isnan(periods).all():
        turns = np.nan_to_num(np.ceil(x / periods - 0.5) * periods)
        low, high = model.coordinates.box
        x = np.where((x - turns >= low) & (x - turns <= high), x - turns, x)
    if has_mixture(model) and len(x):
        own = model.on(model.rows.of_groups(groups))
        for response in model.responses:
            for family in families_in(response.family):
                pairs = list(itertools.combinations(range(len(family.parts)), 2))
                for i, j in pairs:
                    x = _ordered(own, family, i, j, x)
    return x


def _ordered(model: Model, mixture: Family, i: int, j: int, x: Floats) -> Floats:
    """Swap components i and j wherever that orders them and leaves the likelihood as it is."""
    rows = model.rows
    first, second = ([e for _, e, _ in mixture.parts[k].ranges()] for k in (i, j))
    left, right = ([n.name for n in walk(e) if _unknowns(n) and n.name] for e in (first, second))
    left, right = [a for a in left if a not in right], [b for b in right if b not in left]
    index = [[rows.coordinates_in(symbol(name)) for name in names] for names in (left, right)]
    if type(mixture.parts[i]) is not type(mixture.parts[j]) or not left:
        return x
    if list(map(len, index[0])) != list(map(len, index[1])):
        return x
    a, b = np.concatenate(index[0]), np.concatenate(index[1])
    swapped = x.copy()
    swapped[:, a], swapped[:, b] = x[:, b], x[:, a]
    _swap_weights(swapped, rows, mixture.weights, i, j)  # type: ignore[attr-defined]

    def location(k: int) -> Floats:
        part = mixture.parts[k]
        return np.array(
            [rows.total(v) for v in rows.values([part.quantile(_HALF), part.quantile(_MOST)], x)]
        )

    with np.errstate(invalid="ignore"):
        low, high = location(i), location(j)
        tie = np.abs(low[0] - high[0]) <= 1e-9 * np.abs(low[1] - low[0])
        backward = np.where(tie, low[1] > high[1], low[0] > high[0])
        change = rows.total(np.abs(model.pointwise(swapped) - model.pointwise(x)))
    allowed = ((swapped >= model.coordinates.box[0]) & (swapped <= model.coordinates.box[1])).all(1)
    return np.where((backward & allowed & (change < 1e-6))[:, None], swapped, x)


def _swap_weights(x: Floats, rows: Rows, weights: list[Expr], i: int, j: int) -> None:
    if len(weights) == 2:
        x[:, rows.coordinates_in(weights[0])] *= -1
        return
    first_rows = np.minimum(rows.offsets[:-1], len(rows) - 1)
    values = [v[first_rows] for v in rows.values([weights[j], weights[i]], x)]
    for weight, value in zip((weights[i], weights[j]), values, strict=True):
        inner = fn.inside(weight, fn.expit)
        if inner is not None and inner.name.role is Role.COORDINATE:
            with np.errstate(all="ignore"):
                x[:, inner.name.position] = np.log(value) - np.log1p(-value)
