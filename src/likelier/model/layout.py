"""Give every parameter a coordinate, and rewrite the model's expressions in those coordinates."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, Range, extent, fn, substitute, symbol
from likelier.arrays import Floats, Ints
from likelier.data import Table
from likelier.errors import ModelError, suggest
from likelier.model.coordinates import PLAIN, Coordinates, Scales, natural_expr, scale_for
from likelier.model.encoding import LevelEncoder, Source, TermEncoder, check_parameter_count
from likelier.model.multipliers import Centring, centre_multipliers
from likelier.model.options import Options
from likelier.model.predictors import Predictor, Rotation, written_sums
from likelier.model.rows import Dense, Design, Rows
from likelier.model.specification import PerLevel, Scalar, Specification


@dataclass(frozen=True)
class Layout:
    specification: Specification
    coordinates: Coordinates
    start: Floats
    """The user's start for each parameter, or NaN."""
    meaning: dict[Expr, Expr]
    """What stands for each unknown, and for each sum that became a predictor."""
    centring: Centring
    predictors: dict[str, Predictor]
    rotations: dict[str, Rotation]

    def rewrite(self, exprs: Sequence[Expr]) -> list[Expr]:
        return substitute(self.centring.apply(exprs), self.meaning)

    def designs(self, symbols: Collection[str], source: Source) -> dict[str, Design]:
        """The designs that these symbols need, for any rows."""
        found: dict[str, Design] = {}
        for name in symbols:
            if name in self.predictors:
                found[name] = self.predictors[name].raw_design(source)
                if name in self.rotations and isinstance(dense := found[name][0], Dense):
                    self.rotations[name].apply(dense.matrix)
        return found | self.coordinates.designs(symbols, len(source.table))


def source_of(table: Table, rows: Rows) -> Source:
    return Source(table, lambda expr: rows.values([expr])[0])


def _own_ranges(specification: Specification, known: dict[str, Range]) -> dict[Expr, Range]:
    """The range of each unknown that stands alone as an argument."""
    ranges: dict[Expr, Range] = {}
    for observation in specification.observations:
        for _, expr, allowed in observation.family.ranges():
            # A rate times an exposure, or a variance under its root, is just as surely positive.
            while allowed == POSITIVE and expr.function in (fn.multiply, fn.divide, fn.sqrt):
                data = [arg for arg in expr.args if specification.is_data(arg)]
                if len(data) != len(expr.args) - 1 or any(extent(d, known).low < 0 for d in data):
                    break
                expr = next(arg for arg in expr.args if arg not in data)
            if isinstance(specification.unknowns.get(expr), Scalar | PerLevel):
                ranges[expr] = ranges.get(expr, REAL) & allowed
    return ranges


@dataclass
class _Parameters:
    options: Options
    names: list[str] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)

    def add(self, names: list[str], own: Range, *aliases: str) -> Ints:
        first = len(self.names)
        check_parameter_count(first + len(names))
        for name in names:
            self.names.append(name)
            self.kinds.append(scale_for(own))
            self.ranges.append(self.options.narrow(own, *aliases, name))
            self.starts.append(self.options.start_for(*aliases, name))
        return np.arange(first, len(self.names))


