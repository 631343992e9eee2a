"""Give every parameter a coordinate, and rewrite the model's expressions in those coordinates."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from likelier.algebra import (
    POSITIVE,
    REAL,
    UNIT,
    Expr,
    Range,
    Role,
    Symbol,
    extent,
    fn,
    numbered,
    substitute,
    symbol,
)
from likelier.arrays import Floats, Ints, Mask
from likelier.data import Table
from likelier.errors import ModelError, suggest
from likelier.model.coordinates import FISHER, PLAIN, Coordinates, Scales, natural_expr, scale_for
from likelier.model.correlations import Correlations
from likelier.model.encoding import LevelEncoder, Source, TermEncoder, check_parameter_count
from likelier.model.latent import MAX_EFFECTS, Hierarchy
from likelier.model.multipliers import Centring, centre_multipliers
from likelier.model.options import Options
from likelier.model.predictors import Predictor, Rotation, written_sums
from likelier.model.rows import Dense, Design, Rows, coordinate
from likelier.model.specification import (
    Hidden,
    Linear,
    PerLevel,
    RandomTerms,
    Scalar,
    Specification,
)

_CORRELATION = Range(-1, 1)
_MOST_SWITCHES = 8


@dataclass(frozen=True)
class Layout:
    specification: Specification
    coordinates: Coordinates
    start: Floats
    """The user's start for each parameter, or NaN."""
    meaning: dict[Expr, Expr]
    """What stands for each unknown, and for each sum that became a predictor."""
    centrings: Sequence[Centring]
    predictors: dict[str, Predictor]
    rotations: dict[str, Rotation]
    hierarchy: Hierarchy

    def rewrite(self, exprs: Sequence[Expr]) -> list[Expr]:
        return substitute(_centred(exprs, self.centrings), self.meaning)

    def predictor_of(self, key: Expr) -> Predictor:
        """That of a sub-model or an indexed parameter."""
        (name,) = self.meaning[key].symbols
        return self.predictors[name]

    def designs(self, symbols: Collection[Symbol], source: Source) -> dict[str, Design]:
        """The designs that these symbols need, for any rows."""
        found: dict[str, Design] = {}
        for name in symbols:
            if name in self.predictors:
                found[name] = self.predictors[name].raw_design(source)
                if name in self.rotations and isinstance(dense := found[name][0], Dense):
                    self.rotations[name].apply(dense.matrix)
        return found | self.coordinates.designs(symbols, len(source.table))


def _centred(exprs: Sequence[Expr], centrings: Sequence[Centring]) -> Sequence[Expr]:
    for centring in centrings:
        exprs = centring.apply(exprs)
    return exprs


def source_of(table: Table, rows: Rows) -> Source:
    return Source(table, lambda expr: rows.values([expr])[0])


def _own_ranges(specification: Specification, known: dict[str, Range]) -> dict[Expr, Range]:
    """The range of each unknown that stands alone as an argument."""
    ranges: dict[Expr, Range] = {}
    hidden = {k: u.family for k, u in specification.unknowns.items() if isinstance(u, Hidden)}
    supports = {key: [extent(end, known) for end in own.support()] for key, own in hidden.items()}
    known = known | {key.name: Range(low.low, high.high) for key, (low, high) in supports.items()}
    arguments = [(e, allowed) for own in specification.families for _, e, allowed in own.ranges()]
    # An argument that a latent switch chooses must be valid on either side.
    for key in [k for k in hidden if hidden[k].discrete and known[k.name] == UNIT][:_MOST_SWITCHES]:
        sides = ((substitute([e], {key: z})[0], span) for e, span in arguments for z in (0, 1))
        arguments = list(dict.fromkeys(sides))
    for expr, allowed in arguments:
        # A rate times an exposure, or a variance under its root, is just as surely positive.
        while allowed == POSITIVE and expr.function in (fn.multiply, fn.divide, fn.sqrt):
            data = [arg for arg in expr.args if specification.is_data(arg) or arg in hidden]
            if len(data) != len(expr.args) - 1 or any(extent(d, known).low < 0 for d in data):
                break
            expr = next(arg for arg in expr.args if arg not in data)
        if isinstance(specification.unknowns.get(expr), Scalar | PerLevel):
            ranges[expr] = ranges.get(expr, REAL) & allowed
    return ranges


