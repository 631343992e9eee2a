"""Linear predictors: their designs, and the rotation that makes their columns orthogonal."""

from collections.abc import Collection, Sequence

import numpy as np

from likelier.algebra import Expr, differentiate, fn, substitute, walk
from likelier.arrays import Floats, Ints, Mask
from likelier.model.encoding import Columns, LevelEncoder, Source, TermEncoder
from likelier.model.rows import Dense, Design, Sparse
from likelier.records import dataclass

MAX_DENSE_LEVELS = 24
_SAMPLE = 2000
_CHUNK = 8192
_SPANNED = 1e-13
"""With no more than this share of its length left, a column is spanned by the others."""
_CANCELLED = 1e-14
"""Likewise, as a share of the lengths of all that was taken from it, which may be far greater."""


@dataclass(frozen=True)
class Predictor:
    index: Ints
    """The coordinate of each coefficient."""
    encoder: LevelEncoder | TermEncoder | tuple[Expr, ...]
    """For a sum written out by hand, what multiplies each coefficient."""
    less: int | None = None
    """A parameter that is taken from the sum, so that it can be centred with no intercept."""

    def raw_design(self, source: Source, columns: list[Columns] | None = None) -> Design:
        """The design in the user's coefficients."""
        if isinstance(self.encoder, LevelEncoder):
            codes = self.index[self.encoder.encode(source)]
            return (Sparse(codes, np.broadcast_to(1.0, len(codes))),)
        if not isinstance(self.encoder, TermEncoder):
            return (Dense(self.index, np.stack([source.value(e) for e in self.encoder])),)
        dense, sparse = [], []
        for part in columns or self.encoder.encode(source):
            index = self.index[part.positions]
            if part.codes is None or len(index) <= MAX_DENSE_LEVELS:
                dense.append(part)
            else:
                sparse.append(Sparse(index[part.codes], np.where(part.codes < 0, 0, part.values)))
        every = np.append(self.index, [] if self.less is None else self.less).astype(np.intp)
        if self.less is not None:
            dense.append(Columns([""], np.array([-1]), None, np.full(len(source.table), -1.0)))
        if not dense:
            return tuple(sparse)
        index = every[np.concatenate([part.positions for part in dense])]
        matrix = np.empty((len(index), len(source.table)))
        sources = [(part, k) for part in dense for k in range(len(part.labels))]
        for row, (part, k) in zip(matrix, sources, strict=True):
            row[:] = part.values if part.codes is None else part.values * (part.codes == k)
        return (Dense(index, matrix), *sparse)


