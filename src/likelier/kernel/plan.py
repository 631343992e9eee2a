"""Differentiate a row expression, and sort its work by how often each part must be done."""

import functools
from collections.abc import Iterable

from likelier.algebra import (
    Expr,
    Role,
    Symbol,
    derivatives,
    differentiate,
    fn,
    substitute,
    symbol,
    symbols_of,
    walk,
)
from likelier.records import dataclass

_CHEAP = (fn.add, fn.subtract, fn.multiply, fn.divide, fn.negative, fn.times, fn.where, fn.same)


@dataclass(frozen=True, eq=False)
class Plan:
    """The outputs that are not always 0, in terms of values computed less often than they are."""

    outputs: tuple[Expr, ...]
    by: tuple[tuple[Symbol, ...], ...]
    """For each output, the symbols it is a derivative in: none for the value, then one or two."""
    per_problem: tuple[Expr, ...]
    """Parts that depend on the point alone. The outputs call them p0, p1, ..."""
    per_row: tuple[Expr, ...]
    """Parts that depend on the data alone. The outputs call them r0, r1, ..."""
    predictors: tuple[Symbol, ...]

    @functools.cached_property
    def inputs(self) -> tuple[Expr, ...]:
        names = [f"p{k}" for k in range(len(self.per_problem))]
        names += [f"r{k}" for k in range(len(self.per_row))]
        return tuple(map(symbol, [*names, *self.predictors]))

    @functools.cached_property
    def point_symbols(self) -> tuple[Expr, ...]:
        names = symbols_of(self.per_problem)
        return tuple(map(symbol, sorted(names)))

    @functools.cached_property
    def summed(self) -> tuple[int, ...]:
        """The outputs that involve no predictor's design, and so are plain sums over rows."""
        return tuple(k for k, by in enumerate(self.by) if not any(n.role.has_design for n in by))

    @functools.cached_property
    def cost(self) -> int:
        return cost(operations(self.outputs)) + 2 * len(self.outputs)


def needs(node: Expr) -> tuple[Expr, ...]:
    """What must be computed before a node."""
    if node.function is not None and node.function.bundle is not None:
        return (node.function.bundle(*node.args),)
    return node.args[:1] if node.function is fn.same else node.args


def operations(outputs: Iterable[Expr]) -> list[Expr]:
    return [node for node in walk(outputs, below=needs) if node.function]


def is_truth(node: Expr) -> bool:
    return node.function is not None and node.function.condition


def is_arithmetic(node: Expr) -> bool:
    return node.function is None or node.function in _CHEAP or is_truth(node)


def is_exact(expr: Expr) -> bool:
    """Whether an expression is all arithmetic, so that it may have no rounding error at all."""
    return all(map(is_arithmetic, walk([expr])))


def cost(nodes: Iterable[Expr]) -> int:
    """Roughly how many additions these operations are worth."""

    def own(node: Expr) -> int:
        if is_arithmetic(node) or node.function is None or node.function.bundle:
            return 1
        return 100 if node.function.width else 12

    return sum(map(own, nodes))


def of_point(expr: Expr) -> bool:
    return all(name.role.is_per_problem for name in expr.symbols)


def data_in(expr: Expr) -> frozenset[Symbol]:
    """The columns and predictors that an expression reads."""
    return frozenset(name for name in expr.symbols if not name.role.is_per_problem)


def of_data(expr: Expr) -> bool:
    return all(name.role is Role.DATA for name in expr.symbols)


@functools.lru_cache(maxsize=512)
def plan(
    expr: Expr, order: int, squares: bool = False, by: frozenset[Symbol] | None = None
) -> Plan:
    """The plan for derivatives up to `order`, in the symbols `by` or in all that are estimated.

    With `squares`, the expression is a residual. The outputs are then those of minus half its
    square, with the Gauss-Newton curvature.
    """
    names = expr.symbols if by is None else expr.symbols & by
    variables = [symbol(name) for name in sorted(names) if order and name.role.is_estimated]
    if order < 2 or squares:
        gradient = [differentiate([expr], variable)[0] for variable in variables]
        pairs = [(i, j) for j in range(len(variables)) for i in range(j + 1)] if order == 2 else []
        hessian = {(i, j): -(gradient[i] * gradient[j]) for i, j in pairs}
    else:
        gradient, hessian = derivatives(expr, variables)
    if squares:
        expr, gradient = -0.5 * (expr * expr), [-(expr * slope) for slope in gradient]
    found: dict[tuple[Symbol, ...], Expr] = {(): expr}
    found |= {(v.name,): slope for v, slope in zip(variables, gradient, strict=True)}
    found |= {(variables[i].name, variables[j].name): h for (i, j), h in hessian.items()}
    found = {key: output for key, output in found.items() if not key or output is not fn.ZERO}

    def is_hoisted(node: Expr) -> bool:
        return of_point(node) or of_data(node)

    def needed(node: Expr) -> tuple[Expr, ...]:
        return node.args[:1] if node.function is fn.same else node.args

    nodes = [node for node in walk(found.values(), is_hoisted, needed) if not node.is_constant]
    per_problem = tuple(filter(of_point, nodes))
    per_row = tuple(filter(of_data, nodes))
    hoisted = {node: symbol(f"p{k}") for k, node in enumerate(per_problem)}
    hoisted |= {node: symbol(f"r{k}") for k, node in enumerate(per_row)}
    outputs = tuple(substitute(list(found.values()), hoisted))
    predictors = tuple(sorted(name for name in expr.symbols if name.role.has_design))
    return Plan(outputs, tuple(found), per_problem, per_row, predictors)
