"""Recognise the link on which an argument was written."""

from likelier.algebra import Expr, extent, fn
from likelier.model.response import Response

_LINKS = {
    "log": (fn.exp,),
    "logit": (fn.expit,),
    "probit": (fn.Phi,),
    "cloglog": (fn.negative, fn.expm1, fn.negative, fn.exp),
    "identity": (),
}


def link_of(argument: Expr, response: Response) -> tuple[str, Expr]:
    """Its name, and what the argument is on that scale."""
    # An exposure multiplies the mean, which is an offset on the log scale.
    while argument.function is fn.multiply and any(a.function is fn.exp for a in argument.args):
        factor, rest = sorted(argument.args, key=lambda arg: arg.is_estimated)
        if factor.is_estimated or extent(factor, response.known).low < 0:
            break
        argument = rest
    return split_link(argument)


def split_link(expr: Expr) -> tuple[str, Expr]:
    """The link whose inverse is the outermost function, and what that is applied to."""
    found = ((link, fn.inside(expr, *inverse)) for link, inverse in _LINKS.items())
    return next((link, inner) for link, inner in found if inner is not None)
