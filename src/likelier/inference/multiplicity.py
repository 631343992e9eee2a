"""P-values that allow for how many tests were made."""

import numpy as np

from likelier.arrays import Floats


def adjusted(pvalues: Floats, method: str) -> Floats:
    """Holm's and Bonferroni's bound the chance of any false rejection, and that of Benjamini and
    Hochberg ("fdr") their expected share. A p-value that is NaN does not count as a test.
    """
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    rising, count = pvalues[order], len(order)
    if method == "holm":
        rising = np.maximum.accumulate(rising * np.arange(count, 0, -1))
    elif method == "bonferroni":
        rising = rising * count
    elif method == "fdr":
        rising = np.minimum.accumulate((rising * count / np.arange(1, count + 1))[::-1])[::-1]
    found = np.full(len(pvalues), np.nan)
    found[order] = np.minimum(rising, 1)
    return found
