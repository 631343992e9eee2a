"""pandas, imported on first use: it takes longer than most fits, and annotations name its types."""

from typing import TYPE_CHECKING

from likelier.deferral import Deferred

if TYPE_CHECKING:
    import pandas as pd
else:
    pd = Deferred("pandas")

__all__ = ["pd"]
