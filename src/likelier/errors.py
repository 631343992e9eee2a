"""The errors a user can meet, and the phrases their messages share."""

import difflib
import re
from collections.abc import Iterable, Sequence


class LikelierError(Exception):
    """Base of every error that likelier raises on purpose."""


class ModelError(LikelierError, ValueError):
    """A mistake in the model text, a hypothesis, an expression or an option."""


class DataError(LikelierError, ValueError):
    """Data that cannot be read, or that the model cannot produce.

    `rows` lists the rows at fault, counted from 1 in the user's data.
    """

    def __init__(self, message: str, rows: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.rows = [int(row) for row in rows]


class FitError(LikelierError):
    """No maximum to report. `status` is "unbounded" or "not_converged"."""

    def __init__(self, message: str, status: str = "not_converged") -> None:
        super().__init__(message)
        self.status = status


def listing(items: Sequence[object], most: int = 8, last: str = "and") -> str:
    """Join items as prose, cutting a long list short: "a, b and 3 more"."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def name_rows(rows: Sequence[int]) -> str:
    """ "row 3" or "rows 3 and 7"."""
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows)}"


def later_rows(rows: Sequence[int]) -> str:
    """A sentence, with its leading space, on the rows after the first. Empty if there are none."""
    return f" See also {name_rows(rows[1:])}." if len(rows) > 1 else ""


def near_names(word: str, known: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """The known names that `word` may be a slip for, best first."""
    folded = {name.casefold(): name for name in known}
    return [folded[m] for m in difflib.get_close_matches(word.casefold(), folded, 3, cutoff)]


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the user's near names, or else them all."""
    names = list(known)
    if near := near_names(word, names):
        return f" Did you mean {listing([repr(name) for name in near], last='or')}?"
    return f" The choices are {listing([repr(name) for name in names], 12)}." if names else ""


def misspelt(word: str, vocabulary: Iterable[str]) -> list[str]:
    """The terms that `word` is a typing slip for.

    In a vocabulary, a term that is merely similar means something else: a prefix, a suffix or a
    digit turns Binomial into NBinomial, and Weibull into Weibull3.
    """

    def outline(text: str) -> tuple[str, list[str]]:
        return text[:1].casefold(), re.findall(r"\d", text)

    alike = [t for t in vocabulary if outline(t) == outline(word) and abs(len(t) - len(word)) < 2]
    swapped = [term for term in alike if sorted(term.casefold()) == sorted(word.casefold())]
    return (near_names(word, alike, 0.75 if len(word) > 4 else 0.85) or swapped)[:1]


def choices(word: str, vocabulary: Iterable[str]) -> str:
    """As `suggest`, for terms that may be likelier's own."""
    terms = list(vocabulary)
    if slips := misspelt(word, terms):
        return f" Did you mean {slips[0]!r}?"
    return f" The choices are {listing([repr(term) for term in terms], 30)}." if terms else ""
