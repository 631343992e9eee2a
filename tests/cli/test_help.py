"""Help lists each option's names without loading the code that acts on them."""

import subprocess
import sys


def test_help_does_not_load_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "likelier", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "signed_root" in done.stdout
    assert "numpy" not in done.stderr
