"""The tails of the skew-normal distribution.

For a shape a >= 0 and h >= 0, the tail below -h is the wedge

    W(h, a) = integral from a to infinity of exp(-h^2*(1 + x^2)/2)/(pi*(1 + x^2)) dx,

which is Phi(-h) less twice Owen's T(h, a). That difference loses under three digits while a*h is
at most 3, and T is found by Gauss-Legendre, after Owen's reflection if a > 1. Further out, the
wedge itself is found by Gauss-Laguerre. Every other tail is the wedge and a normal probability,
combined so that nothing cancels.
"""

import math

from likelier.algebra import Expr, fn
from likelier.special import scalar_owen as scalar
from likelier.special.jets import jet
from likelier.special.logspace import Tails, choose_tails, is_nil

_near = jet("owen_near", 2, scalar.near_integral, scalar.near_integral)
_far = jet("owen_far", 2, scalar.far_integral, scalar.far_integral)
_FAR = 3.0
_ROOT_TAU = math.sqrt(math.tau)


def _central_mass(h: Expr) -> Expr:
    """P(|Z| < h) for a standard normal Z."""
    return fn.where(h < 1, (2 / _ROOT_TAU) * h * _near(0.5 * h * h, 0), 1 - 2 * fn.Phi(-h))


def _log_wedge(h: Expr, a: Expr) -> Expr:
    k, b = fn.times(h, a), 1 / a
    p, q = 0.5 * h * h, 0.5 * k * k
    steep = a > 1
    slope = fn.where(steep, b, a)
    owen = slope / math.pi * _near(fn.where(steep, p, q), slope * slope)
    mills = 1 / (_ROOT_TAU * fn.normal_hazard(-fn.where(steep, k, h)))
    near = fn.where(steep, fn.log(owen - mills * _central_mass(h)) - q, fn.log(mills - owen) - p)
    far = fn.log(_far(1 / q, 1 / (p + q))) + (fn.log(h / k) - fn.log(math.tau * (p + q))) - (p + q)
    return fn.where(k > _FAR, fn.where(k < math.inf, far, -math.inf), near)


def skew_normal_tails(z: Expr, shape: Expr) -> Tails:
    """The log tails of the law with density 2*phi(z)*Phi(shape*z). The shape may be infinite."""
    mirrored = shape < 0
    z, a = fn.where(mirrored, -z, z), fn.where(mirrored, -shape, shape)
    h = fn.where(z > 0, z, -z)
    wedge, outer = _log_wedge(h, a), fn.log_Phi(-h) + math.log(2)
    upper = fn.where(is_nil(wedge), outer, outer + fn.log1mexp(wedge - outer))
    lower = fn.log(_central_mass(h) + fn.exp(wedge))
    right = choose_tails(h > 0.5, (fn.log1mexp(upper), upper), (lower, fn.log1mexp(lower)))
    found = choose_tails(z > 0, right, (wedge, fn.log1mexp(wedge)))
    return choose_tails(mirrored, found[::-1], found)
