"""A picture or an HTML report of any result."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec

from numpy.typing import ArrayLike

from likelier import progress
from likelier.api.criteria import ComparisonPicture
from likelier.api.distribution import Tail
from likelier.api.drawable import Drawable
from likelier.api.option_checks import check_options, keywords
from likelier.api.result import Result
from likelier.api.views import compared, grouped
from likelier.api.views.fit_tables import FitTable
from likelier.choices import Method, Picture, Residual
from likelier.errors import ModelError
from likelier.render import files, html
from likelier.render.plots import canvas
from likelier.render.plots.scales import Scale
from likelier.version import __version__

_P = ParamSpec("_P")


def as_result(result: Any) -> Result:
    if isinstance(result, Result):
        return result
    kinds = {"groups": grouped.Groups, "comparison": compared.Comparison, "table": FitTable}
    if (kind := getattr(result, "attrs", {}).get("kind")) not in kinds:
        raise ModelError(
            "Give a result, or a table such as that from fit_groups, compare or contrasts, not "
            f"this {type(result).__name__}."
        )
    return kinds[kind](result)


def _refusing_unknown(function: Callable[_P, Any]) -> Callable[_P, Any]:
    """An unknown option is refused as any other that the result's picture does not take."""

    @functools.wraps(function)
    def checked(*arguments: _P.args, **options: _P.kwargs) -> Any:
        if unknown := [name for name in options if name not in keywords(function)]:
            _drawable(arguments[0] if arguments else options.get("result"), unknown)
        return function(*arguments, **options)

    return checked


def _drawable(result: Any, options: Iterable[str]) -> Drawable:
    found = result if isinstance(result, Drawable) else as_result(result)
    check_options(options, ["ax", "path", *found._picture_options()], "This picture")
    return found


@progress.step("Drawing")
@_refusing_unknown
def plot(
    result: Any,
    ax: Any = None,
    *,
    path: files.PathLike | None = None,
    kind: Picture | ComparisonPicture | None = None,
    of: str | Sequence[str] | None = None,
    against: str | None = None,
    response: str | None = None,
    scale: Scale | None = None,
    residuals: Residual | None = None,
    pulls: bool | None = None,
    band: bool | None = None,
    level: float | None = None,
    method: Method | None = None,
    wald: bool | None = None,
    value: float | None = None,
    tail: Tail | None = None,
    n: ArrayLike | None = None,
    truth: Mapping[str, ArrayLike] | None = None,
    title: str | None = None,
) -> Any:
    """Draw any result, a distribution, or a table of groups, models, means or contrasts.

    The options are those of the result's own `plot`, and None leaves one at its default there. For
    groups, `of` names the parameters to draw. Any picture takes a `title`.

    It returns the Matplotlib axes, or an array of them if there are several panels. Given `path`,
    it writes a PNG, SVG or PDF file instead, with no display, and returns that file's path.
    """
    given = {name: each for name, each in locals().items() if each is not None}
    options = {name: given[name] for name in given if name not in ("result", "ax", "path", "title")}
    found = _drawable(result, options)
    if path is None:
        return canvas.draw(found._panels(**options), ax, title)
    if ax is not None:
        raise ModelError("Give ax or path, not both.")
    target = destination(found, path, files.PICTURES)
    files.write(target, picture_content(found, target, title, **options))
    return target


@progress.step("Writing the report")
def report(result: Any, path: files.PathLike) -> Path:
    """Write one self-contained HTML page of any result, or of a table such as that of groups."""
    found = as_result(result)
    target = destination(found, path, files.PAGES)
    files.write(target, page_content(found))
    return target


def destination(result: Drawable, path: files.PathLike, suffixes: Sequence[str]) -> Path:
    # A result knows the name of its data's file, but not the folder.
    return files.destination(path, suffixes, name=result._source)


@progress.step("Drawing")
def picture_content(
    result: Drawable, target: Path, title: str | None = None, **options: Any
) -> bytes:
    return canvas.encode(result._panels(**options), target.suffix, title)


@progress.step("Writing the report")
def page_content(result: Result) -> bytes:
    title = f"{result._title}: {result._source}" if result._source else result._title
    return html.page(title, result._page(), f"Made with likelier {__version__}.").encode()
