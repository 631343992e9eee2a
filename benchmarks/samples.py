"""Simulated data for the workloads. It imports only NumPy, so that first calls import the rest."""

from typing import Any

import numpy as np
from numpy.random import Generator

Columns = dict[str, Any]

ROWS_IN_A_GROUP = 30
PREDICTORS = [f"x{k}" for k in range(9)]
DOSES = np.logspace(-9.5, -5, 10).repeat(2)
ACTIVE_COMPOUNDS = 48


def _eaten(rng: Generator, prey: Any, attack: Any, handling: Any) -> Any:
    return rng.binomial(prey, 1 / (1 / attack + handling * prey))


def _overdispersed(rng: Generator, mean: Any, size: float) -> Any:
    return rng.poisson(rng.gamma(size, mean / size))


def predators(rng: Generator, count: int = 10_000) -> Columns:
    """Each has its own curve and its own densities of prey, so that few rows can be merged."""
    prey = rng.integers(5, 100, (count, ROWS_IN_A_GROUP), endpoint=True)
    attack, handling = rng.uniform([0.4, 0.008], [0.75, 0.03], (count, 1, 2)).transpose(2, 0, 1)
    eaten = _eaten(rng, prey, attack, handling)
    predator = np.indices(prey.shape)[0]
    return {"predator": predator.ravel(), "prey": prey.ravel(), "eaten": eaten.ravel()}


def one_predator(rng: Generator) -> Columns:
    prey = np.tile([4, 8, 12, 20, 32, 48, 72, 100], 2)
    return {"prey": prey, "eaten": _eaten(rng, prey, 0.5, 0.018)}


def counts(rng: Generator, count: int = 200_000) -> Columns:
    columns = {name: rng.standard_normal(count) for name in PREDICTORS}
    slopes = np.resize([0.3, -0.25, 0.1, -0.05], len(PREDICTORS))
    mean = 3 * np.exp(slopes @ [*columns.values()])
    return columns | {"y": _overdispersed(rng, mean, 1.8)}


def lifetimes(rng: Generator, count: int = 2_000_000) -> Columns:
    return {"y": 40 * rng.weibull(1.6, count)}


def plate(rng: Generator) -> Columns:
    """Half of the compounds are active, a sixth only at the top doses, and a third not at all."""
    active, weak = rng.uniform(-8, -6.5, ACTIVE_COMPOUNDS), rng.uniform(-5.3, -4.4, 16)
    ec50 = 10 ** np.concatenate([active, weak, [np.inf] * 32])[:, None]
    odds = (DOSES / ec50) ** rng.uniform(0.8, 1.6, ec50.shape)
    compound, well = np.indices(odds.shape).reshape(2, -1)
    return {"compound": compound, "dose": DOSES[well], "y": rng.normal(100 / (1 + odds), 4).ravel()}


def sites(rng: Generator, count: int = 200) -> Columns:
    """One site in 40 has no events, so that its coefficient is minus infinity."""
    rate = rng.lognormal(1, 0.35, count)
    rate[rng.choice(count, count // 40, replace=False)] = 0
    site, x = np.tile(np.arange(count), 10), rng.standard_normal(10 * count)
    return {"site": site, "x": x, "y": rng.poisson(rate[site] * np.exp(x / 4))}


def factorial(rng: Generator, species: int = 7) -> Columns:
    """Half of the cells have no extra zeros, so that their probability of one is on its edge."""
    cell = rng.integers(2 * species, size=94 * species)
    zero = rng.permutation(np.tile([0, 0.4], species))
    y = _overdispersed(rng, rng.lognormal(0.7, 0.5, 2 * species)[cell], 2)
    y[rng.random(len(y)) < zero[cell]] = 0
    names = np.array([f"species{k}" for k in range(species)])
    return {"species": names[cell // 2], "soil": np.where(cell % 2, "sand", "clay"), "y": y}


def allometry(rng: Generator) -> Columns:
    is_wet, height = rng.random(240) < 0.5, rng.uniform(2, 18, 240)
    cones = _overdispersed(rng, height ** np.where(is_wet, 2.3, 2.15) / 3, 1.4)
    return {"ground": np.where(is_wet, "wet", "dry"), "height": height, "cones": cones}


def survey(rng: Generator, count: int = 1_000_000) -> Columns:
    """The model leaves two of the columns unused."""
    x, noise, east, north = rng.standard_normal((4, count))
    numbers = {"x": x, "y": x / 2 + noise, "east": east, "north": north}
    town = rng.choice(["Bergen", "Graz", "Köln", "Newport, Gwent", "Porto"], count)
    return {name: values.round(4) for name, values in numbers.items()} | {"town": town}


def binary(rng: Generator, count: int = 10_000) -> Columns:
    """`count` levels of ten rows. Their spread leaves many with only one kind of answer."""
    g = np.repeat(np.arange(count), 10)
    x, effect = rng.standard_normal(len(g)), rng.normal(-0.5, 1.5, count)
    return {"g": g, "x": x, "y": (rng.logistic(0.8 * x + effect[g]) > 0).astype(int)}


def slopes(rng: Generator, count: int = 5_000) -> Columns:
    """About 20 rows a level. The spreads are 1 and 0.5, and their correlation is 0.3."""
    g = np.sort(rng.integers(count, size=20 * count))
    x, scores = rng.standard_normal(len(g)), rng.standard_normal((2, count))
    intercept, slope = 2 + scores[0], 0.5 + 0.5 * (0.3 * scores[0] + 0.91**0.5 * scores[1])
    return {"g": g, "x": x, "y": rng.normal(intercept[g] + slope[g] * x)}


def clustered_counts(rng: Generator) -> Columns:
    g = np.repeat(np.arange(40), 6)
    columns = {name: rng.standard_normal(len(g)) for name in PREDICTORS[:3]}
    mean = rng.lognormal(2, 0.5, 40)[g] * np.exp(0.4 * columns["x0"] + 0.2 * columns["x1"])
    return columns | {"g": g, "y": rng.poisson(mean)}
