"""The right side of a linear sub-model, read as terms."""

import itertools
from collections.abc import Callable
from dataclasses import field, replace
from typing import TypeAlias

from likelier.algebra import Expr, fn
from likelier.language import BARS, Binary, Call, Indexed, Name, Node, Number, Text, Unary
from likelier.model.advice import unknown_function
from likelier.model.bases import Polynomial, Spline
from likelier.model.binning import Cut
from likelier.model.lowering import FUNCTIONS
from likelier.records import dataclass

MAX_TERMS = 2000
_LEARNERS: dict[str, type[Spline | Polynomial | Cut]] = {
    "spline": Spline,
    "poly": Polynomial,
    "cut": Cut,
}
TERM_FUNCTIONS = ("factor", *_LEARNERS, "offset", *FUNCTIONS)


@dataclass(frozen=True)
class Numeric:
    label: str = field(compare=False)
    value: Expr


@dataclass(frozen=True)
class Factor:
    label: str = field(compare=False)
    column: str
    reference: str | None = field(default=None, compare=False)
    """The level with which the others are compared, if it is not to be the first."""


Levelled: TypeAlias = Factor | Cut
Variable: TypeAlias = Numeric | Spline | Polynomial | Levelled
Term: TypeAlias = tuple[Variable, ...]
"""A product of variables. The empty product is the intercept."""


@dataclass(frozen=True)
class Bar:
    """Random effects: each column of some terms has a normal coefficient in each level."""

    terms: tuple[Term, ...]
    columns: tuple[str, ...]
    correlated: bool


@dataclass
class TermReader:
    data: Callable[[Node], Expr]
    """Lowers an expression that may hold only data."""
    factor: Callable[[Name, bool], str | None]
    """The column behind a name if it holds labels, or in any case if the flag is set."""
    known: Callable[[Node], Expr]
    """Lowers an expression that may hold only data and latent variables."""
    offset: Expr = fn.ZERO
    bars: list[Bar] = field(default_factory=list)
    references: dict[str, str] = field(default_factory=dict)
    """By column. One that is chosen in any term holds in them all."""

    def read(self, node: Node) -> list[Term]:
        """The terms, main effects before interactions. Offsets and bars are set aside."""
        terms = sorted(self._sum(node, [()]), key=len)
        return [tuple(map(self._with_reference, term)) for term in terms]

    def _with_reference(self, variable: Variable) -> Variable:
        if not isinstance(variable, Factor):
            return variable
        return replace(variable, reference=self.references.get(variable.column))

    def _sum(self, node: Node, terms: list[Term]) -> list[Term]:
        signed = []
        while isinstance(node, Binary) and node.op in "+-":
            signed.append((node.op, node.right))
            node = node.left
        signed.append((node.op, node.operand) if isinstance(node, Unary) else ("+", node))
        found = {frozenset(term): term for term in terms}
        for sign, part in reversed(signed):
            is_offset = isinstance(part, Call) and part.name == "offset"
            if terms and (is_offset or isinstance(part, Indexed)):
                value = self.known(_only_argument(part) if isinstance(part, Call) else part)
                self.offset += value if sign == "+" else -value
                continue
            if terms and sign == "+" and isinstance(part, Binary) and part.op in BARS:
                self._add_bars(part)
                continue
            if isinstance(part, Unary):
                sign, part = "+" if sign == part.op else "-", part.operand
            if isinstance(part, Number) and part.value == 0:
                sign, part = "-" if sign == "+" else "+", Number(1, part.at)
            for term in self._product(part):
                if sign == "+":
                    found.setdefault(frozenset(term), term)
                elif found.pop(frozenset(term), None) is None and term:
                    raise part.at.error(
                        "In a sub-model '-' drops a term, and this one is not there to drop. "
                        "For a difference, write it inside I(), as in I(a - b)."
                    )
        return list(found.values())

    def _add_bars(self, node: Binary) -> None:
        inner = TermReader(self.data, self.factor, self.known)
        terms = tuple(inner.read(node.left))
        if inner.bars or inner.offset is not fn.ZERO or not terms:
            raise node.left.at.error(
                "Before the bar go the terms that differ by level, as in (1 | g) or (1 + x | g)."
            )
        self.bars += [Bar(terms, own, node.op == "|") for own in self._groupings(node.right)]

    def _groupings(self, node: Node) -> list[tuple[str, ...]]:
        """As in R, a/b stands for the two groupings a and a:b."""
        if isinstance(node, Call) and node.name == "factor":
            node = _only_argument(node)
        if isinstance(node, Name):
            return [(self.factor(node, True) or node.name,)]
        if isinstance(node, Binary) and node.op in (":", "/"):
            outer, inner = self._groupings(node.left), self._groupings(node.right)
            within = [tuple(dict.fromkeys(outer[-1] + own)) for own in inner]
            if node.op == "/" or len(outer) == 1:
                return outer * (node.op == "/") + within
        raise node.at.error(
            "After the bar goes a column, a:b for the combinations of two, or a/b for b nested in "
            "a. Give crossed groupings a bar each, as in (1 | a) + (1 | b)."
        )

    def _product(self, node: Node) -> list[Term]:
        if isinstance(node, Number) and node.value == 1:
            return [()]
        if not isinstance(node, Binary) or node.op not in ("+", "-", "*", ":", "/", "^", "%in%"):
            return [(self._variable(node),)]
        if node.op in "+-":
            return self._sum(node, [])
        if node.op == "^":
            return self._power(node)
        if isinstance(node.left, Number) or isinstance(node.right, Number):
            raise _arithmetic(node)
        if node.op == "/" and not _joins_terms(node):
            raise _arithmetic(node)
        left, right = self._product(node.left), self._product(node.right)
        if len(left) * len(right) > MAX_TERMS:
            raise _too_many(node)
        if () in left + right or (left == right and len(left) == 1):
            raise _arithmetic(node)
        if node.op == "/":
            return left + _crossed(node, [sum(left, ())], right)
        if node.op == "%in%":
            return _crossed(node, [sum(right, ())], left)
        crossed = _crossed(node, left, right)
        return crossed if node.op == ":" else left + right + crossed

    def _power(self, node: Binary) -> list[Term]:
        """Interactions up to an order. R takes a lone x^2 for x, which nobody means."""
        if not _joins_terms(node):
            raise _arithmetic(node)
        assert isinstance(node.right, Number)
        found = terms = self._product(node.left)
        if len(terms) < 2:
            raise _arithmetic(node)
        for _ in range(1, min(int(node.right.value), len(terms))):
            found = _crossed(node, found, terms)
        return found

    def _variable(self, node: Node) -> Variable:
        if isinstance(node, Name):
            column = self.factor(node, False)
            return Factor(node.name, column) if column else Numeric(node.name, self.data(node))
        if isinstance(node, Binary) and node.op in BARS:
            raise node.at.error("A random effect is added to a sub-model, as in x + (1 | g).")
        if not isinstance(node, Call):
            raise _arithmetic(node)
        if node.name == "factor":
            return self._factor(node)
        if node.name in _LEARNERS:
            return _LEARNERS[node.name].read(node, self.data)
        if node.name == "offset":
            raise node.at.error("An offset is added to a sub-model, as in x + offset(log(t)).")
        if node.name not in FUNCTIONS:
            raise unknown_function(node, TERM_FUNCTIONS)
        return Numeric(node.at.source, self.data(node))

    def _factor(self, node: Call) -> Factor:
        name, options = node.args[0] if node.args else node, dict(node.keywords)
        ref = options.pop(Name("ref", node.at), None)
        if len(node.args) != 1 or options or not isinstance(name, Name):
            raise node.at.error(
                "factor() takes the name of a column and, to choose the level with which the "
                'others are compared, ref="that level". A cut() is a factor already.'
            )
        column = self.factor(name, True) or name.name
        if ref is None:
            return Factor(node.at.source, column)
        level = ref.value if isinstance(ref, Text) else ref.at.source
        if self.references.setdefault(column, level) != level:
            raise ref.at.error(f"In one sub-model, {column} can have only one reference level.")
        return Factor(f"factor({name.at.source})", column)


