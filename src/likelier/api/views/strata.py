"""Split the rows of a survival picture into a few strata whose fitted distributions are alike."""

from collections.abc import Sequence

import numpy as np

from likelier.api import wording
from likelier.api.views.scene import MOST_CURVES, Scene
from likelier.arrays import Floats, Ints, combinations
from likelier.render import digits
from likelier.render.plots.axis import equal_bins

_FEWEST_ROWS, _FEWEST_IN_A_RANGE = 3, 10
"""On average, in a stratum of one value, and in one of a range of values."""
_MOST_WITH_RANGES = 4
"""Their curves lie close together, so more could not be told apart."""
_RANKS = {
    2: ("shorter", "longer"),
    3: ("shortest", "middling", "longest"),
    4: ("shortest", "short", "long", "longest"),
}


def splitting(
    scene: Scene, factors: Sequence[str], numeric: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The columns whose values there is room to split the rows by, and those left over."""
    used, left_over, count = list[str](), list[str](), scene.rows.weights.sum()
    for name in (*factors, *numeric):
        room = MOST_CURVES if name in factors else min(MOST_CURVES, count / _FEWEST_ROWS)
        (used if len(scene.groups([*used, name])[1]) <= room else left_over).append(name)
    return used, left_over


def strata(
    scene: Scene, factors: Sequence[str], numeric: Sequence[str], medians: Floats
) -> tuple[Ints, list[str]]:
    """Each row's stratum, and the name of each.

    A column splits the rows by its values if there is room for them. What is left splits them into
    ranges: of one numeric column, or else of the fitted `medians`.
    """
    (used, left_over), count = splitting(scene, factors, numeric), scene.rows.weights.sum()
    codes, levels = scene.groups(used)
    names = [f"{', '.join(used)} = {level}" if used else "" for level in levels]
    room = min(_MOST_WITH_RANGES, count / _FEWEST_IN_A_RANGE) // len(names)
    if not left_over or room < 2:
        return codes, names
    column = left_over[0] if left_over[0] in numeric and not left_over[1:] else None
    values = scene.numbers(column) if column else medians
    ranks = np.zeros(len(codes), np.intp)
    for own in (codes == k for k in range(len(names))):
        bins = equal_bins(values[own], scene.rows.weights[own], int(room))
        ranks[own] = np.unique(bins, return_inverse=True)[1]
    split, first = combinations([codes, ranks])
    labels = []
    for k, row in enumerate(first):
        low, high = (digits.general(end(values[split == k]), 4) for end in (np.min, np.max))
        part = f"{column} {low} to {high}" if low != high else f"{column} = {low}"
        if not column:
            words = _RANKS.get(ranks[codes == codes[row]].max() + 1)
            part = f"fitted {words[ranks[row]]}" if words else ""
        labels.append(wording.sentences(names[codes[row]] + "," * bool(used and part), part))
    return split, labels
