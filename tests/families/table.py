"""The table of cases. Add a row, and a family inherits every test in this directory."""

import math
from dataclasses import dataclass, replace

from families import exact
from mpmath import mp

from likelier.algebra import POSITIVE, UNIT, constant, fn, symbol
from likelier.families import Distribution, find_family


class Linked(float):
    """An argument given by its log, or by its logit if it is a probability."""

    def __repr__(self):
        return f"linked({float(self):g})"


_LINKS = {
    POSITIVE: (math.log, fn.exp, mp.exp),
    UNIT: (lambda p: math.log(p / (1 - p)), fn.expit, mp.sigmoid),
}
_NO_LINK = (float, lambda u: u, lambda u: u)


def declared(argument):
    """`cut[2]` is an element of the argument that its family declares as `cut`."""
    return argument.partition("[")[0]


@dataclass(frozen=True)
class Law:
    name: str
    parts: tuple["Law", ...]
    given: dict[str, float]
    points: tuple[float, ...] = ()
    has_tails: bool = True
    floor: float = 0.0
    """Results smaller than this are known to be lost in rounding."""

    def __str__(self):
        words = [*map(str, self.parts), *(f"{k}={v!r}" for k, v in self.given.items())]
        return f"{self.name}({', '.join(words)})"

    def at(self, *points, tails=True, floor=0.0):
        return replace(self, points=points, has_tails=tails, floor=floor)

    @property
    def kind(self):
        return find_family(self.name)

    @property
    def is_at_a_limit(self):
        inner = any(part.is_at_a_limit for part in self.parts)
        return inner or any(isinstance(value, Linked) for value in self.given.values())

    def _build(self, make, argument):
        """Calls `argument(value, link)` for each argument; `link` is None if it is held fixed."""
        parts = [part._build(make, argument) for part in self.parts]
        ranges = {k: v for form in self.kind.forms_for(len(parts)) for k, v in form.items()}
        arguments = {}
        for name, value in self.given.items():
            moves_counts = name in ("low", "high", "shift") and (parts and parts[0].discrete)
            fixed = name in self.kind.data_arguments or moves_counts or (name, value) == ("low", 0)
            link = None if fixed else _LINKS.get(ranges[declared(name)], _NO_LINK)
            arguments[name] = argument(value, link)
        return make(self, arguments, parts)

    def _family(self, arguments, parts):
        defaults = {name: constant(value) for name, value in self.kind.defaults.items()}
        return self.kind(defaults | arguments, parts)

    def frozen(self):
        def argument(value, link):
            return link[1](constant(value)) if isinstance(value, Linked) else constant(value)

        return Distribution(self._build(Law._family, argument), str(self))

    def symbolic(self):
        """The family as the solver sees it, and the point: logs and logits of the arguments."""
        point = {}

        def argument(value, link):
            if link is None:
                return constant(value)
            name = f"u{len(point)}"
            point[name] = float(value) if isinstance(value, Linked) else link[0](value)
            return link[1](symbol(name))

        return self._build(Law._family, argument), point

    def exact(self, point):
        """The mpmath law at a point in the order that `symbolic` gives."""
        values = iter(point)
        return self._build(
            lambda law, arguments, parts: getattr(exact, law.name)(*parts, **arguments),
            lambda value, link: mp.mpf(value) if link is None else link[2](next(values)),
        )


def law(name, *parts, **given):
    return Law(name, parts, given)


def ordinal(loc, *cuts):
    return law("Ordinal", loc=loc, **{f"cut[{k}]": cut for k, cut in enumerate(cuts, 1)})


def categorical(*logits):
    return law("Categorical", **{f"logits[{k}]": logit for k, logit in enumerate(logits, 2)})


HUGE, TINY = Linked(200), Linked(-200)

normal = law("Normal", mean=1.5, sd=2)
poisson = law("Poisson", mean=3.2)
gamma = law("Gamma", shape=2.5, scale=1.4)
weibull = law("Weibull", shape=1.7, scale=3)
negative_binomial = law("NegativeBinomial", mean=4, size=1.3)
binomial = law("Binomial", n=12, p=0.3)
two_normals = law("Mixture", normal, law("Normal", mean=6, sd=0.7), weight=0.35)

