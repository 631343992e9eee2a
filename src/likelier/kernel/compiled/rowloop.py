"""Write the loop that evaluates a plan's outputs over a strip of rows."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from likelier.algebra import Expr, Function, fn
from likelier.kernel.compiled.build import compiled
from likelier.kernel.compiled.calls import lane_by_lane, lane_loop, traced, vector_form
from likelier.kernel.compiled.lanes import INT64, Lanes, Sum, element, spread, steps
from likelier.kernel.identity import Variant, digest
from likelier.kernel.plan import Plan, cost, is_truth, needs, operations

STRIP = 256
"""The most rows in one call: few enough that their predictors and derivatives stay in L1."""
_SIGNATURE = types.void(*[types.int64] * 6)
_WORTH_SKIPPING = 12
"""A cheaper branch is computed for every row, since a wrong prediction would cost more."""

_Branches = tuple[tuple[Expr, bool], ...]


def _enclosing(outputs: Sequence[Expr]) -> dict[Expr, _Branches]:
    """For each operation, the branches of `where` that all its uses lie in, outermost first."""
    uses: dict[Expr, list[_Branches]] = {output: [()] for output in outputs}
    found = {}
    for node in reversed(operations(outputs)):
        levels = itertools.takewhile(lambda level: len(set(level)) == 1, zip(*uses[node]))  # noqa: B905
        found[node] = shared = tuple(level[0] for level in levels)
        for position, arg in enumerate(needs(node)):
            inner = ((node.args[0], position == 1),) if node.function is fn.where else ()
            uses.setdefault(arg, []).append(shared + inner if position else shared)
    return dict(reversed(found.items()))


class _Body:
    """The operations on one vector of rows."""

    def __init__(
        self, plan: Plan, absorbing: bool, inputs: Sequence[Lanes], loops: Mapping[Function, Any]
    ) -> None:
        self.loops = loops
        self.values: dict[Expr, Any] = dict(zip(plan.inputs, inputs, strict=True))
        self.branches = _enclosing(plan.outputs)
        self.absorbing = self.branches.keys() - operations(plan.outputs[:1]) if absorbing else set()

    def outputs(self, outputs: Sequence[Expr], live: Lanes) -> list[Lanes]:
        self._write(list(self.branches), 0, live)
        return [live.like(self._value(output)) for output in outputs]

    def _value(self, node: Expr) -> Any:
        return node.value if node.is_constant else self.values[node]

    def _write(self, nodes: list[Expr], depth: int, needed: Lanes) -> None:
        for branch, run in itertools.groupby(nodes, lambda n: self.branches[n][depth : depth + 1]):
            members = list(run)
            if branch and cost(members) >= _WORTH_SKIPPING:
                test = self.values[branch[0][0]]
                self._write_if_any(members, depth + 1, needed & (test if branch[0][1] else ~test))
            else:
                for node in members:
                    self.values[node] = self._operation(node, needed)

    def _write_if_any(self, nodes: list[Expr], depth: int, needed: Lanes) -> None:
        builder = needed.builder
        before = builder.block
        with builder.if_then(needed.any()):
            self._write(nodes, depth, needed)
            inside = builder.block

        def joined(lanes: Lanes) -> Lanes:
            phi = builder.phi(lanes.value.type)
            phi.add_incoming(lanes.value, inside)
            phi.add_incoming(ir.Constant(phi.type, None), before)
            return lanes.like(phi)

        for node in nodes:
            own = self.values[node]
            self.values[node] = tuple(map(joined, own)) if isinstance(own, tuple) else joined(own)

    def _operation(self, node: Expr, needed: Lanes) -> Any:
        function, args = node.function, [self._value(arg) for arg in needs(node)]
        assert function is not None
        if function is fn.same:
            return needed.like(args[0])
        if function.bundle is not None:
            assert function.infix is not None
            return eval(function.infix.format("bundle"), {"bundle": args[0]})
        if (form := vector_form(node)) is None:
            return lane_by_lane(self.loops[function], function.width, args, needed)
        result = traced(form, args, needed)
        if node in self.absorbing and function in (fn.multiply, fn.divide):
            a, b = map(needed.like, args)
            vanishes = (b == 0) if function is fn.multiply else (abs(b) == math.inf)
            return ((a == 0) | vanishes).pick(0, result)
        return result


@functools.lru_cache(maxsize=512)
def lane_loops(plan: Plan) -> dict[Function, Any]:
    """The compiled forms of the plan's functions that have none on vectors."""
    return {
        node.function: lane_loop(node.function, len(node.args))
        for node in operations(plan.outputs)
        if node.function and node.function is not fn.same and not node.function.bundle
        if vector_form(node) is None
    }


_row_loops: dict[str, Any] = {}


def row_loop(variant: Variant) -> Any:
    """A C function of a strip of rows. Its arrays are given by address.

    `columns` lists the addresses of the plan's `per_row` values, any weights and its `lane_loops`.
    `strips` holds the predictors, then takes the outputs that meet a design. `sums` takes the
    others' sums.
    """
    if variant.key not in _row_loops:
        function = _written(variant.plan, variant.absorbing, variant.weighted)
        loop = compiled(variant.key, function, functools.partial(numba.cfunc, _SIGNATURE))
        _row_loops.setdefault(variant.key, loop)
    return _row_loops[variant.key]


def _written(plan: Plan, absorbing: bool, weighted: bool) -> Any:
    functions = list(lane_loops(plan))

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, count, hoisted, columns, strips, sums = args
        shared = [
            Lanes(builder, spread(builder, builder.load(element(builder, hoisted, k))))
            for k in range(len(plan.per_problem))
        ]
        truths = [*map(is_truth, plan.per_row), *[False] * weighted]
        starts = [
            builder.add(
                builder.load(element(builder, columns, k, INT64)),
                builder.mul(first, INT64(1 if truth else 8)),
            )
            for k, truth in enumerate(truths)
        ]
        loops = {
            function: builder.load(element(builder, columns, k, INT64))
            for k, function in enumerate(functions, len(truths))
        }
        totals = {k: Sum(builder) for k in plan.summed}
        strip = (builder.add(strips, INT64(8 * STRIP * k)) for k in itertools.count())
        with steps(builder, count) as step:
            data = list(map(step.load, starts, truths))
            weight = data.pop() if weighted else 1.0
            predictors = [step.load(next(strip)) for _ in plan.predictors]
            body = _Body(plan, absorbing, [*shared, *data, *predictors], loops)
            for k, output in enumerate(body.outputs(plan.outputs, step.live)):
                if k in totals:
                    totals[k].lanes += step.live.pick(output * weight, 0)
                else:
                    step.store(next(strip), output * weight)
        for k, total in enumerate(totals.values()):
            builder.store(total.lanes.sum(), element(builder, sums, k))

    def typed(typing: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
        return _SIGNATURE, write

    # Numba would pickle a closure to name it in the cache, so the intrinsic is made a global.
    namespace = {"__name__": __name__, "rows": intrinsic(typed)}
    # Which functions can be traced depends on their NumPy forms, which the variant's key omits.
    name = f"run_{digest(*(function.name for function in functions))}"
    exec(f"def {name}(a, b, c, d, e, f): rows(a, b, c, d, e, f)", namespace)
    return namespace[name]
