"""Every scalar form compiles under Numba and equals its array form."""

import inspect
import itertools
import math

import numba
import numpy as np
from families.table import ORDINARY
from numba.extending import register_jitable

from likelier.algebra import Function, derivatives, evaluate, fn, generate, scalar, symbol, walk
from likelier.special import (
    scalar_gamma,
    scalar_incomplete,
    scalar_owen,
    scalar_series,
    scalar_sums,
)

SIZES = [
    0,
    1e-300,
    1e-9,
    0.05,
    0.5,
    0.7,
    1,
    2.5,
    9.99,
    10,
    19,
    21,
    39,
    50,
    700,
    800,
    1e12,
    math.inf,
]
EVERYWHERE = [math.nan, *SIZES, *(-size for size in SIZES[1:])]
DOMAINS = {
    "stirling": [SIZES[2:]],
    "log1pmx": [[-0.09, 0, 1e-20, 0.09]],
    "polynomial": [[-0.09, 0, 1e-20, 0.09]],
    "log_arc": [[0, 1, 3.1], [0, 0.01, 3, 1e8]],
    "log_urn_tail": [[0.3], [0, 0.2, 50], [0.7], [-1, 0, 1, 6], [20]],
    "owen_near": [[0, 0.3, 4.5], [0, 0.2, 1]],
    "owen_far": [[0, 0.1, 0.22], [0, 0.1, 0.22]],
    "log_mills": [[0.0, 0.4, math.nan], [-3, 0, 18], [-math.inf, -30, -1], [1]],
}


def functions_in_use():
    """Those that the algebra offers, and all that the families' log-likelihoods reach."""
    found = [f for f in vars(fn).values() if isinstance(f, Function) and f is not fn.probit]
    arity = {f: 2 if f.partials is None and not f.increasing else None for f in found}
    arity = {f: n or len(inspect.signature(f.partials or abs).parameters) for f, n in arity.items()}
    arity[fn.where] = 3
    y = symbol("y")
    for case in ORDINARY:
        family, point = case.symbolic()
        is_series = case.name in ("COMPoisson", "Tweedie")  # These run only on NumPy.
        for expr in () if case.parts or is_series else (family.logpdf(y), *family.tails(y)):
            _, hessian = derivatives(expr, [symbol(name) for name in point])
            nodes = walk([expr, *hessian.values()])
            arity |= {node.function: len(node.args) for node in nodes if node.function}
    return arity


def test_scalar_forms_equal_array_forms():
    for module in (
        scalar,
        scalar_gamma,
        scalar_incomplete,
        scalar_owen,
        scalar_series,
        scalar_sums,
    ):
        for _, twin in inspect.getmembers(module, inspect.isfunction):
            if twin.__module__ == module.__name__:
                register_jitable(error_model="numpy")(twin)

    # One compiled function with a branch for each saves compiling them one by one.
    inputs = [symbol(f"x{k}") for k in range(5)]
    cases = []
    for function, arity in functions_in_use().items():
        args = inputs[:arity]
        if function in (fn.both, fn.either, fn.where):
            args = [x > 0 for x in args[: 4 - arity]] + args[4 - arity :]
        cases.append((function.name, function(*args), arity))
    lines, namespace = ["def run(case, x0, x1, x2, x3, x4):"], {"math": math, "np": np}
    for k, (_, expr, _) in enumerate(cases):
        source = generate([expr], inputs, scalar=True)
        body = "\n        ".join([*source.lines, f"return 1.0 * {source.results[0]}"])
        for name, twin in source.callables.items():
            namespace[f"{name}_{k}"] = twin
            body = body.replace(f"{name}(", f"{name}_{k}(")
        lines.append(f"    if case == {k}:\n        {body}")
    exec("\n".join([*lines, "    return np.nan"]), namespace)
    run = numba.njit(error_model="numpy")(namespace["run"])

    for k, (name, expr, arity) in enumerate(cases):
        axes = DOMAINS.get(name.rstrip("'"), [EVERYWHERE[:: 1 + arity // 3 * 3]] * arity)
        points = np.array(list(itertools.product(*axes, *[[0]] * (5 - arity))), dtype=float)
        (due,) = evaluate([expr], {x.name: v for x, v in zip(inputs, points.T, strict=True)})
        found = [run(k, *point) for point in points]
        atol = 1e-13 if name.rstrip("'") in DOMAINS else 1e-305
        np.testing.assert_allclose(found, due, rtol=1e-10, atol=atol, err_msg=name)
