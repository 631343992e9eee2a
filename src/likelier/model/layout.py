"""Give every parameter a coordinate, and rewrite the model's expressions in those coordinates."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import field, replace

import numpy as np

from likelier.algebra import (
    POSITIVE,
    REAL,
    UNIT,
    Expr,
    Range,
    Role,
    Symbol,
    differentiate,
    extent,
    fn,
    numbered,
    substitute,
    symbol,
    symbols_of,
)
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import ModelError, suggest
from likelier.model.coordinates import FISHER, PLAIN, Coordinates, Scales, natural_expr, scale_for
from likelier.model.correlations import Correlations
from likelier.model.coverage import Coverage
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
from likelier.model.stated_errors import uneven_precisions
from likelier.records import dataclass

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
        (name,) = (name for name in self.meaning[key].symbols if name.role is Role.PREDICTOR)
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
    coverage: Coverage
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
    slopes: dict[str, Floats] = field(default_factory=dict)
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
        unknown, source = self.specification.unknowns[key], self.coverage.source(key)
        if isinstance(unknown, Scalar):
            self.places[key] = self._add_parameters([unknown.name], allowed).tolist()
            self.indexed_by[key.name] = ()
        elif isinstance(unknown, PerLevel):
            levels = LevelEncoder.learn(unknown.columns, source)
            names = [f"{unknown.name}[{label}]" for label in levels.labels()]
            predictor = Predictor(self._add_parameters(names, allowed, unknown.name), levels)
            self.places[key], self.indexed_by[key.name] = predictor.index.tolist(), unknown.columns
            inner = self._add_predictor(
                predictor, self.coverage.filled(key, predictor.raw_design(source))
            )
            self.meaning[key] = natural_expr(scale_for(allowed), inner)
        elif isinstance(unknown, RandomTerms):
            self.meaning[key] = self._add_random_terms(key, unknown)
        elif isinstance(unknown, Linear):
            self.meaning[key] = self._add_sub_model(key, unknown, source)

    def _add_sub_model(self, key: Expr, model: Linear, source: Source) -> Expr:
        if model.cut is None:
            terms = TermEncoder.learn(model.terms, source)
        else:
            # Factors are coded as they would be beside an intercept, which the cut stands for.
            terms = TermEncoder.learn(((), *model.terms), source)
            terms = replace(terms, pieces=terms.pieces[1:])
        columns = terms.encode(source)
        placed = [pair for c in columns for pair in zip(c.positions, c.labels, strict=True)]
        names = [f"{model.name}.{label}" for _, label in sorted(placed)]
        less = None if model.cut is None else self.scalars.get(model.cut)
        predictor = Predictor(self._add_parameters(names, REAL), terms, less)
        design = self.coverage.filled(key, predictor.raw_design(source, columns))
        return self._add_predictor(predictor, design)

    def _add_random_terms(self, key: Expr, bar: RandomTerms) -> Expr:
        source = self.coverage.source(key)
        slopes = self.hierarchy.add_slopes(TermEncoder.learn(bar.terms, source), source)
        self.slopes |= self.coverage.slopes(key, self.hierarchy, symbols_of(slopes.values()))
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
        grouped = self.coverage.grouping_source(bar.columns)
        effects = self.hierarchy.add_normal(names, bar.columns, rows, grouped)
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
                source = self.coverage.grouping_source(unknown.columns)
                self.meaning[key] = self.hierarchy.add(
                    unknown.name, unknown.columns, family, source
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
        value = self.coverage.source().value
        return centre_multipliers(arguments, scalable, self.indexed_by, data, value)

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
            design = predictor.raw_design(self.coverage.source())
            if isinstance(design[0], Dense) and np.isfinite(design[0].matrix).all():
                movable[index] &= written.private
                self.meaning[written.node] = self._add_predictor(predictor, design) + written.offset
        return movable

    def precisions(self, centrings: list[Centring]) -> dict[str, Floats]:
        """Those of the rows, for each predictor that a location with uneven ones is linear in."""
        found: dict[str, Floats] = {}
        for location, own in uneven_precisions(self.specification, self.coverage.rows).items():
            (inner,) = substitute(_centred([location], centrings), self.meaning)
            for name in (name for name in inner.symbols if name in self.designs):
                if differentiate([inner], symbol(name))[0].is_constant:
                    found[name] = own + found.get(name, 0)
        return found

    def rotate(
        self, movable: Mask, precisions: dict[str, Floats]
    ) -> tuple[Coordinates, dict[str, Rotation]]:
        forward = np.eye(len(self.names))
        backward = forward.copy()
        rotations = {}
        for name, design in self.designs.items():
            if design and isinstance(dense := design[0], Dense) and movable[dense.index].any():
                moved = movable[dense.index]
                rotation = Rotation.learn(dense.matrix, moved, precisions.get(name))
                rotations[name] = rotation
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

    def order_cuts(self, coordinates: Coordinates) -> Coordinates:
        """Give each cut after the first its distance from the one before as its coordinate.

        That is linear, so a concave likelihood stays concave, and the order is then a box. Cuts
        that the user has bounded keep their own coordinates, and the family keeps them in order.
        """
        backward, forward = coordinates.rotation.copy(), coordinates.unrotation.copy()
        widths: list[int] = []
        for keys in self.specification.cuts:
            index = [self.scalars[key] for key in keys]
            if all(self.ranges[k] == REAL for k in index[1:]):
                for (before, key), k in zip(itertools.pairwise(keys), index[1:], strict=True):
                    backward[k] += backward[k - 1]
                    forward[k, k - 1] = -1
                    self.meaning[key] = self.meaning[before] + coordinate(k)
                widths += index[1:]
        for key, unknown in self.specification.unknowns.items():
            if isinstance(unknown, Linear) and unknown.cut in self.scalars:
                self.meaning[key] += self.meaning[unknown.cut]
        return replace(coordinates, rotation=backward, unrotation=forward, widths=tuple(widths))

    def tilt(self, coordinates: Coordinates, centrings: list[Centring]) -> Coordinates:
        """Hand each centred multiplier's coordinates to its height."""
        tilts: dict[int, Expr] = {}
        for centring in centrings:
            rates = {rate: self.places[rate] for rate in map(symbol, centring.tilt.symbols)}
            for level, k in enumerate(self.places[centring.multiplier]):
                own = {r: coordinates.parameter(at[level % len(at)]) for r, at in rates.items()}
                tilts[k] = tilts.get(k, fn.ZERO) + substitute([centring.tilt], own)[0]
        return replace(coordinates, tilts=tilts) if tilts else coordinates


