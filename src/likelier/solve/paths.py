"""Foresee where a path of solutions goes next."""

import numpy as np

from likelier.arrays import Floats, Mask
from likelier.solve.linear import dot, invert


def tangent_of(hessian: Floats, slope: Floats, held: Mask) -> Floats:
    """How a peak moves for each unit of a quantity that a stiff spring, in `hessian`, holds."""
    usable = np.isfinite(hessian.sum(axis=(1, 2)) + slope.sum(axis=1))[:, None]
    slope = np.where(usable, slope, 0)
    way = invert(np.where(usable[:, :, None], -hessian, 0), held).solve(slope)
    size = dot(way, slope)[:, None]
    return np.divide(way, size, out=np.zeros_like(way), where=size > 0)


def extrapolate(x: Floats, tangent: Floats, earlier: Floats, since: Floats, step: Floats) -> Floats:
    """Go `step` further, given the tangent now and the `earlier` one, `since` ago.

    Each coordinate is taken to be a + b*exp(c*t). With t a logarithm, that covers the sums,
    products and powers that keep the ridges of likelihoods level.
    """
    with np.errstate(all="ignore"):
        rate = np.clip(
            np.nan_to_num(np.log(tangent / earlier) / since[:, None], posinf=0, neginf=0), -4, 4
        )
        travel = np.where(rate == 0, step[:, None], np.expm1(rate * step[:, None]) / rate)
        return np.asarray(x + tangent * travel)
