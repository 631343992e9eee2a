"""An unbalanced factorial study, and its tables found without likelier."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from oracle import CUTOFF
from scipy import linalg, optimize, stats

Z = stats.norm.ppf(0.975)
NUMBERS = ["estimate", "se", "lower", "upper"]


def study(seed=0, rows=150):
    rng = np.random.default_rng(seed)
    a, x = rng.choice(["p", "q", "r"], rows, p=[0.5, 0.3, 0.2]), rng.normal(size=rows)
    b = np.where(rng.random(rows) < 0.3 + 0.4 * (a == "q"), "u", "v")
    site = np.arange(rows) // 3
    signal = 0.3 * (a == "q") - 0.2 * (b == "v") + 0.3 * (a == "r") * (b == "v") + 0.2 * x
    data = {"a": a, "b": b, "c": rng.choice(["m", "n"], rows), "x": x, "site": site}
    data |= {"copies": rng.integers(1, 4, rows), "effort": rng.uniform(1, 3, rows)}
    data["y"] = rng.poisson(np.exp(1.2 + signal))
    data["z"] = rng.normal(2 * signal, np.where(b == "u", 1, 1.5))
    data["k"] = rng.binomial(1, 1 / (1 + np.exp(-2 * signal)))
    return pd.DataFrame(data)


STUDY = study()
EMPTY_CELL = STUDY[(STUDY["a"] != "r") | (STUDY["b"] != "u")]


def design(data, terms, like=STUDY):
    """A column for every cell of every term, so there is no coding and the rank is not full."""
    blocks = [np.ones((len(data), 1))]
    for term in terms:
        block = blocks[0]
        for name in term.split(":"):
            own = data[name].to_numpy()[:, None]
            if not pd.api.types.is_numeric_dtype(data[name]):
                own = own == np.unique(like[name].to_numpy(str))
            block = (block[:, :, None] * own[:, None, :]).reshape(len(data), -1)
        blocks.append(block)
    return np.hstack(blocks).astype(float)


def glm(y, columns, family=None, offset=None, **options):
    model = sm.GLM(np.asarray(y), columns, family or sm.families.Poisson(), offset=offset)
    return model.fit(tol=1e-12, **options)


def type_two(data, terms, loglik):
    """The statistic and df of each term, given the maximum for any design."""
    found = {}
    for term in terms:
        kept = [other for other in terms if not set(term.split(":")) <= set(other.split(":"))]
        small, large = (linalg.orth(design(data, own)) for own in (kept, [*kept, term]))
        found[term] = 2 * (loglik(large) - loglik(small)), large.shape[1] - small.shape[1]
    return found


class Peer:
    """A generalised linear model, asked about linear combinations of its design's rows."""

    def __init__(self, data, response, terms, family=None, offset=None, **options):
        self.data, self.terms, self.y, self.family = data, terms, data[response], family
        self.offset = np.zeros(len(data)) if offset is None else np.asarray(offset)
        self.basis = linalg.orth(design(data, terms).T)
        self.columns = design(data, terms) @ self.basis
        self.fit = glm(self.y, self.columns, family, self.offset, **options)

    def row(self, **held):
        """Averaged over the factors that are not held, with numbers at their means."""
        values = {name: np.unique(self.data[name].to_numpy(str)) for name in "abc"}
        values |= {"x": [self.data["x"].mean()]} | {k: np.ravel(v) for k, v in held.items()}
        grid = pd.MultiIndex.from_product(values.values(), names=list(values)).to_frame()
        return design(grid, self.terms).mean(axis=0) @ self.basis

    def wald(self, row):
        return row @ self.fit.params, np.sqrt(row @ self.fit.cov_params() @ row)

    def deviance(self, row, value):
        """By a fit that is constrained to give the combination that value."""
        offset = self.offset + self.columns @ row * value / (row @ row)
        others = self.columns @ linalg.null_space(row[None])
        return 2 * (self.fit.llf - glm(self.y, others, self.family, offset).llf)

    def pvalue(self, row):
        return stats.chi2.sf(self.deviance(row, 0), 1)

    def ends(self, row, cutoff=CUTOFF):
        estimate, se = self.wald(row)
        return np.array(
            [
                optimize.brentq(lambda v: self.deviance(row, v) - cutoff, estimate, far, xtol=1e-9)
                for far in (estimate - 5 * se, estimate + 5 * se)
            ]
        )

    def on_log_scale(self, row):
        """The estimate, its standard error and its profile ends, transformed back."""
        estimate, se = self.wald(row)
        return [np.exp(estimate), se * np.exp(estimate), *np.exp(self.ends(row))]
