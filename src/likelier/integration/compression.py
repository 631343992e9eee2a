"""A Normal linear model on fewer rows, with the same likelihood.

With one spread for all rows, the likelihood sees a level's rows only through sums of squares, which
a rotation keeps. So a QR factorisation leaves each level one row for each of its random
coefficients, and what remains of all the levels is pooled into a few rows more.
"""

import numpy as np

from likelier.algebra import Expr, differentiate, fn, has_latent, substitute, symbol, walk
from likelier.arrays import Floats, Ints, renumbered
from likelier.families.real import Normal
from likelier.integration.joint import Joint
from likelier.kernel.data_parts import columns_of
from likelier.kernel.plan import of_data, of_point
from likelier.model.bound import Model
from likelier.model.rows import Dense, Design, Rows, offsets_of
from likelier.special.gamma import LOG_ROOT_TAU

_FEWEST_ROWS = 1000
_COUNT = symbol("count")


def _linear_form(residual: Expr) -> dict[Expr, Expr] | None:
    """What multiplies each thing that varies by row, if the residual is linear in those."""

    def varies(node: Expr) -> bool:
        return bool(node.symbols) and (of_data(node) or node.name.role.has_design)

    names = {n: symbol(f"f{k}") for k, n in enumerate(filter(varies, walk([residual], varies)))}
    (form,) = substitute([residual], names)
    found = {node: differentiate([form], name)[0] for node, name in names.items()}
    tests = [node for node in walk([form]) if node.function and node.function.condition]
    if tests or any(
        name.name in slope.symbols for slope in found.values() for name in names.values()
    ):
        return None
    return found | {fn.ONE: substitute([form], dict.fromkeys(names.values(), 0.0))[0]}


def _triangles(matrix: Floats, cell: Ints, count: int) -> Floats:
    """The first rows of each cell's R, as column by row by cell. `matrix` keeps what is left."""
    found = np.zeros((len(matrix), count, int(cell.max()) + 1))

    each = cell if found.shape[2] > 1 else cell[:1]

    def total(values: Floats) -> Floats:
        sums = np.bincount(cell, values) if found.shape[2] > 1 else values.sum(keepdims=True)
        return np.asarray(sums, dtype=float)

    for k in range(count):
        length = found[k, k] = np.sqrt(total(matrix[k] ** 2))
        direction = matrix[k] / np.where(length > 0, length, 1)[each]
        for j in range(k + 1, len(matrix)):
            found[j, k] = total(direction * matrix[j])
            matrix[j] -= direction * found[j, k][each]
    return found


def compressed(model: Model) -> Joint | None:
    """None unless the model is of that kind, and the rows would be halved."""
    (response, *others), rows, hierarchy = model.by_row, model.rows, model.layout.hierarchy
    family = response.family
    if len(rows) < _FEWEST_ROWS or others or response.censored or type(family) is not Normal:
        return None
    if response.low.name not in rows.columns or not of_point(response.valid):
        return None
    if not of_point(family.scale) or (form := _linear_form(response.low - family.loc)) is None:
        return None
    cell, first = renumbered(rows.group)
    for grouping in hierarchy.groupings:
        codes = grouping.codes(rows)
        cell, first = renumbered(cell * (codes.max() + 1) + codes)
    features = sorted(form, key=lambda feature: not has_latent(form[feature]))
    data, columns, widths = columns_of([f for f in form if f.symbols and of_data(f)], rows), [], []
    for feature in features:
        parts = rows.designs.get(feature.name, ())
        if not all(isinstance(part, Dense) for part in parts):
            return None
        own = [c for part in parts if isinstance(part, Dense) for c in part.matrix]
        columns += own or [data.get(feature, np.ones(len(rows)))]
        widths.append(len(own) or 1)
    random = sum(width for f, width in zip(features, widths, strict=True) if has_latent(form[f]))
    pooled = len(columns) - random
    if random * len(first) + pooled * rows.n_groups > len(rows) / 2:
        return None
    matrix = np.array(columns)
    if rows.weight is not None:
        matrix *= np.sqrt(rows.weight)
    by_cell = _triangles(matrix, cell, random).reshape(len(matrix), -1)
    rest = np.zeros((len(matrix), pooled * rows.n_groups))
    rest[random:] = _triangles(matrix[random:], rows.group, pooled).reshape(pooled, -1)
    source = np.append(np.tile(first, random), np.tile(rows.offsets[:-1], pooled))
    order = np.argsort(source, kind="stable")
    count = np.zeros(len(source))
    count[-rows.n_groups :] = model.nobs
    found = {g.key: rows.columns[g.key][source[order]] for g in hierarchy.groupings}
    designs: dict[str, Design] = {}
    residual, blocks = fn.ZERO, np.split(np.hstack([by_cell, rest])[:, order], np.cumsum(widths))
    for k, (feature, block) in enumerate(zip(features, blocks, strict=False)):
        name = feature if feature.name in rows.designs else symbol(f"f{k}")
        if name is feature:
            designs[name.name] = (Dense(rows.designs[name.name][0].index, block),)
        else:
            found[name.name] = block[0]
        residual += form[feature] * name
    fewer = Rows(
        offsets_of(np.bincount(rows.group[source])), found | {_COUNT.name: count[order]}, designs
    )
    z = residual * (1 / family.scale)
    expr = -0.5 * (z * z) - _COUNT * (fn.log(family.scale) + LOG_ROOT_TAU) + response.valid
    return Joint(expr, fewer, hierarchy.latents)
