"""Plain values and arrays, turned into text, HTML, pictures, JSON and CSV."""

from likelier.deferral import defer_modules

defer_modules(__name__)
