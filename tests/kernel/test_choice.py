"""When the compiled path is chosen."""

import sys

import numpy as np
import pytest
from kernel.helpers import Z0, Y, one_group, run_script

from likelier.algebra import fn
from likelier.kernel import Kernel, choice, store
from likelier.kernel.identity import Variant, driver_key
from likelier.kernel.plan import plan
from likelier.model.rows import Block

SMALL_FITS = """
import sys
import numpy as np
import likelier as lk

rng = np.random.default_rng(0)
for n in (16, 5000):
    x = rng.normal(size=n)
    data = {"x": x, "y": rng.negative_binomial(2, 2 / (2 + np.exp(1 + x / 2)))}
    lk.fit("y ~ NegativeBinomial(mu, k); log(mu) ~ x", data).intervals()
print("numba" in sys.modules, "llvmlite" in sys.modules)
"""


def test_small_fits_do_not_import_numba():
    assert run_script(SMALL_FITS) == ["False", "False"]


def _calls_before_compiling(n_rows=10_000):
    account = choice.Account(Variant(plan(fn.exp(Y * Z0), 2), False, False))
    return next((k for k in range(20_000) if account.repays(1e6, n_rows)), None)


@pytest.mark.skipif(sys.platform == "win32", reason="the cache needs POSIX owners")
def test_a_warm_process_and_a_warm_disk_lower_the_bar(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKELIER_CACHE", str(tmp_path / "cache"))
    calls = {}
    for disk in ("cold", "warm"):
        for process in ("cold", "warm"):
            monkeypatch.setattr(choice, "_started", lambda process=process: process == "warm")
            calls[disk, process] = _calls_before_compiling()
        store.write(driver_key(), b"code")
        store.write(Variant(plan(fn.exp(Y * Z0), 2), False, False).key, b"code")
    assert calls["cold", "cold"] > calls["warm", "cold"] > calls["warm", "warm"]
    assert calls["cold", "cold"] > calls["cold", "warm"] > calls["warm", "warm"]


def test_a_small_block_is_never_compiled_unless_that_is_asked_for(monkeypatch):
    assert _calls_before_compiling(n_rows=100) is None
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    assert _calls_before_compiling(n_rows=100) == 0
    monkeypatch.setenv("LIKELIER_KERNEL", "numpy")
    assert _calls_before_compiling() is None


def test_work_adds_up_across_kernels_and_the_answer_stays(monkeypatch):
    monkeypatch.setattr(choice, "_started", lambda: True)
    expr, y = fn.exp(Y * Z0) * 0.8125, np.linspace(0, 1, 200_000)
    account, calls = choice.account(plan(expr, 2, False, None), False, False), 0
    while not account.compiled and calls < 1000:
        value = Kernel([Block(expr, one_group(y))])(np.ones((1, 1)), np.zeros(1, int))[0]
        assert value[0] == pytest.approx(0.8125 * np.exp(y).sum(), rel=1e-14)
        calls += 1
    assert 1 < calls < 1000
