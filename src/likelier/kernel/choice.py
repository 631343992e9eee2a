"""Decide when to compile.

A first fit may end at any call, so it compiles only once that would add little to what NumPy has
cost. A model that is fitted again is likely to be fitted many times, and compiles far sooner.
Costs are estimated from counts, not timed, so the same script always takes the same path.
"""

import functools
import sys
import warnings

from likelier import progress, settings
from likelier.kernel import cache
from likelier.kernel.identity import Variant, driver_key, reachable
from likelier.kernel.plan import Plan, operations
from likelier.model.rows import Dense, Rows
from likelier.records import dataclass

FEWEST_ROWS = 1000
"""A smaller block stays on NumPy, so its results never depend on what ran before."""
MOST_DENSE_TERMS = 100
"""With many more, BLAS multiplies the designs faster than the compiled loops do."""
_SHARE_AT_RISK = 0.2
"""The most that compiling may add to a first fit."""
_FITS_AHEAD = 50
"""How many fits of a model are expected to follow each one that has been repeated."""

# In seconds. NumPy's costs err on the low side, and Numba's on the high.
_OPERATION, _CALL_FOR_EACH_OUTPUT = 0.3e-9, 0.5e-5
_START_NUMBA, _COMPILE_DRIVER, _LOAD_ROW_LOOP = 0.7, 2.0, 0.03
_COMPILE_FUNCTION, _COMPILE_OPERATION, _COMPILE_BYTECODE = 0.1, 1.5e-3, 5e-4

_fits = 0


def count_fit() -> None:
    """Note that the user has begun another fit. The refits of a bootstrap are not such fits."""
    global _fits
    _fits += 1


@dataclass
class Account:
    """The work that NumPy has done on one variant, for all kernels."""

    variant: Variant
    spent: float = 0.0
    in_earlier_fits: float = 0.0
    last_fit: int = 0
    compiled: bool = False
    failed: bool = False

    def repays(self, work: float, rows: Rows) -> bool:
        """Count a call of so many operations on a block, and say whether to run it compiled."""
        chosen = settings.kernel()
        if chosen != "auto":
            return chosen == "numba" and self.variant.compilable
        if len(rows) < FEWEST_ROWS or _dense_terms(rows) > MOST_DENSE_TERMS:
            return False
        if not self.compiled:
            if self.last_fit != _fits:
                self.last_fit, self.in_earlier_fits = _fits, self.spent
            self.spent += work * _OPERATION + len(self.variant.plan.outputs) * _CALL_FOR_EACH_OUTPUT
            budget = _SHARE_AT_RISK * self.spent + _FITS_AHEAD * self.in_earlier_fits
            budget -= _LOAD_ROW_LOOP + (0 if _started() else _START_NUMBA)
            self.compiled = budget > 0 and self.variant.compilable and budget > self._compiling()
        return self.compiled

    def prepare(self) -> bool:
        """Get the compiled code, and say whether that worked."""
        if not self.failed:
            try:
                from likelier.kernel.compiled import driver, rowloop

                driver.driver()
                rowloop.row_loop(self.variant)
            except Exception as error:  # NumPy gives the same answer, whatever went wrong.
                self.failed = True
                message = f"Numba could not compile this model, so NumPy runs it: {error}"
                with progress.paused():
                    warnings.warn(message, RuntimeWarning, stacklevel=2)
        return not self.failed

    def _compiling(self) -> float:
        return self._compiling_row_loop + (0 if _started() else self._compiling_driver)

    @functools.cached_property
    def _compiling_row_loop(self) -> float:
        if cache.holds(self.variant.key):
            return 0.0
        nodes = operations(self.variant.plan.outputs)
        forms = {node.function.scalar for node in nodes if node.function and node.function.scalar}
        code = {each.__code__ for form in forms for each in reachable(form)}
        return (
            _COMPILE_FUNCTION * (1 + sum(map(callable, forms)))
            + _COMPILE_OPERATION * len(nodes)
            + _COMPILE_BYTECODE * sum(len(each.co_code) for each in code)
        )

    @functools.cached_property
    def _compiling_driver(self) -> float:
        return 0.0 if cache.holds(driver_key()) else _COMPILE_DRIVER


def _dense_terms(rows: Rows) -> int:
    parts = (part for design in rows.designs.values() for part in design)
    return sum(len(part.index) for part in parts if isinstance(part, Dense))


def _started() -> bool:
    return "likelier.kernel.compiled.driver" in sys.modules


@functools.lru_cache(maxsize=512)
def account(plan: Plan, absorbing: bool, weighted: bool) -> Account:
    return Account(Variant(plan, absorbing, weighted))
