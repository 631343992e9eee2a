"""What a result says, apart from how it is rendered. All text in it is plain text."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from likelier.records import dataclass

# Terminal controls, line separators, overrides of the writing direction, and lone surrogates.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Facts:
    """Labelled values. Those that are empty are not shown."""

    pairs: Sequence[tuple[str, str]]

    @property
    def shown(self) -> list[tuple[str, str]]:
        return [(label, value) for label, value in self.pairs if value]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    keys: int = 1
    """How many of the first columns say what a row is about."""
    words: Sequence[str] = ()
    """The other columns that hold words and not numbers."""

    def is_numeric(self, column: int) -> bool:
        return column >= self.keys and self.header[column] not in self.words


@dataclass(frozen=True)
class Notes:
    items: Sequence[str]


@dataclass(frozen=True)
class Image:
    svg: bytes
    caption: str


@dataclass(frozen=True)
class Gallery:
    """Pictures, which only HTML shows."""

    images: Sequence[Image]


Block: TypeAlias = Heading | Paragraph | Facts | Table | Notes | Gallery


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that a label cannot move the cursor or recolour text.

    Spaces and joiners of any script are part of ordinary words, and stay.
    """
    return _CONTROL.sub(lambda c: c[0] if c[0] in keep else ascii(c[0])[1:-1], text)
