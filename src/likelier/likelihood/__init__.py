"""Likelihoods as inference sees them: an objective, its starts, and what its form proves."""

from likelier.deferral import defer_modules

defer_modules(__name__)
