"""A line on a terminal's standard error that says what a slow call is doing.

A call only records its `step` and any `count`. A second thread looks at those a few times a
second, and draws the line once the outermost step has lasted long enough. So the work itself needs
no hooks, and a quick call writes nothing. That thread ends when it finds nothing running.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_DELAY, _TICK = 1.5, 0.25
"""In seconds."""
_ECHO = len("^C")
"""What a terminal adds to the line at Ctrl-C, and so must be erased with it."""


class _Count(NamedTuple):
    done: int
    total: int
    rounds: int
    """How often it has started from 0, as simulations do for each trial value of an end."""


class _Step(NamedTuple):
    doing: str
    counts: dict[str, _Count]


class _Call:
    """One thread's outermost step, and those inside it."""

    def __init__(self, terminal: int | None) -> None:
        self.terminal, self.began = terminal, time.monotonic()
        self.steps: list[_Step] = []

    def text(self) -> str:
        # The working thread may change these at any time, so each is copied before it is read.
        steps = self.steps.copy()
        counts = [
            _count_text(unit, found)
            for each in steps
            for unit, found in each.counts.copy().items()
            if found.done < found.total
        ]
        minutes, seconds = divmod(int(time.monotonic() - self.began), 60)
        parts = [*(each.doing for each in steps[-1:]), *counts]
        return f"[{minutes}:{seconds:02}] {', '.join(parts)}"


def _count_text(unit: str, found: _Count) -> str:
    done = f"{found.done:,} of " if found.done else ""
    again = f" (round {found.rounds})" if found.rounds > 1 else ""
    return f"{done}{found.total:,} {unit}{again}"


class _Line:
    """The process has one, which shows the oldest call of any thread."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.this_thread = threading.local()
        self._calls: list[_Call] = []
        self._watching = False
        self._drawn: tuple[int, str] | None = None

    def add(self, call: _Call) -> None:
        with self.lock:
            self._calls.append(call)
            if not self._watching:
                with suppress(RuntimeError):  # No thread can start, as at exit. Work goes on.
                    threading.Thread(target=self._watch, name="likelier", daemon=True).start()
                    self._watching = True

    def remove(self, call: _Call) -> None:
        with self.lock:
            self._calls = [each for each in self._calls if each is not call]
            self.erase()

    def erase(self) -> None:
        if self._drawn:
            terminal, text = self._drawn
            _write(terminal, f"\r{' ' * (len(text) + _ECHO)}\r")
            self._drawn = None

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with self.lock:
                if not self._calls:
                    self._watching = False
                    return
                call = self._calls[0]
                if call.terminal is not None and time.monotonic() - call.began >= _DELAY:
                    self._draw(call.terminal, call.text())

    def _draw(self, terminal: int, text: str) -> None:
        if not _is_ours(terminal):
            return
        before = self._drawn[1] if self._drawn else ""
        # A line that wraps could not be erased.
        text = text.ljust(len(before))[: max(_columns(terminal) - _ECHO - 1, 0)]
        if text != before:
            self._drawn = terminal, text
            _write(terminal, f"\r{text}")


def _terminal() -> int | None:
    """The descriptor of standard error, if that is a terminal and progress is not switched off."""
    try:
        if sys.stderr.isatty() and os.environ.get("LIKELIER_PROGRESS") != "0":
            return sys.stderr.fileno()
    except (AttributeError, OSError, ValueError):  # It is None, closed, or an editor's window.
        return None
    return None


def _is_ours(terminal: int) -> bool:
    """Workers of a pool would draw over each other, and a background job over the shell."""
    if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process():
        return False
    try:
        return sys.platform == "win32" or os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:  # No shell controls it, so there is no background.
        return True


def _columns(terminal: int) -> int:
    try:
        return os.get_terminal_size(terminal).columns or 80
    except OSError:  # It has been closed.
        return 0


def _write(terminal: int, text: str) -> None:
    """Past `sys.stderr`, whose lock this thread must not hold at a fork or at exit."""
    with suppress(OSError):  # A closed terminal is no reason to lose a result.
        os.write(terminal, text.encode())


_line = _Line()


def _start_afresh() -> None:
    global _line
    _line = _Line()


if hasattr(os, "register_at_fork"):
    # A child has none of its parent's other threads, and one of them may have held the lock.
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def step(doing: str, wanted: bool = True) -> Iterator[None]:
    """Mark work that can be slow, as a block or a decorator. The line names the innermost step.

    If the outermost is not `wanted`, nothing is shown for those inside it either.
    """
    line = _line
    outer: _Call | None = getattr(line.this_thread, "call", None)
    call = outer or _Call(_terminal() if wanted else None)
    depth, shows = len(call.steps), outer is None and call.terminal is not None
    try:
        line.this_thread.call = call
        call.steps.append(_Step(doing, {}))
        if shows:
            line.add(call)
        yield
    finally:
        line.this_thread.call = outer
        # After a fork, the line and its lock are the parent's.
        if shows and line is _line:
            line.remove(call)
        del call.steps[depth:]


def count(unit: str, done: int, total: int) -> None:
    """Say how far the innermost step has got. It is shown until `done` reaches `total`."""
    if (call := getattr(_line.this_thread, "call", None)) is not None:
        counts = call.steps[-1].counts
        rounds = counts[unit].rounds if unit in counts else 0
        counts[unit] = _Count(done, total, rounds + (done == 0))


def counted(unit: str, total: int, at_once: int = 1) -> Iterator[int]:
    """As `range(0, total, at_once)`, with a `count` at each turn."""
    for done in range(0, total, at_once):
        count(unit, done, total)
        yield done
    count(unit, total, total)


@contextmanager
def paused() -> Iterator[None]:
    """Keep the line off the terminal, for a step that reads or writes there."""
    with _line.lock:
        _line.erase()
        yield
