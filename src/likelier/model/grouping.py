"""Split a table into groups, and bind those that can share coordinates as one batch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from likelier.arrays import Ints, Mask, combinations
from likelier.data import Labels, Stack, Table
from likelier.errors import DataError, ModelError
from likelier.model.binding import bind_rows, bind_several, complete_rows, counted_rows
from likelier.model.bound import Model
from likelier.model.call import ModelCall
from likelier.model.lags import lagged
from likelier.model.learning import learns
from likelier.model.rows import Dense, Rows
from likelier.model.specification import Specification
from likelier.model.stated_errors import uneven_groups
from likelier.records import dataclass

MAX_COMPLETED_GROUPS = 1_000_000
_ROWS_AT_ONCE = 400_000
_GROUPS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Groups:
    keys: list[Labels]
    """For each `by` column, the level of each group. Groups are in the order of their levels."""
    of_row: Ints
    """The group of each row, or -1 where a `by` column is empty."""

    def __len__(self) -> int:
        return len(self.keys[0].codes)

    @classmethod
    def of(cls, table: Table, by: Sequence[str], complete: bool) -> "Groups":
        columns = [table.labels(name) for name in by]
        keyed = np.flatnonzero(np.all([column.codes >= 0 for column in columns], axis=0))
        sizes = [len(column.levels) for column in columns]
        of_row = np.full(len(table), -1, dtype=np.intp)
        if complete:
            check_completed(count := math.prod(sizes))
            of_row[keyed] = np.ravel_multi_index([c.codes[keyed] for c in columns], sizes)
            codes = list(np.unravel_index(np.arange(count), sizes))
        else:
            of_row[keyed], first = combinations([column.codes[keyed] for column in columns])
            codes = [column.codes[keyed[first]] for column in columns]
        return cls(
            [Labels(k, c.levels, c.values) for k, c in zip(codes, columns, strict=True)], of_row
        )


def check_completed(count: int) -> None:
    if count > MAX_COMPLETED_GROUPS:
        raise ModelError(
            f"Every combination would make {count:,} groups, and the limit is "
            f"{MAX_COMPLETED_GROUPS:,}."
        )


@dataclass(frozen=True)
class Batch:
    groups: Ints
    model: Model | DataError
    """A model of these groups, or why the one group cannot have one."""


class Binder:
    def __init__(self, call: ModelCall, table: Table, groups: Groups) -> None:
        self._call, self._of_row = call, groups.of_row
        self.specification: Specification = call.specify(table)
        self._table = lagged(table, self.specification.lags, groups.of_row)
        self._refused: list[Batch] = []
        used = self._usable_rows()
        refused = np.isin(groups.of_row, [batch.groups[0] for batch in self._refused])
        self.n_placed = len(used) + int(np.count_nonzero(refused))
        """How many rows were not left out."""
        self._order = used[np.argsort(groups.of_row[used], kind="stable")]
        self._rows = Rows(np.searchsorted(groups.of_row[self._order], np.arange(len(groups) + 1)))

    def _groups_of(self, error: DataError) -> Ints:
        if not error.rows:
            raise error
        return np.unique(self._of_row[np.searchsorted(self._table.row_numbers, error.rows)])

    def _usable_rows(self) -> Ints:
        """Without the groups that hold something other than a number where one is needed."""
        kept = np.flatnonzero(self._of_row >= 0)
        while True:
            try:
                return kept[self._counted(kept)]
            except DataError as error:
                bad = np.isin(self._of_row[kept], self._groups_of(error))
                faulty = kept[bad][np.argsort(self._of_row[kept[bad]], kind="stable")]
                for own in np.split(faulty, np.flatnonzero(np.diff(self._of_row[faulty])) + 1):
                    try:
                        self._counted(own)
                    except DataError as its_error:
                        self._refused.append(Batch(self._of_row[own[:1]], its_error))
                kept = kept[~bad]

    def _counted(self, rows: Ints) -> Mask:
        table = self._table if len(rows) == len(self._table) else self._table.take(rows)
        return counted_rows(self._call, table, complete_rows(self._call, self.specification, table))

    def batches(self) -> Iterator[Batch]:
        """Every group that has rows, once."""
        yield from self._refused
        for alike in self._alike():
            cost = self._rows.counts[alike] / _ROWS_AT_ONCE + 1 / _GROUPS_AT_ONCE
            for part in np.split(alike, np.flatnonzero(np.diff(np.floor(np.cumsum(cost) / 2))) + 1):
                yield from self._bound(part)

    def _alike(self) -> list[Ints]:
        """Groups have the same parameters if they have the same levels, and nothing is learnt."""
        present = np.flatnonzero(self._rows.counts)
        if learns(self.specification):
            return list(present[:, None])
        if not len(present) or not (factors := self.specification.factor_columns):
            return [present] if len(present) else []
        table, group = self._table.take(self._order), self._rows.group
        cells = combinations([table.labels(name).codes for name in factors])[0]
        first = combinations([group, cells])[1]
        found: dict[bytes, list[int]] = {}
        for k, own in zip(
            present, np.split(cells[first], np.flatnonzero(np.diff(group[first])) + 1), strict=True
        ):
            found.setdefault(own.tobytes(), []).append(int(k))
        return [np.array(groups) for groups in found.values()]

    def _bound(self, groups: Ints) -> Iterator[Batch]:
        if not len(groups):
            return
        index, offsets = self._rows.rows_of(groups)
        try:
            model = bind_rows(
                self._call, self.specification, self._table.take(self._order[index]), offsets
            )
        except DataError as error:
            if len(groups) == 1:
                yield Batch(groups, error)
                return
            apart = np.isin(groups, self._groups_of(error))
        else:
            if len(groups) == 1 or not (apart := _poorly_scaled(model)).any():
                yield Batch(groups, model)
                return
        for alone in groups[apart, None]:
            yield from self._bound(alone)
        yield from self._bound(groups[~apart])


class StackBinder:
    """Each group is bound on its own. A table that has none of the `by` columns is in them all."""

    def __init__(self, call: ModelCall, stack: Stack, groups: Groups, by: Sequence[str]) -> None:
        self._call, self._stack, self._groups = call, stack, groups
        self.specification = call.specify(stack)
        self._shared = [not any(map(table.find, by)) for table in stack.parts]
        for table, shared in zip(stack.parts, self._shared, strict=True):
            for name in () if shared else by:
                table.require(name)
        self._used = np.zeros(len(stack), bool)

    @property
    def n_placed(self) -> int:
        """How many rows were not left out, once all the groups are bound."""
        return int(np.count_nonzero(self._used))

    def batches(self) -> Iterator[Batch]:
        stack, of_row = self._stack, self._groups.of_row
        shared = np.array(self._shared)[stack.part_of_row]
        for group in np.unique(of_row[of_row >= 0]).tolist():
            own = shared | (of_row == group)
            tables = [t.take(own[stack.part_of_row == k]) for k, t in enumerate(stack.parts)]
            try:
                model, used = bind_several(self._call, self.specification, Stack.of(tables), False)
            except DataError as error:
                self._used |= own
                yield Batch(np.array([group]), error)
            else:
                self._used[np.flatnonzero(own)[used]] = True
                yield Batch(np.array([group]), model)


def _poorly_scaled(model: Model) -> Mask:
    """The groups in which a design that is orthogonal over all the rows is nearly singular.

    So it may be, in effect, where a group's rows differ vastly in precision.
    """
    rows = model.rows
    if not model.layout.rotations:
        return np.zeros(rows.n_groups, bool)
    found = uneven_groups(model.layout.specification, rows)
    for name in model.layout.rotations:
        dense = rows.designs[name][0]
        assert isinstance(dense, Dense)
        matrix = dense.matrix[dense.matrix.any(axis=1)]
        if len(matrix) > 1:
            sums = [np.add.reduceat(row * matrix, rows.offsets[:-1], axis=1) for row in matrix]
            gram = np.transpose(sums, (2, 0, 1)) / rows.counts[:, None, None]
            found |= (np.linalg.eigvalsh(gram)[:, 0] < 1e-5) & (rows.counts >= len(matrix))
    return found
