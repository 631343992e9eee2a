"""How the source is laid out."""

from collections import Counter
from pathlib import Path

import likelier


def test_no_two_modules_share_a_file_name():
    names = Counter(path.name for path in Path(likelier.__file__).parent.rglob("*.py"))
    assert {name for name, count in names.items() if count > 1} == {"__init__.py"}
