"""The Anderson-Darling statistic, for values that may be known only to lie in a range.

Under the model, the probability u below each response is uniform. The statistic is n times the
integral of (F(u) - u)^2 / (u (1 - u)), where F is the share of the rows that are below u. A count
or a censored value is spread evenly over the probability that it covers (Czado, Gneiting and Held,
2009). F is then linear between the ends of those stretches, and the integral has a closed form.
"""

import numpy as np

from likelier.arrays import Floats, Ints

_NARROW = 1e-4
"""A stretch of less probability counts as its midpoint, since its slope would cost digits."""


@np.errstate(all="ignore")
def anderson_darling(start: Floats, end: Floats, weight: Floats, group: Ints, count: int) -> Floats:
    """For each of `count` groups. `start` and `end` hold the logs of the lower and upper tails."""
    totals = np.bincount(group, weight, count)
    share, width = weight / totals[group], np.exp(end[0]) - np.exp(start[0])
    wide, everyone = width > _NARROW, np.arange(count)
    slope, ones = share[wide] / width[wide], np.ones(count)
    # Each event has its two log tails, a jump in F, a change in F's slope, and a group.
    events = np.hstack(
        [
            [
                *(np.logaddexp(start, end) - np.log(2))[:, ~wide],
                share[~wide],
                0 * share[~wide],
                group[~wide],
            ],
            [*start[:, wide], 0 * slope, slope, group[wide]],
            [*end[:, wide], 0 * slope, -slope, group[wide]],
            [-np.inf * ones, 0 * ones, 0 * ones, 0 * ones, everyone],
            [0 * ones, -np.inf * ones, -ones, 0 * ones, everyone],
        ]
    )
    lower, upper, jump, turn, owner = events[:, np.lexsort((events[0] - events[1], events[4]))]
    u = np.exp(lower)
    # Up to the next event, F(u) - u is level + rise * u.
    level, rise = np.cumsum(jump - turn * u)[:-1], np.cumsum(turn)[:-1] - 1
    # The first and last stretches are infinite in the logs, but there F(u) - u comes to 0.
    below, above = (np.nan_to_num(np.diff(tail), posinf=0, neginf=0) for tail in (lower, upper))
    areas = level**2 * below - (level + rise) ** 2 * above - rise**2 * np.diff(u)
    within = np.diff(owner) == 0
    found = totals * np.bincount(owner[:-1][within].astype(np.intp), areas[within], count)
    unknown = np.bincount(group, np.isnan(start + end).any(axis=0), count) > 0
    return np.where(unknown, np.nan, found)
