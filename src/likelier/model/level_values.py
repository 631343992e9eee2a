"""An expression that differs from row to row only through indexed parameters."""

from collections.abc import Mapping, Sequence

from likelier.algebra import Expr, substitute, symbol
from likelier.errors import ModelError
from likelier.model.coordinates import MAX_PARAMETERS
from likelier.model.encoding import LevelEncoder
from likelier.model.predictors import Predictor
from likelier.model.rows import coordinate
from likelier.records import dataclass

Cell = dict[str, str]
"""A level for each of some columns."""


@dataclass(frozen=True)
class LevelValues:
    expr: Expr
    indexes: dict[str, tuple[tuple[str, ...], dict[tuple[str, ...], int]]]
    """For each indexed parameter's symbol: its columns, and the coordinate for their levels."""

    @classmethod
    def of(cls, expr: Expr, predictors: Mapping[str, Predictor]) -> "LevelValues | None":
        varying, found = {name for name in expr.symbols if not name.role.is_parameter}, {}
        if not varying or not varying <= predictors.keys():
            return None
        for name, predictor in predictors.items():
            if name in varying and isinstance(encoder := predictor.encoder, LevelEncoder):
                places = dict(zip(encoder.combinations, predictor.index.tolist(), strict=True))
                found[name] = encoder.columns, places
        return cls(expr, found)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(c for columns, _ in self.indexes.values() for c in columns))

    def label(self, cell: Cell) -> str:
        return ", ".join(cell[column] for column in self.columns)

    def at(self, cell: Cell) -> Expr:
        values = {
            symbol(name): coordinate(places[tuple(cell[column] for column in columns)])
            for name, (columns, places) in self.indexes.items()
        }
        return substitute([self.expr], values)[0]

    @staticmethod
    def cells_of(several: Sequence["LevelValues"]) -> list[Cell]:
        """The combinations of levels at which all of them have values."""
        cells: list[Cell] = [{}]
        for columns, places in (own for each in several for own in each.indexes.values()):
            shared = [column for column in columns if column in cells[0]]
            matches: dict[tuple[str, ...], list[Cell]] = {}
            for own in (dict(zip(columns, levels, strict=True)) for levels in places):
                matches.setdefault(tuple(map(own.__getitem__, shared)), []).append(own)
            cells = [c | own for c in cells for own in matches[tuple(map(c.__getitem__, shared))]]
            if len(cells) > MAX_PARAMETERS:
                raise ModelError(
                    f"This has a value for {len(cells):,} or more combinations of levels, and the "
                    f"limit is {MAX_PARAMETERS:,}."
                )
        return cells
