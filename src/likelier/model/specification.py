"""A model as expressions in symbols, with what each symbol stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from typing import TypeAlias

from likelier.algebra import Expr, symbols_of
from likelier.families import Family
from likelier.families.categories import Scale
from likelier.language import Place
from likelier.model.lags import Lag
from likelier.model.terms import Factor, Term, Variable
from likelier.records import dataclass


@dataclass(frozen=True)
class Scalar:
    name: str


@dataclass(frozen=True)
class PerLevel:
    name: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Linear:
    name: str
    terms: tuple[Term, ...]
    cut: Expr | None = None
    """If an ordinal response's cuts stand in for the intercept: the first, or 0 for formulas."""
    of_all: str = ""
    """If it is one category's copy of a sub-model, the name of that sub-model."""


@dataclass(frozen=True)
class Hidden:
    """An indexed name that is given a distribution."""

    name: str
    columns: tuple[str, ...]
    family: Family
    at: Place


@dataclass(frozen=True)
class RandomTerms:
    """What one bar adds to a sub-model."""

    name: str
    terms: tuple[Term, ...]
    columns: tuple[str, ...]
    correlated: bool


Unknown: TypeAlias = Scalar | PerLevel | Linear | Hidden | RandomTerms


def variables_in(unknowns: Iterable[Unknown]) -> list[Variable]:
    return [variable for unknown in unknowns for variable in variables_of(unknown)]


def variables_of(unknown: Unknown) -> Term:
    return sum(unknown.terms, ()) if isinstance(unknown, Linear | RandomTerms) else ()


@dataclass(frozen=True)
class Input:
    """A column as numbers, as 1 where it holds a `label`, or as the values of a `scale`."""

    column: str
    label: str | None = None
    scale: Scale | None = None
    table: str = ""
    """Of several, the one for which it was first read. Another's column is other data."""


@dataclass(frozen=True)
class Observation:
    label: str
    subject: str
    """What has the distribution: the label, or the time in Surv(time, event)."""
    censoring: str
    """Surv, Interval or empty."""
    response: tuple[Expr, ...]
    """Empty when planning a study, whose responses do not exist yet."""
    family: Family
    at: Place
    once: bool
    """Whether it uses only single values, and so is one measurement however many rows there are."""
    table: int | None = None
    """Which of several tables it takes, unless it reads no column."""
    entry: Expr | None = None
    """In Surv(entry, exit, event), the time after which a row is at risk."""

    @property
    def expressions(self) -> list[Expr]:
        return [*self.response, *self.family.expressions]

    @property
    def called(self) -> str:
        """In a sentence."""
        if self.censoring != "Interval":
            return self.subject
        return f"the value that lies within {self.label.removeprefix('Interval')}"

    @property
    def transformed(self) -> bool:
        measured = self.response[: 1 if self.censoring == "Surv" else 2]
        return any(part.function is not None for part in measured)


@dataclass
class Specification:
    text: str
    observations: list[Observation] = field(default_factory=list)
    unknowns: dict[Expr, Unknown] = field(default_factory=dict)
    inputs: dict[Expr, Input] = field(default_factory=dict)
    named: dict[str, Expr] = field(default_factory=dict)
    """Every parameter, definition and sub-model, by the user's name for it."""
    fixed: dict[str, float] = field(default_factory=dict)
    """The fixed scalars, which are constants in the expressions."""
    cuts: list[tuple[Expr, ...]] = field(default_factory=list)
    """Sets of scalars that are in increasing order."""
    lags: dict[str, Lag] = field(default_factory=dict)
    """The columns that are made from others, by name."""

    @property
    def families(self) -> list[Family]:
        """Those of the responses, and then of the latent variables."""
        hidden = [u.family for u in self.unknowns.values() if isinstance(u, Hidden)]
        return [observation.family for observation in self.observations] + hidden

    @property
    def arguments(self) -> list[Expr]:
        return [expr for family in self.families for expr in family.expressions]

    @property
    def only_bars(self) -> bool:
        """Whether every latent variable is a random effect in a sub-model."""
        return not any(isinstance(unknown, Hidden) for unknown in self.unknowns.values())

    @property
    def has_intervals(self) -> bool:
        return any(o.censoring == "Interval" for o in self.observations)

    @property
    def factor_columns(self) -> list[str]:
        found: list[str] = []
        for unknown in self.unknowns.values():
            if isinstance(unknown, PerLevel):
                found += unknown.columns
            found += [v.column for v in variables_of(unknown) if isinstance(v, Factor)]
        return list(dict.fromkeys(found))

    @property
    def label_columns(self) -> list[str]:
        """The factors, and the groupings of latent variables."""
        latent = [u for u in self.unknowns.values() if isinstance(u, Hidden | RandomTerms)]
        return list(dict.fromkeys(self.factor_columns + [c for u in latent for c in u.columns]))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([i.column for i in self.inputs.values()] + self.label_columns))

    @property
    def given_columns(self) -> list[str]:
        """With each lag replaced by the columns that it is made from."""
        sources = {name: (lag.column, *lag.groups) for name, lag in self.lags.items()}
        return list(dict.fromkeys(c for name in self.columns for c in sources.get(name, [name])))

    @property
    def serial_lags(self) -> dict[str, Lag]:
        """The lags of responses, which tie each row to those before it."""
        responses = self.columns_in([part for each in self.observations for part in each.response])
        return {
            n: lag for n, lag in self.lags.items() if lag.column in responses and n in self.columns
        }

    def reached_from(self, exprs: Sequence[Expr]) -> list[Expr]:
        """The unknowns and inputs behind some expressions, through latent variables and terms."""
        symbols = symbols_of(exprs)
        # An unknown comes after any that it uses.
        for key, unknown in reversed(self.unknowns.items()):
            if key.name in symbols:
                inner = [v.value for v in variables_of(unknown) if not isinstance(v, Factor)]
                latent = unknown.family.expressions if isinstance(unknown, Hidden) else []
                symbols |= symbols_of(inner + latent)
        return [key for key in (*self.unknowns, *self.inputs) if key.name in symbols]

    def only(self, *observations: Observation) -> "Specification":
        """With just what some observations use."""
        reached = self.reached_from([expr for each in observations for expr in each.expressions])
        unknowns = {key: unknown for key, unknown in self.unknowns.items() if key in reached}
        inputs = {key: used for key, used in self.inputs.items() if key in reached}
        return replace(self, observations=list(observations), unknowns=unknowns, inputs=inputs)

    def columns_in(self, exprs: Sequence[Expr]) -> set[str]:
        """The columns that some expressions read, directly or through their unknowns."""
        symbols, found = symbols_of(exprs), set[str]()
        for unknown in [u for key, u in self.unknowns.items() if key.name in symbols]:
            found.update(() if isinstance(unknown, Scalar | Linear) else unknown.columns)
            for variable in variables_of(unknown):
                if isinstance(variable, Factor):
                    found.add(variable.column)
                else:
                    symbols |= variable.value.symbols
        return found | {used.column for key, used in self.inputs.items() if key.name in symbols}

    def is_data(self, expr: Expr) -> bool:
        return not any(unknown.name in expr.symbols for unknown in self.unknowns)
