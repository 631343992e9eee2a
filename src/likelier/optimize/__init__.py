"""Maxima and profiles of batches of functions. Nothing here knows any statistics."""

from likelier.deferral import defer_modules

defer_modules(__name__)
