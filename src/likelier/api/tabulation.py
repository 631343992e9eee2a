"""The tables that take a fit to a paper: terms, means, contrasts and goodness of fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelier import progress
from likelier.api import hypotheses, marginal_means, term_table, wording
from likelier.api.estimation import Estimation
from likelier.api.lack_of_fit import goodness_table
from likelier.api.option_checks import choice
from likelier.choices import ADJUSTMENTS, TERM_METHODS, Adjustment, Method, TermMethod
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL


@dataclass(frozen=True, eq=False, repr=False)
class Tabulation(Estimation):
    """The part of a `Fit` that makes tables."""

    @progress.step("Testing terms")
    def terms(
        self, method: TermMethod = "lr", *, simulations: int = SIMULATIONS, seed: int | None = 0
    ) -> pd.DataFrame:
        """A test of each term of each sub-model, after all others that do not contain it (type II).

        The table is indexed like "mean.a:b", and has statistic, df and pvalue. An indexed parameter
        is tested for being the same in every level. `method` is "lr", "wald" or "bootstrap".
        """
        if (chosen := hypotheses.test_method(method)) not in TERM_METHODS:
            raise ModelError(
                f"Terms cannot be tested by {chosen}. Use lr, wald or bootstrap (in a summary, as "
                "`test_method`)."
            )
        simulation, (source, refitted) = Simulation.of(simulations, seed), self._for_tests(chosen)
        caution = wording.sentences(refitted, self._caution(chosen, joint=True))
        with source._same_peak():
            return term_table.terms_table(
                source._named, source._solution, chosen, simulation, caution
            )

    @progress.step("Finding means")
    def means(
        self,
        of: str | Sequence[str],
        by: str | Sequence[str] = (),
        what: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Marginal means: the columns `of` and `by`, then estimate, se, lower and upper.

        Other factors are averaged with equal weights on the link's scale, numbers are at their
        means, and the result is transformed back. A mean over an empty cell is NaN, with a note.

        Args:
            of: The factor, or factors, whose levels each get a row.
            by: Others within whose levels that is done.
            what: A name in the model. By default, the first with a sub-model or an index that
                depends on those columns.
            at: The value, or list of values, to give any column.
            level, method, simulations, seed: As for `interval`.
        """
        asked = marginal_means.Question.read(of, by, what, at, level, method, simulations, seed)
        with self._same_peak():
            return self._marginals(asked, False).means()

    @progress.step("Finding contrasts")
    def contrasts(
        self,
        of: str | Sequence[str],
        by: str | Sequence[str] = (),
        what: str | None = None,
        adjust: Adjustment = "holm",
        *,
        at: Mapping[str, Any] | None = None,
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Each later level's marginal mean against each earlier one's, or the slope of a number.

        They are ratios under a log link, odds ratios under a logit link, and otherwise differences.
        The table has the `by` columns, contrast, estimate, se, lower, upper, pvalue and adjusted.
        `adjust` is "holm", "bonferroni", "fdr" or "none", and applies within each level of `by`.
        The other options are those of `means`.
        """
        asked = marginal_means.Question.read(of, by, what, at, level, method, simulations, seed)
        chosen = choice(adjust, ADJUSTMENTS, "adjustment")
        source, refitted = self._for_tests(asked.method)
        caution = wording.sentences(refitted, self._caution(asked.method))
        with self._same_peak():
            return self._marginals(asked, True).contrasts(chosen, source._solution, caution)

    def _marginals(
        self, asked: marginal_means.Question, contrasted: bool
    ) -> marginal_means.Marginals:
        model = self._named.require_model("A table of means or contrasts")
        return marginal_means.Marginals(model, self._solution, asked, contrasted)

    def _tables(self, name: str, given: Any, **options: Any) -> list[pd.DataFrame]:
        """Those of one method, for a summary. It may be given finished ones, and else True or, for
        means and contrasts, columns.
        """
        make, found, marginal = getattr(self, name), [], name in ("means", "contrasts")
        for each in (
            given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        ):
            if isinstance(each, str) and marginal:
                found.append(make(each, **options))
            elif isinstance(each, bool | np.bool_) and not (marginal and each):
                found += [make(**options)] if each else []
            elif getattr(each, "attrs", {}).get("table") != name:
                wanted = "names of columns" if marginal else "True or False"
                raise ModelError(f"{name} must be {wanted}, or a table from {name}.")
            elif self._is_robust and "method" in (again := each.attrs["options"]):
                found.append(make(**again | {"method": "wald"}))
            else:
                found.append(each)
        return found

    @progress.step("Testing goodness of fit")
    def goodness(self, *, simulations: int | None = None, seed: int | None = 0) -> pd.DataFrame:
        """Tests of whether the model fits, with statistic, df and pvalue.

        The rows are "pearson", "deviance" and "anderson-darling", those that apply. Wherever the
        chi-square distribution does not hold, p-values are from data simulated from the fit. By
        default there are 1,999 `simulations`, or fewer if each is costly or no p-value is small.
        """
        return goodness_table(self._goodness, simulations, seed)
