"""The syntax of models, expressions and hypotheses. It knows no families, functions or columns."""

from likelier.language.expressions import BARS
from likelier.language.place import Place
from likelier.language.statements import parse_equations, parse_expression, parse_model
from likelier.language.syntax import (
    Binary,
    Call,
    Definition,
    Indexed,
    Items,
    Name,
    Node,
    Number,
    Relation,
    Text,
    Unary,
    children,
    descendants,
    rebuilt,
    with_children,
)

__all__ = [
    "BARS",
    "Binary",
    "Call",
    "Definition",
    "Indexed",
    "Items",
    "Name",
    "Node",
    "Number",
    "Place",
    "Relation",
    "Text",
    "Unary",
    "children",
    "descendants",
    "parse_equations",
    "parse_expression",
    "parse_model",
    "rebuilt",
    "with_children",
]
