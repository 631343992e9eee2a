import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likelier.render import digits

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((0.23373016, 0.00486729, 0.2242822, 0.2433591), "0.233730 0.004867 0.224282 0.243359"),
        ((1e9, 1, 1e9 - 2.5, 1e9 + 2.5), "1000000000.000 1.000 999999997.500 1000000002.500"),
        ((2e-9, 2e-10, 1.5e-9, 2.5e-9), "2.0000e-09 2.000e-10 1.5000e-09 2.5000e-09"),
        ((3e15, 2e14, 2.5e15, 3.5e15), "3.0000e+15 2.000e+14 2.5000e+15 3.5000e+15"),
        ((1, NAN, 0.9, 1), "1 - 0.90000 1"),
        ((INF, NAN, 1.2841123, INF), "inf - 1.28411 inf"),
        ((NAN, NAN, -INF, INF), "- - -inf inf"),
        ((2, 1, 1e-7, 4), "2.0000 1.0000 1e-07 4.0000"),
        ((-3e-17, 1, -2, 2), "0 1.000 -2.000 2.000"),
    ],
)
def test_estimates(numbers, shown):
    assert " ".join(digits.estimate_cells(*numbers)) == shown


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(-1e300, 1e300), st.floats(1e-300, 1e300))
def test_rounding_is_small_beside_the_spread(value, spread):
    shown = float(digits.to_precision(value, spread))
    assert shown == pytest.approx(value, abs=1e-3 * spread, rel=1e-15)


def test_pvalues():
    assert digits.pvalue(6.534e-13) == "6.53e-13"
    assert digits.pvalue(0.05) == "0.0500"
    assert digits.pvalue(0, statistic=5000) == "< 1e-300"
    assert digits.pvalue(0, statistic=INF) == "0"


def test_ratios_past_the_largest_float():
    assert digits.from_log(1000 * math.log(10) + math.log(2.5)) == "2.50e+1000"
    assert digits.from_log(1000 * math.log(10) - 1e-6) == "1.00e+1000"