def lay_out(
    specification: Specification,
    options: Options,
    source: Source,
    known: dict[str, Range],
    every_name: bool,
) -> tuple[Layout, dict[str, Design]]:
    """The layout, and the designs of the rows that it was learnt from.

    With `every_name`, an option that names no parameter is an error.
    """
    own = _own_ranges(specification, known)
    parameters = _Parameters(options)
    scalars: dict[Expr, int] = {}
    meaning: dict[Expr, Expr] = {}
    predictors: dict[str, Predictor] = {}
    designs: dict[str, Design] = {}

    def add_predictor(predictor: Predictor, design: Design) -> Expr:
        name = f"e{len(predictors)}"
        predictors[name], designs[name] = predictor, design
        return symbol(name)

    for key, unknown in specification.unknowns.items():
        allowed = own.get(key, REAL)
        if isinstance(unknown, Scalar):
            scalars[key] = int(parameters.add([unknown.name], allowed)[0])
        elif isinstance(unknown, PerLevel):
            levels = LevelEncoder.learn(unknown.columns, source)
            names = [f"{unknown.name}[{label}]" for label in levels.labels]
            predictor = Predictor(parameters.add(names, allowed, unknown.name), levels)
            inner = add_predictor(predictor, predictor.raw_design(source))
            meaning[key] = natural_expr(scale_for(allowed), inner)
        else:
            terms = TermEncoder.learn(unknown.terms, source)
            columns = terms.encode(source)
            placed = [pair for c in columns for pair in zip(c.positions, c.labels, strict=True)]
            names = [f"{unknown.name}.{label}" for _, label in sorted(placed)]
            predictor = Predictor(parameters.add(names, REAL), terms)
            meaning[key] = add_predictor(predictor, predictor.raw_design(source, columns))
    _check_names(specification, options, parameters.names, every_name)

    movable = np.array([allowed == REAL for allowed in parameters.ranges], dtype=bool)
    arguments = [e for o in specification.observations for _, e, _ in o.family.ranges()]
    plain = [key for key, index in scalars.items() if parameters.kinds[index] == PLAIN]
    data = {key.name for key in specification.inputs}
    scalable = [key for key in plain if _is_scalable(parameters.ranges[scalars[key]])]
    symbols = {key.name for key in scalars}
    centring = centre_multipliers(arguments, scalable, symbols, data, source.value)
    arguments, plain = centring.apply(arguments), [k for k in plain if k not in centring.heights]
    for written in written_sums(arguments, plain, data) if len(plain) > 1 else ():
        predictor = Predictor(np.array([scalars[c] for c in written.coefficients]), written.slopes)
        design = predictor.raw_design(source)
        if isinstance(design[0], Dense) and np.isfinite(design[0].matrix).all():
            movable[predictor.index] &= written.private
            meaning[written.node] = add_predictor(predictor, design) + written.offset

    size = len(parameters.names)
    forward, backward = np.eye(size), np.eye(size)
    rotations = {}
    for name, design in designs.items():
        if design and isinstance(dense := design[0], Dense) and movable[dense.index].any():
            rotation = rotations[name] = Rotation.learn(dense.matrix, movable[dense.index])
            rotation.apply(dense.matrix)
            moved = movable[dense.index]
            block = np.ix_(dense.index[moved], dense.index)
            forward[block], backward[block] = rotation.forward[moved], rotation.backward[moved]

    periods = np.array([allowed.period or np.nan for allowed in parameters.ranges])
    scales = Scales.of(parameters.kinds, parameters.ranges)
    coordinates = Coordinates(tuple(parameters.names), scales, backward, forward, periods)
    meaning |= {key: coordinates.parameter(index) for key, index in scalars.items()}
    tilts = {
        scalars[key]: substitute([shift], meaning)[0]
        for key, (_, shift) in centring.heights.items()
    }
    coordinates = replace(coordinates, tilts=tilts)
    for key, (height, _) in centring.heights.items():
        meaning[height], meaning[key] = meaning[key], coordinates.parameter(scalars[key])
    start = np.array(parameters.starts)
    return Layout(
        specification, coordinates, start, meaning, centring, predictors, rotations
    ), designs


def _is_scalable(allowed: Range) -> bool:
    """Whether a range is the same in any units."""
    return allowed.period is None and {allowed.low, allowed.high} <= {-math.inf, 0, math.inf}


def _check_names(
    specification: Specification, options: Options, names: list[str], every_name: bool
) -> None:
    unknowns = specification.unknowns.values()
    valid = [*names, *specification.fixed, *(u.name for u in unknowns if isinstance(u, PerLevel))]
    vectors = tuple(u.name + ".["[isinstance(u, PerLevel)] for u in unknowns if u != Scalar(u.name))
    for name in options.names:
        if name not in valid and (every_name or not name.startswith(vectors)):
            raise ModelError(f"The model has no parameter {name!r}.{suggest(name, valid)}")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ModelError(f"Two parameters of the model are both called {repeated[0]}.")
