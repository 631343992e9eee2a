"""What only a process of its own can show."""

import os
import subprocess
import sys

import pytest

LIKELIER = [sys.executable, "-m", "likelier"]


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("größe,site\n1,北\n2,北\n6,南\n", encoding="utf-8")
    return str(path)


@pytest.mark.parametrize(("form", "label"), [("table", b"\\u5317"), ("csv", "北".encode())])
def test_output_that_is_not_utf_8(data, form, label):
    command = [*LIKELIER, "fit", data, "größe ~ Poisson", "--by", "site", "--format", form]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert label in subprocess.run(command, capture_output=True, env=environment, check=True).stdout


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "inline"])
def test_a_picture_needs_no_backend(data, tmp_path, backend):
    command = [*LIKELIER, "fit", data, "größe ~ Poisson", "--plot", str(tmp_path / "fit.png")]
    subprocess.run(command, env={**os.environ, "MPLBACKEND": backend}, check=True)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_closed_pipe_is_quiet(data):
    options = ["--axis", "mean=1:9:0.0001", "--format", "csv"]
    command = [*LIKELIER, "grid", data, "größe ~ Poisson", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"mean,loglik,deviance"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
