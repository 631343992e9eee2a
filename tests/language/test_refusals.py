"""Faulty text gets a ModelError that points at the place, and nothing else ever escapes."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likelier.errors import ModelError
from likelier.language import parse_equations, parse_expression, parse_model


def refusal(parse, text):
    with pytest.raises(ModelError) as caught:
        parse(text)
    return str(caught.value)


@pytest.mark.parametrize(
    ("parse", "text", "phrase", "marked"),
    [
        (parse_model, "y ~ N(a, exp(b)", "never closed", "("),
        (parse_model, "y ~ N(a; b = 1", "never closed", "("),
        (parse_model, "y ~ N(a))", "closes nothing", ")"),
        (parse_model, "y ~ N(a]", "Expected ',' or ')'", "]"),
        (parse_model, "q = V[s*c/K[s]", "never closed", "["),
        (parse_model, "q = V[]", "Name a column", "[]"),
        (parse_model, "q = 2x", "2*x", "2x"),
        (parse_model, "q = 2(a + b)", "Write * to multiply", "("),
        (parse_model, "body mass ~ Gamma", "backticks", "mass"),
        (parse_model, "q <- a + b", "with '='", "<-"),
        (parse_model, "log(q) = a", "written with '~'", "log(q)"),
        (parse_model, "Normal(a, b)", "needs '~' or '='", "Normal(a, b)"),
        (parse_model, "q = a\n + b", "line above", "+ b"),
        (parse_model, "y ~ N(sd=a, sd=b)", "twice", "sd"),
        (parse_model, "y ~ N(sd=a, b)", "needs a name", "b"),
        (parse_model, "y ~ a, z ~ b", "between statements", ","),
        (parse_model, "y ~", "the end of the text", "~"),
        (parse_model, "d$y ~ Gamma", "name alone", "$"),
        (parse_model, "q = a : b", "sub-model", ":"),
        (parse_model, "q = a + (1 | g)", "random effect", "1 | g"),
        (parse_model, "q = (x > 1 | g)", "comparison on each side", "x > 1 | g"),
        (parse_model, "q = base::pi", "sub-model", ":"),
        (parse_model, "m ~ .", "Name each one", "."),
        (parse_model, "m <- mle2(y ~ dpois(a))", "only the formula", "m"),
        (parse_model, "k ~ x + z, family=poisson", "k ~ Poisson; log(mean) ~ x + z", ","),
        (parse_expression, "a %% 2", "a - b*floor(a/b)", "%"),
        (parse_expression, "1e999", "too large", "1e999"),
        (parse_expression, "1e-999", "too small", "1e-999"),
        (parse_expression, "0 < x < 1", "chained", "<"),
        (parse_expression, "x\u00b2", "x^2", "\u00b2"),
        (parse_expression, "a == 'F", "never closed", "'"),
        (parse_expression, "a = 1", "end of the expression", "="),
        (parse_equations, "p >= 0.2", "`alternative`", ">="),
        (parse_equations, "a - b", "no '='", "a - b"),
    ],
)
def test_error_points_at_the_place(parse, text, phrase, marked):
    sentence, line, carets = refusal(parse, text).split("\n")
    assert phrase in sentence
    assert line[carets.index("^") : len(carets)] == marked


def test_long_lines_are_windowed_and_control_characters_defused():
    message = refusal(parse_expression, "a + " * 50 + "\x1b[2J" + " + a" * 50)
    _, line, carets = message.split("\n")
    assert "\x1b" not in message
    assert len(line) == 82
    assert line[len(carets) - 1 :].startswith("?[2J")


def test_carets_allow_for_wide_characters():
    assert refusal(parse_expression, "体重 @").endswith("\n    体重 @\n         ^")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (None, "must be text, not NoneType"),
        (" ; # nothing\n", "empty"),
        ("a" * 20_001, "limit is 20,000"),
        ("q = " + "(" * 101 + "a" + ")" * 101, "more than 100 deep"),
        ("q = " + "f(" * 5000, "more than 100 deep"),
        ("q = " + "-" * 5000 + "a", "more than 100 deep"),
        ("q = " + "9^" * 5000 + "9", "more than 100 deep"),
        ("q = " + "a+" * 5000 + "a", "too many terms"),
        ("q = " + "(" * 9 + "a" + ("+a" * 400 + ")") * 9, "too many terms"),
    ],
    ids=range(9),
)
def test_limits(text, phrase):
    assert phrase in refusal(parse_model, text)


def test_text_at_the_limits_parses():
    assert parse_expression("f(" * 100 + "+".join(["a"] * 500) + ")" * 100).name == "f"


PIECES = [*"ab1.e+-*/^:<>=!&|~,;()[]`'\"# \n", "f(", "**", "y ~ ", "q = ", "1e400"]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_parses_or_raises_model_error(text):
    for parse in (parse_model, parse_expression, parse_equations):
        with suppress(ModelError):
            parse(text)
