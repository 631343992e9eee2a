"""Write the simulated examples beside this file. None of them is a real observation."""

from pathlib import Path

import numpy as np
import pandas as pd


def ticks(rng):
    """Negative binomial counts, with a mean in proportion to the length dragged."""
    habitat = np.repeat(["meadow", "scrub", "wood"], 20)
    metres = rng.choice([50, 100, 200], len(habitat))
    mean, size = np.repeat([0.02, 0.04, 0.08], 20) * metres, 1.5
    count = rng.negative_binomial(size, size / (size + mean))
    return pd.DataFrame({"habitat": habitat, "metres": metres, "ticks": count})


def floods(rng):
    """Yearly maxima from a GEV distribution with location 300, scale 80 and shape 0.1."""
    year = np.arange(1971, 2021)
    flow = 300 + 80 * (rng.exponential(size=len(year)) ** -0.1 - 1) / 0.1
    return pd.DataFrame({"year": year, "flow": flow.round().astype(int)})


def seeds(rng):
    """Binomial counts in four trays a lot. Lot D is dead."""
    germinated = rng.binomial(25, np.repeat([0.85, 0.6, 0.3, 0.0, 0.7], 4))
    return pd.DataFrame({"lot": np.repeat(list("ABCDE"), 4), "sown": 25, "germinated": germinated})


if __name__ == "__main__":
    for make in (ticks, floods, seeds):
        path = Path(__file__).with_name(f"{make.__name__}.csv")
        make(np.random.default_rng(1)).to_csv(path, index=False, lineterminator="\n")
