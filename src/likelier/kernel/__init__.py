"""Sums of row expressions with their exact derivatives, for a batch of points at once."""

from likelier.kernel.choice import count_fit
from likelier.kernel.sums import Kernel

__all__ = ["Kernel", "count_fit"]
