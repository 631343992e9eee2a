"""Any distribution of `scipy.stats` as a family. Importing this module imports `scipy.stats`."""

import functools
import itertools
import math
from typing import Any, ClassVar

import numpy as np
from scipy import stats

from likelier.algebra import POSITIVE, REAL, Expr, fn
from likelier.arrays import Floats
from likelier.errors import ModelError, misspelt
from likelier.families.base import INF, Evaluator, Family, Moments, Rule, Starts, is_open, is_whole
from likelier.families.bounded import margin
from likelier.families.sample import Sample
from likelier.families.scipy_shapes import MOVING_SUPPORT, shapes_of
from likelier.families.scipy_standard import compute, landmarks, standard
from likelier.special.logspace import Tails, from_one_tail

_UNUSABLE = {
    "vonmises": "has no proper distribution function. Use VonMises, with loc and kappa by name",
    "poisson_binom": "takes a list of probabilities, which an argument cannot hold",
}
_MOST_TRIALS, _VALUES_IN_A_CALL = 48, 20_000
_IMPOSSIBLE = -1e12


def _is_finite(x: Expr) -> Expr:
    return (x > -INF) & (x < INF)


class _FromScipy(Family):
    kind = "SciPy"
    includes_ends = True
    cost = 50
    law: ClassVar[Any]
    shapes: ClassVar[tuple[str, ...]]

    @property
    def scale(self) -> Expr:
        return fn.ONE if self.discrete else self["scale"]

    def _standard(self, quantity: str, *point: Expr, smooth: bool = True) -> Expr:
        flags = [not self.discrete, False][: len(point)]
        flags += [name not in self.data_arguments for name in self.shapes]
        args = [*point, *(self[name] for name in self.shapes)]
        return standard(self.law, quantity, args, [smooth and flag for flag in flags])

    def _z(self, y: Expr) -> Expr:
        return (y - self["loc"]) / self.scale

    def _ends(self) -> tuple[Expr, Expr]:
        """The support at location 0 and scale 1."""
        if self.name.removeprefix("scipy.") not in MOVING_SUPPORT:
            return fn.ZERO + float(self.law.a), fn.ZERO + float(self.law.b)
        smooth = not self.discrete
        return self._standard("low", smooth=smooth), self._standard("high", smooth=smooth)

    def support(self) -> tuple[Expr, Expr]:
        low, high = (
            fn.where(_is_finite(end), self["loc"] + self.scale * end, end) for end in self._ends()
        )
        return low, high

    def rules(self, y: Expr) -> list[Rule]:
        rules = [Rule(is_whole(self[name]), "a whole number", name) for name in self.data_arguments]
        rules += [Rule(is_whole(y), "a whole number")] if self.discrete else []
        return rules + self.limit_rules(y, *self.support(), closed=True)

    def slacks(self, y: Expr) -> list[Expr]:
        low, high = self.support()
        slacks = ((y - low, low), (high - y, high))
        return [fn.where(_is_finite(end), slack, 1) for slack, end in slacks if not is_open(end)]

    def logpdf(self, y: Expr) -> Expr:
        return self._standard("density", self._z(y)) - fn.log(self.scale)

    def tails(self, y: Expr) -> Tails:
        z = self._z(y)
        method = self._standard("tail_method", z, smooth=False)
        is_upper = ((method > 0) & (method < 2)) | (method > 2)
        return from_one_tail(is_upper, self._standard("tail", z, method))

    def inverse(self, p: Expr) -> Expr:
        if self.discrete:
            # SciPy's search fails on long tails, and skips a count when its cdf was rounded up.
            return super().inverse(p)
        z = fn.where(p < 0.5, self._standard("ppf", p), self._standard("isf", 1 - p))
        return self["loc"] + self.scale * z

    def moments(self) -> Moments:
        mean, variance = self._standard("mean"), self._standard("variance")
        return self["loc"] + self.scale * mean, self.scale**2 * variance

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        loc = value(self["loc"])
        shapes = [_collapsed(value(self[name])) for name in self.shapes]
        for k, name in enumerate(self.shapes):
            shapes[k] = shapes[k].astype(np.int64) if name in self.data_arguments else shapes[k]
        z: Floats = self.law.rvs(*shapes, size=loc.size, random_state=rng)
        return loc + value(self.scale) * z

    def start(self, sample: Sample) -> Starts:
        """Try a small grid of shapes, each moved and stretched to suit the data."""
        choices = [self._choices(sample, name) for name in self.shapes]
        grid = sorted(itertools.product(*(range(len(values)) for values in choices)), key=sum)
        quartiles = [sample.quantile(sample.y, p) for p in (0.25, 0.5, 0.75)]
        trials, scores = [], list[Floats]()
        for picks in grid[:_MOST_TRIALS]:
            shapes = [values[k] for values, k in zip(choices, picks, strict=True)]
            trials.append([*shapes, *self._placed(sample, shapes, quartiles)])
        # Each call of SciPy is slow, so a small sample takes all its trials in one.
        count = max(_VALUES_IN_A_CALL // sample.y.size, 1)
        for first in range(0, len(trials), count):
            rows = [
                np.broadcast_arrays(sample.y, *trial) for trial in trials[first : first + count]
            ]
            y, *shapes, loc, scale = np.swapaxes(rows, 0, 1)
            logs = compute(self.law, "density", (y - loc) / scale, *shapes) - np.log(scale)
            scores += map(sample.mean, np.where(np.isfinite(logs), logs, _IMPOSSIBLE))
        ranking = np.argsort(-np.array(scores), axis=0, kind="stable")
        usable = np.maximum((np.array(scores) > 1e-7 * _IMPOSSIBLE).sum(0), 1)
        chosen = np.take_along_axis(ranking, (sample.variant % usable)[None], axis=0)[0]
        masks = [chosen == k for k in range(len(trials))]
        names = (*self.shapes, "loc", "scale")
        return {name: np.select(masks, [t[k] for t in trials]) for k, name in enumerate(names)}

    def _choices(self, sample: Sample, name: str) -> list[Any]:
        if (known := sample.known(self[name])) is not None:
            return [_collapsed(known)]
        low, high = self.form[name].low, self.form[name].high
        mean = np.abs(sample.mean(sample.y)) + 0.1
        if math.isfinite(high - low):
            shares: list[Any] = [0.5, 0.2, 0.8, 0.03, 0.97]
            shares += [1 / (1 + mean)] if self.discrete else []
            return [low + share * (high - low) for share in shares]
        sizes: list[Any] = [
            1.5,
            *([mean, 1 / mean] if self.discrete else []),
            4.0,
            0.6,
            12.0,
            0.2,
            50.0,
        ]
        if math.isfinite(low) or math.isfinite(high):
            return [low + size if math.isfinite(low) else high - size for size in sizes]
        return [sign * size for size in (0.6, 2.0, 0.15, 5.0) for sign in (1, -1)]

    def _placed(self, sample: Sample, shapes: list[Any], seen: list[Floats]) -> tuple[Any, Any]:
        """A location and scale that match the quartiles and keep every row inside the support."""
        y, loc, scale = sample.y, sample.known(self["loc"]), sample.known(self.scale)
        if self.discrete:
            return 0.0 if loc is None else loc, 1.0
        low, first, median, third, high = landmarks(self.law, shapes)
        if loc is None:
            spread = np.where(seen[2] > seen[0], seen[2] - seen[0], sample.spread(y))
            gap = np.minimum(margin(sample), spread / np.sqrt(sample.count))
            least, most = sample.min(y) - gap, sample.max(y) + gap
            if scale is None:
                scale = np.maximum(spread / (third - first), (most - least) / (high - low))
            loc = np.maximum(seen[1] - scale * median, most - scale * high)
            return np.minimum(loc, least - scale * low), scale
        if scale is None:
            y = y - loc
            size = sample.quantile(np.abs(y), 0.5)
            size = np.where(size > 0, size, sample.mean(np.abs(y)))
            scale = 3 * size / (np.abs(first) + np.abs(median) + np.abs(third))
            for end, outward in ((low, low < 0), (high, high > 0)):
                needed = np.where(end == 0, np.nan, y / end)
                scale = np.where(outward, np.fmax(scale, 1.1 * sample.max(needed)), scale)
                scale = np.where(outward, scale, np.fmin(scale, 0.9 * sample.min(needed)))
        return loc, scale

    def rowwise(self, sample: Sample) -> Starts:
        if self.discrete:
            return {"mu": sample.y + 0.5} if "mu" in self.arguments else {}
        found = self.start(sample)
        median = landmarks(self.law, [_collapsed(found[name]) for name in self.shapes])[2]
        if (loc := sample.known(self["loc"])) is None:
            return {"loc": sample.y - found["scale"] * median}
        return {"scale": np.abs(sample.y - loc) / np.where(median > 0, median, 1)}


def _collapsed(values: Floats) -> Any:
    """One number if all rows agree, since SciPy does some work once for each value."""
    return values.flat[0] if values.size and (values == values.flat[0]).all() else values


@functools.cache
def scipy_family(name: str) -> type[Family]:
    """The family for `scipy.stats.<name>`, with SciPy's shapes and then `loc` and `scale`.

    Counts have no scale, and their `loc` is 0 unless given. Whole-number arguments are data.
    """
    kinds = (stats.rv_continuous, stats.rv_discrete)
    laws: dict[str, Any] = {k: law for k, law in vars(stats).items() if isinstance(law, kinds)}
    if name not in laws:
        hint = "".join(f" Did you mean 'scipy.{slip}'?" for slip in misspelt(name, laws))
        raise ModelError(f"scipy.stats has no distribution {name!r} of one variable.{hint}")
    if name in _UNUSABLE:
        raise ModelError(f"scipy.{name} {_UNUSABLE[name]}.")
    law = laws[name]
    discrete, shapes = isinstance(law, stats.rv_discrete), shapes_of(name, law)
    form = {argument: shape.range for argument, shape in shapes.items()}
    form |= {"loc": REAL} if discrete else {"loc": REAL, "scale": POSITIVE}
    whole = [argument for argument, shape in shapes.items() if shape.whole]
    declaration = {
        "name": f"scipy.{name}",
        "law": law,
        "shapes": tuple(shapes),
        "forms": (form,),
        "discrete": discrete,
        "data_arguments": (*whole, "loc") if discrete else tuple(whole),
        "defaults": {"loc": 0.0} if discrete else {},
        "in_scipy": f"{name}({', '.join(form)})",
    }
    return type(name, (_FromScipy,), declaration)
