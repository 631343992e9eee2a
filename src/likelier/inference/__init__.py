"""Intervals, tests and everything else that is learnt from a likelihood once its peak is known."""

from likelier.deferral import defer_modules

defer_modules(__name__)
