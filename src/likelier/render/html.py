"""A document as HTML: a fragment for a notebook, or a page that needs no other file."""

import base64
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from likelier.render.document import Block, printable

if TYPE_CHECKING:
    from jinja2 import Environment


@functools.cache
def _templates() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("likelier.render"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["plain"] = lambda text: printable(text, "\n")
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment


def fragment(blocks: Sequence[Block]) -> str:
    return _templates().get_template("fragment.html").render(blocks=blocks, heading="h4")


def page(title: str, blocks: Sequence[Block], footer: str) -> str:
    template = _templates().get_template("page.html")
    return template.render(title=title, blocks=blocks, footer=footer, heading="h2")
