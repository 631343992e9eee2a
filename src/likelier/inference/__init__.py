"""Intervals, tests and everything else that is learnt from a likelihood once its peak is known."""
