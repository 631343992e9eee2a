"""Set up a private environment beside this file, then run likelier or its tests in it.

python3 run.py fit examples/beetles.csv "killed ~ Binomial(n=exposed); logit(p) ~ dose"
python3 run.py test
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def environment(extras: str) -> Path:
    """The environment's Python, once the project is installed there as it now stands."""
    home = Path(os.environ.get("LIKELIER_VENV", ROOT / ".venv"))
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    record, project = home / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if not record.exists() or record.read_bytes() != project:
        print(f"Installing into {home} ...", file=sys.stderr)
        venv.create(home, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
        subprocess.run(install, cwd=ROOT, stdout=sys.stderr, check=True)
        record.write_bytes(project)
    return python


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        command = [environment("[test]"), "-m", "pytest", "-q", "-n", "auto", *arguments[1:]]
        return subprocess.run(command, cwd=ROOT, check=False).returncode
    return subprocess.run([environment(""), "-m", "likelier", *arguments], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
