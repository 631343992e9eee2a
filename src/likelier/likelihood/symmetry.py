"""Changes of the parameters that leave the fitted distribution as it is, such as swapped terms.

The two sides of a symmetry are one fit under different labels. So each symmetry has a key, a
quantity whose sign it turns, and keeping that sign keeps profiles to one labelling.

In a formula, a symmetry permutes or reflects the parameters that enter it nonlinearly, and the
linear ones follow. Each small candidate is tried at a generic point: it holds if least squares on
the linear parameters restores every argument exactly. In a mixture, it exchanges two components.
"""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from likelier.algebra import (
    Expr,
    Role,
    Symbol,
    differentiate,
    evaluate,
    fn,
    symbol,
    symbols_of,
    walk,
)
from likelier.arrays import Floats, Ints
from likelier.families import Family
from likelier.families.mixture import Mixture
from likelier.likelihood.quantities import LinearQuantities, Quantities, SumOverRows
from likelier.likelihood.starts import Starts
from likelier.likelihood.targets import is_linear
from likelier.model.bound import Model
from likelier.model.coordinates import PLAIN
from likelier.model.encoding import LevelEncoder
from likelier.model.rows import Block
from likelier.optimize.objective import Objective
from likelier.records import dataclass

_EXACT = 1e-9
"""The relative misfit below which an argument has been restored."""
_MOST_NONLINEAR, _MOST_PAIRS, _MOST_ROWS = 9, 3, 200


@dataclass(frozen=True)
class Symmetry:
    key: Quantities
    """It has an item for each problem. By convention it is positive."""
    coordinates: Ints
    """Those that the key depends on."""
    apply: Callable[[Floats, Ints], Floats]


def labelled(
    symmetries: Sequence[Symmetry],
    objective: Objective,
    x: Floats,
    problems: Ints,
    reference: Floats,
) -> tuple[Objective, Floats]:
    space, everyone, x = objective.space, np.arange(len(reference)), x.copy()
    low, high, orders, signs = space.low.copy(), space.high.copy(), [], []
    for symmetry in symmetries:
        chosen = ~np.isnan(reference[:, symmetry.coordinates]).any(axis=1)
        sign = np.where(
            chosen & (symmetry.key.values(np.nan_to_num(reference), everyone) < 0), -1.0, 1.0
        )
        signs.append(sign)
        if (k := symmetry.key.coordinate(everyone[:1])[0]) >= 0:
            low[sign > 0, k], high[sign < 0, k] = 0, 0
        else:
            orders.append((symmetry.key, sign))
    for _ in symmetries:
        before = x.copy()
        for symmetry, sign in zip(symmetries, signs, strict=True):
            if len(turned := np.flatnonzero(sign[problems] * symmetry.key.values(x, problems) < 0)):
                x[turned] = symmetry.apply(x[turned], problems[turned])
        if np.array_equal(x, before, equal_nan=True):
            break
    restricted = copy.copy(objective)
    restricted.space = replace(space, low=low, high=high, inequalities=orders)
    return restricted, x


@dataclass(frozen=True)
class _Change:
    swapped: tuple[tuple[Symbol, Symbol], ...] = ()
    reflected: tuple[tuple[Symbol, float], ...] = ()
    """Each with the sum of a value and its reflection."""

    @property
    def symbols(self) -> list[Symbol]:
        return [*itertools.chain(*self.swapped), *(name for name, _ in self.reflected)]

    def of(self, values: dict[Symbol, Floats]) -> dict[Symbol, Floats]:
        changed = {name: total - values[name] for name, total in self.reflected}
        for a, b in self.swapped:
            changed |= {a: values[b], b: values[a]}
        return values | changed


def _candidates(names: list[Symbol], plain: list[Symbol]) -> Iterator[_Change]:
    """The simplest first. In a pair of swaps, the first is that of the earliest name."""
    for count in (1, 2):
        for chosen in itertools.combinations(plain, count):
            yield _Change((), tuple((name, 0.0) for name in chosen))
    pairs = list(itertools.combinations(names[:_MOST_NONLINEAR], 2))
    for count in range(1, _MOST_PAIRS + (len(names) <= 2 * _MOST_PAIRS)):
        for swaps in itertools.combinations(pairs, count):
            if len(used := set(itertools.chain(*swaps))) == 2 * count:
                yield _Change(swaps)
                # The shares w and 1 - w of two terms change places with them.
                for name in (name for name in names if name not in used and count == 1):
                    yield _Change(swaps, ((name, 1.0 * (name in plain)),))


