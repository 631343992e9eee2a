"""Vectors of rows in LLVM. Arithmetic on them writes instructions, and mimics NumPy's."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir

LANES = 8
"""The same on every processor, which fixes the order of sums. LLVM splits what is too wide."""

BIT, BYTE, INT32, INT64 = map(ir.IntType, (1, 8, 32, 64))
FLOAT = ir.DoubleType()
FLOATS, INTEGERS, BYTES, MASK = (ir.VectorType(t, LANES) for t in (FLOAT, INT64, BYTE, BIT))
_SUFFIXES = {FLOATS: f"v{LANES}f64", BYTES: f"v{LANES}i8"}

decide: ContextVar[Callable[[Lanes], bool]] = ContextVar("decide")
"""Answers `if` while a function with branches is traced."""


def integers(value: int) -> Any:
    return ir.Constant(INTEGERS, [value] * LANES)


def _binary(instruction: str, swapped: bool = False) -> Callable[[Lanes, Any], Lanes]:
    def apply(self: Lanes, other: Any) -> Lanes:
        operands = (self.floats, self.like(other).floats)[:: -1 if swapped else 1]
        return self.like(getattr(self.builder, instruction)(*operands))

    return apply


def _comparison(operator: str) -> Callable[[Lanes, Any], Lanes]:
    def apply(self: Lanes, other: Any) -> Lanes:
        compare = self.builder.fcmp_unordered if operator == "!=" else self.builder.fcmp_ordered
        return self.like(compare(operator, self.floats, self.like(other).floats))

    return apply


class Lanes:
    """A number, or a truth value, for each of `LANES` rows."""

    ufuncs: ClassVar[dict[Any, Callable[..., Lanes]]] = {}
    """The NumPy functions that have a form on vectors."""

    def __init__(self, builder: Any, value: Any) -> None:
        if not isinstance(value, ir.Value):
            value = ir.Constant(FLOATS, [float(value)] * LANES)
        self.builder, self.value = builder, value

    def like(self, value: Any) -> Lanes:
        return value if isinstance(value, Lanes) else Lanes(self.builder, value)

    @property
    def floats(self) -> Any:
        return self.builder.uitofp(self.value, FLOATS) if self.value.type == MASK else self.value

    @property
    def mask(self) -> Any:
        return self.value if self.value.type == MASK else (self != 0).value

    __add__, __radd__ = _binary("fadd"), _binary("fadd", swapped=True)
    __sub__, __rsub__ = _binary("fsub"), _binary("fsub", swapped=True)
    __mul__, __rmul__ = _binary("fmul"), _binary("fmul", swapped=True)
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", swapped=True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))

    def __eq__(self, other: Any) -> Lanes:  # type: ignore[override]
        return _comparison("==")(self, other)

    def __ne__(self, other: Any) -> Lanes:  # type: ignore[override]
        return _comparison("!=")(self, other)

    def __neg__(self) -> Lanes:
        return self.like(self.builder.fneg(self.floats))

    def __abs__(self) -> Lanes:
        return self.call("fabs")

    def __and__(self, other: Any) -> Lanes:
        return self.like(self.builder.and_(self.mask, self.like(other).mask))

    def __or__(self, other: Any) -> Lanes:
        return self.like(self.builder.or_(self.mask, self.like(other).mask))

    def __invert__(self) -> Lanes:
        return self.like(self.builder.xor(self.mask, ir.Constant(MASK, [1] * LANES)))

    def __pow__(self, exponent: Any) -> Lanes:
        if isinstance(exponent, Lanes) or exponent not in range(1, 17):
            raise TypeError("Only small whole powers have a form on vectors.")
        if exponent == 1:
            return self
        root: Lanes = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __bool__(self) -> bool:
        return decide.get()(self)

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("A vector is not an array.")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc is np.power:
            return self.like(operands[0]) ** operands[1]
        if ufunc not in self.ufuncs:
            return NotImplemented
        return self.ufuncs[ufunc](*map(self.like, operands))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            return self.like(args[0]).pick(*args[1:])
        return self.like(0) if function is np.zeros_like else NotImplemented

    def pick(self, chosen: Any, otherwise: Any) -> Lanes:
        a, b = self.like(chosen).floats, self.like(otherwise).floats
        return self.like(self.builder.select(self.mask, a, b))

    def call(self, name: str, *others: Any) -> Lanes:
        """One of LLVM's own functions of floats."""
        args = [self.floats, *(self.like(other).floats for other in others)]
        return self.like(_builtin(self.builder, f"llvm.{name}.{_SUFFIXES[FLOATS]}", FLOATS, args))

    def times_plus(self, factor: Any, term: Any) -> Lanes:
        """self*factor + term, with one rounding where the processor can."""
        return self.call("fmuladd", factor, term)

    def any(self) -> Any:
        bits = self.builder.bitcast(self.mask, ir.IntType(LANES))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def sum(self) -> Any:
        """The lanes added pairwise, as one float."""
        total, width = self.floats, LANES
        while width := width // 2:
            low, high = (_shuffled(self.builder, total, range(k, k + width)) for k in (0, width))
            total = self.builder.fadd(low, high)
        return self.builder.extract_element(total, INT32(0))


