"""How large each parameter is likely to be, by dimensional analysis of the model.

Terms of a sum are alike in size, the argument of a transcendental function is about 1, and each
argument of a family is about its target. In logarithms these are linear equations.
"""

import math
from dataclasses import field

import numpy as np

from likelier.algebra import Expr, Symbol, fn, walk
from likelier.arrays import Floats
from likelier.likelihood.targets import Target, group_mean, size_and_spread
from likelier.model.rows import Rows
from likelier.records import dataclass

_ALIKE = (fn.add, fn.subtract, fn.maximum, fn.minimum, fn.less, fn.less_equal)


@dataclass
class Magnitudes:
    sizes: dict[Symbol, Floats] = field(default_factory=dict)
    """For each symbol, two sizes in each group: from the data's sizes, and from their spreads."""
    logged: set[Symbol] = field(default_factory=set)
    """Symbols that occur only as exp(symbol). Their sizes are those of that exponential."""
    places: dict[Symbol, Floats] = field(default_factory=dict)
    """For a symbol that is compared with data by a difference or ratio, their distinct values."""
    origins: dict[Symbol, Floats] = field(default_factory=dict)
    """In each group, the middle of the values that a symbol is compared with, or else 0."""
    cycles: dict[Symbol, float] = field(default_factory=dict)
    """For a symbol in an angle, 1 if it acts as a frequency and -1 if as a period."""


@dataclass(frozen=True)
class _Size:
    """A log-magnitude: `powers` of the symbols' own, plus `known`."""

    powers: Floats
    known: Floats | float = 0.0

    def plus(self, other: "_Size", factor: float = 1.0) -> "_Size":
        return _Size(self.powers + factor * other.powers, self.known + factor * other.known)


def magnitudes(targets: list[Target], rows: Rows) -> Magnitudes:
    cores = [target.core for target in targets]
    nodes = walk(cores, rows.is_data)
    names = [node.name for node in nodes if node.name and not rows.is_data(node)]
    bare = {arg.name for n in nodes if n.function is not fn.exp for arg in n.args}
    found = Magnitudes(logged=set(names) - bare - {core.name for core in cores})
    if not names:
        return found
    one = _Size(np.zeros(len(names)))
    own = {name: _Size(row) for name, row in zip(names, np.eye(len(names)), strict=True)}
    equations = [(size, 1e-4) for size in own.values()]
    sizes: dict[Expr, _Size] = {}

    def of_data(values: Floats) -> _Size:
        return _Size(one.powers, np.log(size_and_spread(rows, values)))

    for node in nodes:
        if node.is_constant:
            sizes[node] = _Size(one.powers, math.log(abs(node.value) or 1.0))
        elif rows.is_data(node):
            sizes[node] = of_data(rows.values([node])[0].astype(float))
        elif node.name:
            sizes[node] = own[node.name]
        else:
            sizes[node] = _combine(node, [sizes[arg] for arg in node.args], one, equations, found)
            _note_roles(node, sizes, names, rows, found)
    equations += [(sizes[t.core].plus(_root_size(t, rows, one), -1), 1.0) for t in targets]

    shape = (2, rows.n_groups)
    matrix = np.array([size.powers * weight for size, weight in equations])
    known = np.empty((len(equations), *shape))
    for row, (size, weight) in zip(known, equations, strict=True):
        row[:] = size.known * weight
    goals = np.where(np.isfinite(known), known, 0).reshape(len(equations), -1)
    solved = np.linalg.solve(matrix.T @ matrix, -matrix.T @ goals)
    found.sizes = dict(zip(names, np.exp(solved).reshape(-1, *shape), strict=True))
    found.origins = {name: found.origins.get(name, np.zeros(rows.n_groups)) for name in names}
    return found


def _root_size(target: Target, rows: Rows, one: _Size) -> _Size:
    if target.core.name:
        return _Size(one.powers, np.log(target.size))
    size = size_and_spread(rows, target.value)[0]
    return _Size(one.powers, np.log([np.maximum(size, target.size), target.size]))


def _combine(
    node: Expr,
    args: list[_Size],
    one: _Size,
    equations: list[tuple[_Size, float]],
    found: Magnitudes,
) -> _Size:
    function = node.function
    if function in (fn.negative, fn.absolute) or node.args[0].name in found.logged:
        return args[0]
    if function in (fn.multiply, fn.divide):
        return args[0].plus(args[1], 1 if function is fn.multiply else -1)
    if function is fn.sqrt or (function is fn.power and node.args[1].is_constant):
        return one.plus(args[0], 0.5 if function is fn.sqrt else node.args[1].value)
    if function in _ALIKE or function is fn.where:
        sides = [s for s, arg in zip(args[-2:], node.args[-2:], strict=True) if arg is not fn.ZERO]
        equations.append((sides[0].plus(sides[-1], -1), 1.0))
        return min(sides, key=lambda size: np.count_nonzero(size.powers))
    # The base of a power and the argument of a logarithm may carry units.
    loose = function in (fn.power, fn.log)
    equations += [(size, 0.01 if loose and not k else 1.0) for k, size in enumerate(args)]
    return one


def _note_roles(
    node: Expr, sizes: dict[Expr, _Size], names: list[Symbol], rows: Rows, found: Magnitudes
) -> None:
    ratio = node.args[0] if node.function in (fn.log, fn.power) else node
    if node.function in _ALIKE or (ratio is not node and ratio.function is fn.divide):
        for place, data in (ratio.args, ratio.args[::-1]):
            if place.name in names and rows.is_data(data) and not data.is_constant:
                values = (-1 if node.function is fn.add else 1) * rows.values([data])[0]
                found.places[place.name] = rows.distinct([values])
                if ratio is node:
                    found.origins[place.name] = group_mean(rows, values)
    angle = node.args[0]
    if node.function in (fn.sin, fn.cos, fn.tan):
        for part in walk([angle], rows.is_data):
            if part.function in (fn.multiply, fn.divide) or part.name.role.has_design:
                powers = zip(names, sizes[part].powers, strict=True)
                found.cycles |= {name: float(np.sign(power)) for name, power in powers if power}
