"""Measure how often tests of fit reject a model that is right. Prints a Markdown table.

python benchmarks/goodness_size.py [samples]
"""

import sys

import numpy as np
from scipy.special import chdtrc, expit

import likelier as lk

ALPHA, SIMULATIONS = 0.05, 199
STATISTICS = ("pearson", "deviance", "anderson-darling")


def counts(size, mean):
    def sample(rng):
        x = np.linspace(-1, 1, size)
        return {"x": x, "y": rng.poisson(mean * np.exp(0.5 * x))}

    return sample


def few_trials(rng):
    x = np.linspace(-2, 2, 80)
    return {"x": x, "y": rng.binomial(2, expit(x))}


def clumped(rng):
    return {
        "g": np.repeat(["a", "b"], 25),
        "y": rng.negative_binomial(2, np.repeat([0.3, 0.5], 25)),
    }


def censored(rng):
    life, limit = rng.weibull(1.5, 50), rng.uniform(0, 2.5, 50)
    return {"time": np.minimum(life, limit), "failed": 1 * (life <= limit)}


POISSON = "y ~ Poisson; log(mean) ~ x"
CASES = {
    "Poisson, 100 rows of mean 0.3": (POISSON, counts(100, 0.3)),
    "Poisson, 200 rows of mean 2": (POISSON, counts(200, 2)),
    "Poisson, 40 rows of mean 20": (POISSON, counts(40, 20)),
    "Binomial, 80 rows of 2 trials": ("y ~ Binomial(n=2); logit(p) ~ x", few_trials),
    "Negative binomial, 50 rows": ("y ~ NegativeBinomial; log(mean) ~ g", clumped),
    "Gamma, 30 values": ("y ~ Gamma", lambda rng: {"y": rng.gamma(2, size=30)}),
    "Weibull, 50 with censoring": ("Surv(time, failed) ~ Weibull", censored),
}


def rejections(model, sample, seed):
    """By `goodness`, by the chi-square alone, and whether the fit had a note that it is bad."""
    fit = lk.fit(model, sample(np.random.default_rng(seed)))
    table = fit.goodness(simulations=SIMULATIONS, seed=10**6 + seed).reindex(STATISTICS)
    pvalues = np.array([table["pvalue"], chdtrc(table["df"], table["statistic"])])
    noted = any("does not fit" in note or "over-dispersed" in note for note in fit.notes)
    return [*np.where(np.isnan(pvalues), np.nan, pvalues <= ALPHA).ravel(), noted]


def main(samples=1000):
    print("| Data | Pearson | Deviance | Anderson-Darling | Note |")
    print("| --- " * 5 + "|")
    for name, case in CASES.items():
        rates = 100 * np.mean([rejections(*case, seed) for seed in range(samples)], axis=0)
        cells = [
            "" if np.isnan(own) else f"{own:.1f}" if np.isnan(plain) else f"{own:.1f} ({plain:.1f})"
            for own, plain in zip(rates[:3], rates[3:6], strict=True)
        ]
        print(f"| {' | '.join([name, *cells])} | {rates[6]:.1f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
