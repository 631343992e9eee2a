"""The tolerances that the engine's methods share. Heights are in units of the objective."""

import numpy as np

EPSILON = float(np.finfo(float).eps)

TIE = 1e-6
"""Heights closer than this are equal. It is far below any difference that inference can feel."""

ROUNDING_TIE, LOOSE_TIE = 1e-9, 1e-4
"""The same, for two climbs to one regular peak, and for two points that were found differently."""

HIGHER = 1e-3
"""A point this far above a maximum shows that it is not the highest."""

LEVEL = 0.05
"""Two heights are level if they differ by less than this share of their way to the cutoff."""

SPIKE_HEIGHT = 6.0
"""A point this far above every peak that can be found is on a spike."""

SPIKE_GROWTH = 0.25
"""For each e-fold of a coordinate. A spike on even one row gains twice as much."""

SWAMPED = 0.15
"""With this much noise from rounding the point itself, the objective has no digits left."""

RESOLVED = 1e-14
"""A curvature below this share of the terms that it was summed from is rounding error."""

WELL_CONDITIONED = 1e-11
"""With no pivot below this share of its diagonal entry, a Newton step keeps several digits."""

LAST_STEP = 1e-3
"""In unit steps: a final Newton step shorter than this is taken unseen."""

HORIZON, LARGEST = 300.0, 1e150
"""The numerical bound on a coordinate, in e-folds from its unit and in all. Squares stay finite."""

LARGEST_LOG = 680.0
"""Of a size that a double holds, with room for its derivatives."""

REMOTE = 9.0
"""In e-folds from its unit: past this size a coordinate is running away, and not just large."""

NOISE_MARGIN, FAR_ABOVE_NOISE = 3.0, 100.0
"""Multiples of the noise: for a real difference in height, and for one between two places."""

HESSIAN_ENTRIES = 2_000_000
"""The most numbers in the Hessians of one batch, which bounds memory."""
