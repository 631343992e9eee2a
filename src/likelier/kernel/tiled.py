"""Run a plan with NumPy, one tile at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likelier.algebra import array_function
from likelier.arrays import Floats, Ints
from likelier.kernel.assembly import Part, add_bilinear, add_linear, on_tile, predict
from likelier.kernel.identity import Variant
from likelier.kernel.tiles import TILE, Tile, tiles
from likelier.kernel.totals import parts, plain_slots
from likelier.model.rows import Rows


class TiledRunner:
    def __init__(self, variant: Variant, rows: Rows, columns: list[Any], size: int) -> None:
        plan = self._plan = variant.plan
        self._rows, self._columns = rows, columns
        self._function = array_function(plan.outputs, plan.inputs, variant.absorbing)
        self._slots, shares = plain_slots(plan, size)
        self._shares = shares[:, None]
        self._designed = [k for k in range(len(plan.by)) if k not in plan.summed]
        self._order = [*plan.summed, *self._designed]

    def add_to(self, totals: Floats, x: Floats, groups: Ints, hoisted: list[Any]) -> None:
        rows = self._rows
        if rows.n_groups == 1 and 0 < len(x) * (count := len(rows)) <= TILE:
            self._run(Tile(slice(None), len(x), 0, count, count), totals, x, hoisted)
            return
        for tile in tiles(rows.offsets, groups):
            part = np.zeros((tile.n_problems, totals.shape[1]))
            self._run(tile, part, x[tile.problems], [values[tile.problems] for values in hoisted])
            totals[tile.problems] += part

    def _run(self, tile: Tile, totals: Floats, x: Floats, hoisted: list[Any]) -> None:
        plan, rows, index = self._plan, self._rows, tile.index()
        designs = {name: on_tile(rows.designs[name], index) for name in plan.predictors}
        predictors = [predict(design, x, tile.width) for design in designs.values()]
        found = self._function(*hoisted, *[c[index] for c in self._columns], *predictors)
        outputs = np.empty((len(found), tile.n_problems, tile.width))
        for row, k in enumerate(self._order):
            outputs[row] = found[k]
        if rows.weight is not None:
            outputs *= rows.weight[index]
        if (padding := tile.padding()) is not None:
            np.copyto(outputs, 0.0, where=padding)
        totals.T[self._slots] += np.add.reduce(outputs[: len(self._slots)], 2) * self._shares
        if not self._designed:
            return
        _, gradient, half = parts(totals, x.shape[1])
        for k, values in zip(self._designed, outputs[len(self._slots) :], strict=True):
            by: list[Sequence[Part]] = [designs.get(name, (name.position,)) for name in plan.by[k]]
            if len(by) == 1:
                add_linear(gradient, by[0], values)
            else:
                add_bilinear(half, by[0], by[1], values)
