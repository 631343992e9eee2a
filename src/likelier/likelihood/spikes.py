"""Points of a model that are high only because a density has shrunk on to a few rows.

One kind fits the responses to within their rounding error. In the other, a mixture component sits
on two or three values that happen to lie close together. That gives a finite peak, often the
highest of all, but it is the same accident as the infinite spike on a single value.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from likelier.algebra import Role, fn
from likelier.arrays import Floats, Ints, Mask
from likelier.families.mixture import Mixture
from likelier.likelihood.targets import group_mean
from likelier.model.bound import Model
from likelier.model.rows import Rows
from likelier.optimize.tolerances import EPSILON

_SOME_ROWS, _FEW_ROWS = 0.5, 5.5
_NARROW = 0.1
"""A share of another component's interquartile range."""
_LOG_BULK = math.log(1e-3)
"""Beyond this tail of a component, a few rows are a cluster of their own."""
_ROUNDING = 8 * EPSILON
_ROWS_AVERAGED = 8
_SHORT_OF_SPIKES = 0.9
"""The last tenth of the way to a proved spike is a ridge too narrow to follow."""


class Spikes:
    def __init__(self, model: Model, subsample: Model) -> None:
        self._model, self._subsample = model, subsample
        self._mixtures = [
            (family, response)
            for response in model.responses
            for family in replace(model, responses=(response,)).families
            if isinstance(family, Mixture) and not family.discrete
        ]
        varying = [
            sum(
                not all(name.role.is_parameter for name in a.symbols) and a.is_estimated
                for a in r.arguments
            )
            for r in model.responses
        ]
        continuous = not all(response.family.discrete for response in model.responses)
        self.possible = continuous and (model.is_robust or max(varying) > 1)
        """Whether there can be a spike beside a proper maximum."""

    def __call__(self, x: Floats, value: Floats, groups: Ints) -> Mask:
        found = value > self._lowest_ceiling[groups]
        if found.any():
            found &= value > self._ceiling[groups]
        if np.isfinite(self.limits).any():
            found |= (x >= self.limits[groups]).any(axis=1)
        return found | self.collapsed(x, groups) if self._mixtures else found

    @cached_property
    def limits(self) -> Floats:
        """For each group, the value of each coordinate at which a search has reached the spikes."""
        model = self._model
        found = np.full((model.rows.n_groups, len(model.coordinates)), np.inf)
        for response in model.responses if self.possible else ():
            first = next(iter(response.family.arguments.values()))
            rows = model.count(response) / max(len(model.rows.coordinates_in(first)), 1)
            for argument, limit in response.family.spikes_above(rows):
                if argument.name.role is Role.COORDINATE:
                    found[:, argument.name.position] = _SHORT_OF_SPIKES * limit
        return np.where(found > model.coordinates.box[0], found, np.inf)

    @cached_property
    def _ceiling(self) -> Floats:
        """The log-likelihood if each response were known to within a few ulps."""
        total = np.zeros(self._model.rows.n_groups)
        for response in self._model.main_responses:
            if not response.family.discrete:
                rows = response.within(self._model.rows)
                with np.errstate(divide="ignore"):
                    ulps = np.log(_ROUNDING * np.abs(response.stand_in(rows)))
                mean = group_mean(rows, ulps, rows.weight)
                # Responses that are all 0 are exact to any number of digits.
                total -= self._model.count(response) * np.where(mean == 0, -np.inf, mean)
        return total

    @cached_property
    def _lowest_ceiling(self) -> Floats:
        """A bound on `_ceiling` that takes no logarithm of each row."""
        model = self._model
        if any(r.family.discrete or r.family.atom_at_zero or r.censored for r in model.responses):
            return np.full(model.rows.n_groups, np.inf)
        columns = [model.rows.columns[r.low.name] for r in model.main_responses]
        largest = [max(column.max(), -column.min(), 1e-290) for column in columns]
        counts = np.array([model.count(response) for response in model.main_responses])
        return np.asarray(-np.log(_ROUNDING * np.array(largest)) @ counts)

    def collapsed(self, x: Floats, groups: Ints) -> Mask:
        """Whether a component of few rows lies within another, and is far narrower."""
        found = np.zeros(len(groups), bool)
        for mixture, response in self._mixtures:
            rows = _some_rows(response.within(self._subsample.rows), groups)
            nobs = self._model.count(response)[groups]
            counts = [nobs * _mean(rows, v) for v in rows.values(mixture.weights, x)]
            for k, part in enumerate(mixture.parts):
                count = counts[k].copy()
                # With its weight held near 0, a component can still be narrow enough to hold a row.
                if len(slight := np.flatnonzero(count <= _SOME_ROWS)):
                    count[slight] = self._rows_held(mixture, k, x[slight], groups[slight])
                if not len(few := np.flatnonzero((count > _SOME_ROWS) & (count < _FEW_ROWS))):
                    continue
                own, middle = rows.of_groups(few), part.quantile(0.5)
                for other, its_count in zip(mixture.parts, counts, strict=True):
                    if other is not part:
                        widths = [p.quantile(0.75) - p.quantile(0.25) for p in (part, other)]
                        exprs = [widths[0] / widths[1], fn.minimum(*other.log_tails(middle))]
                        ratio, tail = (_mean(own, v) for v in own.values(exprs, x[few]))
                        within = (tail > _LOG_BULK) & (its_count[few] > _SOME_ROWS)
                        found[few] |= (ratio < _NARROW) & within
        return found

    def _rows_held(self, mixture: Mixture, k: int, x: Floats, groups: Ints) -> Floats:
        """The sum of the posterior probabilities of a component, where responses are exact."""
        total = np.zeros(len(groups))
        for response in self._model.responses:
            if response.family is mixture and not response.censored:
                y, rows = response.low, response.within(self._subsample.rows.of_groups(groups))
                log_share = mixture.parts[k].logpdf(y) - mixture.logpdf(y)
                (shares,) = rows.values([mixture.weights[k] * fn.exp(log_share)], x)
                total += np.bincount(rows.group, np.nan_to_num(shares) * rows.weights, len(groups))
        return total


def _some_rows(rows: Rows, groups: Ints) -> Rows:
    shares = (np.arange(_ROWS_AVERAGED) + 0.5) / _ROWS_AVERAGED
    index = rows.offsets[groups, None] + (rows.counts[groups, None] * shares).astype(np.intp)
    return rows.take(index.ravel(), np.arange(len(groups) + 1) * _ROWS_AVERAGED)


def _mean(rows: Rows, values: Floats) -> Floats:
    return np.asarray(values.reshape(rows.n_groups, -1).mean(axis=1))
