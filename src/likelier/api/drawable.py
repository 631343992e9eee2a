"""Whatever has a picture, and the check of the options that it is asked for with."""

from __future__ import annotations

import functools
from typing import Any

from likelier import progress
from likelier.api.option_checks import check_options, keywords
from likelier.errors import ModelError
from likelier.render.plots import canvas


class Drawable:
    _passed_on: tuple[str, ...] = ()
    """The options that `_panels` takes without naming them."""

    def __init_subclass__(cls) -> None:
        """Each `plot` keeps its own signature, and all refuse an unknown option in one way."""
        super().__init_subclass__()
        if (plot := vars(cls).get("plot")) is None:
            return

        @functools.wraps(plot)
        @progress.step("Drawing")
        def checked(self: Drawable, *arguments: Any, **options: Any) -> Any:
            check_options(options, keywords(plot), "This picture")
            return plot(self, *arguments, **options)

        cls.plot = checked  # type: ignore[attr-defined]

    def _panels(self, *_: Any, **options: Any) -> list[canvas.Panel]:
        """Each result has options of its own."""
        raise ModelError(f"There is no picture of a result of type {type(self).__name__}.")

    def _picture_options(self) -> list[str]:
        """Those of `_panels`, and the title that any picture can be given."""
        return [*self._passed_on, *keywords(self._panels), "title"]

    @property
    def _source(self) -> str:
        """The name of the data's file, if it is known."""
        return ""
