"""Marginal means, and the contrasts between them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likelier.algebra import differentiate, evaluate, extent, symbol
from likelier.api import wording
from likelier.api.hypotheses import test_method
from likelier.api.intervals import NUMBERS, interval_method, method_name
from likelier.api.notes import kind_notes
from likelier.api.option_checks import texts
from likelier.api.tables import beside, described_table
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import ModelError, listing
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.inference.equations import Equation
from likelier.inference.estimates import Request
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.multiplicity import adjusted
from likelier.inference.pvalues import decide
from likelier.inference.reference import probability
from likelier.inference.solution import Solution
from likelier.likelihood.contrasts import differences, weighted_sums
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.likelihood.quantities import Quantities, Selection
from likelier.likelihood.starts import generic
from likelier.model.bound import Model
from likelier.model.coordinates import PLAIN, scale_for
from likelier.model.lowering import INVERSE_LINKS
from likelier.model.marginal import Margin
from likelier.model.reference_grid import ReferenceGrid, cut_of, settings_of
from likelier.records import dataclass

MAX_TABLE_ROWS = 2000
_SLOPES = {"log": "ratio per unit", "logit": "odds ratio per unit"}
_RATIOS = {"log": "Ratios", "logit": "Odds ratios"}


@dataclass(frozen=True)
class Question:
    """Which means are wanted, and with what kind of interval."""

    of: tuple[str, ...]
    by: tuple[str, ...]
    what: str | None
    at: Mapping[str, Any]
    level: float
    method: str
    simulation: Simulation

    @classmethod
    def read(
        cls,
        of: str | Sequence[str],
        by: str | Sequence[str] | None,
        what: str | None,
        at: Mapping[str, Any] | None,
        level: float = DEFAULT_LEVEL,
        method: str = "profile",
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> "Question":
        if at is not None and not isinstance(at, Mapping):
            raise ModelError(f"at must map columns to values, as in {{'dose': 2}}, not be {at!r}.")
        how = probability(level, "level"), method_name(method), Simulation.of(simulations, seed)
        return cls(texts(of), texts(() if by is None else by), what, at or {}, *how)

    def grid(self, model: Model, contrasted: bool) -> ReferenceGrid:
        """It needs no fit, so mistakes can be found before one."""
        of, by = ([model.table.require(name) for name in own] for own in (self.of, self.by))
        if not of or len({*of, *by}) < len(of + by):
            raise ModelError("Name one or more columns to compare, each of them only once.")
        margin = Margin.chosen(model, self.what, of + by)
        numeric = [name for name in of if not (margin.is_factor(name) or cut_of(margin, name))]
        if contrasted and numeric and of[1:]:
            raise ModelError(f"{numeric[0]} is a number, so give it alone, and the others as `by`.")
        slope = numeric[0] if contrasted and numeric else None
        settings = settings_of(margin, by + of * (not slope), self.at)
        keys = of * (not slope or len(settings[slope].labels) > 1) + by
        grid = ReferenceGrid(margin, settings, keys, slope)
        count = math.prod(len(settings[name].labels) for name in of)
        paired = contrasted and not slope
        if paired and count < 2:
            raise ModelError(
                f"{listing(of)} has only one level here, so there is nothing to compare."
            )
        if (size := len(grid) * (count - 1) // 2 if paired else len(grid)) > MAX_TABLE_ROWS:
            raise ModelError(
                f"{listing(of)} has {count:,} levels, so the table would have {size:,} "
                f"{'pairs' if paired else 'rows'}, and the limit is {MAX_TABLE_ROWS:,}. "
                f"{'Look at the means, or choose' if paired else 'Choose'} some levels with `at`."
            )
        return grid

    @property
    def options(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("of", "by", "what", "level", "method")}
        at = {name: np.ravel(values).tolist() for name, values in self.at.items()}
        return own | {"at": at, "simulations": self.simulation.count, "seed": self.simulation.seed}


@dataclass(frozen=True)
class Marginals:
    model: Model
    solution: Solution
    asked: Question
    contrasted: bool

    @cached_property
    def _grid(self) -> ReferenceGrid:
        return self.asked.grid(self.model, self.contrasted)

    @property
    def _unit(self) -> Floats:
        return np.asarray(self.solution.objective.space.unit[0])

    def _sums(self) -> Quantities:
        """On the link's scale, for the means that are defined."""
        grid, margin = self._grid, self._grid.margin
        if grid.slope:
            rows = grid.sides(self.solution.maximum.x[0])
            above, below = np.arange(rows.n_groups).reshape(2, -1)
            return differences(
                weighted_sums(margin.expr, rows, self._unit), above, below, self._unit
            )
        if margin.link != "identity":
            return weighted_sums(margin.expr, grid.rows, self._unit)
        allowed = extent(margin.expr, grid.rows.ranges | self.model.coordinates.known)
        kind = PLAIN if grid.averaged or self.contrasted else scale_for(allowed)
        return weighted_sums(margin.expr, grid.rows, self._unit, kind, allowed)

    def _keys(self, names: Sequence[str], means: Ints) -> "pd.DataFrame":
        grid = self._grid
        columns = {n: grid.settings[n].shown(grid.places[n][means]) for n in names}
        return pd.DataFrame(columns, pd.RangeIndex(len(means)))

    def _labels(self, names: Sequence[str]) -> list[str]:
        """Of each mean."""
        grid = self._grid
        parts = [[grid.settings[name].labels[k] for k in grid.places[name]] for name in names]
        return [", ".join(own) for own in zip(*parts, strict=True)]

    def means(self) -> "pd.DataFrame":
        grid, margin = self._grid, self._grid.margin
        names = [f"{margin.name} for {label}" for label in self._labels(grid.keys)]
        numbers, notes, _ = self._estimated(
            self._sums() if grid.defined.any() else None,
            grid.defined,
            margin.link,
            names,
            grid.empty_cells,
        )
        frame = beside(self._keys(grid.keys, np.arange(len(grid))), numbers)
        opening = f"The fitted {margin.name} for each level of {listing(grid.keys)}"
        return self._finished(frame, "means", opening, notes, {})

    def contrasts(self, adjust: str, tested: Solution, caution: str) -> "pd.DataFrame":
        """P-values are from the solution that is `tested`, which has the same coordinates."""
        grid, margin, asked = self._grid, self._grid.margin, self.asked
        ratios, everyone = margin.link in _RATIOS, np.arange(len(grid))
        by = grid.keys[len(grid.keys) - len(asked.by) :]
        count = len(grid) // math.prod(len(grid.settings[name].labels) for name in by)
        if grid.slope:
            later = earlier = everyone
            labels = [f"{_SLOPES.get(margin.link, 'slope')} of {grid.slope}"] * len(grid)
        else:
            pairs = np.tril_indices(count, -1)
            later, earlier = ((everyone[::count, None] + own).ravel() for own in pairs)
            levels, sign = self._labels(grid.keys[: len(asked.of)]), "/" if ratios else "-"
            labels = [
                f"{levels[a]} {sign} {levels[b]}" for a, b in zip(later, earlier, strict=True)
            ]
        defined, place = grid.defined[later] & grid.defined[earlier], np.cumsum(grid.defined) - 1
        quantities = self._sums() if defined.any() else None
        if quantities is not None and not grid.slope:
            ends = place[later[defined]], place[earlier[defined]]
            quantities = differences(quantities, *ends, self._unit)
        empty = [
            grid.empty_cells[a] or grid.empty_cells[b] for a, b in zip(later, earlier, strict=True)
        ]
        scale = "log" if ratios else "identity"
        numbers, notes, varying = self._estimated(quantities, defined, scale, labels, empty)
        pvalues = np.full(len(later), np.nan)
        if varying is not None:
            own, places = varying
            test = HypothesisTest(tested, [Equation.at_zero(own)])
            decisions = decide(test, 0.0, test_method(asked.method), asked.simulation)
            for k, decision in zip(places, decisions, strict=True):
                pvalues[k] = decision.pvalue
                if not np.isnan(numbers["estimate"][k]):
                    notes[k] = wording.sentences(notes[k], decision.note, caution)
        families = pvalues.reshape(1 if grid.slope else len(grid) // count, -1)
        tests = {"pvalue": pvalues, "adjusted": np.ravel([adjusted(p, adjust) for p in families])}
        keys = self._keys(grid.keys if grid.slope else by, later)
        frame = beside(keys, {"contrast": labels, **numbers, **tests})
        return self._finished(
            frame,
            "contrasts",
            self._opening(by),
            notes,
            {"adjust": adjust},
            _adjustment(adjust, () if grid.slope else by),
        )

    @property
    def _measure(self) -> str:
        name, link = self._grid.margin.name, self._grid.margin.link
        if not self.contrasted:
            return f"Fitted {name}"
        if link in _RATIOS:
            return f"{_RATIOS[link]} of the fitted {name}"
        return f"Differences in the fitted {name if link == 'identity' else f'{link}({name})'}"

    def _opening(self, by: Sequence[str]) -> str:
        grid, what = self._grid, self._measure
        of = grid.keys[: len(self.asked.of)]
        step = (
            f"for each unit of {grid.slope}" if grid.slope else f"between levels of {listing(of)}"
        )
        return f"{what} {step}" + f", within each level of {listing(by)}" * bool(by)

    @np.errstate(all="ignore")
    def _varies(self, quantities: Quantities) -> Mask:
        """Whether a free parameter can move each. A smooth one that has no slope at the peak, nor
        at a point with no special values, has none anywhere.
        """
        solution, every = self.solution, np.arange(len(quantities))
        if self.model.corners or self.model.has_jumps:
            return np.ones(len(every), bool)
        centre = solution.likelihood.centre(ONLY_PROBLEM)
        points = solution.maximum.x, generic(centre, self._unit[None])
        slopes = [quantities(x[0 * every], every, 1)[1][:, solution.free] for x in points]
        return np.asarray(np.hstack(slopes).any(axis=1))

    def _estimated(
        self,
        quantities: Quantities | None,
        defined: Mask,
        link: str,
        names: Sequence[str],
        empty: Sequence[str],
    ) -> tuple[dict[str, Floats], list[str], tuple[Quantities, Ints] | None]:
        """The columns and the notes, then any quantities that can vary, with their rows.

        Intervals are found on the link's scale, where Wald's are at their best.
        """
        numbers, notes, varying = np.full((len(defined), 4), np.nan), [""] * len(defined), None
        if quantities is not None:
            every, places = np.arange(len(quantities)), np.flatnonzero(defined)
            at_peak = quantities.values(self.solution.maximum.x[0 * every], every)
            at_peak = quantities.scales.natural(at_peak)
            numbers[places] = _through(
                link, at_peak, np.zeros(len(every)), np.column_stack([at_peak] * 2)
            )
            moves = self._varies(quantities)
            for k in places[~moves].tolist():
                notes[k] = "The model fixes this, so it is not estimated from the data."
            if moves.any():
                varying = Selection(quantities, every[moves], np.zeros(moves.sum())), places[moves]
        if varying is not None:
            own, places = varying
            request = Request.of(self.solution, own)
            find = interval_method(self.asked.method, self.asked.simulation)
            found = find(request, self.asked.level)
            numbers[places] = _through(link, request.estimate, request.se, found.ends)
            for j, k in enumerate(places.tolist()):
                remark = found.notes.get(j, "")
                if link != "identity" and any(map(str.isdigit, remark)):
                    remark = f"On the {link} scale: {remark}"
                kinds = kind_notes([names[k]], request.estimates.kind[j : j + 1], numbers[k, :1])
                notes[k] = wording.sentences(*kinds, remark)
        for k in np.flatnonzero(np.isnan(numbers[:, 0])).tolist():
            if empty[k]:
                numbers[k], notes[k] = np.nan, f"This needs an empty cell: no row has {empty[k]}."
        return dict(zip(NUMBERS, numbers.T, strict=True)), notes, varying

    def _finished(
        self,
        frame: "pd.DataFrame",
        table: str,
        opening: str,
        notes: Sequence[str],
        options: dict[str, Any],
        closing: str = "",
    ) -> "pd.DataFrame":
        grid, margin, asked = self._grid, self._grid.margin, self.asked
        scale = "" if margin.link == "identity" else f" on the {margin.link} scale"
        held = [
            f"{name} = {own.labels[0]}"
            for name, own in grid.settings.items()
            if name not in grid.keys and name not in grid.averaged
        ]
        clauses = [
            opening,
            f"averaged equally over {listing(grid.averaged)}{scale}" * bool(grid.averaged),
            f"at {listing(held, 12)}" * bool(held),
            "with each latent variable at its median" * margin.has_latent,
        ]
        called = wording.intervals_named(
            asked.level, asked.method, self.solution.sandwich is not None
        )
        changed = [o.subject for o in self.model.layout.specification.observations if o.transformed]
        description = wording.sentences(
            f"{', '.join(filter(None, clauses))}.",
            f"The response is {listing(changed)}." * bool(changed),
            f"The intervals are {called} ones.",
            closing,
        )
        about = {"what": margin.name, "link": margin.link, "level": asked.level}
        about |= {"measure": self._measure, "source": self.model.table.source}
        about["null"] = float(margin.link in _RATIOS) if self.contrasted else None
        return described_table(frame, table, description, notes, asked.options | options, **about)


def _adjustment(adjust: str, by: Sequence[str]) -> str:
    if adjust not in wording.ADJUSTMENTS:
        return "Nothing is adjusted for the number of contrasts."
    within = f" within each level of {listing(by)}" * bool(by)
    return f"P-values are adjusted by {wording.ADJUSTMENTS[adjust]}{within}, and intervals are not."


@np.errstate(all="ignore")
def _through(link: str, estimate: Floats, se: Floats, ends: Floats) -> Floats:
    """The four numbers, back from the link's scale."""
    inner = symbol("inner")
    inverse = INVERSE_LINKS[link](inner)
    (values,) = evaluate([inverse], {inner.name: np.column_stack([estimate, ends])})
    (slope,) = evaluate(differentiate([inverse], inner), {inner.name: estimate})
    return np.column_stack([values[:, 0], se * slope, values[:, 1:]])
