"""The benchmark command skips what it cannot run, and fails if two answers differ."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "benchmarks"
SCRIPT = """
import dataclasses, run
small = run.WORKLOADS["small"]
run.WORKLOADS["wrong"] = dataclasses.replace(small, fit=lambda data: 1.05 * small.fit(data))
run.best_time = lambda call, data: (1.0, call(data))
run.main()
"""


def test_a_wrong_answer_fails_and_a_missing_peer_is_skipped():
    finished = subprocess.run(
        [sys.executable, "-c", SCRIPT, "small", "wrong", "mixed_slopes"],
        cwd=FOLDER,
        env=os.environ | {"PATH": ""},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1
    assert finished.stderr.endswith("The answers differ: wrong.\n")
    assert "R with lme4 and glmmTMB was not found: mixed_slopes." in finished.stdout
    assert "| `small` |" in finished.stdout
