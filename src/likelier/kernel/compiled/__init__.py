"""The compiled way to run a plan. Importing its modules imports Numba.

Numba's loop vectoriser gives up on branches and on calls of exp and log, so the loops over rows
are written in vectors directly, as Numba intrinsics. Numba compiles everything around them.
"""
