"""Help lists each option's names without loading the code that acts on them."""

import subprocess
import sys

from likelier.api import choices, intervals, planning
from likelier.estimate import optimizers
from likelier.inference import decisions


def test_the_lists_are_those_of_the_library():
    assert choices.INTERVAL_METHODS == intervals.METHODS
    assert choices.TEST_METHODS == decisions.TEST_METHODS
    assert choices.POWER_METHODS == planning.POWER_METHODS
    assert choices.OPTIMIZERS == optimizers.OPTIMIZERS
    assert tuple(decisions.ALTERNATIVES) == choices.ALTERNATIVES


def test_help_does_not_load_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "likelier", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "signed_root" in done.stdout
    assert "numpy" not in done.stderr
