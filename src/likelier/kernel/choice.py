"""Decide when to compile: once NumPy has cost, or is about to cost, as much as compiling would.

Costs are estimated from counts, not timed, so the same script always takes the same path.
"""

import functools
import sys
import warnings
from dataclasses import dataclass

from likelier.kernel import cache, settings
from likelier.kernel.identity import Variant, driver_key
from likelier.kernel.plan import Plan

FEWEST_ROWS = 1000
"""A smaller block stays on NumPy, so its results never depend on what ran before."""
_CALLS_AHEAD = 2
"""A call is seldom the last of its kind."""

# In seconds.
_OPERATION, _CALL_FOR_EACH_OUTPUT = 0.6e-9, 1.5e-5
_LOAD_ROW_LOOP, _COMPILE_ROW_LOOP = 0.005, 0.3
_START_NUMBA, _COMPILE_DRIVER = 0.4, 1.8


@dataclass
class Account:
    """The work done on one variant, by all kernels."""

    variant: Variant
    spent: float = 0.0
    compiled: bool = False
    failed: bool = False

    def repays(self, operations: float, n_rows: int) -> bool:
        """Count a call on a block of `n_rows`, and say whether to run it compiled."""
        chosen = settings.kernel()
        if chosen != "auto":
            return chosen == "numba" and self.variant.compilable
        if n_rows < FEWEST_ROWS:
            return False
        if not self.compiled:
            cost = operations * _OPERATION + len(self.variant.plan.outputs) * _CALL_FOR_EACH_OUTPUT
            self.spent += cost
            stake = self.spent + _CALLS_AHEAD * cost
            least = _LOAD_ROW_LOOP + (0 if _started() else _START_NUMBA)
            self.compiled = (
                stake > least and self.variant.compilable and stake > least + self._compiling()
            )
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
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        return not self.failed

    def _compiling(self) -> float:
        if self._stored:
            return 0.0
        return _COMPILE_ROW_LOOP + (0 if _started() or self._driver_stored else _COMPILE_DRIVER)

    @functools.cached_property
    def _stored(self) -> bool:
        return cache.holds(self.variant.key)

    @functools.cached_property
    def _driver_stored(self) -> bool:
        return cache.holds(driver_key())


def _started() -> bool:
    return "likelier.kernel.compiled.build" in sys.modules


@functools.lru_cache(maxsize=512)
def account(plan: Plan, absorbing: bool, weighted: bool) -> Account:
    return Account(Variant(plan, absorbing, weighted))
