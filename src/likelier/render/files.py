"""Write a file whole or not at all, and never over the data."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from likelier.errors import ModelError, listing

PathLike: TypeAlias = str | os.PathLike[str]
PAGES = (".html", ".htm")
PICTURES = (".png", ".svg", ".pdf")


def destination(
    path: PathLike, suffixes: Sequence[str], inputs: Iterable[PathLike] = (), name: str = ""
) -> Path:
    """The file that `path` leads to, once it is known to be a sound place for an output.

    It is none of the `inputs`, nor a file that goes by the `name` of the data.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"The output needs a file name, not {path!r}.")
    given = os.fspath(path)
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists():
        namesakes = [Path(path).parent / name, target.parent / name] if name else []
        sources = (Path(source).expanduser() for source in (*inputs, *namesakes))
        if any(source.exists() and source.samefile(target) for source in sources):
            raise ModelError(f"{given!r} holds the data. Choose another name for the output.")
    if target.suffix.lower() not in suffixes:
        link = f", a link to {target.name!r}" if Path(path).is_symlink() else ""
        raise ModelError(
            f"Cannot write {given!r}{link}: the name must end in {listing(suffixes, last='or')}."
        )
    if not target.parent.is_dir():
        raise ModelError(f"Cannot write {given!r}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise ModelError(f"Cannot write {given!r}: it is not an ordinary file.")
    if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
        raise ModelError(f"Cannot write {given!r}: permission is denied.")
    return target


def write(target: Path, content: bytes) -> None:
    # A folder of its own, unlike a temporary file, gives the draft the usual permissions.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".likelier-") as folder:
        draft = Path(folder) / target.name
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
