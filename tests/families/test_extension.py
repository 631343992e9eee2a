"""Families that a user declares, and the checks that they inherit."""

import math

import numpy as np
import pytest
from scipy import stats

from likelier.algebra import POSITIVE, REAL, UNIT, constant, fn
from likelier.errors import ModelError
from likelier.families import Distribution, Family, check_family, find_family, register, registry
from likelier.special import log_gamma


class Rayleigh(Family):
    forms = ({"scale": POSITIVE},)
    responses = POSITIVE

    def logpdf(self, y):
        return fn.log(y) - 2 * fn.log(self["scale"]) - 0.5 * (y / self["scale"]) ** 2


class Secant(Family):
    forms = ({"loc": REAL},)

    def logpdf(self, y):
        z = y - self["loc"]
        return z + fn.log_expit(-2 * z) + math.log(2 / math.pi)


class Power(Family):
    forms = ({"a": POSITIVE},)
    responses = UNIT

    def logpdf(self, y):
        return fn.log(self["a"]) + (self["a"] - 1) * fn.log(y)


class Mirrored(Family):
    """Its density is infinite at an end that is not 0."""

    forms = ({"b": POSITIVE},)
    responses = UNIT

    def logpdf(self, y):
        return fn.log(self["b"]) + (self["b"] - 1) * fn.log1m(y)


class Tally(Family):
    forms = ({"mean": POSITIVE},)
    responses = POSITIVE
    discrete = True

    def logpdf(self, y):
        return y * fn.log(self["mean"]) - self["mean"] - log_gamma(y + 1)


DECLARED = [
    (Rayleigh, {"scale": 2e6}, stats.rayleigh(scale=2e6), [1e-3, 1e6, 5e6, 7e7]),
    (Secant, {"loc": 1}, stats.hypsecant(1), [-600, 0, 1, 4]),
    (Power, {"a": 0.6}, stats.powerlaw(0.6), [1e-100, 0.2, 0.99]),
    (Mirrored, {"b": 0.6}, stats.beta(1, 0.6), [1e-100, 0.2, 1 - 1e-14]),
    (Tally, {"mean": 40}, stats.poisson(40), [0, 30, 40, 200]),
]


@pytest.mark.parametrize(("family", "arguments", "reference", "y"), DECLARED)
def test_a_density_alone_gives_the_rest(family, arguments, reference, y):
    found = Distribution(family({k: constant(v) for k, v in arguments.items()}), family.name)
    np.testing.assert_allclose(found.cdf(y), reference.cdf(y), rtol=1e-7)
    np.testing.assert_allclose(found.sf(y), reference.sf(y), rtol=1e-7)
    levels = [1e-9, 0.3, 0.99]
    np.testing.assert_allclose(found.quantile(levels), reference.ppf(levels), rtol=1e-8)
    assert [found.mean, found.variance] == pytest.approx([reference.mean(), reference.var()])
    assert check_family(family, arguments) is None


class Sound(Rayleigh):
    def tails(self, y):
        upper = -0.5 * (y / self["scale"]) ** 2
        return fn.log1mexp(upper), upper


SLIPS = {
    "The total density": {"logpdf": lambda self, y: Rayleigh.logpdf(self, y) + 1e-4},
    "The sum of the tails": {"tails": lambda self, y: [t - 1e-4 for t in Sound.tails(self, y)]},
    "at quantile": {"inverse": lambda self, p: self["scale"] * fn.sqrt(-2 * fn.log(p))},
    "The mean is 2,": {"moments": lambda self: (self["scale"], constant(8 - 2 * math.pi))},
    "The variance is 2,": {"moments": lambda self: (constant(math.tau**0.5), self["scale"])},
    "The share of draws": {
        "draw": lambda self, rng, value: rng.rayleigh(1.1 * value(self["scale"]))
    },
    "The sampler gave": {"draw": lambda self, rng, value: rng.normal(value(self["scale"]))},
    "The starting values": {"start": lambda self, sample: {"scale": 1e-300}},
    "The derivative of the log-density in scale": {
        "logpdf": lambda self, y: fn.same(Rayleigh.logpdf(self, y), -y / self["scale"])
    },
}


@pytest.mark.parametrize("message", SLIPS)
def test_each_slip_is_caught(message):
    with pytest.raises(ModelError, match=message):
        check_family(type("Slip", (Sound,), SLIPS[message]), {"scale": 2})


@pytest.mark.parametrize(("parent", "arguments"), [(Rayleigh, {"scale": 2}), (Tally, {"mean": 4})])
def test_a_missing_constant_is_caught_without_declared_tails(parent, arguments):
    slip = type("Slip", (parent,), {"logpdf": lambda self, y: parent.logpdf(self, y) + 0.01})
    with pytest.raises(ModelError, match="The total density"):
        check_family(slip, arguments)


def test_wrong_argument_names_are_refused():
    with pytest.raises(ModelError, match=r"Rayleigh takes \(scale\), not \(sd\)"):
        check_family(Rayleigh, {"sd": 2})


def test_registering(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    assert register(Rayleigh) is find_family("Rayleigh") is Rayleigh
    assert register(own := type("Gompertz", (Rayleigh,), {})) is find_family("Gompertz") is own
    with pytest.raises(ModelError, match="must declare"):
        register(type("Empty", (Family,), {}))
    with pytest.raises(ModelError, match="Only a subclass"):
        register(stats.norm)
