"""The progress line, on a pseudo-terminal. Work waits until it is seen, so nothing is timed."""

import inspect
import io
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import likelier as lk
from likelier import progress
from likelier.api import group_table
from likelier.cli import main
from likelier.inference import bootstrap

termios = pytest.importorskip("termios")

DATA = {"y": [4.9, 5.6, 2.4, 6.1, 9.3, 3.3, 7.5, 1.9], "g": list("aaaabbbb")}
HUNG = 60
END = "<end>"


class Terminal:
    def __init__(self):
        self._screen, self.device = os.openpty()
        self.stream = os.fdopen(self.device, "w", buffering=1)
        self.received = ""

    def wait_for(self, text):
        while text not in self.received:
            assert select.select([self._screen], [], [], HUNG)[0], self.received
            self.received += os.read(self._screen, 4096).decode()

    def lines(self):
        """What a person would see now."""
        self.stream.write(END + "\n")
        self.wait_for(END)
        self.received = self.received.partition(END)[0]
        lines = []
        for written in self.received.split("\n"):
            line = ""
            for part in written.split("\r"):
                line = part + line[len(part) :]
            lines.append(line.rstrip())
        return "\n".join(lines).splitlines()

    def close(self):
        self.stream.close()
        os.close(self._screen)


@pytest.fixture
def terminal(monkeypatch):
    found = Terminal()
    monkeypatch.delenv("LIKELIER_PROGRESS", raising=False)
    monkeypatch.setattr(progress, "_line", progress._Line())
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(progress, "_TICK", 0.001)
    # Pytest replaces `sys.stderr` after fixtures are set up, so a test asks for it itself.
    found.attach = lambda: monkeypatch.setattr(sys, "stderr", found.stream)
    yield found
    monkeypatch.undo()
    found.close()


def wait_in(monkeypatch, terminal, module, name, text):
    """Have a function wait until the terminal has shown some text."""
    original = getattr(module, name)

    def waiting(*arguments):
        terminal.wait_for(text)
        return original(*arguments)

    monkeypatch.setattr(module, name, waiting)


def is_watched():
    return progress._line._watching or progress._line._calls


def test_a_slow_call_is_shown_then_erased_and_its_result_is_the_same(terminal):
    def loglik(a):
        return -((a - 2) ** 2)

    def slow(a):
        terminal.wait_for("] Fitting the function")
        return loglik(a)

    plain = lk.fit_function(loglik, {"a": 0})
    terminal.attach()
    assert lk.fit_function(slow, {"a": 0}).estimates == plain.estimates
    assert terminal.lines() == []


def test_a_quick_call_writes_nothing(terminal, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 1e9)
    terminal.attach()
    str(lk.fit("y ~ Gamma", DATA))
    assert (terminal.lines(), terminal.received) == ([], "")


def test_nested_calls_share_a_line_with_their_counts(terminal, monkeypatch):
    wait_in(monkeypatch, terminal, bootstrap, "maximised", "groups, 2 groups, 199 simulations")
    terminal.attach()
    lk.fit_groups("y ~ Exponential", DATA, "g", method="bootstrap", level=0.9, simulations=199)
    assert terminal.lines() == []
    assert "\n" not in terminal.received


def test_counts_advance_and_rounds_are_numbered(terminal):
    terminal.attach()
    with progress.step("Testing"):
        for suffix in ("", " (round 2)"):
            for done in progress.counted("simulations", 3000, 2000):
                if done:
                    terminal.wait_for(f"Testing, 2,000 of 3,000 simulations{suffix}")
        terminal.wait_for("] Testing   ")
    assert terminal.lines() == []


def test_the_line_fits_a_narrow_terminal(terminal):
    termios.tcsetwinsize(terminal.device, (24, 16))
    terminal.attach()
    with progress.step("Finding the sample size"):
        terminal.wait_for("] Findin")
    assert terminal.lines() == []
    assert max(map(len, terminal.received.split("\r"))) < 16


