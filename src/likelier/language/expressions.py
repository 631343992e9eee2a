"""The grammar of expressions."""

import math
import re
from typing import TypeVar

from likelier.errors import ModelError
from likelier.language.place import Place
from likelier.language.scanner import Scanner, Token
from likelier.language.syntax import (
    Binary,
    Call,
    Indexed,
    Items,
    Name,
    Node,
    Number,
    Text,
    Unary,
    children,
)

MAX_NESTING = 100
MAX_TERMS = 500
# Sums inside sums could stay within both limits and still be too deep to walk.
MAX_HEIGHT = MAX_NESTING + MAX_TERMS

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BARS = ("|", "||")
CONNECTIVES = ("and", "or")
_LOGIC = {"&": "and", "|": "or", "||": "or"}
_LEVELS = (BARS, ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%",), (":",))
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops}
_CLOSERS = {"(": ")", "[": "]"}

_INSIDE_BRACKETS = r"(?:`[^`\n]*`|[^\[\]\n])*+"
_INDEX = re.compile(_INSIDE_BRACKETS)
_INTERACTION = re.compile(r"(?::[A-Za-z_][\w.]*)*", re.ASCII)
_REST = re.compile(rf"(?::[A-Za-z_][\w.]*|\[{_INSIDE_BRACKETS}\])*", re.ASCII)
_WORD = re.compile(r"[\w.]*", re.ASCII)
_BACKTICKED = re.compile(r"`([^`]*)`")

_Branch = TypeVar("_Branch", Call, Items, Unary, Binary)