def of_formulas(model: Model, starts: Starts) -> list[Symmetry]:
    roles, index = starts.magnitudes, starts.coordinates
    names = sorted(starts.nonlinear, key=lambda n: (n not in roles.places, n not in roles.cycles))
    plain = [name for name in names if (model.coordinates.scales.kind[index[name]] == PLAIN).all()]
    candidates = list(_candidates(names, plain))
    found: list[Symmetry] = []
    accepted: list[_Change] = []
    for change, followers in _that_hold(model, starts, candidates) if candidates else ():
        implied = any(
            set(other.symbols) <= set(change.symbols)
            and bool(other.swapped) == bool(change.swapped)
            for other in accepted
        )
        if not implied and _keeps_bounds(model, index, change, followers):
            accepted.append(change)
            found += _by_level(model, starts, change, followers)
    return found


def _that_hold(
    model: Model, starts: Starts, candidates: list[_Change]
) -> Iterator[tuple[_Change, list[Symbol]]]:
    """The candidates that are symmetries, each with the linear symbols that it changes."""
    group, cores = int(model.rows.counts.argmax()), [target.core for target in starts.targets]
    first, last = model.rows.offsets[group : group + 2]
    count = min(last - first, _MOST_ROWS)
    rows = first + np.arange(count) * (last - first - 1) // max(count - 1, 1)
    data = {
        name: model.rows.columns[name][rows] for name in symbols_of(cores) if name.role is Role.DATA
    }
    point = starts.generic_values(group)
    linear = [name for name in point if name not in starts.nonlinear]
    changed = [point, *(change.of(point) for change in candidates)]
    values = {name: np.array([each[name] for each in changed])[:, None] for name in point}
    exprs = [*cores, *(slope for name in linear for slope in differentiate(cores, symbol(name)))]
    zeros = np.zeros((len(changed), len(rows)))
    columns = [zeros + column for column in evaluate(exprs, data | values, True)]
    table = np.reshape(columns, (1 + len(linear), len(cores), *zeros.shape))
    with np.errstate(all="ignore"):
        table = table / np.abs(table[0, :, :1]).max(axis=2, keepdims=True)
        table = table.transpose(2, 1, 3, 0).reshape(len(changed), -1, 1 + len(linear))
        usable = np.isfinite(table).all(axis=(1, 2))
        table[~usable] = 0
        gap, design = (
            table[:1, :, :1] - table[:, :, :1],
            table[:, :, 1:] * [point[n] for n in linear],
        )
    shift = np.linalg.pinv(design) @ gap if linear else gap[:, :0]
    holds = usable & usable[0] & (np.abs(gap - design @ shift).max(axis=(1, 2)) < _EXACT)
    # With too few distinct rows, least squares restores anything.
    if holds[1:].any() and (
        np.linalg.matrix_rank(table[0]) > len(linear)
        or len(np.unique(table[0, :, 0])) > len(linear) + 1
    ):
        for k in np.flatnonzero(holds[1:]):
            moves = np.abs(shift[k + 1, :, 0]) > np.sqrt(_EXACT)
            yield candidates[k], list(itertools.compress(linear, moves))


def _keeps_bounds(
    model: Model, index: dict[Symbol, Ints], change: _Change, followers: list[Symbol]
) -> bool:
    box = np.array(model.coordinates.box)
    if len({len(index[name]) for pair in change.swapped for name in pair}) > 1:
        return False
    alike = all(np.array_equal(box[:, index[a]], box[:, index[b]]) for a, b in change.swapped)
    alike &= all(
        np.array_equal(box[:, index[n]], total - box[::-1, index[n]])
        for n, total in change.reflected
    )
    ends = {tuple(box[:, k]) for name in followers for k in index[name]}
    return alike and (ends <= {(-np.inf, np.inf)} or (len(ends) == 1 and len(followers) > 1))


def _by_level(
    model: Model, starts: Starts, change: _Change, followers: list[Symbol]
) -> list[Symmetry]:
    """Where everything that changes has a value for each level, each level has its own labels."""
    index, size = starts.coordinates, len(model.coordinates)
    predictors = [model.layout.predictors.get(name) for name in change.symbols + followers]
    encoders = [predictor and predictor.encoder for predictor in predictors]
    columns = {e.columns if isinstance(e, LevelEncoder) else None for e in encoders}
    count = len(index[change.symbols[0]])
    levels = (
        [slice(k, k + 1) for k in range(count)]
        if len(columns - {None}) == len(columns) == 1
        else [slice(None)]
    )
    found = []
    for level in levels:
        own = {name: index[name][level] for name in change.symbols}
        keyed = np.array(
            [
                own[name][0]
                for name in (change.swapped[0][::-1] if change.swapped else change.symbols[:1])
            ]
        )
        matrix = np.zeros((model.rows.n_groups, size))
        matrix[:, keyed] = [1, -1][: len(keyed)]
        key = LinearQuantities(matrix, model.coordinates.scales[keyed[:1]])
        found.append(Symmetry(key, keyed, partial(_changed, model, starts, change, own)))
    return found


