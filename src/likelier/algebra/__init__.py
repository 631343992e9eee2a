"""Expressions, their exact derivatives, and code that evaluates them.

A general algebra system reorders sums, which loses digits that the families take care to keep, and
it is slow to import. These graphs keep every operation in the order it was written.
"""

from likelier.algebra import functions as fn
from likelier.algebra.calculus import derivatives, differentiate, is_linear
from likelier.algebra.expr import (
    Expr,
    Function,
    Operand,
    as_expr,
    constant,
    has_latent,
    numbered,
    substitute,
    symbol,
    symbols_of,
    transform,
    walk,
)
from likelier.algebra.program import array_function, evaluate, generate
from likelier.algebra.ranges import ANGLE, POSITIVE, REAL, UNIT, Range, extent, may_be_negative
from likelier.algebra.symbols import Role, Symbol

__all__ = [
    "ANGLE",
    "POSITIVE",
    "REAL",
    "UNIT",
    "Expr",
    "Function",
    "Operand",
    "Range",
    "Role",
    "Symbol",
    "array_function",
    "as_expr",
    "constant",
    "derivatives",
    "differentiate",
    "evaluate",
    "extent",
    "fn",
    "generate",
    "has_latent",
    "is_linear",
    "may_be_negative",
    "numbered",
    "substitute",
    "symbol",
    "symbols_of",
    "transform",
    "walk",
]
