"""A plain table, such as one from `fit_groups` or `compare`, as a result that can be shown."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from likelier.api.result import Result, records_of
from likelier.api.wording import filter_text
from likelier.errors import ModelError, listing
from likelier.frames import pd
from likelier.render.export import Record
from likelier.version import __version__


class Frame(Result):
    """A DataFrame whose `attrs` say what it is."""

    def __init__(self, frame: "pd.DataFrame") -> None:
        self._frame = frame.reset_index() if any(frame.index.names) else frame
        self._about = {str(name): value for name, value in frame.attrs.items()}
        if missing := [name for name in self._columns() if name not in self._frame]:
            raise ModelError(f"The table no longer has {listing(missing)}. Keep all its columns.")
        if frame.empty:
            raise ModelError("The table has no rows.")

    def _columns(self) -> Sequence[str]:
        """Every column that showing the table reads."""
        raise NotImplementedError

    @property
    def _source(self) -> str:
        return str(self._about.get("source", ""))

    @property
    def _reml(self) -> bool:
        return bool(self._about.get("reml"))

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return records_of(self._frame)

    def _records(self) -> Sequence[Record]:
        return self._rows

    def _content(self) -> Record:
        return {**self._about, "rows": self._rows, "version": __version__}

    def _origin(self) -> list[tuple[str, str]]:
        return [("File", self._source), ("Filter", filter_text(self._about.get("where") or {}))]
