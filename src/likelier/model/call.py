"""What a user asked for, and the columns that it reads."""

import math
from collections.abc import Collection

import numpy as np

from likelier.arrays import Floats
from likelier.choices import INTEGRATIONS
from likelier.data import Table
from likelier.errors import DataError, ModelError, choices, suggest
from likelier.families.categories import Scale
from likelier.model.options import Options
from likelier.model.resolution import specify
from likelier.model.rows import Rows
from likelier.model.specification import Specification
from likelier.records import dataclass


@dataclass(frozen=True)
class ModelCall:
    """All that makes a model, apart from its rows."""

    text: str
    options: Options
    weights: str | None = None
    planned: bool = False
    """Whether the responses do not exist yet."""
    partial: bool = False
    """Whether the table is only part of the data, and so may lack levels that the model names."""
    integration: str = "auto"
    reml: bool = False
    follow_up: float | str | None = None
    """When each row of a planned study will be censored: a time, or a column of times."""

    def __post_init__(self) -> None:
        if self.integration not in INTEGRATIONS:
            hint = choices(str(self.integration), INTEGRATIONS)
            raise ModelError(f"integration cannot be {self.integration!r}.{hint}")
        if self.reml not in (True, False):
            raise ModelError(f"reml must be True or False, not {self.reml!r}.")

    def specify(self, table: Table) -> Specification:
        if self.weights is not None and not isinstance(self.weights, str):
            raise ModelError("weights must be the name of a column of frequencies.")
        names, fixed = self.options.names, self.options.fixed
        return specify(self.text, table, names, fixed, self.planned, self.partial)


def read_inputs(
    specification: Specification, table: Table, wanted: Collection[str] | None = None
) -> Rows:
    """The columns that a model reads as numbers, as one group. Empty cells are NaN."""
    columns = {}
    for key, used in specification.inputs.items():
        if wanted is not None and key.name not in wanted:
            continue
        if used.scale is not None:
            columns[key.name] = on_scale(table, table.require(used.column), used.scale)
        elif used.label is None:
            columns[key.name] = table.numbers(table.require(used.column))
        else:
            labels = table.labels(table.require(used.column))
            matches = [float(level == used.label) for level in labels.levels]
            columns[key.name] = np.array([*matches, math.nan])[labels.codes]
    return Rows(np.array([0, len(table)]), columns)


def on_scale(table: Table, column: str, scale: Scale) -> Floats:
    labels, values = table.labels(column), dict(zip(scale.levels, scale.values, strict=True))
    for code, level in enumerate(labels.levels):
        if level not in values:
            rows = labels.codes == code
            raise DataError(
                f"Column {column!r} holds {level!r} in {table.rows_called(rows)}, which is not one "
                f"of its levels.{suggest(level, values)}",
                table.row_numbers[rows],
            )
    return np.array([*map(values.__getitem__, labels.levels), math.nan])[labels.codes]
