"""Model text bound to data: names resolved, rows checked, and the likelihood as expressions."""

from likelier.deferral import defer_modules

defer_modules(__name__)
