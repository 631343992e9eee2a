"""How results are put into words, tables and pictures."""

from likelier.deferral import defer_modules

defer_modules(__name__)