ORDINARY = [
    law("Bernoulli", p=0.3).at(0, 1),
    binomial.at(0, 1, 4, 11, 12),
    law("Binomial", n=900, p=0.8).at(0, 700, 730, 900),
    law("BetaBinomial", n=15, p=0.3, theta=6).at(0, 2, 9, 15),
    law("BetaBinomial", n=15, p=0.6, theta=0.4).at(0, 1, 11, 15),
    law("BetaBinomial", n=15, a=1.8, b=4.2).at(0, 2, 9, 15),
    poisson.at(0, 1, 3, 40),
    law("Poisson", mean=620).at(0, 499, 640),
    negative_binomial.at(0, 1, 7, 600),
    law("NegativeBinomial", size=1.3, p=0.25).at(0, 1, 7, 600),
    law("Geometric", p=0.2).at(0, 3, 400),
    law("COMPoisson", mean=3.2, nu=1.6).at(0, 1, 3, 4, 40),
    law("COMPoisson", mean=2.6, nu=0.3).at(0, 2, 9, 300),
    normal.at(-98.5, -1, 1.5, 4, 101.5),
    law("StudentT", df=4.5, loc=1, scale=2).at(-1e6, 0, 1, 1.0001, 1.001, 5, 101),
    law("Cauchy", loc=1, scale=2).at(-1e12, 0, 1, 7, 1e9),
    law("Logistic", loc=1, scale=2).at(-2000, 0, 1, 4, 200),
    law("Laplace", loc=1, scale=2).at(-2000, 0, 4, 200),
    law("SkewNormal", loc=1, scale=2, shape=3).at(-60, -1.1, -0.9, 0.9, 1.5, 2.9, 4, 90),
    law("SkewNormal", loc=1, scale=2, shape=-0.6).at(-60, -2, 1.2, 10, 12, 90),
    law("Gumbel", loc=1, scale=2).at(-12, 0, 4, 130, 2000),
    law("GEV", loc=1, scale=2, shape=0.2).at(-10, -6, 1, 1.5, 4, 1e6),
    law("GEV", loc=1, scale=2, shape=-0.3).at(-30, 0, 7.6, 9),
    law("GEV", loc=1, scale=2, shape=0).at(-8, 0.5, 4, 130),
    law("Exponential", rate=0.4).at(1e-200, 0, 1, 2000),
    law("Exponential", mean=3).at(1e-9, 1, 150),
    gamma.at(1e-200, 0.5, 3.5, 115, 1e5),
    law("Gamma", shape=0.7, rate=3).at(1e-9, 0.2, 15),
    law("Gamma", shape=45, mean=3).at(0.01, 2.9, 3.6, 26),
    weibull.at(1e-200, 1, 4, 90),
    law("LogNormal", meanlog=0.5, sdlog=0.6).at(1e-13, 1, 3, 1e13),
    law("LogLogistic", shape=4.5, scale=2).at(1e-100, 1, 3, 1e100),
    law("InverseGaussian", mean=2, shape=3).at(1e-3, 1, 2, 5, 85, 1e5),
    law("Gompertz", shape=0.3, rate=0.05).at(0, 1e-200, 0.1, 6, 40),
    law("GeneralizedGamma", loclog=0.5, scalelog=0.6, shape=0.7).at(1e-90, 1, 1.7, 4, 900),
    law("GeneralizedGamma", loclog=0.5, scalelog=0.1, shape=-1.4).at(1, 1.6, 3, 1e30),
    law("Tweedie", mean=2, dispersion=1.3, power=1.4).at(-1, 0, 1e-200, 0.3, 2, 7, 900),
    law("Tweedie", mean=0.2, dispersion=3, power=1.7).at(0, 1e-9, 0.1, 5),
    law("GPD", scale=2, shape=0.2).at(0, 1e-12, 1, 1e9),
    law("GPD", scale=2, shape=-0.4).at(0, 1, 4.99, 6),
    law("GPD", scale=2, shape=0).at(0, 0.1, 100),
    law("Beta", a=2.5, b=1.6).at(1e-200, 0.2, 0.7, 1 - 1e-12),
    law("Beta", mean=0.3, precision=120).at(1e-9, 0.29, 0.4, 0.999),
    law("Uniform", low=-1, high=3).at(-2, -0.999, 0.5, 2.5, 4),
    law("VonMises", loc=0.5, kappa=2.5).at(-2.6, 0, 0.5, 2, 3.6),
    ordinal(0.4, -1, 0.2, 1.5).at(0, 1, 2, 3, 4, 5),
    ordinal(-0.3, 0.5).at(1, 2),
    categorical(0.7, -1.2, 0.1).at(0, 1, 2, 3, 4, 5),
    law("ZeroInflated", poisson, zero=0.2).at(0, 1, 30),
    law("ZeroInflated", gamma, zero=0.2).at(-1, 0, 2, 90),
    law("ZeroInflated", normal, zero=0.2).at(-3, 0, 2),
    law("Hurdle", negative_binomial, zero=0.4).at(0, 1, 9),
    law("Hurdle", weibull, zero=0.4).at(0, 1, 9),
    law("Truncated", normal, low=-1, high=4).at(-2, -0.9, 2, 3.99),
    law("Truncated", gamma, high=3).at(0.01, 2, 4),
    law("Truncated", poisson, low=1).at(0, 1, 2, 30),
    law("Truncated", binomial, low=1.5, high=7).at(1, 2, 5, 7, 8),
    law("Truncated", law("Laplace", loc=1, scale=2), low=-2, high=9).at(0, 3),
    law("Shifted", weibull, shift=-2).at(-3, -1.9, 4),
    law("Shifted", poisson, shift=-2).at(-3, -2, 4),
    two_normals.at(-90, 1, 5, 60),
    law("Mixture", poisson, binomial, weight=0.6).at(0, 5, 13),
    law("Mixture", normal, weibull, law("Uniform", low=2, high=3), weight1=0.2, weight2=0.5).at(
        -1, 2.5
    ),
    law("Truncated", two_normals, low=0.5).at(1, 6.5),
    law("Shifted", law("Truncated", weibull, low=1, high=6), shift=10).at(11.5, 15),
    law("Truncated", law("Shifted", weibull, shift=1), low=2).at(2.5, 9),
    law("Truncated", law("Truncated", normal, low=-1), high=3).at(-0.5, 2),
    law("ZeroInflated", law("Truncated", poisson, high=6), zero=0.3).at(0, 2, 6),
    law("Truncated", law("ZeroInflated", weibull, zero=0.3), low=0, high=5).at(0, 2),
    law("Hurdle", law("Mixture", poisson, binomial, weight=0.6), zero=0.3).at(0, 1, 14),
    law("Hurdle", law("Shifted", weibull, shift=1), zero=0.3).at(0, 0.5, 3),
    law("Mixture", law("Hurdle", weibull, zero=0.3), normal, weight=0.6).at(-1, 0, 4),
]

