"""Find fonts for labels that Matplotlib's own font cannot spell."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.text import Text

MISSING_GLYPH = "Glyph .* missing|Matplotlib currently does not support"
"""Matplotlib's warnings of a character that it cannot draw."""
# One draws a box for every character, and the others put symbols at the codes of letters.
_UNFIT = ("Last Resort", "LastResort", ".LastResort", "cm", "STIXNonUnicode")


def _has(path: str, character: str) -> bool:
    from matplotlib.font_manager import get_font

    try:
        return bool(get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError):  # Matplotlib's list may hold a font that has been removed.
        return False


@functools.cache
def _family_with(character: str) -> str | None:
    from matplotlib.font_manager import fontManager

    plain = [f for f in fontManager.ttflist if f.style == "normal" and f.weight in (400, "normal")]
    fit = sorted((f.name, f.fname) for f in plain if not f.name.startswith(_UNFIT))
    return next((name for name, path in fit if _has(path, character)), None)


def _lacking(text: "Text") -> list[str]:
    from matplotlib.font_manager import findfont

    wanted = [character for character in text.get_text() if not character.isascii()]
    for family in text.get_fontfamily() if wanted else ():
        font = text.get_fontproperties().copy()
        font.set_family(family)
        wanted = [character for character in wanted if not _has(findfont(font), character)]
    return wanted


def _texts(artist: "Artist") -> list["Text"]:
    from matplotlib.text import Text

    return artist.findobj(Text)


def add_fallbacks(artist: "Artist") -> None:
    for text in _texts(artist):
        if more := dict.fromkeys(filter(None, map(_family_with, _lacking(text)))):
            text.set_fontfamily([*text.get_fontfamily(), *more])


def missing(artist: "Artist") -> str:
    """The characters that would be drawn as boxes."""
    return "".join(dict.fromkeys(c for text in _texts(artist) for c in _lacking(text)))
