"""The three things a user writes: a model, an expression and a hypothesis."""

import functools
import re
from itertools import pairwise

from likelier.errors import ModelError
from likelier.language.expressions import COMPARISONS, Parser
from likelier.language.syntax import Call, Definition, Name, Node, Relation

_ARROW = re.compile(r"(?:[\w.]+|`[^`]*`) *<-")
_R_CALL = re.compile(
    r"(?:[\w.]+ *(?:<-|=) *)?(?:\w+::)?(?:mle2|g?lm(?:er|mTMB|\.nb)?|nls|survreg)\("
)
_R_OPTION = re.compile(r" *,\s*[\w.]+ *=")
_ONLY_THE_FORMULA = (
    "Give only the formula: the data and any options are arguments of fit. In place of "
    "parameters=list(a ~ g), add the statement a ~ g. In place of family=, name the distribution "
    "and the link: {0} ~ Poisson; log(mean) ~ {1}, or {0} ~ Bernoulli; logit(p) ~ {1}, or "
    "{0} ~ Normal; mean ~ {1}."
)


def parse_model(text: str) -> tuple[Relation | Definition, ...]:
    """The statements of a model, which `;` or line ends separate."""
    return (_parse_model if isinstance(text, str) else _parse_model.__wrapped__)(text)


@functools.lru_cache(maxsize=64)
def _parse_model(text: str) -> tuple[Relation | Definition, ...]:
    parser = _begin(text, "model", "y ~ Normal(mean=mu, sd=sigma)")
    statements = []
    while parser.peek().kind != "end":
        statements.append(_statement(parser))
        if not parser.accept(";", "\n", "end"):
            raise parser.unexpected("';' or a new line between statements")
        parser.skip(";", "\n")
    return tuple(statements)


def parse_expression(text: str) -> Node:
    """One expression, such as `-a/b`."""
    parser = _begin(text, "expression", "-a/b")
    node = parser.expression()
    parser.skip(";", "\n")
    if not parser.accept("end"):
        raise parser.unexpected("the end of the expression")
    return node


def parse_equations(text: str) -> tuple[tuple[Node, Node], ...]:
    """The two sides of each equation in a hypothesis. `a = b = c` is `a = b, b = c`."""
    parser = _begin(text, "hypothesis", "p = 0.2")
    equations: list[tuple[Node, Node]] = []
    while parser.peek().kind != "end":
        sides = [parser.expression(loosest="+")]
        while parser.accept("=", "=="):
            sides.append(parser.expression(loosest="+"))
        if inequality := parser.accept(*COMPARISONS):
            raise inequality.at.error(
                "The null hypothesis is always an equation: write '=' here, and give the side "
                'with `alternative`. That is the side that the data are to show: "greater" to show '
                'that the left is the greater, "less" for the reverse, or "two-sided".'
            )
        if not parser.accept(",", ";", "\n", "end"):
            raise parser.unexpected("'=', or ',' between equations")
        if len(sides) == 1:
            raise sides[0].at.error(
                "A hypothesis is an equation, such as a = 0.5, and this has no '='."
            )
        equations.extend(pairwise(sides))
        parser.skip(",", ";", "\n")
    return tuple(equations)


def _begin(text: str, what: str, example: str) -> Parser:
    parser = Parser(text, what)
    parser.skip(";", "\n")
    if parser.peek().kind == "end":
        raise ModelError(f"The {what} is empty. Write one such as {example!r}.")
    return parser


def _statement(parser: Parser) -> Relation | Definition:
    first = parser.peek()
    start = first.at.start
    if _R_CALL.match(parser.shape, start):
        raise first.at.error(_ONLY_THE_FORMULA.format("y", "x"))
    left = parser.expression()
    if parser.accept("~"):
        right = parser.expression(terms=True)
        if _R_OPTION.match(parser.shape, parser.position):
            terms = "x" if isinstance(right, Call) and right.keywords else right.at.source
            raise parser.peek().at.error(_ONLY_THE_FORMULA.format(left.at.source, terms))
        return Relation(left, right, parser.since(start))
    if parser.accept("="):
        if not isinstance(left, Name):
            raise left.at.error(
                "Only a plain name can be defined with '='. "
                "Solve for it, so that log(mu) = a + b*x becomes mu = exp(a + b*x). A sub-model, "
                "whose coefficients are left unwritten, is written with '~', as in log(mu) ~ x."
            )
        return Definition(left, parser.expression(), parser.since(start))

    if arrow := _ARROW.match(parser.shape, start):
        parser.position = arrow.end()
        raise parser.since(arrow.end() - 2).error("Define a name with '=', not '<-'.")
    if parser.peek().kind not in (";", "\n", "end"):
        raise parser.unexpected("'~' or '='")
    advice = (
        "To carry on the line above, end that line with the operator."
        if first.kind in ("+", "-")
        else "Write, for example, y ~ Normal(mean=mu, sd=sigma) or mu = a + b*x."
    )
    raise parser.since(start).error(f"A statement needs '~' or '='. {advice}")
