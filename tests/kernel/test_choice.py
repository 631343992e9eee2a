"""When the compiled path is chosen."""

import numpy as np
import pytest
from kernel.helpers import Z0, Y, one_group, run_script

from likelier.algebra import fn
from likelier.kernel import Kernel, cache, choice, count_fit
from likelier.kernel.identity import Variant
from likelier.kernel.plan import plan
from likelier.model.rows import Block, Dense, Rows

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


def _calls_before_compiling(n_rows=10_000, dense_terms=1, calls_in_a_fit=20_000):
    account = choice.Account(Variant(plan(fn.exp(Y * Z0), 2), False, False))
    design = (Dense(np.arange(dense_terms), np.empty((dense_terms, n_rows))),)
    rows = Rows(np.array([0, n_rows]), designs={"e0": design})
    for call in range(20_000):
        if call % calls_in_a_fit == 0:
            count_fit()
        if account.repays(1e7, rows):
            return call
    return None


def test_a_warm_process_and_a_warm_disk_lower_the_bar(monkeypatch):
    calls = {}
    for disk in ("cold", "warm"):
        monkeypatch.setattr(cache, "holds", lambda key, disk=disk: disk == "warm")
        for process in ("cold", "warm"):
            monkeypatch.setattr(choice, "_started", lambda process=process: process == "warm")
            calls[disk, process] = _calls_before_compiling()
    assert calls["cold", "cold"] > calls["warm", "cold"] > calls["warm", "warm"]
    assert calls["cold", "cold"] > calls["cold", "warm"] > calls["warm", "warm"]


def test_a_model_that_is_fitted_again_is_compiled_sooner(monkeypatch):
    monkeypatch.setattr(cache, "holds", lambda key: False)
    monkeypatch.setattr(choice, "_started", lambda: False)
    assert _calls_before_compiling() > 4000
    assert _calls_before_compiling(calls_in_a_fit=100) == 100
    assert 10 < _calls_before_compiling(calls_in_a_fit=10) < 100


def test_a_wide_dense_design_is_left_to_blas():
    assert _calls_before_compiling(dense_terms=choice.MOST_DENSE_TERMS) is not None
    assert _calls_before_compiling(dense_terms=choice.MOST_DENSE_TERMS + 1) is None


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
        count_fit()
        value = Kernel([Block(expr, one_group(y))])(np.ones((1, 1)), np.zeros(1, int))[0]
        assert value[0] == pytest.approx(0.8125 * np.exp(y).sum(), rel=1e-14)
        calls += 1
    assert 1 < calls < 1000


DISABLED = """
import warnings
import likelier as lk

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(round(lk.fit("y ~ Exponential(rate)", {"y": [1.0, 3.0]}).estimates["rate"], 6))
print("NUMBA_DISABLE_JIT" in str(caught[0].message))
"""


def test_numpy_runs_the_model_if_numba_is_disabled():
    assert run_script(DISABLED, LIKELIER_KERNEL="numba", NUMBA_DISABLE_JIT="1") == ["0.5", "True"]


REPEATED = """
import sys
import numpy as np
import likelier as lk

data = {"y": np.random.default_rng(0).weibull(2, 1000), "g": np.arange(1000) % 2}
fit = lk.fit("y ~ Weibull", data)
fit.interval("shape", method="bootstrap", simulations=199, seed=1)
print(sys.modules["likelier.kernel.choice"]._fits)
lk.fit_groups("y ~ Weibull", data, by=["g"])
print(sys.modules["likelier.kernel.choice"]._fits)
"""


def test_only_the_users_own_calls_count_as_fits():
    assert run_script(REPEATED) == ["1", "2"]
