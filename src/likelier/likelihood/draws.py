"""Random points of a plausible size. The random numbers are the same for every group."""

from __future__ import annotations

import numpy as np

from likelier.algebra import symbol
from likelier.arrays import Floats, Ints
from likelier.likelihood.magnitudes import Magnitudes
from likelier.model.bound import Model
from likelier.model.coordinates import LOGIT
from likelier.model.rows import Dense

MODERATE = 16
_WIDTHS_IN_A_UNIT = 1e3
"""At most. Bounds that are far closer than a unit show that the unit is wrong."""
_UNIFORM_SHARE = 0.3
"""Of the draws of a parameter that is bounded on both sides."""
_GOLDEN_RATIO = 0.6180339887498949


def units(model: Model, found: Magnitudes) -> Floats:
    """A change that matters in each coordinate of each group."""
    rows = model.rows
    unit = np.ones((rows.n_groups, len(model.coordinates)))
    for name, sizes in found.sizes.items():
        size = np.ones_like(sizes[1]) if name in found.logged else sizes[1]
        unit[:, rows.coordinates_in(symbol(name))] = size[:, None]
        for part in rows.designs.get(name, ()):
            if isinstance(part, Dense):
                length = np.sqrt(np.mean(part.matrix**2, axis=1))
                unit[:, part.index] /= np.where(length > 0, length, 1)
    low, high = model.coordinates.box
    return np.minimum(unit, np.where(low < high, _WIDTHS_IN_A_UNIT * (high - low), np.inf))


def draw(
    model: Model, found: Magnitudes, groups: Ints, count: int, rng: np.random.Generator
) -> Floats:
    """Groups by draws by coordinates. The first `MODERATE` draws keep close to the usual sizes."""
    rows, coordinates = model.rows, model.coordinates
    # Each coordinate is stored whole, so that the loops over them are long.
    points = np.zeros((len(coordinates), len(groups), count)).transpose(1, 2, 0)
    by_spread = np.arange(count) % 2
    for name, sizes in found.sizes.items():
        index = rows.coordinates_in(symbol(name))
        size = sizes.T[groups].take(by_spread, 1) * _scatter(rng, count)
        if name in found.cycles:
            size = _cyclic(sizes[1, groups], rows.counts[groups], found.cycles[name], count, rng)
        value = size * np.where(rng.random(count) < 0.75, 1, -1)
        if name in found.logged:
            value = np.log(size)
        elif (coordinates.scales.kind[index] == LOGIT).all():
            value = np.broadcast_to(rng.logistic(size=count), size.shape)
        elif name in found.places:
            value = np.where(by_spread, _among(found.places[name][groups], count, rng), value)
        points[:, :, index] = value[:, :, None]
        if name in rows.designs and name in model.layout.rotations:
            _spread_over_design(points, model, name, value, name in found.logged, rng)
    low, high = coordinates.box
    if np.isinf(high - low).all() and ((points >= low) & (points <= high)).all():
        return points
    (least, most), (shares, luck) = coordinates.scales.edges, rng.random((2, *points.shape[1:]))
    for k, values in enumerate(points.transpose(2, 0, 1)):
        below, above = values < low[k], values > high[k]
        np.subtract(2 * low[k], values, out=values, where=below)
        np.subtract(2 * high[k], values, out=values, where=above)
        if np.isfinite(most[k] - least[k]):
            astray = (values < low[k]) | (values > high[k]) | (luck[:, k] < _UNIFORM_SHARE)
            np.copyto(values, low[k] + (high[k] - low[k]) * shares[:, k], where=astray)
        values.clip(low[k], high[k], out=values)
    return points


def _scatter(rng: np.random.Generator, count: int) -> Floats:
    decades = np.ldexp(0.4 * rng.standard_normal(count), rng.integers(3, size=count))
    decades[:MODERATE] = np.tanh(decades[:MODERATE])
    return np.asarray(10**decades)


def _cyclic(size: Floats, n: Ints, power: float, count: int, rng: np.random.Generator) -> Floats:
    """Frequencies from one cycle in all the data to, now and then, several for each row."""
    most = n[:, None] * rng.choice([1.0, 4.0], count, p=[0.75, 0.25])
    share = rng.random(count)
    factor = np.where(rng.random(count) < 0.5, most**share, 1 + most * share)
    return np.asarray(size[:, None] * factor**power)


def _among(marks: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Points in the gaps between each row's sorted values, spread evenly over the gaps."""
    shares = (rng.random() + np.arange(count) // 2 * _GOLDEN_RATIO) % 1
    last = np.maximum(np.isfinite(marks).sum(axis=1, keepdims=True) - 1, 0)
    position = shares * last
    left, right = (
        np.take_along_axis(marks, np.minimum(position.astype(np.intp) + k, last), 1) for k in (0, 1)
    )
    return np.asarray(left + (right - left) * (position % 1))


def _spread_over_design(
    points: Floats, model: Model, name: str, value: Floats, logged: bool, rng: np.random.Generator
) -> None:
    """Make a predictor about `value` in size: at random, or with each of its terms that size."""
    dense, rotation = model.rows.designs[name][0], model.layout.rotations[name]
    assert isinstance(dense, Dense)
    shape = (points.shape[1], len(dense.index))
    length = np.sqrt(np.mean(dense.matrix**2, axis=1))
    at_random = rng.normal(size=shape) / np.where(length > 0, length, np.inf)
    if logged:
        points[:, :, dense.index] = at_random * rng.choice([0, 0.5], (shape[0], 1))
        points[:, :, dense.index[rotation.lead]] = value
        return
    raw_length = np.linalg.norm(rotation.forward * length[:, None], axis=0)
    terms = 10 ** (0.5 * rng.normal(size=shape)) / np.where(raw_length > 0, raw_length, np.inf)
    mixed = np.where(rng.random((shape[0], 1)) < 0.5, 2 * at_random, terms @ rotation.forward.T)
    points[:, :, dense.index] = value[:, :, None] * mixed
