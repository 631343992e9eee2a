"""Starting values are finite, in range and possible, whatever the data."""

import itertools

import numpy as np
import pytest
from families.table import EXTREME, ORDINARY

from likelier.algebra import constant, evaluate, symbol
from likelier.families import Sample

Y = symbol("y")


def unknown(family, names):
    """The family with a symbol for each argument that can be estimated."""
    parts = [unknown(part, names) for part in family.parts]
    arguments = dict(family.arguments)
    for name, value in arguments.items():
        fixed = family.discrete and name in ("n", "low", "high", "shift")
        if not fixed and not np.isinf(value.value):
            names.append(name)
            arguments[name] = symbol(f"{name}{len(names)}")
    if family.name == "Ordinal":  # Its unknowns are the location and the widths of categories.
        cuts = list(arguments)[1:]
        widths = [arguments[name] for name in cuts[1:]]
        arguments |= zip(cuts, itertools.accumulate(widths, initial=constant(0)), strict=True)
    return type(family)(arguments, parts)


def guess(family, y, weight=None, group=None, variant=0):
    def known(expr):
        return np.full(y.size, expr.value) if expr.is_constant else None

    weight = np.ones(y.size) if weight is None else weight
    group = np.zeros(y.size, dtype=np.intp) if group is None else group
    guesses = family.guesses(Sample(y, weight, group, known, variant))
    for found in guesses:
        for values in (found.pooled, found.rowwise):
            assert (
                values is None or ((values > found.range.low) & (values < found.range.high)).all()
            )
    return {g.argument.name: g.pooled for g in guesses if not g.argument.is_constant}


def assert_possible(family, y, starts):
    (logs,) = evaluate([family.log_density(Y)], starts | {"y": y})
    assert np.isfinite(logs).all(), (
        y[~np.isfinite(logs)][:3],
        {k: v[0] for k, v in starts.items()},
    )


@pytest.mark.parametrize("case", ORDINARY + EXTREME, ids=str)
def test_every_variant_makes_the_data_possible(case):
    law = case.frozen()
    family, y = unknown(law.family, []), law.sample(60, seed=2)
    y = y[np.abs(y) < 1e100]  # Beyond this the density of a typical start underflows.
    for variant in range(6):
        assert_possible(family, y, guess(family, y, variant=variant))
    for few in (y[:1], y[:2], np.full(5, y[0])):
        assert_possible(family, few, guess(family, few))


@pytest.mark.parametrize("case", ORDINARY, ids=str)
def test_groups_and_weights_change_nothing(case):
    law = case.frozen()
    family, y = unknown(law.family, []), law.sample(50, seed=3)
    weight = np.random.default_rng(4).integers(1, 4, 50)
    together = guess(family, y, weight * 1.0, np.repeat([0, 2], [20, 30]))
    alone = guess(family, np.repeat(y[20:], weight[20:]))
    assert {k: v[-1] for k, v in together.items()} == pytest.approx(
        {k: v[0] for k, v in alone.items()}, rel=1e-8
    )


@pytest.mark.parametrize("case", [c for c in ORDINARY if not c.parts], ids=str)
def test_guesses_are_near_the_best_fit(case):
    law = case.frozen()
    family, y = unknown(law.family, []), law.sample(2000, seed=5)
    (logs,) = evaluate([family.log_density(Y)], guess(family, y) | {"y": y})
    assert logs.mean() > law.logpdf(y).mean() - 0.5


@pytest.mark.parametrize("case", ORDINARY, ids=str)
def test_no_rows_give_no_values(case):
    family = unknown(case.frozen().family, [])
    found = guess(family, np.empty(0))
    assert found and all(values.size == 0 for values in found.values())
