"""Cuts text into tokens, one at a time."""

import re
from typing import NamedTuple

from likelier.errors import ModelError
from likelier.language.place import LINE_BREAKS, Place

MAX_CHARACTERS = 20_000

# What word processors and PDFs put in place of each plain character.
_LOOK_ALIKES = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212\uff0d",
    "~": "\u02dc\u2053\u223c\u301c\uff5e",
    "*": "\u00b7\u00d7\u2217\u22c5",
    "/": "\u00f7\u2215",
    "^": "\u02c6",
    '"': "\u201c\u201d\u201e",
    "'": "\u2018\u2019\u201a",
    " ": "\u200b\u2060\ufeff",
    "\n": LINE_BREAKS,
}
_PLAIN = {odd: plain for plain, odds in _LOOK_ALIKES.items() for odd in odds}
_SYNONYMS = {"**": "^", "\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "&&": "&"}

_TOKEN = re.compile(
    r"""(?:\ |\#[^\n]*)*+(?:
        (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<name>\.?[A-Za-z_][\w.]*+(?:::[A-Za-z][\w.]*+(?=\ *\())?|`[^`\n]*`)
      | (?P<text>"[^"\n]*"|'[^'\n]*')
      | (?P<symbol>\*\*|\|\||&&|%in%|[<>=!]=|[-+*/^:<>=~,;|&!()\[\]\n\u2264\u2265\u2260])
      | (?P<end>\Z)
      | (?P<stray>.)
    )""",
    re.ASCII | re.VERBOSE,
)

_ADVICE = {
    "`": "This backtick is never closed.",
    "\"'": "This quote is never closed.",
    "{}": "Use round brackets here.",
    "$": "Write the column's name alone, without its table; odd names go in backticks.",
    "%": (
        "'%' has no meaning here, except in %in%. For a %/% b write floor(a/b), and for a %% b "
        "write (a - b*floor(a/b)). If it is part of a name, put the name in backticks."
    ),
    ".": "'.' does not stand for the other columns. Name each one, as in x + z.",
    "\u00b2\u00b3": "Write a power as x^2, or put the name in backticks if this is part of it.",
}


class Token(NamedTuple):
    """`kind` is "number", "name", "text", "end", or else the symbol itself."""

    kind: str
    at: Place


class Scanner:
    """A cursor over the text.

    Patterns run on `shape`, a copy of the same length in which look-alikes are plain and every
    non-ASCII letter is an x. Names and labels are cut from the text as it was typed.
    """

    def __init__(self, text: object, what: str) -> None:
        if not isinstance(text, str):
            raise ModelError(f"The {what} must be text, not {type(text).__name__}.")
        if len(text) > MAX_CHARACTERS:
            raise ModelError(
                f"The {what} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}."
            )
        self.text = text
        self.shape = "".join(map(_shape, text))
        self.position = 0
        self.open_brackets: list[Place] = []

    def peek(self) -> Token:
        """The next token. Inside brackets, line ends are passed over."""
        position = self.position
        while True:
            found = _TOKEN.match(self.shape, position)
            assert found and found.lastgroup
            kind, position = found.lastgroup, found.end()
            spelling = found[kind]
            if spelling != "\n" or not self.open_brackets:
                break
        at = Place(self.text, found.start(kind), position)
        if kind == "stray":
            raise at.error(_advice(spelling))
        return Token(_SYNONYMS.get(spelling, spelling) if kind == "symbol" else kind, at)

    def take(self) -> Token:
        """Move past the next token, and return it."""
        token = self.peek()
        self.position = token.at.end
        return token

    def accept(self, *kinds: str) -> Token | None:
        """Take the next token if it is of one of these kinds."""
        return self.take() if self.peek().kind in kinds else None

    def skip(self, *kinds: str) -> None:
        """Take every next token of these kinds."""
        while self.accept(*kinds):
            pass

    def attached(self, pattern: re.Pattern[str]) -> str:
        """Take whatever matches the pattern right at the cursor, and return it as typed."""
        start = self.position
        if found := pattern.match(self.shape, start):
            self.position = found.end()
        return self.text[start : self.position]

    def since(self, start: int) -> Place:
        """The place from `start` to the cursor."""
        return Place(self.text, start, self.position)


def _shape(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isspace():
        return " "
    return "x" if not character.isascii() and f"x{character}".isidentifier() else character


def _advice(character: str) -> str:
    for characters, advice in _ADVICE.items():
        if character in characters:
            return advice
    return f"{character!r} has no meaning here. If it is part of a name, put the name in backticks."
