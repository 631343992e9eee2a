"""Spot a mixture component that has shrunk onto a few rows.

Two or three values that happen to lie close together give a finite peak, often the highest of all.
It is the same accident as the infinite spike on a single value, and is left out likewise.
"""

import math

import numpy as np

from likelier.algebra import fn
from likelier.arrays import Floats, Ints, Mask
from likelier.families.mixture import Mixture
from likelier.model.bound import Model
from likelier.model.rows import Rows
from likelier.model.shape import families_in

_FEW_ROWS = 5.5
_NARROW = 0.1
"""A share of another component's interquartile range."""
_LOG_BULK = math.log(1e-3)
"""Beyond this tail of a component, a few rows are a cluster of their own."""


def collapsed(model: Model, x: Floats, groups: Ints, nobs: Floats) -> Mask:
    found = np.zeros(len(groups), bool)
    families = [family for r in model.responses for family in families_in(r.family)]
    for mixture in [f for f in families if isinstance(f, Mixture) and not f.discrete]:
        rows = _some_rows(model.rows, groups)
        counts = [nobs * _mean(rows, v) for v in rows.values(mixture.weights, x)]
        for part, count in zip(mixture.parts, counts, strict=True):
            if not len(few := np.flatnonzero((count > 0.5) & (count < _FEW_ROWS))):
                continue
            own, middle = _some_rows(model.rows, groups[few]), part.quantile(0.5)
            for other, its_count in zip(mixture.parts, counts, strict=True):
                widths = [p.quantile(0.75) - p.quantile(0.25) for p in (part, other)]
                exprs = [widths[0] / widths[1], fn.minimum(*other.log_tails(middle))]
                ratio, tail = (_mean(own, v) for v in own.values(exprs, x[few]))
                found[few] |= (ratio < _NARROW) & (tail > _LOG_BULK) & (its_count[few] > 0.5)
    return found


def _some_rows(rows: Rows, groups: Ints) -> Rows:
    count = 8
    shares = (np.arange(count) + 0.5) / count
    index = rows.offsets[groups, None] + (rows.counts[groups, None] * shares).astype(np.intp)
    return rows.take(index.ravel(), np.arange(len(groups) + 1) * count)


def _mean(rows: Rows, values: Floats) -> Floats:
    return np.asarray(values.reshape(rows.n_groups, -1).mean(axis=1))
