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
OLDEST_PYTHON = (3, 11)


def is_usable(python: Path) -> bool:
    probe = f"import pip, sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    if not python.exists():
        return False
    return not subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode


def create(home: Path, python: Path) -> None:
    """venv would keep an interpreter that is already there, so remove that and nothing else."""
    if (home / "pyvenv.cfg").exists():
        for stale in [*python.parent.glob("python*"), *home.glob("installed*.txt")]:
            stale.unlink()
    venv.create(home, with_pip=True, symlinks=os.name != "nt")


def environment(extras: str) -> Path:
    """The environment's Python, once the project is installed there as it now stands."""
    home = Path(os.environ.get("LIKELIER_VENV", ROOT / ".venv")).resolve()
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # The install points at this folder, so it goes stale when the clone moves.
    state = f"{ROOT}\n{home}\n{sys.version}\n".encode() + (ROOT / "pyproject.toml").read_bytes()
    record = home / f"installed{extras}.txt"
    if python.exists() and record.exists() and record.read_bytes() == state:
        return python
    print(f"Installing into {home} ...", file=sys.stderr)
    if not is_usable(python):
        create(home, python)
    install = [python, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.run(install, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
        sys.exit("The install failed, for the reason that pip gives above.")
    record.write_bytes(state)
    return python


# The annotation is text so that an old Python gets as far as the message.
def main(arguments: "list[str]") -> int:
    if sys.version_info < OLDEST_PYTHON:
        needed, found = (".".join(map(str, v[:2])) for v in (OLDEST_PYTHON, sys.version_info))
        sys.exit(
            f"likelier needs Python {needed} or later, and this is Python {found}. "
            f"Run this file with a newer one, as in: python{needed} run.py"
        )
    if arguments[:1] == ["test"]:
        command = [environment("[test]"), "-m", "pytest", "-q", "-n", "auto", *arguments[1:]]
        return subprocess.run(command, cwd=ROOT, check=False).returncode
    return subprocess.run([environment(""), "-m", "likelier", *arguments], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
