"""How the bars of random effects are read."""

import pytest

from likelier.errors import ModelError
from likelier.language import Binary, Indexed, Name, parse_expression, parse_model


def right(terms):
    (statement,) = parse_model(f"m ~ {terms}")
    return statement.right


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("(1 + x | g)", "((1 + x) | g)"),
        ("(0 + x*z || g)", "((0 + (x*z)) || g)"),
        ("(x - 1 | a/b)", "((x - 1) | (a/b))"),
        ("(1|a:b)", "(1 | (a:b))"),
        ("x + (1 | a) + (1 | b)", "(x + (1 | a)) + (1 | b)"),
    ],
)
def test_a_bar_binds_more_loosely_than_the_terms_beside_it(text, meaning):
    assert right(text) == right(meaning)


@pytest.mark.parametrize("bar", ["|", "||"])
def test_a_bar_joins_terms_to_a_grouping(bar):
    found = right(f"(x {bar} `field site`)")
    assert isinstance(found, Binary)
    assert isinstance(found.right, Name)
    assert (found.op, found.left.name, found.right.name) == (bar, "x", "field site")


def test_an_indexed_name_can_be_given_a_distribution():
    (statement,) = parse_model("u[site, year] ~ Normal(0, s)")
    assert isinstance(statement.left, Indexed)
    assert statement.left.full == "u[site, year]"


@pytest.mark.parametrize("name", ["m.sd[a:b]", "m.cor[g, Intercept, log(x)]"])
def test_names_of_spreads_and_correlations_are_single_names(name):
    assert parse_expression(name).full == name


@pytest.mark.parametrize(
    ("terms", "phrase"),
    [
        ("x + 1 | g", "brackets of its own"),
        ("(1 | g", "never closed"),
        ("(1 | )", "Expected"),
        ("( | g)", "brackets of its own|Expected"),
        ("(1 | a | b)", "brackets of its own"),
    ],
)
def test_faulty_bars(terms, phrase):
    with pytest.raises(ModelError, match=phrase):
        right(terms)


def test_a_name_whose_index_holds_brackets_goes_in_backticks():
    assert parse_expression("`m.sd[g, f[T.b]]`").name == "m.sd[g, f[T.b]]"
