"""Every public name keeps the same habits, so that editors and `help` can show it."""

import ast
import dataclasses
import inspect
import itertools
import textwrap
import typing

import pytest

import likelier as lk

CHOICES = {
    *("method", "test_method", "alternative", "side", "adjust", "criterion", "interval"),
    *("kind", "scale", "tail", "residuals", "integration", "optimizer", "returns"),
}
CLASSES = [getattr(lk, name) for name in lk.__all__ if inspect.isclass(getattr(lk, name))]


def functions():
    """The public functions, methods and properties, by their full names."""
    found = {name: getattr(lk, name) for name in lk.__all__}
    for cls in CLASSES:
        for name in (name for name in dir(cls) if not name.startswith("_")):
            member = inspect.getattr_static(cls, name)
            inner = (getattr(member, part, None) for part in ("fget", "func", "__func__"))
            found[f"{cls.__name__}.{name}"] = next(filter(None, inner), member)
    found["Likelihood()"] = lk.Likelihood.__init__
    return {name: each for name, each in found.items() if inspect.isfunction(each)}


FUNCTIONS = functions()


def has_literal(hint):
    return typing.get_origin(hint) is typing.Literal or any(map(has_literal, typing.get_args(hint)))


def test_every_function_and_class_has_a_docstring():
    members = FUNCTIONS | {cls.__name__: cls for cls in CLASSES}
    assert len(members) > 150
    assert [name for name, each in members.items() if not each.__doc__] == ["Likelihood()"]


@pytest.mark.parametrize("cls", [cls for cls in CLASSES if dataclasses.is_dataclass(cls)])
def test_every_field_has_a_docstring(cls):
    described = set()
    for base in filter(dataclasses.is_dataclass, cls.__mro__):
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for first, second in itertools.pairwise(tree.body):
            if isinstance(first, ast.AnnAssign) and isinstance(second, ast.Expr):
                described.add(first.target.id)
    public = {field.name for field in dataclasses.fields(cls) if not field.name.startswith("_")}
    assert public - described == set()
    assert public <= typing.get_type_hints(cls).keys()


def test_type_hints_resolve_and_choices_are_literals():
    options = [
        (name, option, hint)
        for name, function in FUNCTIONS.items()
        for option, hint in typing.get_type_hints(function).items()
        if option in CHOICES
    ]
    assert len(options) > 40
    assert [(name, option) for name, option, hint in options if not has_literal(hint)] == []


def test_plot_options_are_real_keywords():
    plots = {name: each for name, each in FUNCTIONS.items() if name.endswith("plot")}
    assert len(plots) >= 9
    for name, plot in plots.items():
        options = inspect.signature(plot).parameters
        assert all(each.kind is not each.VAR_KEYWORD for each in options.values()), name
        assert "title" in options, name


@pytest.mark.parametrize("method", ["profile", "lr", "wald", "score", "rstar"])
def test_a_method_means_the_same_in_an_interval_and_a_test(method):
    fit = lk.fit("y ~ Gamma", {"y": [4.9, 5.6, 2.4, 6.1, 9.3, 3.3, 7.5, 1.9, 4.0]})
    found = fit.interval("shape", method=method)
    for end in (found.lower, found.upper):
        assert fit.test(f"shape = {end!r}", method=method).pvalue == pytest.approx(0.05, rel=1e-3)
    limit = fit.interval("shape", method=method, side="upper").upper
    one_sided = fit.test(f"shape = {limit!r}", "less", method=method)
    assert one_sided.pvalue == pytest.approx(0.05, rel=1e-3)
