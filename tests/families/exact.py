"""Textbook densities and tails in mpmath, where nothing needs care because digits are plenty."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

from mpmath import mp


class Exact(NamedTuple):
    pdf: Callable
    tails: Callable
    """P(Y <= y) and P(Y > y), each with full relative accuracy."""
    discrete: bool = False
    atom: Callable = lambda: 0
    """The mass at 0 of a law that is otherwise continuous."""


def _both(tail, is_upper):
    return (1 - tail, tail) if is_upper else (tail, 1 - tail)


def _outward(log_density, x, centre, sd):
    """The tail of a bell-shaped density on the side of x that is away from its centre."""
    unit = sd / max(1, abs(x - centre) / sd) * (1 if x > centre else -1)
    top = log_density(x)
    cuts = [0, 4, 12, 30, 110] if abs(x - centre) > 8 * sd else [0, 4, 9, 16, 60]
    with mp.workdps(mp.dps + 15):
        nodes = _legendre(mp.dps)
        area = mp.fsum(
            (b - a) / 2 * w * mp.exp(log_density(x + unit * (a + (b - a) * (1 + t) / 2)) - top)
            for a, b in itertools.pairwise(cuts)
            for t, w in nodes
        )
    return _both(abs(unit) * area * mp.exp(top), x > centre)


@functools.cache
def _legendre(digits, degree=4):
    from mpmath.calculus.quadrature import GaussLegendre

    return GaussLegendre(mp).calc_nodes(degree, int(3.4 * digits))


def gamma_tails(a, x):
    if a > 1e5 and a / 2 < x < 2 * a:
        norm = mp.loggamma(a)
        return _outward(lambda t: (a - 1) * mp.log(t) - t - norm, x, a, mp.sqrt(a))
    if x > a + 50:
        return _both(mp.gammainc(a, x, regularized=True), True)
    return _both(mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x), False)


def _log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _beta_fraction(a, b, x):
    """The continued fraction DLMF 8.17.22, for x below the mean."""
    previous, value, terms = 0, 1, 32
    while abs(value - previous) > mp.eps * 1e10 * abs(value):
        previous, value, terms = value, 1, 2 * terms
        for m in range(terms, -1, -1):
            value = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / value
            value = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / value if m else value
    return mp.exp(a * mp.log(x) + b * mp.log1p(-x) - _log_beta(a, b)) / a / value


def beta_tails(a, b, x):
    mean = a / (a + b)
    sd = mp.sqrt(mean * (1 - mean) / (a + b))
    if min(a, b) > 1e5 and abs(x - mean) < 100 * sd:
        norm = _log_beta(a, b)
        return _outward(lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log(1 - t) - norm, x, mean, sd)
    if x < 0.5 and b * x < a + 100:
        with mp.extradps(70):
            front = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - _log_beta(a, b)) / a
            return _both(front * mp.hyp2f1(a + b, 1, a + 1, x), False)
    if x > 0.5 and a * (1 - x) < b + 100:
        return beta_tails(b, a, 1 - x)[::-1]
    return _both(_beta_fraction(b, a, 1 - x) if x > mean else _beta_fraction(a, b, x), x > mean)


def _log_choose(n, y):
    return mp.loggamma(n + 1) - mp.loggamma(y + 1) - mp.loggamma(n - y + 1)


def _counts(pdf, tails, top=mp.inf):
    return Exact(
        lambda y: pdf(y) if 0 <= y <= top else 0,
        lambda y: (0, 1) if y < 0 else (1, 0) if y >= top else tails(y),
        discrete=True,
    )


def _between(low, high, pdf, tails):
    return Exact(
        lambda y: pdf(y) if low <= y <= high else 0,
        lambda y: (0, 1) if y <= low else (1, 0) if y >= high else tails(y),
    )


def _moved(loc, scale, pdf, tails):
    return Exact(lambda y: pdf((y - loc) / scale) / scale, lambda y: tails((y - loc) / scale))


def _from_hazard(total):
    return -mp.expm1(-total), mp.exp(-total)


def Binomial(n, p):
    return _counts(
        lambda y: mp.exp(_log_choose(n, y)) * p**y * (1 - p) ** (n - y),
        lambda y: beta_tails(y + 1, n - y, p)[::-1],
        n,
    )


def Bernoulli(p):
    return _counts(lambda y: p if y else 1 - p, lambda y: (1 - p, p), 1)


def _categories(shares):
    counted = _counts(
        lambda y: shares[int(y)],
        lambda y: (mp.fsum(shares[: int(y) + 1]), mp.fsum(shares[int(y) + 1 :])),
        len(shares) - 1,
    )
    return Exact(lambda y: counted.pdf(y - 1), lambda y: counted.tails(y - 1), discrete=True)


def Ordinal(loc, **cuts):
    with mp.extradps(60):
        through = [0, *(mp.sigmoid(cut - loc) for cut in cuts.values()), 1]
        return _categories([b - a for a, b in itertools.pairwise(through)])


def Categorical(**logits):
    odds = [1, *map(mp.exp, logits.values())]
    return _categories([own / mp.fsum(odds) for own in odds])


def BetaBinomial(n, p=None, theta=None, a=None, b=None):
    if p is not None:
        a, b = p * theta, (1 - p) * theta

    def pdf(y):
        return mp.exp(_log_choose(n, y) + _log_beta(y + a, n - y + b) - _log_beta(a, b))

    def tails(y):
        terms = [pdf(0)]
        for k in range(int(n)):
            terms.append(terms[-1] * (n - k) * (k + a) / ((k + 1) * (n - k - 1 + b)))
        return mp.fsum(terms[: int(y) + 1]), mp.fsum(terms[int(y) + 1 :])

    return _counts(pdf, tails, n)


def Poisson(mean):
    return _counts(
        lambda y: mp.exp(y * mp.log(mean) - mean - mp.loggamma(y + 1)),
        lambda y: gamma_tails(y + 1, mean)[::-1],
    )


def NegativeBinomial(size, mean=None, p=None):
    q = mean / (mean + size) if p is None else 1 - p
    return _counts(
        lambda y: mp.exp(_log_choose(size + y - 1, y) + size * mp.log1p(-q)) * q**y,
        lambda y: beta_tails(y + 1, size, q)[::-1],
    )


def Geometric(p):
    return _counts(lambda y: p * (1 - p) ** y, lambda y: _from_hazard(-(y + 1) * mp.log1p(-p)))


def Normal(mean, sd):
    return _moved(mean, sd, mp.npdf, lambda z: (mp.ncdf(z), mp.ncdf(-z)))


def StudentT(df, loc, scale):
    def pdf(z):
        return mp.exp(-(df + 1) / 2 * mp.log1p(z * z / df) - _log_beta(df / 2, 0.5)) / mp.sqrt(df)

    def tails(z):
        if z * z > df:
            beyond = beta_tails(df / 2, mp.mpf(0.5), df / (df + z * z))[0]
        else:
            beyond = beta_tails(mp.mpf(0.5), df / 2, z * z / (df + z * z))[1] if z else 1
        return _both(beyond / 2, z > 0)

    return _moved(loc, scale, pdf, tails)


def Cauchy(loc, scale):
    return _moved(
        loc,
        scale,
        lambda z: 1 / (mp.pi * (1 + z * z)),
        lambda z: (mp.atan2(1, -z) / mp.pi, mp.atan2(1, z) / mp.pi),
    )


def Logistic(loc, scale):
    return _moved(
        loc, scale, lambda z: mp.sech(z / 2) ** 2 / 4, lambda z: (mp.sigmoid(z), mp.sigmoid(-z))
    )


def Laplace(loc, scale):
    return _moved(
        loc, scale, lambda z: mp.exp(-abs(z)) / 2, lambda z: _both(mp.exp(-abs(z)) / 2, z > 0)
    )


def _reduced(shape, z):
    if shape * z <= -1:
        return -mp.inf if shape > 0 else mp.inf
    return mp.log1p(shape * z) / shape if shape else z


def GEV(loc, scale, shape):
    def pdf(z):
        t = _reduced(shape, z)
        return mp.exp(-(1 + shape) * t - mp.exp(-t)) if mp.isfinite(t) else 0

    return _moved(loc, scale, pdf, lambda z: _from_hazard(mp.exp(-_reduced(shape, z)))[::-1])


def Gumbel(loc, scale):
    return GEV(loc, scale, 0)


def GPD(scale, shape):
    return _between(
        0,
        mp.inf,
        lambda y: mp.exp(-(1 + shape) * _reduced(shape, y / scale)) / scale,
        lambda y: _from_hazard(_reduced(shape, y / scale)),
    )


def Exponential(rate=None, mean=None):
    return GPD(mean or 1 / rate, 0)


def Gamma(shape, scale=None, rate=None, mean=None):
    rate = rate or (1 / scale if scale else shape / mean)
    return _between(
        0,
        mp.inf,
        lambda y: mp.exp(shape * mp.log(rate * y) - rate * y - mp.loggamma(shape)) / y,
        lambda y: gamma_tails(shape, rate * y),
    )


def _exponentiated(law, sign=1):
    return _between(
        0,
        mp.inf,
        lambda y: law.pdf(sign * mp.log(y)) / y,
        lambda y: law.tails(sign * mp.log(y))[::sign],
    )


def Weibull(shape, scale):
    return _exponentiated(Gumbel(-mp.log(scale), 1 / shape), -1)


def LogLogistic(shape, scale):
    return _exponentiated(Logistic(mp.log(scale), 1 / shape))


def LogNormal(meanlog, sdlog):
    return _exponentiated(Normal(meanlog, sdlog))


def InverseGaussian(mean, shape):
    def tails(y):
        a, b = (mp.sqrt(shape / y) * (y / mean + sign) for sign in (-1, 1))
        extra = mp.exp(2 * shape / mean) * mp.ncdf(-b)
        return mp.ncdf(a) + extra, mp.ncdf(-a) - extra

    return _between(
        0,
        mp.inf,
        lambda y: mp.npdf(mp.sqrt(shape / y) * (y / mean - 1)) * (shape / y**3) ** 0.5,
        tails,
    )


def Gompertz(shape, rate):
    def total(y):
        return rate * mp.expm1(shape * y) / shape

    return _between(
        0, mp.inf, lambda y: rate * mp.exp(shape * y - total(y)), lambda y: _from_hazard(total(y))
    )


def GeneralizedGamma(loclog, scalelog, shape):
    # The gamma's shape is huge near 0, and the digits that it takes up must be made good.
    spare, side = int(2 * max(-mp.log10(abs(shape or 1)), 0)), 1 if shape > 0 else -1

    @mp.extradps(spare)
    def log_density(w):
        if not shape:
            return mp.log(mp.npdf(w))
        k = shape**-2
        return mp.log(abs(shape)) + k * (mp.log(k) + shape * w - mp.exp(shape * w)) - mp.loggamma(k)

    def tails(w):
        if abs(shape) < 3e-3 and abs(shape * w) < 0.5:
            return _outward(log_density, w, 0, 1)
        return gamma_tails(shape**-2, mp.exp(shape * w) / shape**2)[::side]

    return _exponentiated(_moved(loclog, scalelog, lambda w: mp.exp(log_density(w)), tails))


def _rule(function, cuts):
    """Gauss-Legendre on each piece. Its error is smooth, so differences of it keep their digits."""
    return mp.fsum(
        (b - a) / 2 * w * function(a + (b - a) * (1 + t) / 2)
        for a, b in itertools.pairwise(cuts)
        for t, w in _legendre(mp.dps)
    )


def SkewNormal(loc, scale, shape):
    def pdf(z):
        return 2 * mp.npdf(z) * mp.ncdf(shape * z)

    def below(z, a):
        """For z <= 0, by integrating the density outwards."""
        steep = 1 + max(a, 0) ** 2
        unit = 1 / (mp.sqrt(steep) - z * steep)
        cuts = (
            [0, 4, 12, 30, 110]
            if a > -2
            else [0, *(4.0**k / -a for k in range(9) if 4**k < -a), 4, 12, 30, 110]
        )
        return unit * _rule(lambda t: 2 * mp.npdf(z - unit * t) * mp.ncdf(a * (z - unit * t)), cuts)

    def tails(z):
        return _both(below(-z, -shape) if z > 0 else below(z, shape), z > 0)

    return _moved(loc, scale, pdf, tails)


def _unimodal_sum(term, start, least):
    """Over whole numbers from `least`, outwards from `start` until the terms are nothing."""
    total = 0
    for k, step in ((start, 1), (start - 1, -1)):
        while k >= least and (found := term(k)) > mp.eps * total:
            total, k = total + found, k + step
    return total


def Tweedie(mean, dispersion, power):
    count = mean ** (2 - power) / (dispersion * (2 - power))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)

    def mixed(of_gamma, y):
        start = max(int(y ** (2 - power) / (dispersion * (2 - power))), 1)
        chance = Poisson(count).pdf
        return _unimodal_sum(lambda j: chance(j) * of_gamma(Gamma(j * shape, scale)), start, 1)

    def atom():
        return mp.exp(-count)

    def pdf(y):
        return 0 if y < 0 else mixed(lambda law: law.pdf(y), y) if y else atom()

    def tails(y):
        if y <= 0:
            return (0, 1) if y else _from_hazard(count)[::-1]
        if y > mean:
            return _both(mixed(lambda law: law.tails(y)[1], y), True)
        return _both(atom() + mixed(lambda law: law.tails(y)[0], y), False)

    return Exact(pdf, tails, atom=atom)


def COMPoisson(mean, nu):
    centre = int(mean)

    @functools.cache
    def log_factorial(k):
        return nu * (mp.loggamma(k + 1) - mp.loggamma(centre + 1))

    @functools.cache
    def weight(k, log_rate):
        return mp.exp((k - centre) * log_rate - log_factorial(k))

    def moment(n, log_rate):
        return _unimodal_sum(lambda k: k**n * weight(k, log_rate), max(centre, 1), min(n, 1))

    log_rate, step = mp.log(mean / (1 + mean)) + nu * mp.log(mean + 1), 1
    while abs(step) > 1e6 * mp.eps * (1 + abs(log_rate)):
        total, first, second = (moment(n, log_rate) for n in range(3))
        step = (mean - first / total) / (second / total - (first / total) ** 2)
        log_rate += max(min(step, 1), -1)
    total = moment(0, log_rate)

    def tails(y):
        y = int(y)
        if y >= centre:
            return _both(_unimodal_sum(lambda k: weight(k, log_rate), y + 1, y + 1) / total, True)
        return _both(
            _unimodal_sum(lambda k: weight(k, log_rate) * (k <= y), y + 1, 0) / total, False
        )

    return _counts(lambda y: weight(int(y), log_rate) / total, tails)


def Beta(a=None, b=None, mean=None, precision=None):
    a, b = (a, b) if mean is None else (mean * precision, (1 - mean) * precision)
    return _between(
        0,
        1,
        lambda y: y ** (a - 1) * (1 - y) ** (b - 1) * mp.exp(-_log_beta(a, b)),
        lambda y: beta_tails(a, b, y),
    )


def Uniform(low, high):
    width = high - low
    return _between(
        low, high, lambda y: 1 / width, lambda y: ((y - low) / width, (high - y) / width)
    )


def VonMises(loc, kappa):
    norm = mp.log(2 * mp.pi * mp.besseli(0, kappa))

    def tails(z):
        if kappa > 1e4:
            return _outward(lambda t: kappa * mp.cos(t) - norm, z, 0, 1 / mp.sqrt(kappa))
        half = (mp.pi - abs(z)) / 2
        nodes = _legendre(80, 4 if abs(z) > 1e-9 else 5)
        terms = (w * mp.exp(kappa * mp.cos(abs(z) + half * (1 + t)) - norm) for t, w in nodes)
        return _both(half * mp.fsum(terms), z > 0)

    return _moved(loc, 1, lambda z: mp.exp(kappa * mp.cos(z) - norm), tails)


def mass(law, low, high):
    """P(low < Y <= high)."""
    if high <= low:
        return 0
    (under, over), (through, beyond) = (
        law.tails(y) if mp.isfinite(y) else _both(0, y > 0) for y in (low, high)
    )
    return through - under if under < 0.5 else over - beyond


def Truncated(law, low=-mp.inf, high=mp.inf):
    before = mp.ceil(low) - 1 if law.discrete else low or -mp.mpf("1e-999")
    top = mp.floor(high) if law.discrete else high
    total = mass(law, before, top)
    return Exact(
        lambda y: law.pdf(y) / total if low <= y <= high else 0,
        lambda y: (mass(law, before, min(y, top)) / total, mass(law, max(y, before), top) / total),
        law.discrete,
        lambda: law.atom() / total if low <= 0 <= high else 0,
    )


def Shifted(law, shift):
    return Exact(lambda y: law.pdf(y - shift), lambda y: law.tails(y - shift), law.discrete)


def Mixture(*laws, **given):
    terms = list(zip([*given.values(), 1 - sum(given.values())], laws, strict=True))

    def atom():
        return sum(w * law.atom() for w, law in terms)

    return Exact(
        lambda y: atom() if y == 0 and atom() else sum(w * law.pdf(y) for w, law in terms),
        lambda y: tuple(sum(w * law.tails(y)[side] for w, law in terms) for side in (0, 1)),
        laws[0].discrete,
        atom,
    )


def ZeroInflated(law, zero):
    point = Exact(
        lambda y: int(y == 0),
        lambda y: _both(0, y >= 0),
        law.discrete,
        lambda: int(not law.discrete),
    )
    return Mixture(point, law, weight=zero)


def Hurdle(law, zero):
    return ZeroInflated(Truncated(law, low=1) if law.discrete else law, zero)
