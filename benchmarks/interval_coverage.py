"""Measure how often each end of a 95% interval misses the truth. Prints a Markdown table.

python benchmarks/interval_coverage.py [samples [samples for the bootstrap]]
python benchmarks/interval_coverage.py mixed [samples]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import likelier as lk

SIZES = (5, 10)
CASES = {
    "Normal": ({"mean": 0.0, "sd": 1.0}, lambda rng, n: rng.normal(size=n)),
    "Gamma": ({"shape": 2.0, "scale": 1.0}, lambda rng, n: rng.gamma(2.0, size=n)),
    "Weibull": ({"shape": 2.0, "scale": 1.0}, lambda rng, n: rng.weibull(2.0, size=n)),
}
MIXED = "y ~ Bernoulli; logit(p) ~ x + (1 | g)"
LEVELS, ROWS_A_LEVEL = (8, 40), 10
SLOPE, SPREAD = 1.0, 1.0
MIXED_TRUTH = {"p.x": SLOPE, "p.sd[g]": SPREAD}


def misses(family, size, samples, method):
    """For each parameter, the shares of intervals that lie above and below the truth."""
    truth, draw = CASES[family]
    y = draw(np.random.default_rng(size), size * samples)
    data = pd.DataFrame({"y": y, "sample": np.repeat(np.arange(samples), size)})
    # One seed for every bootstrap would put the same Monte Carlo error in them all.
    parts = data.groupby(data["sample"] // (10 if method == "bootstrap" else samples))
    table = pd.concat(
        lk.fit_groups(f"y ~ {family}", part, "sample", method=method, seed=seed, progress=False)
        for seed, part in parts
    )
    if table[["lower", "upper"]].isna().any(axis=None):
        raise SystemExit(f"Some {method} intervals for {family} are missing.")
    return {
        name: ((rows["lower"] > truth[name]).mean(), (rows["upper"] < truth[name]).mean())
        for name, rows in table.groupby("parameter")
    }


def main(samples=20_000, bootstrapped=0):
    counts = {"wald": samples, "profile": samples, "rstar": samples, "bootstrap": bootstrapped}
    methods = [method for method, count in counts.items() if count]
    print(f"| Family | n | Parameter | {' | '.join(methods)} |")
    print("| --- " * (3 + len(methods)) + "|")
    for family, (truth, _) in CASES.items():
        for size in SIZES:
            found = [misses(family, size, counts[method], method) for method in methods]
            for name in truth:
                cells = [f"{100 * own[name][0]:.1f}, {100 * own[name][1]:.1f}" for own in found]
                print(f"| {family} | {size} | {name} | {' | '.join(cells)} |", flush=True)


def binary_sample(levels, within, index):
    """Each has a seed of its own, so that any one can be made again."""
    rng = np.random.default_rng([levels, within, index])
    g = np.repeat(np.arange(levels), ROWS_A_LEVEL)
    x = rng.normal(size=len(g)) if within else rng.normal(size=levels)[g]
    y = rng.binomial(1, expit(SLOPE * x + rng.normal(0, SPREAD, levels)[g]))
    return pd.DataFrame({"sample": index, "g": g, "x": x, "y": y})


def _coverage(lower, upper, truth):
    """A sample with a missing end counts as not covered."""
    covered = ((lower <= truth) & (truth <= upper)).mean()
    error = np.sqrt(covered * (1 - covered) / len(lower))
    tails = f"{100 * (lower > truth).mean():.1f}, {100 * (upper < truth).mean():.1f}"
    missing = (lower.isna() | upper.isna()).sum()
    return [f"{100 * covered:.1f} ± {100 * error:.1f}", tails, str(missing)]


def _mixed_rows(levels, within, samples):
    data = pd.concat(binary_sample(levels, within, index) for index in range(samples))
    table = lk.fit_groups(MIXED, data, "sample", progress=False)
    for row in table[table[["lower", "upper"]].isna().any(axis=1)].itertuples():
        where = f"binary_sample({levels}, {within}, {row.sample})"
        print(f"{where}, {row.parameter}: {row.status}. {row.note}", file=sys.stderr)
    for name, truth in MIXED_TRUTH.items():
        rows = table[table["parameter"] == name].set_index("sample").reindex(range(samples))
        reach = ndtri(0.975) * rows["se"]
        yield [
            str(levels),
            "By row" if within else "By level",
            f"{100 * (rows['status'] == 'boundary').mean():.1f}",
            f"`{name}`",
            *_coverage(rows["lower"], rows["upper"], truth),
            *_coverage(rows["estimate"] - reach, rows["estimate"] + reach, truth),
        ]


def mixed(samples=4000):
    names = ["Levels", "`x` varies", "Boundary", "Parameter"]
    names += ["Profile covers", "Above, below", "None", "Wald covers", "Above, below", "None"]
    print(f"| {' | '.join(names)} |")
    print("| --- " * len(names) + "|")
    for within in (True, False):
        for levels in LEVELS:
            for cells in _mixed_rows(levels, within, samples):
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["mixed"]:
        mixed(*map(int, sys.argv[2:]))
    else:
        main(*map(int, sys.argv[1:]))
