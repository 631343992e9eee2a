"""The command line. It only parses, calls the library and prints."""

import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module

from likelier import progress
from likelier.errors import FitError, LikelierError

FAILED, BAD_INPUT, NO_MAXIMUM, INTERRUPTED = 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. With no `argv`, the process is the command's."""
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv, own_process=argv is None)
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


def _run(argv: Sequence[str], own_process: bool) -> int:
    from likelier.cli.parser import parse

    try:
        options = parse(argv)
    except SystemExit as done:
        return int(done.code or 0)
    # Help and mistaken options are answered before the numerical libraries load.
    with _loading_for_good() if own_process else nullcontext():
        home = import_module(".fit_command" if options.command == "fit" else ".commands", __name__)

    # Pictures go to files. Matplotlib would refuse to load over a backend that it lacks, as
    # Jupyter's is in any environment but the notebook's own.
    os.environ.pop("MPLBACKEND", None)
    with warnings.catch_warnings(), progress.step("Working"):
        warnings.showwarning = lambda message, *_, **__: _say("Warning", str(message))
        getattr(home, options.command)(options)
    return 0


@contextmanager
def _loading_for_good() -> Iterator[None]:
    """Modules last as long as the process, so the garbage collector need never search them.

    It would do so as they load and again at exit, for a tenth of the time of a small fit.
    """
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _say(kind: str, message: str) -> None:
    from likelier.cli.phrases import for_shell
    from likelier.render.document import printable

    with progress.paused():
        print(printable(f"{kind}: {for_shell(message)}", "\n\t"), file=sys.stderr)


def _fail(message: str, status: int) -> int:
    _say("Error", message)
    return status