@dataclass
class _Draft:
    """A layout in the making."""

    specification: Specification
    options: Options
    source: Source
    names: list[str] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)
    places: dict[Expr, list[int]] = field(default_factory=dict)
    """The coordinate of each scalar, and those of each unknown that has one for every level."""
    indexed_by: dict[str, tuple[str, ...]] = field(default_factory=dict)
    meaning: dict[Expr, Expr] = field(default_factory=dict)
    predictors: dict[str, Predictor] = field(default_factory=dict)
    designs: dict[str, Design] = field(default_factory=dict)
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    correlations: list[Correlations] = field(default_factory=list)

    def _add_parameters(self, names: list[str], own: Range, *aliases: str) -> Ints:
        first = len(self.names)
        check_parameter_count(first + len(names))
        for name in names:
            self.names.append(name)
            self.kinds.append(FISHER if own is _CORRELATION else scale_for(own))
            self.ranges.append(self.options.narrow(own, *aliases, name))
            self.starts.append(self.options.start_for(*aliases, name))
        return np.arange(first, len(self.names))

    def _add_predictor(self, predictor: Predictor, design: Design) -> Expr:
        key = numbered(Role.PREDICTOR, len(self.predictors))
        self.predictors[key.name], self.designs[key.name] = predictor, design
        return key

    def add_unknown(self, key: Expr, allowed: Range) -> None:
        unknown, source = self.specification.unknowns[key], self.source
        if isinstance(unknown, Scalar):
            self.places[key] = self._add_parameters([unknown.name], allowed).tolist()
            self.indexed_by[key.name] = ()
        elif isinstance(unknown, PerLevel):
            levels = LevelEncoder.learn(unknown.columns, source)
            names = [f"{unknown.name}[{label}]" for label in levels.labels()]
            predictor = Predictor(self._add_parameters(names, allowed, unknown.name), levels)
            self.places[key], self.indexed_by[key.name] = predictor.index.tolist(), unknown.columns
            inner = self._add_predictor(predictor, predictor.raw_design(source))
            self.meaning[key] = natural_expr(scale_for(allowed), inner)
        elif isinstance(unknown, RandomTerms):
            self.meaning[key] = self._add_random_terms(unknown)
        elif isinstance(unknown, Linear):
            terms = TermEncoder.learn(unknown.terms, source)
            columns = terms.encode(source)
            placed = [pair for c in columns for pair in zip(c.positions, c.labels, strict=True)]
            names = [f"{unknown.name}.{label}" for _, label in sorted(placed)]
            predictor = Predictor(self._add_parameters(names, REAL), terms)
            design = predictor.raw_design(source, columns)
            self.meaning[key] = self._add_predictor(predictor, design)

    def _add_random_terms(self, bar: RandomTerms) -> Expr:
        slopes = self.hierarchy.add_slopes(TermEncoder.learn(bar.terms, self.source), self.source)
        labels, group = list(slopes), ":".join(bar.columns)
        if len(labels) > MAX_EFFECTS:
            raise ModelError(
                f"A bar of {bar.name} gives each level of {group} {len(labels)} effects, and the "
                f"limit is {MAX_EFFECTS}. For one effect in each combination of a factor f with "
                f"{group}, write (1 | {group}:f)."
            )
        within = [group if label == "Intercept" else f"{group}, {label}" for label in labels]
        spreads = self._add_parameters([f"{bar.name}.sd[{own}]" for own in within], POSITIVE)
        factor = [[fn.ONE if a is b else fn.ZERO for a in labels] for b in labels]
        if bar.correlated and labels[1:]:
            self.correlations.append(matrix := Correlations(spreads))
            pairs = [f"{bar.name}.cor[{group}, {labels[i]}, {labels[j]}]" for i, j in matrix.places]
            self._add_parameters(pairs, _CORRELATION)
            factor = matrix.factor
            for k in (k for k in matrix.indirect if self.ranges[k] != _CORRELATION):
                raise ModelError(
                    f"Only the correlations with {labels[0]} can be bounded or fixed, and not "
                    f"{self.names[k]}. For effects that are uncorrelated, use separate bars."
                )
        names = [f"{bar.name}.{label}" for label in labels]
        rows = [
            [fn.exp(coordinate(int(k))) * e for e in r]
            for k, r in zip(spreads, factor, strict=True)
        ]
        effects = self.hierarchy.add_normal(names, bar.columns, rows, self.source)
        return sum(
            (s * effect for s, effect in zip(slopes.values(), effects, strict=True)), fn.ZERO
        )

    def add_hidden(self, centrings: list[Centring]) -> None:
        """Each comes after those on which its distribution depends."""
        for key, unknown in self.specification.unknowns.items():
            if isinstance(unknown, Hidden):
                family = unknown.family.rebuilt(
                    lambda expr: substitute(_centred([expr], centrings), self.meaning)[0]
                )
                self.meaning[key] = self.hierarchy.add(
                    unknown.name, unknown.columns, family, self.source
                )

    @property
    def scalars(self) -> dict[Expr, int]:
        return {key: own[0] for key, own in self.places.items() if not self.indexed_by[key.name]}

    def centre(self, arguments: list[Expr], data: Collection[str]) -> list[Centring]:
        scalable = [
            key
            for key, own in self.places.items()
            if all(self.kinds[k] == PLAIN and _is_scalable(self.ranges[k]) for k in own)
        ]
        return centre_multipliers(arguments, scalable, self.indexed_by, data, self.source.value)

    def add_written_sums(
        self, arguments: list[Expr], data: Collection[str], centrings: list[Centring]
    ) -> Mask:
        """Returns which coordinates may then be rotated."""
        movable = np.array([allowed == REAL for allowed in self.ranges], dtype=bool)
        scalars = self.scalars
        heights = [centring.multiplier for centring in centrings]
        plain = [k for k in scalars if self.kinds[scalars[k]] == PLAIN and k not in heights]
        for written in (
            written_sums(_centred(arguments, centrings), plain, data) if plain[1:] else ()
        ):
            index = np.array([scalars[key] for key in written.coefficients])
            predictor = Predictor(index, written.slopes)
            design = predictor.raw_design(self.source)
            if isinstance(design[0], Dense) and np.isfinite(design[0].matrix).all():
                movable[index] &= written.private
                self.meaning[written.node] = self._add_predictor(predictor, design) + written.offset
        return movable

    def rotate(self, movable: Mask) -> tuple[Coordinates, dict[str, Rotation]]:
        forward, backward = np.eye(len(self.names)), np.eye(len(self.names))
        rotations = {}
        for name, design in self.designs.items():
            if design and isinstance(dense := design[0], Dense) and movable[dense.index].any():
                moved = movable[dense.index]
                rotation = rotations[name] = Rotation.learn(dense.matrix, moved)
                rotation.apply(dense.matrix)
                block = np.ix_(dense.index[moved], dense.index)
                forward[block], backward[block] = rotation.forward[moved], rotation.backward[moved]
        periods = np.array([allowed.period or np.nan for allowed in self.ranges])
        scales = Scales.of(self.kinds, self.ranges)
        coordinates = Coordinates(
            tuple(self.names), scales, backward, forward, periods, {}, tuple(self.correlations)
        )
        self.meaning |= {key: coordinates.parameter(k) for key, k in self.scalars.items()}
        return coordinates, rotations

    def tilt(self, coordinates: Coordinates, centrings: list[Centring]) -> Coordinates:
        """Hand each centred multiplier's coordinates to its height."""
        tilts: dict[int, Expr] = {}
        for centring in centrings:
            rates = {rate: self.places[rate] for rate in map(symbol, centring.tilt.symbols)}
            for level, k in enumerate(self.places[centring.multiplier]):
                own = {r: coordinates.parameter(at[level % len(at)]) for r, at in rates.items()}
                tilts[k] = tilts.get(k, fn.ZERO) + substitute([centring.tilt], own)[0]
        return replace(coordinates, tilts=tilts)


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
    draft, own = _Draft(specification, options, source), _own_ranges(specification, known)
    for key in specification.unknowns:
        draft.add_unknown(key, own.get(key, REAL))
    _check_names(specification, options, draft.names, every_name)
    arguments = specification.arguments
    data = {key.name for key in specification.inputs}
    centrings = draft.centre(arguments, data)
    coordinates, rotations = draft.rotate(draft.add_written_sums(arguments, data, centrings))
    coordinates, start = draft.tilt(coordinates, centrings), np.array(draft.starts)
    draft.add_hidden(centrings)
    layout = Layout(
        specification, coordinates, start, draft.meaning, centrings, draft.predictors, rotations,
        draft.hierarchy,
    )  # fmt: skip
    return layout, draft.designs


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
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(f"Two parameters of the model are both called {repeated[0]}.")
