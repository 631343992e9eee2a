"""Pictures of plain arrays. Matplotlib is imported only when one is drawn."""

from likelier.deferral import defer_modules

defer_modules(__name__)
