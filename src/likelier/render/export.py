"""Results for other programs: strict JSON, and CSV that is safe to open in a spreadsheet."""

import csv
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

import numpy as np

from likelier.render.document import printable

Record = Mapping[str, Any]

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# Numbers, and labels of signs alone, such as the genotype +/-.
_HARMLESS = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|-inf|[-+/]+")


def plain(value: Any) -> Any:
    """Only what JSON can hold: infinities become "inf" and "-inf", and NaN becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [plain(item) for item in value]
    return str(value)


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False)


def _cell(value: Any) -> Any:
    if not isinstance(value := plain(value), str):
        return value
    text = printable(value, "\n\t")
    # A spreadsheet would run text that starts like a formula. An apostrophe marks it as text.
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def write_csv(records: Iterable[Record], file: TextIO) -> None:
    """One line a record, with every digit. What is missing is left empty.

    Records from an iterator are written as they come, so they must all have the same keys.
    """
    known = [next(records)] if isinstance(records, Iterator) else list(records)
    records = itertools.chain(known, records) if isinstance(records, Iterator) else known
    header = list(dict.fromkeys(name for record in known for name in record))
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows([_cell(record.get(name)) for name in header] for record in records)
