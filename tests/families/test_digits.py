"""Log-densities and log tails, with two derivatives, against mpmath."""

import numpy as np
import pytest
from families.table import EXTREME, ORDINARY
from mpmath import mp

from likelier.algebra import derivatives, evaluate, symbol
from likelier.special.jets import pairs

Y = symbol("y")
PARTS = ("density", "lower", "upper")


def exact_logs(law, y, has_tails):
    if not has_tails:
        return [mp.log(law.pdf(y))]
    lower, upper = law.tails(y)
    tails = (mp.log(lower), mp.log1p(-lower)) if lower < 0.5 else (mp.log1p(-upper), mp.log(upper))
    return [mp.log(law.pdf(y)), *tails]


def exact_jets(case, point):
    """Value, gradient and Hessian triangle by central differences: (order, part, point)."""
    n, h = len(point), mp.mpf(10) ** -18

    def at(*moves):
        moved = [mp.mpf(u) + h * sum(s for k, s in moves if k == i) for i, u in enumerate(point)]
        law = case.exact(moved)
        return np.array([exact_logs(law, mp.mpf(y), case.has_tails) for y in case.points]).T

    centre, up, down = at(), [at((i, 1)) for i in range(n)], [at((i, -1)) for i in range(n)]
    bends = [up[i] + down[i] - 2 * centre for i in range(n)]
    rows = [centre, *((up[i] - down[i]) / (2 * h) for i in range(n))]
    for i, j in pairs(n):
        if i == j:
            rows.append(bends[i] / h**2)
        else:
            both = at((i, 1), (j, 1)) + at((i, -1), (j, -1)) - 2 * centre
            rows.append((both - bends[i] - bends[j]) / (2 * h**2))
    return np.array(rows, dtype=float)


def our_jets(case, family, point):
    by, found = [symbol(name) for name in point], []
    for expr in (family.log_density(Y), *(family.log_tails(Y) if case.has_tails else ())):
        gradient, hessian = derivatives(expr, by)
        outputs = [expr, *gradient, *(hessian[pair] for pair in pairs(len(by)))]
        values = evaluate(outputs, point | {"y": case.points}, absorbing=True)
        found.append([np.broadcast_to(value, len(case.points)) for value in values])
    return np.array(found).swapaxes(0, 1)


@pytest.mark.parametrize("case", ORDINARY + EXTREME, ids=str)
def test_values_and_derivatives(case):
    family, point = case.symbolic()
    with mp.workdps(270 if case.is_at_a_limit else 80), np.errstate(invalid="ignore"):
        due = exact_jets(case, list(point.values()))
    found, n = our_jets(case, family, point), len(point)
    possible = np.isfinite(due[0])
    assert np.array_equal(found[0][~possible], due[0][~possible])

    # A derivative may pass through 0, so each is also judged against its neighbours in the same
    # argument. One that is tiny because the argument has reached a limit must still be right.
    size = np.abs(due)
    own = [size[1 + i] + size[1 + n + pairs(n).index((i, i))] for i in range(n)]
    nearby = [size[0], *own, *(np.minimum(own[i], own[j]) for i, j in pairs(n))]
    allowed = 1e-7 * size + 1e-11 * np.array(nearby) + 1e-300
    allowed[0] = 2e-8 * size[0] if case in EXTREME else 1e-11 * size[0]
    allowed += case.floor + (0 if case.is_at_a_limit else 1e-30 * size[0])
    orders = ["value", *point, *(f"u{i} u{j}" for i, j in pairs(n))]
    with np.errstate(invalid="ignore"):
        wrong = np.argwhere(possible & ~(np.abs(found - due) <= allowed))
    faults = [
        f"{PARTS[p]} at {case.points[y]}, {orders[k]}: "
        f"{found[k, p, y]:.12g}, not {due[k, p, y]:.12g}"
        for k, p, y in wrong
    ]
    assert not faults, "\n".join(faults)