@pytest.mark.parametrize("why", ["option", "variable", "file", "none"])
def test_it_can_be_off(terminal, monkeypatch, why):
    terminal.attach()
    if why == "variable":
        monkeypatch.setenv("LIKELIER_PROGRESS", "0")
    elif why != "option":
        monkeypatch.setattr(sys, "stderr", io.StringIO() if why == "file" else None)
    assert len(lk.fit_groups("y ~ Gamma", DATA, "g", progress=why != "option")) == 4
    assert not is_watched()
    assert (terminal.lines(), terminal.received) == ([], "")


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_a_command_erases_it_before_its_output(terminal, monkeypatch, tmp_path, capsys, form):
    (data := tmp_path / "data.csv").write_text("y,g\n1,a\n2,a\n6,b\n")
    command = ["fit", str(data), "y ~ Poisson", "--by", "g", "--format", form]
    assert main(command) == 0
    plain = capsys.readouterr().out.splitlines()
    wait_in(monkeypatch, terminal, group_table, "solve", "Fitting groups")
    terminal.attach()
    monkeypatch.setattr(sys, "stdout", terminal.stream)
    assert main(command) == 0
    assert terminal.lines() == plain


def test_an_error_erases_it(terminal):
    def broken(a):
        terminal.wait_for("Fitting")
        raise KeyError(a)

    terminal.attach()
    with pytest.raises(KeyError):
        lk.fit_function(broken, {"a": 0})
    assert terminal.lines() == []


def test_ctrl_c_erases_it(terminal, tmp_path):
    os.mkfifo(never_written := tmp_path / "data.csv")
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from likelier import cli, progress; progress._DELAY = 0; raise SystemExit(cli.main())"
    )
    command = [sys.executable, "-c", script, "fit", str(never_written), "y ~ Gamma"]
    with subprocess.Popen(command, stderr=terminal.device) as process:
        try:
            terminal.wait_for("Reading the data")
        finally:
            terminal.stream.write("^C")
            terminal.stream.flush()
            process.send_signal(signal.SIGINT)
    assert (process.returncode, terminal.lines()) == (130, ["Interrupted."])


def test_threads_share_a_line_that_shows_the_oldest_call(terminal):
    began, release = threading.Event(), threading.Event()

    @progress.step("Second")
    def second():
        began.set()
        release.wait(HUNG)

    terminal.attach()
    with ThreadPoolExecutor(1) as pool:
        with progress.step("First"):
            pool.submit(second)
            began.wait(HUNG)
            terminal.wait_for("First")
            assert "Second" not in terminal.received
        terminal.wait_for("Second")
        release.set()
    assert terminal.lines() == []


def in_a_worker():
    with progress.step("Working"):
        assert not progress._is_ours(sys.stderr.fileno())
        assert len(progress._line._calls) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_neither_waits_for_its_parent_nor_draws(terminal):
    held, release = threading.Event(), threading.Event()

    def hold():
        with progress.paused():
            held.set()
            release.wait(HUNG)

    terminal.attach()
    with progress.step("Parent"), ThreadPoolExecutor(1) as pool:
        pool.submit(hold)
        held.wait(HUNG)
        worker = multiprocessing.get_context("fork").Process(target=in_a_worker, daemon=True)
        worker.start()
        release.set()
        worker.join(HUNG)
    assert (worker.exitcode, terminal.lines()) == (0, [])


def test_every_function_and_method_of_a_fit_is_a_step():
    public = {name: getattr(lk, name) for name in lk.__all__}
    public |= {f"Fit.{name}": getattr(lk.Fit, name) for name in dir(lk.Fit) if name[0] != "_"}
    bare = [n for n, f in public.items() if inspect.isfunction(f) and inspect.unwrap(f) is f]
    # The first and last only read a declaration, and `fit_groups` opens its step itself.
    assert bare == ["distribution", "fit_groups", "register"]
