"""Send a result where the options say."""

import io
import sys
from argparse import Namespace
from typing import Any

from likelier import progress
from likelier.api import publishing
from likelier.api.result import Result
from likelier.cli.phrases import for_shell
from likelier.errors import ModelError
from likelier.render import export, files, text
from likelier.render.document import Block, Notes


class Output:
    """Made before any work, so that a mistaken file name costs no time."""

    def __init__(self, options: Namespace, *inputs: str | None) -> None:
        if inputs.count("-") > 1:
            raise ModelError("Standard input can hold only one table. Put the other in a file.")
        # Standard input may be a file too, as in `likelier fit - ... < data.csv`.
        sources = ["/dev/stdin" if name == "-" else name for name in inputs if name]
        if options.title is not None and options.plot is None:
            raise ModelError("--title has no effect without --plot.")
        self._format, self._title = options.format, options.title
        self._plot, self._report = (
            None if name is None else files.destination(name, suffixes, sources)
            for name, suffixes in ((options.plot, files.PICTURES), (options.report, files.PAGES))
        )

    def send(self, result: Result, **picture: Any) -> None:
        """No file is touched until everything is ready, so that a failure changes none."""
        contents = {}
        if self._plot:
            contents[self._plot] = publishing.picture_content(
                result, self._plot, self._title, **picture
            )
        if self._report:
            contents[self._report] = publishing.page_content(result)
        for path, content in contents.items():
            files.write(path, content)
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Labels in a CSV file must survive whatever the locale.
            exported = self._format == "csv" and not sys.stdout.isatty()
            encoding = "utf-8" if exported else sys.stdout.encoding
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        if self._format == "csv":
            records = result._records()
            with progress.paused():
                export.write_csv(records, sys.stdout)
            return
        if self._format == "json":
            shown = export.to_json(result._content())
        else:
            shown = text.render([_reworded(block) for block in result._blocks()])
        with progress.paused():
            print(shown)


def _reworded(block: Block) -> Block:
    return Notes([*map(for_shell, block.items)]) if isinstance(block, Notes) else block
