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


def aphids(rng):
    """Poisson counts on eight plants in each cell. The spray does least for the third variety."""
    variety, spray = np.repeat(["early", "late", "wild"], 16), np.tile(np.repeat([0, 1], 8), 3)
    mean = np.repeat([24, 9, 18, 8, 10, 8], 8)
    names = np.array(["none", "soap"])[spray]
    return pd.DataFrame({"variety": variety, "spray": names, "aphids": rng.poisson(mean)})


def floods(rng):
    """Yearly maxima from a GEV distribution with location 300, scale 80 and shape 0.1."""
    year = np.arange(1971, 2021)
    flow = 300 + 80 * (rng.exponential(size=len(year)) ** -0.1 - 1) / 0.1
    return pd.DataFrame({"year": year, "flow": flow.round().astype(int)})


def seeds(rng):
    """Binomial counts in four trays a lot. Lot D is dead."""
    germinated = rng.binomial(25, np.repeat([0.85, 0.6, 0.3, 0.0, 0.7], 4))
    return pd.DataFrame({"lot": np.repeat(list("ABCDE"), 4), "sown": 25, "germinated": germinated})


def seedlings(rng):
    """Weekly heights. Each plant has its own line, with a correlation of 0.3 between its parts."""
    plant, week = np.repeat(np.arange(30), 6), np.tile(np.arange(6), 30)
    first, second = rng.normal(size=(2, 30))
    start, growth = 12 + 2 * first, 3 + 0.6 * (0.3 * first + 0.91**0.5 * second)
    height = rng.normal(start[plant] + growth[plant] * week, 1).round(1)
    return pd.DataFrame({"plant": plant + 1, "week": week, "height": height})


def tadpoles(rng):
    """Survivors in four cages a pond. Ponds differ by a normal effect on the log odds, of sd 1."""
    pond, density = np.repeat(np.arange(30), 4), np.tile([10, 20, 30, 40], 30)
    fish = pond % 2
    odds = np.exp(1.5 - 0.04 * density - 0.5 * fish + rng.normal(0, 1, 30)[pond])
    alive = rng.binomial(density, odds / (1 + odds))
    return pd.DataFrame({"pond": pond + 1, "fish": fish, "stocked": density, "alive": alive})


def wrens(rng):
    """Four counts at each site of a Poisson number of birds, each of which is heard with p 0.4."""
    site, cover = np.repeat(np.arange(60), 4), rng.uniform(size=60).round(2)
    heard = rng.binomial(rng.poisson(np.exp(2 * cover - 0.7))[site], 0.4)
    return pd.DataFrame({"site": site + 1, "cover": cover[site], "heard": heard})


def leaves(rng):
    """Graded damage with proportional odds, and the fate of each leaf by a multinomial logit."""
    dose = rng.uniform(0, 4, 240).round(1)
    grade = np.digitize(dose + rng.logistic(size=240), [0.5, 2, 3.5])
    utility = np.outer(dose, [0, 0.2, 0.9]) - np.array([0, 0.5, 2]) + rng.gumbel(size=(240, 3))
    damage = np.array(["none", "slight", "heavy", "total"])[grade]
    fate = np.array(["attached", "eaten", "shed"])[utility.argmax(axis=1)]
    return pd.DataFrame({"ozone": dose, "damage": damage, "fate": fate})


def voles(rng):
    """Poisson counts about a Ricker curve, with r 0.9 and K 60 or 100. One census was missed."""
    counts = [np.array([15, 25])]
    for _ in range(24):
        counts.append(rng.poisson(counts[-1] * np.exp(0.9 * (1 - counts[-1] / [60, 100]))))
    frame = pd.DataFrame(
        {"field": np.repeat(["east", "west"], 25), "year": [*range(2000, 2025)] * 2}
    )
    return frame.assign(
        voles=pd.Series(np.ravel(counts, "F"), dtype="Int64").mask(frame.index == 10)
    )


def plate(rng):
    """Hill curves from 100 down to 0, in triplicate. An infinite `ec50` is no effect at all."""
    dose = np.repeat([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10], 3)
    ec50 = np.array([0.02, 0.05, 0.1, 0.3, 0.8, 0.2, 20, *[np.inf] * 3, 60, np.inf])[:, None]
    slope = np.array([1, 1.5, 0.8, 1.2, 1, 8, *[1] * 6])[:, None]
    signal = rng.normal(100 / (1 + (dose / ec50) ** slope), 4).round(1)
    compound = np.repeat(list("ABCDEFGHIJKL"), len(dose))
    return pd.DataFrame({"compound": compound, "dose": np.tile(dose, 12), "signal": signal.ravel()})


def masses(rng):
    """From 100 to 160: 45 events in a peak at 125 of width 1.5, on 800 with a slope of 0.03."""
    background = 100 - np.log1p(rng.random(800) * np.expm1(-0.03 * 60)) / 0.03
    mass = rng.permutation(np.append(rng.normal(125, 1.5, 45), background))
    return pd.DataFrame({"mass": mass.round(2)})


def calibration(rng):
    """The errors with which the same detector measured a known mass."""
    return pd.DataFrame({"error": rng.normal(0, 1.5, 30).round(2)})


if __name__ == "__main__":
    tables = ticks, aphids, floods, seeds, seedlings, tadpoles, wrens, leaves, voles, masses
    for make in (*tables, plate, calibration):
        path = Path(__file__).with_name(f"{make.__name__}.csv")
        make(np.random.default_rng(1)).to_csv(path, index=False, lineterminator="\n")
