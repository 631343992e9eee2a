"""What users call, and the results that they get back."""

from likelier.deferral import defer_modules

defer_modules(__name__)