def lay_out(
    coverage: Coverage, options: Options, known: dict[str, Range], every_name: bool
) -> tuple[Layout, Rows]:
    """The layout, and the rows that it was learnt from, with their designs and levels.

    With `every_name`, an option that names no parameter is an error.
    """
    specification = coverage.specification
    draft, own = _Draft(specification, options, coverage), _own_ranges(specification, known)
    for key in specification.unknowns:
        draft.add_unknown(key, own.get(key, REAL))
    _check_names(specification, options, draft.names, every_name)
    arguments = specification.arguments
    data = {key.name for key in specification.inputs}
    centrings = draft.centre(arguments, data)
    movable = draft.add_written_sums(arguments, data, centrings)
    coordinates, rotations = draft.rotate(movable, draft.precisions(centrings))
    if specification.cuts:
        coordinates = draft.order_cuts(coordinates)
    coordinates, start = draft.tilt(coordinates, centrings), np.array(draft.starts)
    draft.add_hidden(centrings)
    layout = Layout(
        specification, coordinates, start, draft.meaning, centrings, draft.predictors, rotations,
        draft.hierarchy,
    )  # fmt: skip
    rows = coverage.rows.with_columns(draft.slopes | coverage.levels(draft.hierarchy))
    rotated = coordinates.designs(
        symbols_of(draft.meaning[c[0]] for c in specification.cuts), len(rows)
    )
    return layout, replace(rows, designs=draft.designs | rotated)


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
