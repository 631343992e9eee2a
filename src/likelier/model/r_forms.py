"""R's ways to write a model, rewritten as ours before any name is resolved."""

from likelier.language import Definition, Relation


def translated(statement: Relation | Definition) -> Relation | Definition:
    return statement
