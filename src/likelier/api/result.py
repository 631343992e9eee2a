"""What every result can do: show itself, and give itself to other programs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from likelier import progress
from likelier.api.drawable import Drawable
from likelier.frames import pd
from likelier.render import html, text
from likelier.render.document import Block, Gallery, Image
from likelier.render.export import Record, plain
from likelier.render.plots import canvas


class Result(Drawable):
    """Prints as a table in a terminal and in a notebook."""

    _title = "Likelihood analysis"

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def _content(self) -> Record:
        """What `to_dict` holds."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def _records(self) -> Iterable[Record]:
        """The lines of a CSV file."""
        return [self._content()]

    def _page(self) -> list[Block]:
        """The body of an HTML report."""
        drawable = type(self)._panels is not Result._panels
        return [*self._blocks(), gallery(self._panels() if drawable else [])]

    @progress.step("Gathering the results")
    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for strict JSON: infinities are "inf" and "-inf", and NaN is None."""
        return dict(plain(self._content()))

    @progress.step("Gathering the results")
    def __repr__(self) -> str:
        return text.render(self._blocks())

    @progress.step("Gathering the results")
    def _repr_html_(self) -> str:
        return html.fragment(self._blocks())


def gallery(panels: Sequence[canvas.Panel]) -> Gallery:
    return Gallery([Image(canvas.encode([panel], "svg"), panel.caption) for panel in panels])


def records_of(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return [{str(name): value for name, value in row.items()} for row in frame.to_dict("records")]