def _builtin(builder: Any, name: str, result: Any, args: Sequence[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    declared = next((each for each in builder.module.functions if each.name == name), None)
    return builder.call(declared or ir.Function(builder.module, kind, name), args)


def call(builder: Any, address: Any, args: Sequence[Any]) -> None:
    """Call the C function at an address. It returns nothing."""
    kind = ir.FunctionType(ir.VoidType(), [arg.type for arg in args])
    builder.call(builder.inttoptr(address, kind.as_pointer()), args)


def variables(builder: Any, count: int) -> list[Any]:
    """Pointers to room for some vectors, end to end on the stack."""
    with builder.goto_entry_block():
        first = builder.alloca(FLOATS, count)
    return [builder.gep(first, [INT32(k)]) for k in range(count)]


def _shuffled(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    positions = ir.Constant(ir.VectorType(INT32, len(order)), list(order))
    return builder.shuffle_vector(vector, vector, positions)


def spread(builder: Any, scalar: Any) -> Any:
    """A vector with one value in every lane."""
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return _shuffled(builder, builder.insert_element(blank, scalar, INT32(0)), [0] * LANES)


def element(builder: Any, address: Any, index: Any, kind: Any = FLOAT) -> Any:
    """A pointer into the array that starts at an address."""
    index = INT64(index) if isinstance(index, int) else index
    return builder.gep(builder.inttoptr(address, kind.as_pointer()), [index])


class Sum:
    """A running total in each lane."""

    def __init__(self, builder: Any) -> None:
        self.builder, (self.slot,) = builder, variables(builder, 1)
        self.lanes = Lanes(builder, 0)

    @property
    def lanes(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.slot))

    @lanes.setter
    def lanes(self, total: Lanes) -> None:
        self.builder.store(total.floats, self.slot)


class Step:
    """One vector's worth of the rows of a loop."""

    def __init__(self, builder: Any, row: Any, count: Any) -> None:
        self.builder, self.row = builder, row
        left = spread(builder, builder.sub(count, row))
        places = ir.Constant(INTEGERS, list(range(LANES)))
        self.live = Lanes(builder, builder.icmp_signed("<", places, left))
        """The lanes that hold a row. The last step may have fewer than all."""

    def load(self, address: Any, truths: bool = False) -> Lanes:
        """These rows of an array, with 0 in the lanes past its end."""
        kind = BYTES if truths else FLOATS
        blank = ir.Constant(kind, None)
        args = [self._pointer(address, kind), INT32(1), self.live.mask, blank]
        found = _builtin(self.builder, f"llvm.masked.load.{_SUFFIXES[kind]}.p0", kind, args)
        return self.live.like(self.builder.icmp_unsigned("!=", found, blank) if truths else found)

    def store(self, address: Any, values: Lanes) -> None:
        """Write every lane, so the array must have room for a whole last vector."""
        self.builder.store(values.floats, self._pointer(address, FLOATS), align=8)

    def _pointer(self, address: Any, kind: Any) -> Any:
        start = element(self.builder, address, self.row, kind.element)
        return self.builder.bitcast(start, kind.as_pointer())


@contextmanager
def steps(builder: Any, count: Any) -> Iterator[Step]:
    """A loop over `count` rows, of which there is at least one."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    row = builder.phi(INT64)
    row.add_incoming(INT64(0), before)
    yield Step(builder, row, count)
    following = builder.add(row, INT64(LANES))
    row.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, count), body, after)
    builder.position_at_end(after)
