"""Cut a batch into tasks and run the compiled code on them."""

from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.kernel.compiled.driver import driver
from likelier.kernel.compiled.rowloop import STRIP, row_loop
from likelier.kernel.compiled.wiring import Wiring
from likelier.kernel.identity import Variant
from likelier.kernel.threads import share_out
from likelier.model.rows import Rows, offsets_of

_SHORTEST_CHUNK = 4096
_MOST_CHUNKS = 128
_OPERATIONS_PER_JOB = 2_000_000
"""About half a millisecond, which repays handing the job to another thread."""


class CompiledRunner:
    def __init__(self, variant: Variant, rows: Rows, columns: list[Any], size: int) -> None:
        self._drive = driver()
        self._row_loop = row_loop(variant).address
        self._wiring = Wiring(variant.plan, rows, columns, size)
        offsets = rows.offsets.astype(np.int64, copy=False)
        self._first, self._end = offsets[:-1], offsets[1:]
        self._longest = int(rows.counts.max())
        self._cost = variant.cost_per_row(rows)

    def add_to(self, totals: Floats, x: Floats, groups: Ints, hoisted: list[Any]) -> None:
        shared = np.empty((len(x), len(hoisted)))
        for k, values in enumerate(hoisted):
            shared[:, k : k + 1] = values
        x = np.ascontiguousarray(x, float)
        first, end = self._first[groups], self._end[groups]
        # Each chunk has totals of its own, which must stay small beside its rows.
        shortest = max(_SHORTEST_CHUNK, 4 * totals.shape[1])
        if self._longest <= shortest or (end - first).max() <= shortest:
            self._run(np.arange(len(x), dtype=np.int64), first, end, x, shared, totals)
            return
        tasks, starts = _chunks(first, end, shortest)
        # Problems that share rows take them in turn, while they are in the cache.
        order = np.argsort(tasks[1], kind="stable")
        problems, first, end = (each[order] for each in tasks)
        parts = np.zeros((len(order), totals.shape[1]))
        self._run(problems, first, end, x, shared, parts)
        totals += np.add.reduceat(parts[np.argsort(order)], starts)

    def _run(
        self, problems: Ints, first: Ints, end: Ints, x: Floats, shared: Floats, totals: Floats
    ) -> None:
        def job(part: slice) -> None:
            tasks, room = (problems[part], first[part], end[part]), np.empty(self._wiring.room)
            self._drive(self._row_loop, *self._wiring.tables, *tasks, x, shared, totals[part], room)

        if len(problems) * self._longest * self._cost < _OPERATIONS_PER_JOB:
            job(slice(None))
        else:
            done = np.cumsum(end - first)
            share_out(job, done, int(done[-1] * self._cost // _OPERATIONS_PER_JOB))


def _chunks(first: Ints, end: Ints, shortest: int) -> tuple[tuple[Ints, Ints, Ints], Ints]:
    """The tasks, and each problem's first. A group is cut the same way whatever else is asked."""
    length = np.maximum(shortest, (end - first) // _MOST_CHUNKS) // STRIP * STRIP
    counts = np.maximum(-((first - end) // length), 1)
    starts = offsets_of(counts)[:-1]
    problem = np.repeat(np.arange(len(first), dtype=np.int64), counts)
    begin = first[problem] + (np.arange(len(problem)) - starts[problem]) * length[problem]
    return (problem, begin, np.minimum(begin + length[problem], end[problem])), starts
