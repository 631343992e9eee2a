"""A name in a model as a function of its predictors, on the scale of its link."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from likelier.algebra import Expr, fn, walk
from likelier.errors import ModelError, choices, listing
from likelier.model.bound import Model
from likelier.model.links import split_link
from likelier.model.newdata import Needs
from likelier.model.specification import Hidden, Linear, PerLevel, RandomTerms
from likelier.model.terms import Factor
from likelier.records import dataclass


@dataclass(frozen=True)
class Margin:
    """What marginal means are taken of. Latent variables are at their medians."""

    model: Model
    name: str
    link: str
    written: Expr
    """On the link's scale, in the user's parameters."""

    @classmethod
    def chosen(cls, model: Model, what: str | None, columns: Sequence[str]) -> "Margin":
        """By default the first name that depends on the columns."""
        names = _candidates(model)
        if what is not None and what not in names:
            raise ModelError(f"The model has no name {what!r}.{choices(str(what), names)}")
        margins = [
            cls(_about(model, names[name]), name, *split_link(names[name]))
            for name in (names if what is None else [what])
        ]
        best = max(margins, key=lambda margin: [c in margin.needs.columns for c in columns])
        for column in columns:
            if column not in best.needs.columns:
                raise ModelError(best._unused(column))
        unknowns = model.layout.specification.unknowns.values()
        copies = {u.name: u.of_all for u in unknowns if isinstance(u, Linear) and u.of_all}
        alike = [name for name, whole in copies.items() if whole == copies.get(best.name)]
        if what is None and alike[1:]:
            raise ModelError(
                f"Each category has a logit of its own, so choose {listing(alike, last='or')} with "
                "`what`. For the probability of each category, use predict."
            )
        return best

    def _unused(self, column: str) -> str:
        if any(column in grouping.columns for grouping in self.model.layout.hierarchy.groupings):
            return f"The levels of {column} are latent, so they have effects and not means."
        others = f" It depends on {listing(self.needs.columns)}." if self.needs.columns else ""
        return f"{self.name} does not depend on {column}.{others}"

    @cached_property
    def _rewritten(self) -> Expr:
        return self.model.layout.rewrite([self.written])[0]

    @cached_property
    def expr(self) -> Expr:
        return self.model.layout.hierarchy.typical(self._rewritten)

    @property
    def has_latent(self) -> bool:
        return self.expr is not self._rewritten

    @cached_property
    def needs(self) -> Needs:
        return Needs.of(self.model, [self.expr])

    def is_factor(self, column: str) -> bool:
        inputs = self.model.layout.specification.inputs.values()
        return column in self.needs.factors or any(
            used.column == column and used.label is not None for used in inputs
        )

    def summands(self) -> Iterator[set[str]]:
        """The columns of each part of a sum. Columns of different parts do not interact."""
        specification = self.model.layout.specification

        def is_summand(node: Expr) -> bool:
            return node.function not in (fn.add, fn.subtract, fn.negative)

        for node in filter(is_summand, walk([self.written], is_summand)):
            unknown = specification.unknowns.get(node)
            if isinstance(unknown, Linear):
                for term in unknown.terms:
                    numeric = [v.value for v in term if not isinstance(v, Factor)]
                    factors = {v.column for v in term if isinstance(v, Factor)}
                    yield specification.columns_in(numeric) | factors
            elif not isinstance(unknown, RandomTerms):
                yield self._columns_behind(node)

    def _columns_behind(self, node: Expr) -> set[str]:
        layout = self.model.layout
        return set(
            Needs.of(self.model, [layout.hierarchy.typical(*layout.rewrite([node]))]).columns
        )

    def cells(self) -> Iterator[tuple[tuple[str, ...], bool]]:
        """Each set of factors whose combinations have values of their own, and whether it is an
        index, which has no parameter at all for a combination that does not occur.
        """
        layout = self.model.layout
        for key, unknown in layout.specification.unknowns.items():
            if (
                isinstance(unknown, PerLevel | Linear)
                and layout.meaning[key].symbols <= self.expr.symbols
            ):
                if isinstance(unknown, PerLevel):
                    yield unknown.columns, True
                for term in unknown.terms if isinstance(unknown, Linear) else ():
                    yield tuple(v.column for v in term if isinstance(v, Factor)), False


def _about(model: Model, expr: Expr) -> Model:
    """Of several tables, with the rows of the observations that use all that an expression does."""
    specification = model.layout.specification
    wanted = set(specification.reached_from([expr]))
    pairs = zip(specification.observations, model.responses, strict=True)
    return model.around(
        *(r for o, r in pairs if wanted <= set(specification.reached_from(o.expressions)))
    )


def _candidates(model: Model) -> dict[str, Expr]:
    """Sub-models and indexed parameters, then the arguments of families, then definitions."""
    specification = model.layout.specification
    unknowns, named = specification.unknowns.values(), specification.named
    found = {u.name: named[u.name] for u in unknowns if isinstance(u, Linear | PerLevel)}
    for family in specification.families:
        for name, expr, _ in family.ranges():
            if not specification.is_data(expr):
                found.setdefault(name, named.get(name, expr))
    hidden = {u.name for u in unknowns if isinstance(u, Hidden)}
    return found | {name: expr for name, expr in named.items() if name not in hidden}