@dataclass(frozen=True)
class Rotation:
    """A change of a dense design's coefficients: coordinates = `forward @ coefficients`."""

    forward: Floats
    lead: int
    """The column removed from the others first. When it is constant, this centres them exactly."""
    rest: Floats
    """What is then applied."""
    redundant: Mask
    """The columns that the others span. Only in new rows can they be more than rounding error."""
    rounding: Floats

    @classmethod
    def learn(cls, matrix: Floats, movable: Mask, precision: Floats | None = None) -> "Rotation":
        """Only `movable` coefficients are mixed. The others keep coordinates of their own.

        With each row's `precision`, the columns become orthogonal in the inner product it weights.
        """
        stride = max(matrix.shape[1] // _SAMPLE, 1) if precision is None else 1
        rotation = cls._gram_schmidt(matrix[:, ::stride], movable, precision)
        # A rare level can be missing from the sample without being redundant.
        if stride > 1 and rotation.redundant.any():
            return cls._gram_schmidt(matrix, movable, precision)
        return rotation

    @classmethod
    def _gram_schmidt(cls, matrix: Floats, movable: Mask, precision: Floats | None) -> "Rotation":
        size, n = matrix.shape
        varies = (matrix != matrix[:, :1]).any(axis=1) | (matrix[:, 0] == 0)
        order = np.lexsort((varies, ~movable))
        work, forward = matrix.copy(), np.eye(size)
        raw = np.sqrt(np.einsum("ij,ij->i", work, work) / n)
        redundant, combination = np.zeros(size, bool), np.eye(size)

        def rounding(k: int | slice) -> Floats:
            taken = np.abs(combination[k]) @ raw
            return np.asarray(np.maximum(_SPANNED * raw[k], _CANCELLED * taken))

        for position, k in enumerate(order[: movable.sum()]):
            length = np.sqrt(work[k] @ work[k] / n) if varies[k] else work[k, 0]
            if abs(length) <= rounding(k):
                redundant[k], forward[k, k] = True, matrix[k].std() * varies[k] or raw[k] or 1.0
                continue
            work[k] /= length
            combination[k] /= length
            forward[k, k] = length
            later = order[position + 1 :]
            weighted = work[k] if precision is None else work[k] * precision
            square = n if precision is None else work[k] @ weighted
            for _ in range(2):
                shares = work[later] @ weighted / square
                work[later] -= shares[:, None] * work[k]
                forward[k, later] += shares
            combination[later] -= forward[k, later, None] * combination[k]
        noise = rounding(slice(None))
        redundant |= ~movable & (np.sqrt(np.einsum("ij,ij->i", work, work) / n) <= noise)
        lead = int(order[0])
        others = forward.copy()
        others[lead, np.arange(size) != lead] = 0
        return cls(
            forward, lead, _invert(others).T, redundant, 100 * noise / np.abs(np.diag(forward))
        )

    @property
    def backward(self) -> Floats:
        return _invert(self.forward)

    def apply(self, matrix: Floats) -> None:
        """Rotate a design in place."""
        shares = self.forward[self.lead] / self.forward[self.lead, self.lead]
        shares[self.lead] = 0
        # OpenBLAS shares a product of more terms among threads, which stall on a busy machine.
        width = 2**18 // self.rest.size
        width = min(width, _CHUNK) if width >= 256 else _CHUNK
        for start in range(0, matrix.shape[1], width):
            chunk = matrix[:, start : start + width]
            chunk[:] = self.rest @ (chunk - shares[:, None] * chunk[self.lead])
            chunk[self.redundant] *= (
                np.abs(chunk[self.redundant]) > self.rounding[self.redundant, None]
            )


def _invert(matrix: Floats) -> Floats:
    """The inverse of a permuted triangle, by substitution, which keeps its zeros exact."""
    diagonal = np.diag(matrix)
    above = np.eye(len(matrix)) - matrix / diagonal[:, None]
    inverse = np.diag(1 / diagonal)
    pending = np.ones(len(matrix), bool)
    while pending.any():
        ready = pending & ~above[:, pending].any(axis=1)
        inverse[ready] += above[ready] @ inverse
        pending &= ~ready
    return inverse


@dataclass(frozen=True)
class WrittenSum:
    """A linear predictor written out by hand, such as `a + b*year`."""

    node: Expr
    coefficients: list[Expr]
    slopes: tuple[Expr, ...]
    offset: Expr
    private: list[bool]
    """Whether each coefficient occurs in this sum alone."""


def written_sums(
    roots: Sequence[Expr], scalars: Sequence[Expr], data: Collection[str]
) -> list[WrittenSum]:
    """The largest parts of `roots` that are linear in two or more of `scalars` and involve data."""
    degree: dict[Expr, int] = {}
    for node in walk(roots):
        degrees = [degree[arg] for arg in node.args]
        if all(name in data for name in node.symbols):
            degree[node] = 0
        elif node.function in (fn.add, fn.subtract, fn.negative):
            degree[node] = max(degrees)
        elif node.function is fn.multiply or (node.function is fn.divide and not degrees[1]):
            degree[node] = sum(degrees)
        else:
            degree[node] = 1 if node in scalars else 2
    found = []
    for node in walk(roots, lambda node: degree[node] < 2):
        coefficients = [scalar for scalar in scalars if scalar.name in node.symbols]
        if degree[node] == 1 and 2 <= len(coefficients) < len(node.symbols):
            elsewhere = set(walk(roots, {node}.__contains__))
            private = [coefficient not in elsewhere for coefficient in coefficients]
            slopes = tuple(differentiate([node], c)[0] for c in coefficients)
            (offset,) = substitute([node], dict.fromkeys(coefficients, 0.0))
            if any(private):
                found.append(WrittenSum(node, coefficients, slopes, offset, private))
    return found
