"""New rows along which the horizontal axis of a picture runs through its range."""

import numpy as np

from likelier.algebra import Expr, has_latent
from likelier.api.views.scene import CURVE_POINTS, MOST_CURVES, Scene
from likelier.arrays import Floats, Ints, Mask
from likelier.frames import pd
from likelier.model.binning import Cut
from likelier.model.newdata import Needs
from likelier.model.rows import Rows
from likelier.model.specification import variables_in
from likelier.render.plots.axis import Axis, evenly

_KNOTS, _STEPS = 100, 20
"""A defined name is first found at some values of its column, and at steps between each two."""
_ROWS_CHECKED = 200
_UNSEEN = 0.005
"""A gap from a curve, as a share of its height, that is about the thickness of its line."""


class Sweep:
    """Along a numeric predictor. The others are at their medians."""

    has_band = True

    def __init__(self, scene: Scene, name: str) -> None:
        self._scene, self.columns, self.x = scene, [name], scene.numbers(name)
        self.shares = name not in scene.trial_columns
        """Whether responses are drawn as shares of their trials."""
        self.axis = Axis.of(self.x[np.isfinite(self.x)])

    def through(self, own: Ints, count: int) -> tuple[Floats, dict[str, Floats]]:
        """Even steps along the axis over the range of some rows, and the columns at each step."""
        at = self.axis.spaced(self.x[own].min(), self.x[own].max(), count)
        at = at if self.shares else np.unique(np.round(at))
        at = at[self._has_levels(at)]
        return at, {self.columns[0]: at}

    def _has_levels(self, at: Floats) -> Mask:
        """An interval of a cut() that held no fitted row has no value, so the curve skips it."""
        specification, found = self._scene.model.layout.specification, np.ones(len(at), bool)
        columns = {
            key.name: at
            for key, used in specification.inputs.items()
            if used.column in self.columns
        }
        for cut in variables_in(specification.unknowns.values()):
            if isinstance(cut, Cut) and cut.value.symbols <= columns.keys():
                (values,) = Rows(np.array([0, len(at)]), columns).values([cut.value])
                found &= np.isin(cut.intervals(values), cut.occupied)
        return found

    def rows(self, own: Ints, columns: dict[str, Floats]) -> "pd.DataFrame":
        """Rows of the same group as `own`, with these columns."""
        count = len(columns[self.columns[0]])
        return self._scene.new_rows([self._scene.typical(own)] * count).assign(**columns)


class _Defined(Sweep):
    """Along a name that the model computes from some numeric predictors."""

    def __init__(self, scene: Scene, name: str, expr: Expr, columns: list[str]) -> None:
        super().__init__(scene, name)
        self._expr, self.columns = expr, columns
        # Rows with the same estimate of a name, from different columns, differ in their errors.
        self.has_band = len(columns) == 1 or not expr.is_estimated

    def through(self, own: Ints, count: int) -> tuple[Floats, dict[str, Floats]]:
        """Several columns move in a straight line, from the lowest row to the highest."""
        own = own[np.isfinite(self.x[own])]
        knots = np.column_stack([self._scene.table.numbers(name)[own] for name in self.columns])
        if len(self.columns) == 1:
            knots = np.unique(knots, axis=0)
            knots = knots[evenly(len(knots), _KNOTS)]
        else:
            knots = knots[[self.x[own].argmin(), self.x[own].argmax()]]

        def at(steps: Floats) -> tuple[Floats, dict[str, Floats]]:
            values = (np.interp(steps, np.arange(len(knots)), each) for each in knots.T)
            columns = dict(zip(self.columns, values, strict=True))
            return self._scene.in_new_rows(self._expr, self.rows(own, columns)), columns

        steps = np.linspace(0, len(knots) - 1, _KNOTS * _STEPS)
        with np.errstate(all="ignore"):
            moves = np.abs(np.diff(self.axis.position(at(steps)[0])))
        length = np.append(0, np.cumsum(np.where(np.isfinite(moves), moves, 0)))
        return at(np.unique(np.interp(np.linspace(0, length[-1], count), length, steps)))

    def decides_the_fit(self, own: Ints) -> bool:
        """Whether rows of one group lie on one curve, whichever columns give them their place."""
        scene, some = self._scene, own[evenly(len(own), _ROWS_CHECKED)]
        at, columns = self.through(own, CURVE_POINTS)
        as_given = {name: scene.table.numbers(name)[some] for name in self.columns}
        curve, found = (
            scene.in_new_rows(scene.central, self.rows(own, each)) for each in (columns, as_given)
        )
        order = np.argsort(at)
        gaps = found - np.interp(self.x[some], at[order], curve[order])
        return bool(np.abs(gaps).max() <= _UNSEEN * np.ptp(curve))


def sweep_of(scene: Scene, name: str) -> Sweep | None:
    """None if the fitted values of each group make no curve against the name."""
    if (expr := scene.definition(name)) is None:
        return Sweep(scene, name)
    read = Needs.of(scene.model, [expr]).columns
    columns = [each for each in read if each in scene.numeric and each not in scene.trial_columns]
    others, (codes, groups) = set(read) - set(columns), scene.groups(scene.factors)
    if has_latent(expr) or not columns or not others <= set(scene.factors):
        return None
    if others and len(groups) > MOST_CURVES:
        return None
    sweep = _Defined(scene, name, expr, columns)
    members = (np.flatnonzero((codes == k) & np.isfinite(sweep.x)) for k in scene.largest(codes))
    if len(columns) == 1 or (
        not scene.effects and all(sweep.decides_the_fit(own) for own in members if len(own))
    ):
        return sweep
    return None
