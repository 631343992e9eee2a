import os
import subprocess
import sys
from unittest import mock

import numpy as np

from likelier.algebra import Role, numbered, symbol
from likelier.data import load
from likelier.kernel import Kernel
from likelier.kernel.tiled import TiledRunner
from likelier.model.binding import bind
from likelier.model.call import ModelCall
from likelier.model.options import Options
from likelier.model.rows import Block, Rows

Y = symbol("y0")
Z0, Z1, E0, E1 = (numbered(role, k) for role in (Role.COORDINATE, Role.PREDICTOR) for k in (0, 1))


def bound(text, data, weights=None):
    return bind(ModelCall(text, Options.read(None, None, None), weights), load(data))


def one_group(y, weight=None):
    return Rows(np.array([0, len(y)]), {"y0": np.asarray(y, float)}, {}, weight)


def on_path(path, blocks, x, groups=None, order=2, extras=None, squares=False):
    """Evaluate on one path, and fail if the compiled one hands anything back to NumPy."""
    x = np.atleast_2d(np.asarray(x, float))
    groups = np.zeros(len(x), np.intp) if groups is None else np.asarray(groups)
    numpy_runs = mock.patch.object(
        TiledRunner, "add_to", autospec=True, side_effect=TiledRunner.add_to
    )
    with mock.patch.dict(os.environ, LIKELIER_KERNEL=path), numpy_runs as spy:
        found = Kernel(blocks, squares)(x, groups, order, extras)
    assert path == "numpy" or not spy.called
    return found


def elementwise(path, expr, y):
    """An expression of `Y*Z0` at each value of `Y`, with one group for each."""
    block = Block(expr, one_group(y).apart())
    return on_path(path, [block], np.ones((len(y), 1)), np.arange(len(y)), order=0)[0]


def start_script(script, *args, **settings):
    command = [sys.executable, "-W", "error", "-c", script, *args]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | settings, text=True, stdout=pipe, stderr=pipe)


def finish_script(process):
    with process:
        try:
            out, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")
    return out.split()


def run_script(script, *args, **settings):
    return finish_script(start_script(script, *args, **settings))
