"""Run the manual's examples. As a script, rewrite the output and pictures that its pages show.

A `python` or `bash` block is an example, and the examples of a page share their variables. A `text`
block straight after one is what it prints. A picture straight after either is the file of that name
that the example wrote, or else the figure that it drew.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import pandas as pd
from PIL import Image

from likelier import LikelierError, cli
from likelier.families import registry

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PICTURE_WIDTH = 720

_LINES = r"(?:(?!```).*\n)*"
_EXAMPLE = re.compile(
    rf"^```(?P<language>python|bash)\n(?P<code>{_LINES})```\n"
    rf"(?:\n```text\n(?P<shown>{_LINES})```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[^)]+)\))?",
    re.MULTILINE,
)
_NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")
_SEARCH_ERROR = Decimal("1e-5")
"""Relative. Where a search stops, within its tolerance, depends on how the processor rounds."""


@dataclass(frozen=True)
class Outcome:
    example: re.Match
    printed: str
    picture: Image.Image | None


def run_page(page):
    """What each example does, in a temporary folder that holds a copy of `examples`."""
    plt.switch_backend("agg")
    variables = {"__name__": "manual"}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, COLUMNS="100"),
        mock.patch.dict(registry._registered),
        pd.option_context("display.width", 100, "display.max_columns", 20),
    ):
        shutil.copytree(ROOT / "examples", "examples")
        examples = _EXAMPLE.finditer(page.read_text(encoding="utf-8"))
        return [_run(example, variables) for example in examples]


def _run(example, variables):
    try:
        with contextlib.redirect_stdout(io.StringIO()) as out:
            if example["language"] == "python":
                _run_python(example, variables)
            else:
                _run_bash(example["code"])
        printed = "".join(line.rstrip() + "\n" for line in out.getvalue().splitlines())
        return Outcome(example, printed, example["picture"] and _picture(example["picture"]))
    finally:
        plt.close("all")


def _run_python(example, variables):
    try:
        exec(example["code"], variables)
    except LikelierError as error:
        # Only an example that is shown to fail may fail.
        if not (example["shown"] or "").startswith(type(error).__name__):
            raise
        print(f"{type(error).__name__}: {error}")


def _run_bash(code):
    """Commands that install, test or measure the package are left to CI."""
    for line in code.replace("\\\n", "").splitlines():
        if line.startswith("printf "):
            subprocess.run(line, shell=True, check=True)
        elif command := re.fullmatch(r"(?:likelier|python3 run\.py(?! test)) (.*)", line):
            assert cli.main(shlex.split(command[1], comments=True)) == 0, line


def _picture(link):
    written = Path(Path(link).name)
    if not written.exists():
        assert plt.get_fignums(), f"The example before {link} draws nothing."
        plt.gcf().savefig(written, dpi=200)
    with Image.open(written) as image:
        return image.convert("RGB")


def agree(shown, printed):
    """Whether two outputs differ only in spacing, and in digits that a processor can change."""
    ours, theirs = (_NUMBER.split(re.sub("--+", "--", text)) for text in (shown, printed))
    if [words.split() for words in ours[::2]] != [words.split() for words in theirs[::2]]:
        return False
    pairs = zip(map(Decimal, ours[1::2]), map(Decimal, theirs[1::2]), strict=True)
    return all(abs(a - b) <= max(_last_place(a, b), _SEARCH_ERROR * abs(a)) for a, b in pairs)


def _last_place(*numbers):
    return Decimal(1).scaleb(min(number.as_tuple().exponent for number in numbers))


def refresh(page):
    outcomes = run_page(page)
    original = text = page.read_text(encoding="utf-8")
    for outcome in reversed(outcomes):
        example = outcome.example
        if example["shown"] is not None:
            text = text[: example.start("shown")] + outcome.printed + text[example.end("shown") :]
        if picture := outcome.picture:
            picture.thumbnail((PICTURE_WIDTH, PICTURE_WIDTH), Image.Resampling.LANCZOS)
            small = picture.quantize(128, Image.Quantize.FASTOCTREE)
            small.save(page.parent / example["picture"], optimize=True)
    if text != original:
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for chosen in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(chosen.relative_to(ROOT))
        refresh(chosen)
