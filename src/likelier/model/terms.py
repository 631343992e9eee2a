"""The right side of a linear sub-model, read as terms."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from likelier.algebra import Expr, fn
from likelier.language import BARS, Binary, Call, Indexed, Name, Node, Number, Unary
from likelier.model.advice import unknown_function
from likelier.model.lowering import FUNCTIONS

MAX_TERMS = 2000
MAX_SPLINE_DF = 100
TERM_FUNCTIONS = ("factor", "spline", "offset", "I", *FUNCTIONS)
_PLAIN = re.compile(r"[^\W\d][\w.]*(\(.*\))?")


@dataclass(frozen=True)
class Numeric:
    label: str = field(compare=False)
    value: Expr


@dataclass(frozen=True)
class Factor:
    label: str = field(compare=False)
    column: str


@dataclass(frozen=True)
class Spline:
    label: str = field(compare=False)
    value: Expr
    df: int


Variable: TypeAlias = Numeric | Factor | Spline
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

    def read(self, node: Node) -> list[Term]:
        """The terms, main effects before interactions. Offsets and bars are set aside."""
        return sorted(self._sum(node, [()]), key=len)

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
        if not isinstance(node, Binary) or node.op not in ("+", "-", "*", ":"):
            return [(self._variable(node),)]
        if node.op in "+-":
            return self._sum(node, [])
        if isinstance(node.left, Number) or isinstance(node.right, Number):
            raise _arithmetic(node)
        left, right = self._product(node.left), self._product(node.right)
        if len(left) * len(right) > MAX_TERMS:
            raise node.at.error(f"A sub-model can have at most {MAX_TERMS:,} terms.")
        if () in left + right or (left == right and len(left) == 1):
            raise _arithmetic(node)
        crossed = [tuple(dict.fromkeys(a + b)) for a in left for b in right]
        return crossed if node.op == ":" else left + right + crossed

    def _variable(self, node: Node) -> Variable:
        if isinstance(node, Name):
            column = self.factor(node, False)
            return Factor(node.name, column) if column else Numeric(node.name, self.data(node))
        if isinstance(node, Binary) and node.op in BARS:
            raise node.at.error("A random effect is added to a sub-model, as in x + (1 | g).")
        if not isinstance(node, Call):
            if terms := self._as_in_r(node):
                raise node.at.error(
                    f"In R this means the terms ({' + '.join(map(_spelled, terms))}), so write "
                    "those. Only if you mean arithmetic on the columns, put it inside I()."
                )
            raise _arithmetic(node)
        label = node.at.source
        if node.name == "factor":
            name = _only_argument(node)
            if not isinstance(name, Name):
                raise name.at.error("factor() takes the name of a column.")
            return Factor(label, self.factor(name, True) or name.name)
        if node.name == "spline":
            return self._spline(node)
        if node.name == "offset":
            raise node.at.error("An offset is added to a sub-model, as in x + offset(log(t)).")
        if node.name != "I" and node.name not in FUNCTIONS:
            raise unknown_function(node, TERM_FUNCTIONS)
        return Numeric(label, self.data(_only_argument(node) if node.name == "I" else node))

    def _as_in_r(self, node: Node) -> list[Term]:
        """The terms of a/b or (a + b)^2. There are none if it can only be arithmetic."""
        if not isinstance(node, Binary) or not _joins_terms(node.left):
            return []
        left = found = self._product(node.left)
        if node.op == "/" and _joins_terms(node.right):
            outer = sum(left, ())
            found = left + [outer + inner for inner in self._product(node.right)]
        elif (
            node.op == "^"
            and left[1:]
            and isinstance(node.right, Number)
            and node.right.value in range(2, MAX_TERMS)
        ):
            for _ in range(1, min(int(node.right.value), len(left))):
                found = _distinct([a + b for a in found[:MAX_TERMS] for b in left])
        else:
            return []
        return sorted(_distinct(found), key=len)

    def _spline(self, node: Call) -> Spline:
        args = [*node.args, *(value for key, value in node.keywords if key.name == "df")]
        df = args[-1].value if args and isinstance(args[-1], Number) else 0.0
        given = len(node.args) + len(node.keywords)
        if len(args) != 2 or given != 2 or df % 1 or not 1 <= df <= MAX_SPLINE_DF:
            raise node.at.error(
                f"Write spline(x, df), with df a whole number from 1 to {MAX_SPLINE_DF}."
            )
        return Spline(node.at.source, self.data(args[0]), int(df))


def _joins_terms(node: Node) -> bool:
    if isinstance(node, Binary):
        return node.op in "+*:/" and _joins_terms(node.left) and _joins_terms(node.right)
    if isinstance(node, Call):
        return not all(isinstance(argument, Number) for argument in node.args)
    return isinstance(node, Name)


def _distinct(terms: list[Term]) -> list[Term]:
    found: dict[frozenset[Variable], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return list(found.values())


def _spelled(term: Term) -> str:
    return ":".join(v.label if _PLAIN.fullmatch(v.label) else f"`{v.label}`" for v in term)


def _only_argument(node: Call) -> Node:
    if len(node.args) != 1 or node.keywords:
        raise node.at.error(f"{node.name}() takes one argument.")
    return node.args[0]


def _arithmetic(node: Node) -> Exception:
    return node.at.error(
        f"In a sub-model, arithmetic goes inside I(): write I({node.at.source}). "
        "A formula with parameters of its own is a definition, as in mu = exp(a + b/x)."
    )
