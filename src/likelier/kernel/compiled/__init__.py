"""The compiled way to run a plan. Importing its modules imports Numba.

Numba's loop vectoriser gives up on calls of exp and log. So `rowloop` writes the loop over rows in
vectors, as a Numba intrinsic, from `lanes`, `elementary` and `calls`. Against the same loop in
plain generated Python, that makes a whole fit with its intervals 1.6 times as fast, both for a
Weibull sample of 2,000,000 and for a negative binomial regression on 200,000 rows.

The loops of `driver` are plain Python, since writing them in vectors gains nothing.
"""
