"""A picture or an HTML report of any result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from likelier.api.drawable import Drawable, check_options
from likelier.api.result import Result
from likelier.api.views.compared import Comparison
from likelier.api.views.grouped import Groups
from likelier.errors import ModelError
from likelier.render import files, html
from likelier.render.plots import canvas
from likelier.version import __version__


def as_result(result: Any) -> Result:
    if isinstance(result, Result):
        return result
    kinds = {"groups": Groups, "comparison": Comparison}
    if (kind := getattr(result, "attrs", {}).get("kind")) not in kinds:
        raise ModelError(
            f"Give a result, or a table from fit_groups or compare, not this "
            f"{type(result).__name__}."
        )
    return kinds[kind](result)


def plot(result: Any, ax: Any = None, *, path: files.PathLike | None = None, **options: Any) -> Any:
    """Draw any result, a distribution, or a table from `fit_groups` or `compare`.

    The options are those of the result's own `plot`. For groups, `of` names the parameters to draw.
    It returns the Matplotlib axes, or an array of them if there are several panels. Given `path`,
    it writes a PNG, SVG or PDF file instead, with no display, and returns that file's path.
    """
    found = result if isinstance(result, Drawable) else as_result(result)
    check_options(options, ["ax", "path", *found._picture_options()], "This picture")
    if path is None:
        return canvas.draw(found._panels(**options), ax)
    if ax is not None:
        raise ModelError("Give ax or path, not both.")
    target = destination(found, path, files.PICTURES)
    files.write(target, picture_content(found, target, **options))
    return target


def report(result: Any, path: files.PathLike) -> Path:
    """Write one self-contained HTML page of any result, or of a table of groups or models."""
    found = as_result(result)
    target = destination(found, path, files.PAGES)
    files.write(target, page_content(found))
    return target


def destination(result: Drawable, path: files.PathLike, suffixes: Sequence[str]) -> Path:
    # A result knows the name of its data's file, but not the folder.
    return files.destination(path, suffixes, name=result._source)


def picture_content(result: Drawable, target: Path, **options: Any) -> bytes:
    return canvas.encode(result._panels(**options), target.suffix)


def page_content(result: Result) -> bytes:
    title = f"{result._title}: {result._source}" if result._source else result._title
    return html.page(title, result._page(), f"Made with likelier {__version__}.").encode()
