"""The rows of a batch of problems, with the place of each row's latent variables among them all."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from likelier.algebra import Expr, Role, differentiate, evaluate, fn
from likelier.arrays import Floats, Ints, renumbered
from likelier.integration.row_program import program
from likelier.integration.sparsity import Pattern
from likelier.kernel.assembly import Part, add_linear, on_tile, predict
from likelier.model.latent import Latent
from likelier.model.rows import Dense, Rows, Sparse


class RowBatch:
    """The rows of some problems, as point by row. A short problem repeats its last row."""

    def __init__(
        self, rows: Rows, latents: Sequence[Latent], parameters: Sequence[Expr], problems: Ints
    ) -> None:
        """The `latents` of the largest grouping come first."""
        self._rows, self._parameters = rows, parameters
        first, count = rows.offsets[problems, None], rows.counts[problems, None]
        self.shape = len(problems), int(count.max())
        place = np.arange(self.shape[1])
        self.index: Any = first + np.minimum(place, count - 1)
        if (problems == problems[0]).all():
            self.index = slice(int(first[0, 0]), int(first[0, 0] + count[0, 0]))
        self.weight = None if rows.weight is None else rows.weight[self.index]
        if count.min() < self.shape[1]:
            self.weight = (place < count) * (1.0 if self.weight is None else self.weight)
        self.designs = {name: on_tile(design, self.index) for name, design in rows.designs.items()}
        point, levels = np.arange(len(problems))[:, None], {}
        for grouping in (v.grouping for v in latents if v.grouping.key not in levels):
            codes = rows.columns[grouping.key][self.index].astype(np.intp)
            levels[grouping.key] = renumbered((point * (codes.max() + 1) + codes).ravel())[0]
        self.levels = [levels[v.grouping.key] for v in latents]
        leading = sum(v.grouping is latents[0].grouping for v in latents)
        self.pattern = Pattern(self.levels, leading, point.repeat(self.shape[1]))
        self._data: dict[Expr, Any] = {}

    def values_at(self, x: Floats) -> dict[Expr, Any]:
        return {
            p: predict(self.designs[p.name], x, self.shape[1])
            if p.name.role.has_design
            else x[:, p.name.position, None]
            for p in self._parameters
        }

    def by_row(self, u: Floats, names: Sequence[Expr]) -> dict[Expr, Floats]:
        return {v: u[i].reshape(self.shape) for v, i in zip(names, self.pattern.index, strict=True)}

    def run(self, outputs: Sequence[Expr], values: dict[Expr, Any]) -> list[Floats]:
        """Each output in every row, times its weight."""
        steps = program(tuple(outputs), tuple(v for v in values if v.name.role is Role.DATA))
        for expr in (expr for expr in steps.data if expr not in self._data):
            own = {name: self._rows.columns[name][self.index] for name in expr.symbols}
            (self._data[expr],) = evaluate([expr], own)
        found = steps.run(*map(self._data.get, steps.data), *map(values.get, steps.inputs))
        weighted = found if self.weight is None else [each * self.weight for each in found]
        return [np.broadcast_to(each, self.shape) for each in weighted]

    def parts(self, parameter: Expr) -> Sequence[Part]:
        return self.designs.get(parameter.name, (parameter.name.position,))

    def gradient(self, expr: Expr, values: dict[Expr, Any], size: int) -> Floats:
        """Of the sum over the rows, in the coordinates."""
        found = np.zeros((self.shape[0], size))
        used = [p for p in self._parameters if p.name in expr.symbols]
        slopes = self.run([fn.ZERO, *(differentiate([expr], p)[0] for p in used)], values)[1:]
        for parameter, slope in zip(used, slopes, strict=True):
            add_linear(found, self.parts(parameter), slope)
        return found

    def columns(self, parameter: Expr) -> Iterator[tuple[Any, Any]]:
        """The coordinate and the value of each term of a design, in every row."""
        for part in self.parts(parameter):
            if isinstance(part, Dense):
                yield from ((int(i), part.matrix[..., k, :]) for k, i in enumerate(part.index))
            else:
                yield (part.index, part.values) if isinstance(part, Sparse) else (part, 1.0)
