"""Measure how often each end of a 95% interval misses the truth. Prints a Markdown table.

python benchmarks/interval_coverage.py [samples [samples for the bootstrap]]
"""

import sys

import numpy as np
import pandas as pd

import likelier as lk

SIZES = (5, 10)
CASES = {
    "Normal": ({"mean": 0.0, "sd": 1.0}, lambda rng, n: rng.normal(size=n)),
    "Gamma": ({"shape": 2.0, "scale": 1.0}, lambda rng, n: rng.gamma(2.0, size=n)),
    "Weibull": ({"shape": 2.0, "scale": 1.0}, lambda rng, n: rng.weibull(2.0, size=n)),
}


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


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
