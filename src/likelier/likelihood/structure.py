"""What the form of a model proves about its likelihood. Each fact is worked out once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, Role, fn, symbols_of, walk
from likelier.arrays import Floats, Ints, Mask
from likelier.families import Family
from likelier.families.categories import Categories
from likelier.kernel import Kernel
from likelier.likelihood import recession, symmetry
from likelier.likelihood.protocol import SpecialCase, Structure
from likelier.likelihood.starts import Starts
from likelier.likelihood.targets import is_linear
from likelier.model.bound import Model
from likelier.model.coordinates import PLAIN
from likelier.model.links import link_of
from likelier.model.rows import Block
from likelier.model.smoothing import log_slack
from likelier.optimize.matrices import diagonal
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import Objective, Quantity
from likelier.optimize.tolerances import EPSILON

_CLOSING_IN = -4.0
"""As a barrier shrinks, the log distance to an inequality that binds falls by more than this."""
_SNAP = 1e-7
"""In units: as near as smoothing brings a coordinate to a kink or an inequality."""


def is_unimodal(model: Model) -> bool:
    """Each family has at most one linear predictor, on a link on which it is log-concave."""
    used: list[str] = []
    for response in model.responses:
        family, predictors = response.family, 0
        if not family.single_peak or model.has_jumps:
            return False
        if isinstance(family, Categories):
            # These are concave in all their arguments together, so parameters may be shared.
            if not all(is_linear(odds) for odds, _ in family.odds_against(response.low)):
                return False
            used += [name for name in symbols_of(response.arguments) if name.role.is_estimated]
            continue
        for name, argument in family.arguments.items():
            if name == family.vanishing_dispersion and argument.is_estimated:
                return False
            link, inner = link_of(argument, response)
            used += [name for name in inner.symbols if name.role.is_estimated]
            if inner.is_estimated and inner.name.role is not Role.COORDINATE:
                predictors += 1
                if link not in family.single_peak.get(name, ()) or not is_linear(inner):
                    return False
        if predictors > 1:
            return False
    return len(used) == len(set(used))


class Inequalities:
    def __init__(self, slacks: list[Block]) -> None:
        self._kernel = Kernel([Block(log_slack(block.expr), block.rows) for block in slacks])

    def bind(self, maximum: Maximum, problems: Ints) -> Mask:
        """Whether each maximum lies on any of them."""
        last, earlier = (self._kernel(x, problems, 0)[0] for x in (maximum.x, maximum.warm))
        return np.asarray(last - earlier < _CLOSING_IN)


class ModelStructure(Structure):
    def __init__(self, model: Model, starts: Starts, unimodal: bool) -> None:
        self._model, self._starts, self.unimodal = model, starts, unimodal
        self.bounded = all(response.family.discrete for response in model.responses)
        if not unimodal:
            roles, nonlinear = starts.magnitudes, starts.nonlinear
            self.periodic = bool(roles.cycles) or not np.isnan(model.coordinates.periods).all()
            located = bool(roles.cycles) or any(name in roles.places for name in nonlinear)
            count = np.count_nonzero(~starts.linear & model.coordinates.free)
            several = (
                model.has_mixture
                or model.has_jumps
                or any(s.coordinates[1:].size for s in self._symmetries)
            )
            self.multimodal = bool(located or count > 2 or several)

    @cached_property
    def _symmetries(self) -> list[symmetry.Symmetry]:
        starts = self._starts
        found = symmetry.of_formulas(starts.model, starts) if starts.nonlinear else []
        found = [own for own in found if len(own.coordinates) == 1 or self._is_identified(own.key)]
        return found + self._exchangeable_components

    @cached_property
    def _exchangeable_components(self) -> list[symmetry.Symmetry]:
        if not self._model.has_mixture:
            return []
        groups = np.arange(self._model.rows.n_groups)
        return symmetry.of_mixtures(self._model, self._starts.generic_points(groups))

    def _is_identified(self, key: Quantity) -> bool:
        """Terms that a ridge of equal fits turns into each other have no labels to keep."""
        group = np.array([self._model.rows.counts.argmax()])
        x, unit = self._starts.generic_points(group), self._starts.unit[group]
        gram = self.sensitivity(x, group)
        scale = np.where(diagonal(gram) > 0, diagonal(gram) ** -0.5, unit)
        (basis,) = recession.null_spaces(gram, scale, ~self._model.coordinates.free[None])
        return not recession.Cone(basis, scale[0], basis[:0], False).moves(key(x, group, 1)[1])[0]

    def labelled(
        self, objective: Objective, x: Floats, problems: Ints, reference: Floats
    ) -> tuple[Objective, Floats]:
        if self.unimodal or not self._symmetries:
            return objective, x
        return symmetry.labelled(self._symmetries, objective, x, problems, reference)

    def exchanged(self, x: Floats, problems: Ints) -> list[Floats]:
        return [own.apply(x, problems) for own in self._symmetries if len(own.coordinates) > 1]

    def cones(self, x: Floats, problems: Ints) -> list[recession.Cone | None]:
        model, starts = self._model, self._starts
        if starts.nonlinear or model.has_mixture or model.has_inequalities or model.corners:
            return [None] * len(x)
        arguments = [a for r in recession.by_predictor(model) for a in r.arguments]
        predictors = [node for node in walk(arguments) if node.name.role.is_estimated]
        units = {key: starts.unit_of(key.name)[problems] for key in predictors}
        own = (
            model
            if len(problems) == model.rows.n_groups
            else model.on(model.rows.of_groups(problems))
        )
        # A bound of the user's would cut a direction short.
        bounded = np.asarray(np.isfinite(model.coordinates.scales.edges).any(axis=0))
        return [
            None if cone.moves(np.eye(len(bounded))[bounded]).any() else cone
            for cone in recession.cones(
                own, x, starts.centre[problems], units, starts.unit[problems]
            )
        ]

    def special_cases(self, problems: Ints) -> list[SpecialCase]:
        found, model = [], self._model
        low, high = model.coordinates.box
        for family in model.families:
            for argument, value, lost in family.reductions():
                if (logit := fn.inside(argument, fn.expit)) is not None:
                    argument, value = logit, np.log(value / (1 - value))
                own = self._mask([argument])
                allowed = (low <= value) & (value <= high) & model.coordinates.free
                if model.is_bare(argument) and allowed[own].all():
                    unused = self._only_in(lost) if lost else np.zeros_like(own)
                    # Two components that can be equal give one distribution at any weight.
                    twins = any(unused[s.coordinates].any() for s in self._exchangeable_components)
                    idle = unused | (own & twins & (len(family.parts) == 2))
                    # Even with no weight, a component's arguments must stay in their ranges.
                    idle &= not model.has_inequalities
                    starts = np.where(own, value, self._starts.centre[problems])
                    found.append(SpecialCase(starts, own | unused, idle))
        return found

    def _only_in(self, part: Family) -> Mask:
        """The coordinates that nothing in the model uses but one inner distribution."""
        own = Counter(part.expressions)
        return self._mask(own) & ~self._mask(Counter(self._model.arguments) - own)

    def _mask(self, exprs: Iterable[Expr]) -> Mask:
        found = np.zeros(len(self._model.coordinates), bool)
        for expr in exprs:
            found[self._model.rows.coordinates_in(expr)] = True
        return found

    @cached_property
    def _arguments(self) -> list[Kernel]:
        rows = self._model.rows
        blocks = [Block(t.core, t.response.within(rows)) for t in self._starts.targets]
        return [Kernel([block], squares=True) for block in blocks]

    def sensitivity(self, x: Floats, problems: Ints) -> Floats:
        total, unit = np.zeros((*x.shape, x.shape[1])), self._starts.unit[problems]
        for kernel in self._arguments:
            gram = np.nan_to_num(-kernel(x, problems)[2], posinf=0, neginf=0)
            size = (diagonal(gram) * unit**2).max(axis=1, initial=0)
            total += gram / np.where(size > 0, size, 1)[:, None, None]
        # A jump has no slope, and yet it matters.
        jumps = self._model.jump_coordinates
        diagonal(total)[:, jumps] += unit[:, jumps] ** -2.0
        return total

    @cached_property
    def _inequalities(self) -> list[Inequalities]:
        return [Inequalities(self._model.support_slacks), Inequalities(self._model.direct_slacks)]

    def binding(self, maximum: Maximum, problems: Ints) -> tuple[Mask, Mask]:
        if not maximum.smoothed.any():
            return super().binding(maximum, problems)
        support, ranges = (each.bind(maximum, problems) for each in self._inequalities)
        # Where the density is positive at an edge only because a free shape is at its own limit,
        # the theory of such edges does not hold.
        free = [f[f.edge_shape].is_estimated for f in self._model.families if f.edge_shape]
        return support & (not any(free)), ranges

    def snapped(self, x: Floats, problems: Ints) -> Floats:
        rows = self._model.rows.of_groups(problems)
        tolerance = _SNAP * self._starts.unit[problems] + 1e3 * EPSILON * np.abs(x)
        plain = self._model.coordinates.scales.kind == PLAIN
        x = np.where(plain & (np.abs(x) < tolerance), 0.0, x)
        for index in np.flatnonzero(plain):
            for column in rows.columns.values():
                distance = np.abs(column - x[rows.group, index])
                close = distance < tolerance[rows.group, index]
                order = np.argsort(-distance[close])
                x[rows.group[close][order], index] = column[close][order]
        return x
