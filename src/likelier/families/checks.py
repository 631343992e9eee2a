"""Checks that the parts of a family agree with each other. They need no reference values."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from likelier import progress
from likelier.algebra import Expr, constant, derivatives, evaluate, fn, substitute, symbol
from likelier.arrays import Floats
from likelier.errors import ModelError, listing
from likelier.families.base import Family
from likelier.families.frozen import Distribution
from likelier.families.sample import Guess, Sample
from likelier.special.differences import differences
from likelier.special.jets import pairs

_LEVELS = np.array([0.001, 0.02, 0.13, 0.31, 0.47, 0.69, 0.87, 0.98, 0.999])
_MOST_COUNTS = 1_000_000
_FALSE_ALARM = 1e-6
"""The chance that a right sampler fails its check."""
_Y = symbol("y")


@progress.step("Checking the family")
def check_family(
    family: type[Family],
    arguments: Mapping[str, float],
    *,
    parts: Sequence[Family] = (),
    draws: int | None = None,
    tolerance: float = 1e-6,
    seed: int = 0,
) -> None:
    """Raise `ModelError`, listing each fault, unless the family is sound at these arguments.

    The density must add up to the tails and give the mean and variance, the tails must add to 1,
    and the quantile must invert them. Derivatives must match differences, the sampler must match
    the tails, and the starting values must make a sample possible.

    Choose ordinary arguments, inside their ranges. `parts` are a wrapper's inner distributions.
    `draws` is 20,000 if the family has its own sampler, and 200 if it draws by inversion.
    """
    given = {**family.defaults, **arguments}
    forms = family.forms_for(len(parts))
    declared = {name.partition("[")[0] for name in given}
    if not any(form.keys() == declared for form in forms):
        ways = listing([f"({', '.join(form)})" for form in forms], last="or")
        raise ModelError(f"{family.name} takes {ways}, not ({', '.join(arguments)}).")
    label = f"{family.name}({', '.join(f'{name}={value:g}' for name, value in arguments.items())})"
    law = Distribution(family({name: constant(v) for name, v in given.items()}, parts), label)
    quantiles = law.quantile(_LEVELS)
    if not np.isfinite(quantiles).all():
        raise ModelError(f"{label} has no finite quantiles. Check that its density adds up to 1.")
    points = np.unique(quantiles)
    y = law.sample(draws or (200 if family.draw is Family.draw else 20_000), seed)
    with np.errstate(all="ignore"):
        faults = [
            *_check_tails(law, points, quantiles, tolerance),
            *_check_density(law, points, tolerance),
            *_check_derivatives(law, points, 10 * tolerance),
            *_check_sampler(law, points, y),
            *_check_guesses(law, y[np.isfinite(law.logpdf(y))][:200]),
        ]
    if faults:
        raise ModelError("\n- ".join([f"{label} is not consistent:", *faults]))


def _compare(what: str, at: Floats, found: Floats, due: Floats, allowed: Floats) -> Iterator[str]:
    wrong = np.flatnonzero(~(np.abs(found - due) <= allowed) & (found != due))
    if wrong.size:
        k = wrong[0]
        yield f"{what.format(f'{at[k]:.6g}')} is {found[k]:.9g}, but should be {due[k]:.9g}."


def _check_tails(
    law: Distribution, points: Floats, quantiles: Floats, tolerance: float
) -> Iterator[str]:
    total, ones = law.cdf(points) + law.sf(points), np.ones_like(points)
    yield from _compare("The sum of the tails at {}", points, total, ones, tolerance * ones)
    through = law.cdf(quantiles)
    jump = np.where(law.discrete | (law.family.atom_at_zero & (quantiles == 0)), 1, 0)
    before = through - np.where(jump, law.pdf(quantiles), 0)
    nearest = np.minimum(np.maximum(_LEVELS, before), through)
    allowed = tolerance * np.minimum(_LEVELS, 1 - _LEVELS)
    yield from _compare("The lower tail at quantile({})", _LEVELS, nearest, _LEVELS, allowed)


def _summed(law: Distribution, points: Floats, centre: float) -> tuple[Floats, Floats]:
    first, last = law.quantile([1e-14, 1 - 1e-14])
    if not last - first < _MOST_COUNTS:
        raise ModelError(f"{law.label} has too many likely counts to add up. Try other arguments.")
    counts = np.arange(first, last + 1)
    terms = law.pdf(counts) * (counts - centre) ** np.arange(3)[:, None]
    pieces = np.split(terms, np.searchsorted(counts, points, side="right"), axis=1)
    beyond = 1e-12 * (last - first + 1) ** np.arange(3)
    return np.array([piece.sum(1) for piece in pieces]), beyond


def _integrated(law: Distribution, points: Floats, centre: float) -> tuple[Floats, Floats]:
    from scipy.integrate import quad

    density = fn.exp(law.family.log_density(_Y))
    atom = law.pdf(0) if law.family.atom_at_zero else 0.0
    known: dict[float, float] = {}

    def term(t: float, origin: float, unit: float, power: int) -> float:
        y = origin + unit * t
        if y not in known:
            known[y] = 0.0 if atom and y == 0 else float(evaluate([density], {"y": y})[0])
        return known[y] * unit * (y - centre) ** power

    cuts = [law.support[0], *points, law.support[1]]
    units = np.pad(np.diff(points), 1, mode="edge") if points.size > 1 else np.ones(2)
    found, errors = np.zeros((len(cuts) - 1, 3)), np.zeros(3)
    for (k, ends), power in itertools.product(enumerate(itertools.pairwise(cuts)), range(3)):
        origin, unit = points[max(k - 1, 0)], units[k]
        low, high = ((end - origin) / unit for end in ends)
        size = max(unit, abs(origin - centre)) ** power
        found[k, power], error = quad(
            term, low, high, (origin, unit, power), full_output=1, epsabs=1e-11 * size, epsrel=1e-9
        )[:2]
        # A density that cannot be integrated must not pass on the strength of its error bound.
        errors[power] += min(error, 1e-4 * size)
    found[np.searchsorted(points, 0)] += atom * (-centre) ** np.arange(3)
    return found, errors


def _check_density(law: Distribution, points: Floats, tolerance: float) -> Iterator[str]:
    centre = float(np.median(points))
    pieces, errors = (_summed if law.discrete else _integrated)(law, points, centre)
    at, due = np.append(points, math.inf), np.append(law.cdf(points), 1)
    allowed = tolerance * due + errors[0]
    totals = np.cumsum(pieces[:, 0])
    if faults := list(_compare("The total density up to {}", at, totals, due, allowed)):
        yield from faults
        return
    _, shift, square = pieces.sum(0)
    # A moment that does not exist cannot be told from one that converges slowly.
    spread = math.sqrt(law.variance) if 0 <= law.variance < math.inf else np.ptp(points)
    for name, stated, due_value, slack in (
        ("mean", law.mean, centre + shift, tolerance * spread + errors[1]),
        ("variance", law.variance, square - shift**2, tolerance * spread**2 + errors[2]),
    ):
        if math.isfinite(stated) and not abs(stated - due_value) <= slack:
            yield f"The {name} is {stated:.9g}, but the density gives {due_value:.9g}."


def _with_symbols(family: Family, values: dict[Expr, float], names: list[str]) -> Family:
    """The family with a symbol for each argument that could be estimated, entered in `values`."""
    parts = [_with_symbols(part, values, names) for part in family.parts]
    arguments = dict(family.arguments)
    for name, argument in family.arguments.items():
        moves_counts = family.discrete and name in ("low", "high", "shift")
        if math.isfinite(argument.value) and name not in family.data_arguments and not moves_counts:
            arguments[name] = symbol(f"a{len(values)}")
            values[arguments[name]] = argument.value
            names.append(name)
    return type(family)(arguments, parts)


def _black_box(expr: Expr, inputs: Sequence[Expr]) -> Callable[[Floats], Floats]:
    def run(x: Floats) -> Floats:
        (found,) = evaluate([expr], {s.name: row for s, row in zip(inputs, x, strict=True)})
        return np.broadcast_to(found, x.shape[1:])

    return run


def _check_derivatives(law: Distribution, points: Floats, tolerance: float) -> Iterator[str]:
    values: dict[Expr, float] = {}
    names: list[str] = []
    family = _with_symbols(law.family, values, names)
    if not values:
        return
    by, triangle = list(values), pairs(len(values))
    x = np.array(np.broadcast_arrays(*values.values(), points))
    at = {s.name: row for s, row in zip([*by, _Y], x, strict=True)}
    lower, upper = family.log_tails(_Y)
    parts = {"log-density": family.log_density(_Y), "log cdf": lower, "log upper tail": upper}
    orders = [*names, *(f"{names[i]} and {names[j]}" for i, j in triangle)]
    for part, expr in parts.items():
        gradient, hessian = derivatives(expr, by)
        exact = evaluate([expr, *gradient, *(hessian[pair] for pair in triangle)], at, True)[1:]
        due = differences(_black_box(expr, [*by, _Y]), x, len(by))
        sizes = np.abs(due[: len(by)]).max(1) + 0.03 / np.maximum(np.abs(x[:-1, 0]), 1)
        typical = [*sizes, *(sizes[i] * sizes[j] for i, j in triangle)]
        for order, found, slope, size in zip(orders, exact, due, typical, strict=True):
            what = f"The derivative of the {part} in {order} at {{}}"
            allowed = tolerance * (np.abs(slope) + size)
            yield from _compare(what, points, np.broadcast_to(found, points.shape), slope, allowed)


def _check_sampler(law: Distribution, points: Floats, y: Floats) -> Iterator[str]:
    if (impossible := y[~(law.logpdf(y) > -math.inf)]).size:
        yield f"The sampler gave {impossible[0]:.9g}, which has no density."
    # The Dvoretzky-Kiefer-Wolfowitz bound.
    allowed = np.full(points.size, math.sqrt(math.log(2 / _FALSE_ALARM) / (2 * y.size)))
    shares = (y <= points[:, None]).mean(1)
    yield from _compare("The share of draws up to {}", points, shares, law.cdf(points), allowed)


def _solved(guesses: list[Guess], unknowns: list[Expr]) -> dict[Expr, float]:
    """A guess may be of a difference of arguments, as the width between two cut points is."""
    slopes = [[slope.value for slope in derivatives(g.argument, unknowns)[0]] for g in guesses]
    matrix = np.reshape(slopes, (len(guesses), len(unknowns)))
    values = np.linalg.lstsq(matrix, np.array([g.pooled[0] for g in guesses]), rcond=None)[0]
    return dict(zip(unknowns, values.tolist(), strict=True))


def _check_guesses(law: Distribution, y: Floats) -> Iterator[str]:
    if not y.size:
        return
    unknowns: dict[Expr, float] = {}
    family = _with_symbols(law.family, unknowns, [])

    def known(expr: Expr) -> Floats | None:
        return np.full(y.size, expr.value) if expr.is_constant else None

    guesses = family.guesses(Sample(y, np.ones(y.size), np.zeros(y.size, dtype=np.intp), known))
    starts = _solved([g for g in guesses if not g.argument.is_constant], list(unknowns))
    (logs,) = evaluate(substitute([family.log_density(_Y)], starts), {"y": y})
    if (impossible := y[~np.isfinite(np.broadcast_to(logs, y.shape))]).size:
        shown = listing([f"{value:.6g}" for value in starts.values()])
        yield f"The starting values {shown} give the draw {impossible[0]:.9g} no density."
