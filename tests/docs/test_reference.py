"""The manual's lists and figures are those of the code."""

import ast
import dataclasses
import inspect
import re

import pytest
from docs.manual import ROOT

import likelier as lk
from likelier.api import likelihood, marginal_means, power_curve, prediction, profiles
from likelier.data import stack
from likelier.families import catalogue, categories
from likelier.inference import bootstrap, goodness
from likelier.integration import methods, sparsity
from likelier.language import expressions, scanner
from likelier.likelihood import averages
from likelier.model import (
    bases,
    binning,
    coordinates,
    grouping,
    lags,
    latent,
    lowering,
    reference_grid,
    simulation,
    terms,
)
from likelier.render.plots import canvas

LIMITS = {
    "Characters in a model, expression or hypothesis": scanner.MAX_CHARACTERS,
    "Depth of brackets, signs and powers": expressions.MAX_NESTING,
    "Terms in one sum or product, at the greatest depth": expressions.MAX_TERMS,
    "Terms from multiplying out a sub-model": terms.MAX_TERMS,
    "Coefficients of a spline": bases.MAX_SPLINE_DF,
    "Degree of a `poly`": bases.MAX_DEGREE,
    "Intervals of a `cut`": binning.MAX_INTERVALS,
    "Categories of a response": categories.MAX_CATEGORIES,
    "Rows that one lag goes back": lags.MAX_STEPS,
    "Tables in one likelihood": stack.MAX_TABLES,
    "Parameters": coordinates.MAX_PARAMETERS,
    "Points of a grid": likelihood.MAX_GRID_POINTS,
    "Points of a grid that maximises over other parameters": likelihood.MAX_PROFILED_POINTS,
    "Points of a profile": profiles.MAX_PROFILE_POINTS,
    "Points along each side of a region": profiles.MAX_REGION_POINTS,
    "Groups made by `complete`": grouping.MAX_COMPLETED_GROUPS,
    "Simulations": bootstrap.MAX_SIMULATIONS,
    "Rows of one simulated data set, counting weights": simulation.MAX_SIMULATED_ROWS,
    "Distinct new rows times fitted rows, for a band that is not Wald": prediction.MAX_BAND_WORK,
    "Profiles in one picture": 3 * canvas.MOST_PANELS,
    "Rows of a table of means or contrasts": marginal_means.MAX_TABLE_ROWS,
    "Combinations of levels that such a table averages": reference_grid.MAX_GRID_ROWS,
    "Observations that goodness of fit simulates by default": goodness.MAX_DEFAULT_ROWS,
    "Sizes, or true values, of a power curve": power_curve.MAX_CURVE_VALUES,
    "Effects for each level, in one bar": latent.MAX_EFFECTS,
    "Continuous latent variables in an exact integral that has no closed form": (
        methods.MAX_DIMENSIONS
    ),
    f"Rows times nodes in that integral, at {methods.NODES} nodes for each variable": (
        methods.MAX_NODES
    ),
    "Latent values that shared rows tie together, outside the largest grouping": sparsity.MAX_DENSE,
    "Possible pairs of levels in which groupings cross": sparsity.MAX_LINKS,
    "New rows times nodes, in an average over new levels": averages.MAX_AVERAGED,
    "Distinct new rows times simulations, for a prediction interval with latent variables": (
        prediction.MAX_DRAWS
    ),
}


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def sections(name):
    parts = re.split(r"^## (.*)\n", page(name), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def call(name, function):
    """How the API page writes a function: with its defaults, and no types."""
    given = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


@pytest.mark.parametrize("name", lk.__all__)
def test_the_api_page_has_every_name_member_and_keyword(name):
    public, api = getattr(lk, name), sections("api.md")
    if not inspect.isclass(public):
        assert call(name, public) in api["Functions"]
        return
    if issubclass(public, Exception):
        assert f"`{name}`" in api["Exceptions"]
        return
    text = api[name] + api.get(public.__base__.__name__, "")
    if public is lk.Family:
        return  # Most of its members serve the engine. Those to declare are checked below.
    if public is lk.Likelihood:
        assert call(name, public) in text
    fields = dataclasses.fields(public) if dataclasses.is_dataclass(public) else ()
    for member in {*dir(public), *(field.name for field in fields)} - {"to_dict"}:
        if not member.startswith("_"):
            value = getattr(public, member, None)
            assert (call(member, value) if inspect.isfunction(value) else f"`{member}`") in text


def test_what_a_family_can_declare_is_listed():
    text = sections("architecture.md")["Add a family"]
    for name in re.findall(r"`(\w+)`", lk.Family.__doc__):
        assert re.search(rf"`{name}[`(]", text), name


def test_every_family_form_and_function_is_listed():
    text = page("models.md")
    for entry in catalogue():
        for form in entry.arguments.split(" | "):
            assert f"`{entry.name}({form})`" in text
    for name in [*lowering.FUNCTIONS, *lowering.INVERSE_LINKS.keys() - {"identity"}]:
        assert re.search(rf"`{name}[`(]", text), name


def test_the_limits_are_the_constants():
    rows = re.findall(r"^\| (.*) \| ([\d,]+) \|$", sections("limits.md")["Sizes"], re.MULTILINE)
    assert dict(rows) == {what: f"{most:,}" for what, most in LIMITS.items()}


def test_the_quoted_notes_are_in_the_code():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    strings = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    tables = re.findall(r"^\| The \w+ says .*\n((?:\|.*\n)+)", page("messages.md"), re.MULTILINE)
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    quoted = re.findall(r"`([^`]+)`", " ".join(cells))
    assert quoted
    assert [words for words in quoted if words not in strings] == []


def test_the_readme_is_short_and_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert len(readme.splitlines()) <= 150
    links = set(re.findall(r"\]\(([^)#:]+)[)#]", readme))
    assert [link for link in links if not (ROOT / link).exists()] == []
    assert {f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")} - links == {
        "docs/index.md"
    }
