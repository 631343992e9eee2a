"""The tables that follow from a fit, as DataFrames that say what they are."""

from collections.abc import Mapping, Sequence
from typing import Any

from likelier.frames import pd
from likelier.render.export import plain


def described_table(
    frame: "pd.DataFrame",
    table: str,
    description: str,
    notes: Sequence[str],
    options: Mapping[str, Any],
    **about: Any,
) -> "pd.DataFrame":
    """`table` names the method that made it. With its `options`, a summary can make it again."""
    if any(notes):
        frame["note"] = list(notes)
    frame.attrs = {"kind": "table", "table": table, "description": description}
    frame.attrs.update(about, options=plain(options))
    return frame


def beside(keys: "pd.DataFrame", results: Mapping[str, Any]) -> "pd.DataFrame":
    """The user's columns, then the results. One that has the name of a result is marked."""
    taken = {name: f"{name} (data)" for name in (*results, "note")}
    return keys.rename(columns=taken).assign(**results)
