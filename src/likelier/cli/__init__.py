"""The command line. It only parses, calls the library and prints."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from likelier.errors import FitError, LikelierError

FAILED, BAD_INPUT, NO_MAXIMUM, INTERRUPTED = 1, 2, 3, 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. With no `argv`, the process is the command's."""
    if argv is not None:
        return _status(argv)
    # What loads lives as long as the process, so searching it for garbage is wasted: at first,
    # and again as Python exits. That would be a tenth of the time of a small fit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = _status(sys.argv[1:])
    gc.freeze()
    return status


def _status(argv: Sequence[str]) -> int:
    try:
        try:
            return _run(argv)
        finally:
            print(end="", flush=True)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except LikelierError as error:
        return _fail(str(error), NO_MAXIMUM if isinstance(error, FitError) else BAD_INPUT)
    except MemoryError:
        return _fail("There is not enough memory for this.", FAILED)
    except OSError as error:
        # Python flushes standard output once more as it exits, which would fail again.
        if (stream := sys.stdout) is sys.__stdout__ and stream:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 0 if isinstance(error, BrokenPipeError) else _fail(str(error), FAILED)


def _run(argv: Sequence[str]) -> int:
    from likelier.cli.parser import parse

    try:
        options = parse(argv)
    except SystemExit as done:
        return int(done.code or 0)
    # Help and mistaken options are answered before the numerical libraries load.
    home = import_module(".fit_command" if options.command == "fit" else ".commands", __name__)

    # Pictures go to files. Matplotlib would refuse to load over a backend that it lacks, as
    # Jupyter's is in any environment but the notebook's own.
    os.environ.pop("MPLBACKEND", None)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say("Warning", str(message))
        getattr(home, options.command)(options)
    return 0


def _say(kind: str, message: str) -> None:
    from likelier.cli.phrases import for_shell
    from likelier.render.document import printable

    print(printable(f"{kind}: {for_shell(message)}", "\n\t"), file=sys.stderr)


def _fail(message: str, status: int) -> int:
    _say("Error", message)
    return status
