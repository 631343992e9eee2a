"""Turn expressions into source code. It holds generated names only, never a user's text."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from likelier.algebra.expr import Expr, Function, symbol, symbols_of, walk
from likelier.algebra.functions import divide, multiply, same, where
from likelier.algebra.signs import signs_folded
from likelier.records import dataclass

Guard = tuple[tuple[Expr, bool], ...]
"""The conditions, outermost first, and the value each must have for a node to be needed."""


@dataclass(frozen=True)
class Source:
    """Straight-line code that reads the variables `x0`, `x1`, ..."""

    lines: list[str]
    results: list[str]
    """A variable or a literal for each output."""
    callables: dict[str, Callable[..., Any]]
    """What the generated names of functions stand for."""


def _needed(node: Expr) -> tuple[Expr, ...]:
    if node.function is not None and node.function.bundle is not None:
        return (node.function.bundle(*node.args),)
    return node.args[:1] if node.function is same else node.args


def _blank(function: Function) -> str:
    """What stands for a result in a branch that is not taken."""
    return repr(False if function.condition else (0.0,) * function.width or 0.0)


def _schedule(outputs: Sequence[Expr], inputs: Sequence[Expr]) -> list[tuple[Expr, Guard]]:
    """The nodes to compute, in order, each with the branches of `where` that enclose every use."""
    given = set(inputs)
    nodes = [n for n in walk(outputs, given.__contains__, _needed) if n.function and n not in given]
    guards: dict[Expr, Guard] = dict.fromkeys(outputs, ())
    for node in reversed(nodes):
        for position, arg in enumerate(_needed(node)):
            guard = guards[node]
            if node.function is where and position:
                guard = (*guard, (node.args[0], position == 1))
            pairs = zip(guard, guards.get(arg, guard), strict=False)
            guards[arg] = tuple(a for a, _ in itertools.takewhile(lambda p: p[0] == p[1], pairs))
    return [(node, guards[node]) for node in nodes]


def _literal(value: float) -> str:
    if math.isfinite(value):
        return f"({value!r})"
    return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "(-np.inf)"


def _absorbing_product(a: Any, b: Any) -> Any:
    found = a * b
    return np.where((a == 0) | (b == 0), 0.0, found) if _has_nan(found) else found


def _absorbing_quotient(a: Any, b: Any) -> Any:
    found = a / b
    return np.where((a == 0) | np.isinf(b), 0.0, found) if _has_nan(found) else found


def _has_nan(x: Any) -> bool:
    return math.isnan(np.vdot(x, x))


_ABSORBING = {
    multiply: Function(
        "multiply", _absorbing_product, scalar="(0.0 if {0} == 0.0 or {1} == 0.0 else {0} * {1})"
    ),
    divide: Function(
        "divide",
        _absorbing_quotient,
        scalar="(0.0 if {0} == 0.0 or math.isinf({1}) else {0} / {1})",
    ),
}


def generate(
    outputs: Sequence[Expr], inputs: Sequence[Expr], *, scalar: bool, absorbing: bool = False
) -> Source:
    """Code for arrays, or for single floats.

    With `absorbing`, zero times infinity is zero in all but the first output. That is the right
    limit in derivatives of a row that sits on an asymptote, such as a dose of 0 on a log scale.
    """
    names = {node: f"x{i}" for i, node in enumerate(inputs)}
    callables: dict[Callable[..., Any], str] = {}
    schedule = _schedule(outputs, inputs)
    strict = {node for node, _ in _schedule(outputs[:1], inputs)} if absorbing else set()
    last_use = {arg: node for node, _ in schedule for arg in _needed(node)}
    kept = {*outputs, *inputs, *(node for _, guard in schedule for node, _ in guard)}

    def name(node: Expr) -> str:
        return _literal(node.value) if node.is_constant else names[node]

    def call(function: Function, args: list[str]) -> str:
        form = function.infix or (function.scalar if scalar else function.array)
        if form is None:
            raise NotImplementedError(f"{function.name} has no scalar form")
        if isinstance(form, str):
            return form.format(*args)
        return f"{callables.setdefault(form, f'f{len(callables)}')}({', '.join(args)})"

    def test(condition: Expr, side: bool) -> str:
        if scalar:
            return name(condition) if side else f"not {name(condition)}"
        return f"{name(condition)}.any()" if side else f"not {name(condition)}.all()"

    lines: list[str] = []
    for guard, run in itertools.groupby(schedule, lambda step: step[1]):
        body, unset = [], []
        for node, _ in run:
            assert node.function is not None
            function = node.function
            if absorbing and node not in strict:
                function = _ABSORBING.get(function, function)
            names[node] = f"t{len(names)}"
            body.append(f"{names[node]} = {call(function, [name(a) for a in _needed(node)])}")
            unset.append(f"{names[node]} = {_blank(function)}")
            if not scalar:
                # Freeing each array after its last use lets the next one reuse warm memory.
                spent = {a for a in _needed(node) if last_use[a] is node and a.function} - kept
                body.extend(f"del {names[arg]}" for arg in spent)
        if guard:
            lines.append(f"if {' and '.join(test(*branch) for branch in guard)}:")
            lines += [f"    {line}" for line in body]
            lines += ["else:", *(f"    {line}" for line in unset)]
        else:
            lines += body
    return Source(lines, [name(node) for node in outputs], {v: k for k, v in callables.items()})


@functools.lru_cache(maxsize=512)
def array_function(
    outputs: tuple[Expr, ...], inputs: tuple[Expr, ...], absorbing: bool = False
) -> Callable[..., list[Any]]:
    """A NumPy function of the inputs. The caller silences floating-point warnings."""
    source = generate(signs_folded(outputs, inputs), inputs, scalar=False, absorbing=absorbing)
    header = f"def run({', '.join(f'x{i}' for i in range(len(inputs)))}):"
    body = [*source.lines, f"return [{', '.join(source.results)}]"]
    namespace: dict[str, Any] = {"np": np, **source.callables}
    exec("\n    ".join([header, *body]), namespace)
    run: Callable[..., list[Any]] = namespace["run"]
    return run


def evaluate(
    outputs: Sequence[Expr], values: Mapping[Any, Any], absorbing: bool = False
) -> list[Any]:
    """Evaluate expressions at arrays keyed by symbol name. Results broadcast against each other."""
    names = sorted(symbols_of(outputs))
    run = array_function(tuple(outputs), tuple(map(symbol, names)), absorbing)
    with np.errstate(all="ignore"):
        return run(*(np.asarray(values[name], dtype=float) for name in names))
