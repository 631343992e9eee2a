"""Objectives and quantities made from NumPy formulas, which are differentiated exactly."""

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.special import lambertw

from likelier.optimize.constraints import Equals
from likelier.optimize.newton import maximize
from likelier.optimize.objective import Evaluation, Space
from likelier.optimize.tolerances import HORIZON

_FIRST_AND_SECOND = {
    np.negative: lambda u: (-np.ones_like(u), np.zeros_like(u)),
    np.reciprocal: lambda u: (-(u**-2), 2 * u**-3),
    np.exp: lambda u: (np.exp(u), np.exp(u)),
    np.log: lambda u: (1 / u, -(u**-2)),
    np.cos: lambda u: (-np.sin(u), -np.cos(u)),
}


class Jet(NDArrayOperatorsMixin):
    """Values at some points, with gradients and Hessians. The points are on the last axis."""

    def __init__(self, value, gradient=0.0, hessian=0.0):
        self.value, self.gradient, self.hessian = value, gradient, hessian

    def _chained(self, value, first, second):
        bend = second * _outer(self.gradient, self.gradient)
        return Jet(value, first * self.gradient, first * self.hessian + bend)

    def __array_ufunc__(self, ufunc, _, *inputs):
        u, v = (a if isinstance(a, Jet) else Jet(a * 1.0) for a in (inputs[0], inputs[-1]))
        a, b = u.value, v.value
        if ufunc is np.add:
            return Jet(a + b, u.gradient + v.gradient, u.hessian + v.hessian)
        if ufunc is np.subtract:
            return u + -v
        if ufunc is np.multiply:
            cross = _outer(u.gradient, v.gradient) + _outer(v.gradient, u.gradient)
            hessian = a * v.hessian + b * u.hessian + cross
            return Jet(a * b, a * v.gradient + b * u.gradient, hessian)
        if ufunc is np.divide:
            return u * np.reciprocal(v)
        if ufunc is np.power:
            return u._chained(a**b, b * a ** (b - 1), b * (b - 1) * a ** (b - 2))
        return u._chained(ufunc(a), *_FIRST_AND_SECOND[ufunc](a))


def _outer(a, b):
    return a[:, None] * b if np.ndim(a) == np.ndim(b) == 2 else 0.0


def where(condition, u, v):
    return Jet(*(np.where(condition, a, getattr(v, name)) for name, a in vars(u).items()))


@np.errstate(all="ignore")
def derivatives(formula, x, *constants):
    n, size = x.shape
    seeds = np.eye(size)[:, :, None] * np.ones(n)
    coordinates = [Jet(x[:, k], seeds[k], np.zeros((size, size, n))) for k in range(size)]
    found = formula(*coordinates, *constants)
    return found.value.copy(), found.gradient.T.copy(), found.hessian.T.copy()


class Formula:
    """An objective that is infeasible wherever its formula is NaN.

    The formula takes the coordinates, and then the `constants`, each of which has an entry for
    every problem. With `noise`, each value is out by up to that much, and says so.
    """

    has_kinks = has_inequalities = has_spikes = False
    cost = 1.0

    def __init__(self, formula, size, constants=(), low=-np.inf, high=np.inf, noise=0.0, **marks):
        self._formula, self._noise, self._constants = formula, noise, np.array(constants, float)
        zeros = np.zeros((self._constants.shape[1] if len(constants) else 1, size))
        for name in ("logged", "curved", "linear"):
            marks[name] = np.full(size, marks.get(name, False))
        far = np.where(marks["logged"], HORIZON, np.inf)
        low, high = np.maximum(zeros + low, -far), np.minimum(zeros + high, far)
        self.space = Space(low, high, zeros + 1, zeros, **marks)
        self.visited = []

    @np.errstate(all="ignore")
    def __call__(self, x, problems, order=2, smoothing=None):
        self.visited.extend(x.copy())
        constants = [each[problems] for each in self._constants]
        value, gradient, hessian = derivatives(self._formula, x, *constants)
        if self._noise:
            value += self._noise * np.sin(1e9 * x.sum(axis=1))
        feasible = np.isfinite(value)
        noise = self._noise + 1e-15 * (1 + np.where(feasible, np.abs(value), 0))
        size = x.shape[1]
        return Evaluation(
            np.where(feasible, value, -np.inf),
            gradient[:, : size * (order > 0)],
            hessian[:, : size * (order > 1), : size * (order > 1)],
            noise,
        )

    def degenerate(self, x, value, problems):
        return np.zeros(len(x), bool)


class Coordinates:
    """A quantity whose item k is coordinate k."""

    def __call__(self, x, items, order=2):
        return x[np.arange(len(x)), items], np.eye(x.shape[1])[items], None

    def coordinate(self, items):
        return items


class Derived:
    """A quantity whose every item is one formula of the coordinates."""

    def __init__(self, formula):
        self._formula = formula

    def __call__(self, x, items, order=2):
        return derivatives(self._formula, x)

    def coordinate(self, items):
        return np.full(len(items), -1)


def firsts(count):
    """The first problem, owner or item, for every member of a batch."""
    return np.zeros(count, np.intp)


def equals(formula, *targets):
    """In member k the formula must equal target k. With no formula, the first coordinate must."""
    quantity = Coordinates() if formula is None else Derived(formula)
    return Equals(quantity, firsts(len(targets)), np.array(targets, float))


def climb(objective, starts, *constraints, **options):
    """The maxima of the first problem, one from each start."""
    return maximize(objective, np.array(starts, float), firsts(len(starts)), constraints, **options)


def rosenbrock(x, y):
    return -((1 - x) ** 2) - 100 * (y - x**2) ** 2


def gaussian(x, y):
    """With means 1 and -2, standard deviations 2 and 0.5, and correlation 0.8."""
    u, v = (x - 1) / 2, (y + 2) / 0.5
    return -(u**2 - 1.6 * u * v + v**2) / 0.72


def skewed(x, y):
    """Its profile in x is that of the log of a Poisson mean, given a count of 3."""
    return 3 * x - np.exp(x) - (y - x**2) ** 2


def skewed_ends(drop):
    """Where 3x - exp(x) has fallen by `drop`, from the two branches of Lambert's function."""
    return [np.log(-3 * lambertw(-np.exp(-1 - drop / 3), branch).real) for branch in (0, -1)]