def _changed(
    model: Model,
    starts: Starts,
    change: _Change,
    index: dict[Symbol, Ints],
    x: Floats,
    problems: Ints,
) -> Floats:
    new = x.copy()
    for name, values in change.of({name: x[:, own] for name, own in index.items()}).items():
        new[:, index[name]] = values
    rows, cores = model.rows.of_groups(problems), [target.core for target in starts.targets]
    goal, blocks = symbol("goal"), []
    for target, values in zip(starts.targets, rows.values(cores, x), strict=True):
        own = replace(
            rows.with_columns({goal.name: values}), weight=target.size[problems][rows.group] ** -2.0
        )
        blocks.append(Block(target.core - goal, own))
    return starts.least_squares(starts.sum_of_squares(blocks), new, np.arange(len(x)))


def of_mixtures(model: Model, generic: Floats) -> list[Symmetry]:
    """Exchanges of two components that leave each row's log-likelihood as it is at `generic`."""
    found = []
    for mixture in (family for family in model.families if isinstance(family, Mixture)):
        for i, j in itertools.combinations(range(len(mixture.parts)), 2):
            if (index := _own_coordinates(model, mixture, i, j)) is None:
                continue
            exchange = partial(_exchanged, model, mixture, i, j, index)
            other = exchange(generic, np.arange(len(generic)))
            box = np.array(model.coordinates.box)
            if np.array_equal(box[:, index[0]], box[:, index[1]]) and np.allclose(
                model.pointwise(other), model.pointwise(generic), rtol=_EXACT, atol=_EXACT
            ):
                gap = _location(mixture.parts[j]) - _location(mixture.parts[i])
                if gap is fn.ZERO:
                    gap = mixture.parts[j].quantile(0.9) - mixture.parts[i].quantile(0.9)
                key: Quantities = SumOverRows(gap, model.rows)
                if is_linear(gap):
                    slopes = key(generic, np.arange(len(generic)), 1)[1]
                    key = LinearQuantities(slopes, key.scales)
                found.append(Symmetry(key, model.rows.coordinates_in(gap), exchange))
    return found


def _location(part: Family) -> Expr:
    """The mean, if the family always has one, and otherwise the median."""
    mean = part.expectation()
    conditional = any(node.function is fn.where for node in walk([mean])) or mean.is_constant
    return part.quantile(0.5) if conditional and not part.discrete else mean


def _own_coordinates(model: Model, mixture: Mixture, i: int, j: int) -> Ints | None:
    """Those that only one of two components uses, in matching order. None if they do not match."""
    used = [
        [node.name for node in walk(mixture.parts[k].expressions) if node.name.role.is_estimated]
        for k in (i, j)
    ]
    own = [
        [model.rows.coordinates_in(symbol(name)) for name in mine if name not in theirs]
        for mine, theirs in (used, used[::-1])
    ]
    alike = type(mixture.parts[i]) is type(mixture.parts[j]) and own[0]
    if not alike or list(map(len, own[0])) != list(map(len, own[1])):
        return None
    return np.array([np.concatenate(each) for each in own])


def _exchanged(
    model: Model, mixture: Mixture, i: int, j: int, index: Ints, x: Floats, problems: Ints
) -> Floats:
    new, weights = x.copy(), mixture.weights
    new[:, index[0]], new[:, index[1]] = x[:, index[1]], x[:, index[0]]
    if len(weights) == 2:
        own = model.rows.coordinates_in(weights[0])
        new[:, own] = (1.0 if weights[0].name else 0.0) - x[:, own]
        return new
    rows = model.rows.take(model.rows.offsets[problems], np.arange(len(x) + 1))
    for k, other in ((i, j), (j, i)):
        inner = fn.inside(weights[k], fn.expit)
        if inner is not None and inner.name.role is Role.COORDINATE:
            (new[:, inner.name.position],) = rows.values([fn.logit(weights[other])], x)
    return new
