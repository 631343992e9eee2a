"""The joint density of a model's responses and latent variables, which is what is integrated."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likelier.algebra import Expr, fn, symbol, transform
from likelier.arrays import Floats
from likelier.kernel.plan import of_data
from likelier.kernel.simplify import settled
from likelier.model.bound import Model
from likelier.model.latent import Latent
from likelier.model.rows import Block, Rows
from likelier.records import dataclass


@dataclass(frozen=True)
class Joint:
    expr: Expr
    """Each row's log-likelihood, given the latent variables."""
    rows: Rows
    """Each group is a problem."""
    latents: Sequence[Latent]

    @classmethod
    def of(cls, model: Model) -> "Joint":
        rows, total = model.rows, fn.ZERO
        for response in model.by_row:
            pieces = response.pieces(rows)
            terms = pieces[0].terms if pieces else fn.ZERO
            for k, piece in enumerate(pieces):
                if piece.mask is not None and not piece.mask.all():
                    name = f"piece{k}_{response.low.name}"
                    rows = rows.with_columns({name: piece.mask.astype(float)})
                    terms = fn.where(symbol(name) > 0, piece.terms, terms if k else 0)
            total += terms
        latents = model.layout.hierarchy.latents
        # A design that is only planned has no responses yet.
        if all(response.low.name in rows.columns for response in model.by_row):
            with np.errstate(all="ignore"):
                total = settled(Block(total, rows))
        expr = _shared_branches(total)
        needed = {name for v in latents for name in (v.grouping.key, *v.prior.symbols)}
        return cls(expr, rows.keep(needed | expr.symbols), latents)

    def on(self, rows: Rows) -> "Joint":
        return replace(self, rows=rows)


@functools.lru_cache(maxsize=128)
def _shared_branches(expr: Expr) -> Expr:
    """Choose between f(x) and f(-x), as a yes-or-no response does, before f is computed."""

    def change(node: Expr) -> Expr:
        if node.function is not fn.where or not of_data(node.args[0]):
            return node
        test, a, b = node.args
        if a.function is None or a.function is not b.function or len(a.args) > 1:
            return node
        return a.function(fn.where(test, 1, -1) * a.args[0]) if b.args[0] is -a.args[0] else node

    return transform([expr], change)[0]


@dataclass(frozen=True)
class Integrals:
    """The logarithm of each, with the derivatives that were asked for."""

    value: Floats
    gradient: Floats
    hessian: Floats
    error: Floats
    """About how far the value is from that which the method defines."""

    def add(self, terms: Sequence[Floats]) -> None:
        """To the value, and to as many derivatives as are given."""
        for total, term in zip((self.value, self.gradient, self.hessian), terms, strict=False):
            total += term