def _joins_terms(node: Node) -> bool:
    """Whether it can be read as terms. If not, it can only be arithmetic."""
    pending = [node]
    for part in pending:
        if isinstance(part, Binary) and part.op == "^":
            is_order = isinstance(part.right, Number) and part.right.value in range(2, MAX_TERMS)
            if not (is_order and isinstance(part.left, Binary)):
                return False
            pending.append(part.left)
        elif isinstance(part, Binary) and part.op in ("+", "*", ":", "/", "%in%"):
            pending += [part.left, part.right]
        elif isinstance(part, Call):
            if not part.keywords and all(isinstance(argument, Number) for argument in part.args):
                return False
        elif not isinstance(part, Name):
            return False
    return True


def _crossed(node: Node, left: list[Term], right: list[Term]) -> list[Term]:
    """Each distinct product of a term from one list and a term from the other."""
    found: dict[frozenset[Variable], Term] = {}
    for a, b in itertools.product(left, right):
        found.setdefault(frozenset(a + b), tuple(dict.fromkeys(a + b)))
        if len(found) > MAX_TERMS:
            raise _too_many(node)
    return list(found.values())


def _too_many(node: Node) -> Exception:
    return node.at.error(f"A sub-model can have at most {MAX_TERMS:,} terms.")


def _only_argument(node: Call) -> Node:
    if len(node.args) != 1 or node.keywords:
        raise node.at.error(f"{node.name}() takes one argument.")
    return node.args[0]


def _arithmetic(node: Node) -> Exception:
    return node.at.error(
        f"In a sub-model, arithmetic goes inside I(): write I({node.at.source}). "
        "A formula with parameters of its own is a definition, as in mu = exp(a + b/x)."
    )