EXTREME = [
    # Counts of 1e12.
    law("Poisson", mean=1e12).at(0, 1e12 - 5e7, 1e12 + 1e6, 3e12),
    law("Binomial", n=1e12, p=0.3).at(0, 3e11 - 4e5, 3e11 + 2.3e7, 1e12),
    law("Binomial", n=1e12, p=2e-12).at(0, 1, 5, 80),
    law("Binomial", n=1e12, p=Linked(27)).at(1e12 - 60, 1e12 - 1, 1e12),
    law("NegativeBinomial", mean=1e12, size=3).at(0, 4, 2e12, 3e13),
    law("NegativeBinomial", mean=1e12, size=1e8).at(1e12 + 1e8, 1e12 - 5e9),
    law("BetaBinomial", n=1e12, p=0.3, theta=5).at(0, 3, 2e11, 1e12, tails=False),
    law("BetaBinomial", n=1e12, p=0.3, theta=1e8).at(3.0003e11, tails=False),
    law("BetaBinomial", n=1e12, p=0.3, theta=0.01).at(0, 3, 2e11, 1e12, tails=False),
    law("BetaBinomial", n=6500, p=0.5, theta=5).at(3100, 3400),
    law("Geometric", p=1e-12).at(0, 2e12, 5e13),
    # Shapes from 0.01 to 1e8.
    law("Gamma", shape=0.01, scale=2).at(1e-250, 1e-30, 0.01, 10, 900),
    law("Gamma", shape=1e8, mean=3).at(2.985, 3.0002, 3.015, 9),
    law("Gamma", shape=1e8, rate=2).at(5e7 - 3e3, 5e7 + 2.5e5),
    law("Beta", a=0.01, b=0.01).at(1e-200, 0.3, 1 - 1e-12),
    law("Beta", a=0.01, b=1e8).at(1e-100, 1e-9, 1e-6),
    law("Beta", a=1e8, b=2).at(0.5, 1 - 1e-8),
    law("Beta", mean=0.3, precision=1e8).at(0.30003, 0.2977),
    law("Weibull", shape=0.01, scale=2).at(1e-200, 1, 1e150),
    law("Weibull", shape=1e8, scale=1).at(1 - 5e-7, 1 + 2e-8),
    law("LogLogistic", shape=0.01, scale=2).at(1e-200, 1, 1e150),
    law("LogLogistic", shape=1e8, scale=1).at(1 - 5e-7, 1 + 2e-8),
    law("InverseGaussian", mean=2, shape=0.01).at(1e-5, 1, 1500, 1e6),
    law("InverseGaussian", mean=2, shape=1e8).at(1.986, 2.0002, 2.014),
    law("NegativeBinomial", mean=5, size=0.01).at(0, 1, 2500),
    law("NegativeBinomial", mean=5, size=1e8).at(0, 2, 9, 117),
    law("BetaBinomial", n=20, p=0.3, theta=0.01).at(0, 1, 10, 20),
    law("BetaBinomial", n=20, p=0.3, theta=1e8).at(0, 5, 10, 20),
    law("StudentT", df=0.01, loc=0, scale=1).at(-1e100, 0.3, 50),
    law("StudentT", df=1e8, loc=0, scale=1).at(-50, 0.3, 2),
    law("VonMises", loc=0.5, kappa=0.01).at(-2, 3),
    law("VonMises", loc=0.5, kappa=1e8).at(0.495, 0.5001),
    # Truncation far into a tail, or to a sliver of the distribution.
    law("Truncated", normal, low=101.5).at(101.51, 103),
    law("Truncated", law("Normal", mean=-150, sd=1), low=1).at(1.001, 1.02, tails=False),
    law("Truncated", law("Normal", mean=-1e12, sd=1e6), low=1).at(1.5, 6, tails=False),
    law("Truncated", law("Normal", mean=1e12, sd=1e6), low=1, high=3).at(1.5, tails=False),
    law("Truncated", law("LogNormal", meanlog=-2e10, sdlog=1e5), low=1).at(1.5, 60, tails=False),
    law("Truncated", law("Normal", mean=1, sd=HUGE), low=-1, high=4).at(0, 3, floor=1e-14),
    law("Truncated", law("Laplace", loc=1, scale=HUGE), low=-1, high=4).at(0, 3, floor=1e-14),
    law("Truncated", law("Weibull", shape=TINY, scale=2), low=1, high=90).at(2, floor=1e-14),
    law("Truncated", law("Weibull", shape=0.2, scale=1e-60), low=1).at(1 + 2**-40, 2),
    law("Truncated", law("Gompertz", shape=0.3, rate=0.05), low=90).at(90 + 2**-35, 91),
    # A shape near 0.
    *(law("GEV", loc=1, scale=2, shape=s).at(-6, 2, 100) for s in (1e-300, -1e-12, 1e-7, -2e-3)),
    *(law("GPD", scale=2, shape=s).at(0.1, 2, 100) for s in (1e-300, -1e-12, 1e-7, -2e-3)),
    *(
        law("GeneralizedGamma", loclog=0.5, scalelog=0.6, shape=s).at(1e-9, 0.4, 1.7, 6, 1e9)
        for s in (0, -1e-9, 1e-3, -0.029, 0.031)
    ),
    *(law("SkewNormal", loc=1, scale=2, shape=s).at(-60, 0.5, 1.01, 7) for s in (0, 1e-9)),
    # Near the half-normal and the power laws.
    law("SkewNormal", loc=0, scale=2, shape=1e4).at(-1e-2, -1e-4, 3e-4, 1e-2, 3, 50),
    law("GeneralizedGamma", loclog=0, scalelog=0.01, shape=60).at(1e-9, 0.5, 1.001, 1.002),
    law("GeneralizedGamma", loclog=0, scalelog=0.001, shape=-200).at(0.99993, 1.1, 1e9),
    law("Gompertz", shape=0.008, rate=1e-30).at(1, 7000, 8100, 9000),
    # Sums of many terms, and of very few.
    law("COMPoisson", mean=2500.3, nu=3).at(0, 2400, 2500, 2550, 9000),
    law("COMPoisson", mean=5.5, nu=0.004).at(0, 4, 300),
    law("COMPoisson", mean=150.5, nu=0.1).at(0, 100, 151, 900),
    law("COMPoisson", mean=7.25, nu=300).at(0, 6, 7, 8, 9),
    law("Tweedie", mean=2, dispersion=0.04, power=1.5).at(0, 1.6, 2.1),
    law("Tweedie", mean=2, dispersion=0.5, power=1.98).at(0.01, 30),
    law("Tweedie", mean=9, dispersion=1, power=1.02).at(0.5, 12),
    # A category that is all but certain, or all but impossible.
    *(ordinal(loc, -1, 0.25, 1.5).at(1, 2, 3, 4) for loc in (-60, 60)),
    ordinal(0.5, 0.25, 0.25 + 2**-30, 45).at(1, 2, 3, 4),
    categorical(35, -35).at(1, 2, 3),
    categorical(-60, -45).at(1, 2, 3),
    # What the solver uses for infinity, and for the ends of a probability.
    law("NegativeBinomial", mean=5.3, size=HUGE).at(0, 1, 5, 12),
    law("NegativeBinomial", mean=2000, size=HUGE).at(1990, 2100),
    law("NegativeBinomial", mean=5, size=TINY).at(0, 1, 12),
    law("NegativeBinomial", mean=TINY, size=2).at(0, 1, 12, floor=1e-15),
    law("BetaBinomial", n=12, p=0.3, theta=HUGE).at(0, 1, 4, 12),
    law("BetaBinomial", n=12, p=0.3, theta=TINY).at(0, 1, 8, 12, floor=1e-14),
    law("BetaBinomial", n=12, p=TINY, theta=3).at(0, 1, 12, floor=1e-15),
    law("BetaBinomial", n=12, p=HUGE, theta=3).at(0, 11, 12, floor=1e-15),
    law("StudentT", df=HUGE, loc=1, scale=2).at(-99, 0, 1, 6),
    law("Poisson", mean=TINY).at(0, 1, 7),
    law("COMPoisson", mean=TINY, nu=2).at(0, 1, 7, floor=1e-15),
    law("COMPoisson", mean=0.4, nu=TINY).at(0, 1, 7),
    law("Tweedie", mean=TINY, dispersion=2, power=1.5).at(0, 1),
    law("Gompertz", shape=TINY, rate=0.4).at(2, 90),
    law("Exponential", rate=TINY).at(2),
    law("Exponential", mean=HUGE).at(2),
    law("Weibull", shape=1.5, scale=HUGE).at(2),
    law("Gamma", shape=1.5, scale=HUGE).at(2),
    law("InverseGaussian", mean=HUGE, shape=2).at(0.5, 40),
    law("VonMises", loc=0.5, kappa=TINY).at(2),
    *(
        case
        for p in (TINY, HUGE)
        for case in (
            law("Bernoulli", p=p).at(0, 1),
            law("Binomial", n=9, p=p).at(0, 1, 8, 9),
            law("Binomial", n=900, p=p).at(0, 1, 899, 900),
            law("Geometric", p=p).at(0, 4),
            law("ZeroInflated", poisson, zero=p).at(0, 4),
            law("Hurdle", poisson, zero=p).at(0, 4),
            law("Mixture", normal, law("Normal", mean=6, sd=0.7), weight=p).at(2, 7, 40),
        )
    ),
    law("Hurdle", law("Poisson", mean=TINY), zero=0.3).at(0, 1, 2),
    law("Hurdle", law("NegativeBinomial", mean=3, size=HUGE), zero=0.3).at(1, 5),
    law("ZeroInflated", law("NegativeBinomial", mean=3, size=HUGE), zero=0.3).at(0, 5),
]
