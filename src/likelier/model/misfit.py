"""Statistics of how far data lie from their fitted distributions, for each group of rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, Role, has_latent, symbol
from likelier.arrays import Floats, Ints, combinations, renumbered
from likelier.families.categories import Categories
from likelier.model.anderson_darling import anderson_darling
from likelier.model.bound import Model
from likelier.model.residuals import covered_tails, odds_against, pearson_residuals
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.records import dataclass

PEARSON, DEVIANCE, ANDERSON_DARLING = "pearson", "deviance", "anderson-darling"
_ON_EDGE = np.log(1e-6)

FittedAt = Callable[[Expr, Rows], Floats]
"""Gives the fitted value of an expression in some rows."""


def at_points(x: Floats) -> FittedAt:
    """With no latent variables, given one point for each group."""

    def fitted(expr: Expr, rows: Rows) -> Floats:
        if all(name.role is Role.COORDINATE for name in expr.symbols):
            # Once for each group will do, which matters where moments are sums.
            return Rows(np.arange(len(x) + 1)).values([expr], x)[0][rows.group]
        return rows.values([expr], x)[0]

    return fitted


def has_known_errors(response: Response) -> bool:
    """Whether it is a measurement whose variance is given, and is the same whatever the mean."""
    family, saturated = response.family, response.family.saturated(response.low)
    if family.discrete or response.censored or saturated is None:
        return False
    return not any(e.is_estimated or has_latent(e) for e in saturated.expressions)


def is_one_trial(model: Model) -> bool:
    """Whether each row is a yes or a no, or one of some categories."""
    response, *others = model.responses
    if isinstance(response.family, Categories):
        return not others
    low, high = response.family.support()
    if others or response.censored or not response.family.discrete or not low.equals(0):
        return False
    return model.rows.is_data(high) and bool(model.rows.values([high])[0].max() == 1)


def free_shares(response: Response) -> int:
    """How many numbers it takes to describe what one row or pool shows."""
    return len(response.family.values) - 1 if isinstance(response.family, Categories) else 1


def statistics_for(model: Model) -> dict[str, tuple[Response, ...]]:
    """The statistics that say something about a model, and the responses that each is summed over.

    Fitting a spread fixes the sum of squares, so a continuous response has the first two only if
    its errors are known. Poisson and binomial counts have only those.
    """
    counts = [r for r in model.responses if r.family.discrete and not r.censored]
    summed = [r for r in model.responses if r in counts or has_known_errors(r)]
    rigid = [r for r in counts if r.family.normal_when_large]
    found = {
        PEARSON: summed,
        DEVIANCE: [
            r for r in summed if r.family.saturated(r.low) or isinstance(r.family, Categories)
        ],
        ANDERSON_DARLING: [r for r in model.by_row if r not in rigid],
    }
    return {name: tuple(own) for name, own in found.items() if own}


def patterns_of(model: Model) -> Ints:
    """Each row's combination of predictors."""
    specification, table = model.layout.specification, model.table
    columns = specification.columns_in(specification.arguments)
    codes = [
        table.labels(name).codes
        if name in specification.label_columns or not table.is_numeric(name)
        else np.unique(table.numbers(name), return_inverse=True)[1]
        for name in sorted(columns)
    ]
    return combinations([np.zeros(len(table), np.intp), *codes])[0]


