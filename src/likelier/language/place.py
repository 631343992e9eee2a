"""A stretch of the user's text, and errors that point at it."""

import unicodedata
from dataclasses import field

from likelier.errors import ModelError
from likelier.records import dataclass

LINE_BREAKS = "\n\r\x85\u2028\u2029"
_WINDOW = 72
_LEAD = 30


@dataclass(frozen=True, slots=True)
class Place:
    """The characters `text[start:end]`."""

    text: str = field(repr=False)
    start: int
    end: int

    @property
    def source(self) -> str:
        """The text that the place covers."""
        return self.text[self.start : self.end]

    def error(self, message: str) -> ModelError:
        """An error that gives the message, then the line, then carets under the place."""
        text, start = self.text, self.start
        first = max(text.rfind(mark, 0, start) for mark in LINE_BREAKS) + 1
        last = min((text + mark).index(mark, start) for mark in LINE_BREAKS)
        left = max(first, min(start - _LEAD, last - _WINDOW))
        right = min(last, left + _WINDOW)
        end = min(self.end, right)

        before = ("..." if left > first else "") + _harmless(text[left:start])
        marked = _harmless(text[start:end])
        after = _harmless(text[end:right]) + ("..." if right < last else "")
        carets = " " * _width(before) + "^" * max(1, _width(marked))
        sentence = "\n".join(map(_harmless, message.split("\n")))
        return ModelError(f"{sentence}\n    {before}{marked}{after}\n    {carets}")


def _harmless(text: str) -> str:
    """The text without anything that a terminal would act on."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def _width(text: str) -> int:
    """How many terminal cells the text fills."""
    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
        if not unicodedata.combining(c)
    )