class Parser(Scanner):
    """Reads expressions. Where `terms` is true they are sub-model terms, and `:` is an operator."""

    def __init__(self, text: object, what: str) -> None:
        super().__init__(text, what)
        self._nesting = 0
        self._heights: dict[int, int] = {}

    def expression(self, terms: bool = False, loosest: str = "|") -> Node:
        """Operands joined by infix operators that bind at least as tightly as the `loosest`.

        A loop, so that long sums need no recursion.
        """
        barred = BARS if terms else (":",)
        least = _PRECEDENCE[loosest]
        allowed = [op for op, level in _PRECEDENCE.items() if level >= least and op not in barred]
        # Each left operand waits here with its operator, and its start including any bracket.
        waiting: list[tuple[int, Node, str]] = []
        while True:
            self.skip("\n")
            start = self.peek().at.start
            node = self._operand(terms)
            op, at = self.peek()
            precedence = _PRECEDENCE[op] if op in allowed else -1
            while waiting and _PRECEDENCE[waiting[-1][2]] >= precedence:
                start, left, earlier = waiting.pop()
                if op in COMPARISONS and earlier in COMPARISONS:
                    raise at.error(
                        "Comparisons cannot be chained. "
                        f"Write ((a {earlier} x)*(x {op} b)) for a {earlier} x {op} b. "
                        "In a sub-model, put the whole product inside one I()."
                    )
                whole = self.since(start)
                # Read as "or", a random effect in the wrong place would pass unnoticed.
                if earlier in BARS and not (_is_condition(left) and _is_condition(node)):
                    raise _misplaced_bar(earlier, whole)
                node = self._measured(Binary(_LOGIC.get(earlier, earlier), left, node, whole))
            if op not in allowed:
                return node
            self.take()
            waiting.append((start, node, op))

    def unexpected(self, expected: str) -> ModelError:
        """The error for a next token that cannot follow a complete expression."""
        kind, at = self.peek()
        if self.open_brackets and kind in ("end", ";", "~"):
            bracket = self.open_brackets[-1]
            return bracket.error(f"This {bracket.source!r} is never closed.")
        if kind in (")", "]") and not self.open_brackets:
            return at.error(f"This {kind!r} closes nothing.")
        if kind in ("name", "number", "text", "("):
            return at.error(
                f"An operator or a separator is missing before {at.source!r}. "
                "Write * to multiply, and put a name with spaces in backticks."
            )
        if kind in BARS:
            return _misplaced_bar(kind, at)
        if kind == "!":
            return at.error("For 'not equal' write !=, and for a factorial write factorial().")
        if kind == "[":
            return at.error("Only a name takes an index. Put an odd coefficient name in backticks.")
        if kind == ":":
            return at.error(
                "':' joins the terms of a sub-model, as in mu ~ a:b. Write * to multiply, "
                "seq(0, 9, by=1) for the breaks 0:9, or a coefficient's name without spaces."
            )
        return at.error(f"Expected {expected}, not {_describe(Token(kind, at))}.")

    def _operand(self, terms: bool) -> Node:
        """A signed power. All recursion passes through here, so nesting is counted here."""
        self.skip("\n")
        kind, at = self.peek()
        if self._nesting > MAX_NESTING:
            raise at.error(f"Brackets, signs and powers are nested more than {MAX_NESTING} deep.")
        self._nesting += 1
        node: Node
        if self.accept("-", "+"):
            node = self._measured(Unary(kind, self._operand(terms), self.since(at.start)))
        elif self.accept("!"):
            denied = self.expression(terms, loosest="==")
            node = self._measured(Binary("==", denied, Number(0, at), self.since(at.start)))
        else:
            node = self._atom(terms)
            if self.accept("^"):
                node = self._measured(Binary("^", node, self._operand(terms), self.since(at.start)))
        self._nesting -= 1
        return node

    def _atom(self, terms: bool) -> Node:
        previous = Place(self.text, max(self.position - 1, 0), self.position)
        kind, at = token = self.take()
        if kind == "number":
            return self._number(at)
        if kind == "text":
            return Text(at.source[1:-1], at)
        if kind == "name":
            name = self._name(at, terms)
            if bracket := self.accept("["):
                return self._indexed(name, bracket.at, terms)
            if bracket := self.accept("("):
                args, keywords = self._arguments(bracket.at)
                return self._measured(Call(name.name, args, keywords, self.since(at.start)))
            return name
        if kind == "(":
            self.open_brackets.append(at)
            node = self.expression(terms)
            if terms and (bar := self.accept(*BARS)):
                group = self.expression(terms)
                self._close("')'")
                return self._measured(Binary(bar.kind, node, group, self.since(at.start)))
            self._close("')'")
            return node
        if kind == "[":
            items, keywords = self._arguments(at)
            if keywords:
                raise keywords[0][0].at.error("The items of a list have no names.")
            return self._measured(Items(items, self.since(at.start)))
        raise (previous if kind == "end" else at).error(
            f"Expected a number, a name or '(', not {_describe(token)}."
        )

    def _number(self, at: Place) -> Number:
        if suffix := self.attached(_WORD):
            whole = self.since(at.start)
            product = f"{at.source}*{suffix} to multiply, or " if suffix[0].isalpha() else ""
            product = f"{at.source} for R's integer, " * (suffix == "L") + product
            raise whole.error(
                f"{whole.source!r} is not a number. Write {product}`{whole.source}` for a name."
            )
        spelling = self.shape[at.start : at.end]
        value = float(spelling)
        if math.isinf(value):
            raise at.error("This number is too large: the limit is about 1.8e308.")
        if value == 0 and spelling.lower().partition("e")[0].strip("0."):
            raise at.error("This number is too small to tell from zero: the limit is 5e-324.")
        return Number(value, at)

    def _name(self, at: Place, terms: bool) -> Name:
        name = _unquoted(at.source)
        if not name.strip():
            raise at.error("There is no name between these backticks.")
        if not terms:
            name += self.attached(_INTERACTION)
        return Name(name, self.since(at.start))

    def _indexed(self, name: Name, bracket: Place, terms: bool) -> Indexed:
        # The index is a column or a level, which may hold any characters, so it is not parsed.
        index = _unquoted(self.attached(_INDEX).strip())
        if not self.shape.startswith("]", self.position):
            raise bracket.error(
                "This '[' is never closed. An index that holds brackets goes in backticks."
            )
        self.take()
        if not index:
            raise self.since(bracket.start).error("Name a column or a level in these brackets.")
        rest = "" if terms else self.attached(_REST)
        return Indexed(name.name, index, rest, self.since(name.at.start))

    def _arguments(self, bracket: Place) -> tuple[tuple[Node, ...], tuple[tuple[Name, Node], ...]]:
        """What stands between an opening bracket, already taken, and its partner."""
        self.open_brackets.append(bracket)
        closer = _CLOSERS[bracket.source]
        args: list[Node] = []
        keywords: dict[Name, Node] = {}
        while self.peek().kind not in (closer, "end"):
            node = self.expression()
            if equals := self.accept("="):
                if not isinstance(node, Name):
                    raise equals.at.error("Only an argument's name takes '='. To compare, use ==.")
                if node in keywords:
                    raise node.at.error(f"The argument {node.name!r} is given twice.")
                keywords[node] = self.expression()
            elif keywords and self.peek().kind in (",", closer):
                raise node.at.error("This argument follows a named one, so it needs a name too.")
            else:
                args.append(node)
            if not self.accept(","):
                break
        self._close(f"',' or {closer!r}")
        return tuple(args), tuple(keywords.items())

    def _close(self, expected: str) -> None:
        if not self.accept(_CLOSERS[self.open_brackets[-1].source]):
            raise self.unexpected(expected)
        self.open_brackets.pop()

    def _measured(self, node: _Branch) -> _Branch:
        """The node, unless its tree is too deep for later stages to walk."""
        height = 1 + max((self._heights.get(id(child), 0) for child in children(node)), default=0)
        if height > MAX_HEIGHT:
            raise node.at.error(f"This has too many terms: keep sums and products to {MAX_TERMS}.")
        self._heights[id(node)] = height
        return node


def _is_condition(node: Node) -> bool:
    return isinstance(node, Binary) and node.op in (*COMPARISONS, *CONNECTIVES, "%in%")


def _misplaced_bar(bar: str, at: Place) -> ModelError:
    return at.error(
        f"{bar!r} makes a random effect, in brackets of its own among the terms of a sub-model, as "
        "in mean ~ x + (1 | site). For 'or', put a comparison on each side, as in "
        "I(a > 0 | b == 1)."
    )


def _unquoted(text: str) -> str:
    return found[1] if (found := _BACKTICKED.fullmatch(text)) else text


def _describe(token: Token) -> str:
    endings = {"end": "the end of the text", "\n": "the end of the line"}
    return endings.get(token.kind, repr(token.at.source))