@dataclass(frozen=True)
class Misfit:
    rows: Rows
    fitted: FittedAt
    patterns: Ints | None = None
    """One trial shows nothing of a probability, so those with the same predictors are pooled."""
    at_edge: bool = False
    """Whether an edge of the support was fitted to some rows, which then show nothing either."""

    @np.errstate(all="ignore")
    def __call__(self, name: str, responses: tuple[Response, ...]) -> Floats:
        if name == ANDERSON_DARLING:
            return self._anderson_darling(responses)
        return np.asarray(np.sum([self._of_one(name, response) for response in responses], axis=0))

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """Each row's pattern, numbered on through the groups, and the first row of each."""
        assert self.patterns is not None
        size = self.patterns.max() + 1
        return renumbered(self.rows.group * size + np.resize(self.patterns, len(self.rows)))

    def _pooled(self, values: Floats) -> Floats:
        return np.bincount(self._cells[0], values * self.rows.weights).astype(float)

    def expected_counts(self, response: Response) -> Floats:
        """Of each row or pool: the mean or, if it is less, what that leaves of the trials."""
        rows, family = response.observed(self.rows), response.family
        if isinstance(family, Categories):
            return (
                np.zeros(1) if self.patterns is None else self._table(response, family)[1].ravel()
            )
        mean, top = (self.fitted(e, rows) for e in (family.expectation(), family.support()[1]))
        least = np.minimum(mean, top - mean)
        return least if self.patterns is None else self._pooled(least)

    def _table(self, response: Response, family: Categories) -> tuple[Floats, Floats]:
        """The observed and the expected count of each category in each pool."""
        y = self.rows.columns[response.low.name]
        expected = [self.fitted(family.probability(value), self.rows) for value in family.values]
        observed = [1.0 * (y == value) for value in family.values]
        return np.array(list(map(self._pooled, observed))), np.array(
            list(map(self._pooled, expected))
        )

    def _of_categories(self, name: str, response: Response, family: Categories) -> Floats:
        rows = response.observed(self.rows)
        if self.patterns is None:
            odds = odds_against(response, lambda expr: self.fitted(expr, rows))
            return rows.total(odds if name == PEARSON else 2 * np.log1p(odds))
        observed, expected = self._table(response, family)
        if name == PEARSON:
            terms = np.where(observed > 0, (observed - expected) ** 2 / expected, expected)
        else:
            terms = np.where(observed > 0, 2 * observed * np.log(observed / expected), 0)
        return np.bincount(rows.group[self._cells[1]], terms.sum(axis=0)).astype(float)

    def _of_one(self, name: str, response: Response) -> Floats:
        if isinstance(response.family, Categories):
            return self._of_categories(name, response, response.family)
        return self._pearson(response) if name == PEARSON else self._deviance(response)

    def _pearson(self, response: Response) -> Floats:
        rows, family = response.observed(self.rows), response.family
        if self.patterns is None:
            return rows.total(
                pearson_residuals(response, rows, lambda e: self.fitted(e, rows)) ** 2
            )
        gap = self._pooled(
            rows.columns[response.low.name] - self.fitted(family.expectation(), rows)
        )
        squares = np.where(gap == 0, 0, gap**2 / self._pooled(self.fitted(family.variance(), rows)))
        return np.bincount(rows.group[self._cells[1]], squares).astype(float)

    def _deviance(self, response: Response) -> Floats:
        rows, family, y = response.observed(self.rows), response.family, response.low
        likeliest = y if self.patterns is None else symbol("share")
        if self.patterns is not None:
            shares = self._pooled(rows.columns[y.name]) / self._pooled(np.ones(len(rows)))
            rows = rows.with_columns({likeliest.name: shares[self._cells[0]]})
        saturated = family.saturated(likeliest)
        assert saturated is not None
        return 2 * rows.total(self.fitted(saturated.logpdf(y) - family.logpdf(y), rows))

    def _anderson_darling(self, responses: tuple[Response, ...]) -> Floats:
        """A value that is exactly on an edge of the support would make it infinite."""
        each = [response.within(self.rows) for response in responses]
        tails = np.hstack(list(map(self._covered, responses, each)))
        nearest = np.minimum(tails[1], tails[2])
        kept = ~(nearest <= (_ON_EDGE if self.at_edge else -np.inf))
        weight = np.concatenate([rows.weights for rows in each])[kept]
        group = np.concatenate([rows.group for rows in each])[kept]
        return anderson_darling(tails[:2, kept], tails[2:, kept], weight, group, self.rows.n_groups)

    def _covered(self, response: Response, rows: Rows) -> Floats:
        """The `covered_tails`, with as few evaluations as may be, since tails are costly."""

        def both(lower: Expr, upper: Expr) -> Floats:
            return -np.logaddexp(0, np.outer([-1, 1], self.fitted(lower - upper, rows)))

        family, tails = response.family, covered_tails(response)
        start = end = both(*tails[2:])
        if response.censored or (family.atom_at_zero and not family.discrete):
            start = both(*tails[:2])
        elif family.discrete:
            mass = np.minimum(self.fitted(family.logpdf(response.low), rows), end[0])
            start = np.array(
                [end[0] + np.log(-np.expm1(mass - end[0])), np.logaddexp(end[1], mass)]
            )
        return np.vstack([start, end])
