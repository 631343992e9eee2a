"""Designs, weights and groups, against dense linear algebra."""

import math
import multiprocessing
import os
import threading
import warnings

import numpy as np
import pytest
from kernel.helpers import E0, E1, Z0, Y, on_path, one_group

from likelier.algebra import Role, fn, numbered
from likelier.errors import LikelierError
from likelier.kernel import Kernel
from likelier.model.rows import Block, Dense, Rows, Sparse, offsets_of

SIZE = 16
EXPR = Y * E0 * E1 - fn.exp(E0 + Z0) + Z0 * Z0 * E1


def _rows(counts, weighted, kinds=("dense", "sparse")):
    rng, n = np.random.default_rng(2), sum(counts)

    def dense(index):
        return Dense(np.array(index), np.asfortranarray(rng.normal(size=(len(index), n)) / 3))

    def sparse(low, high):
        return Sparse(rng.integers(low, high, n), rng.normal(size=n) / 3)

    # The predictors share coordinates with each other, and with the one that enters directly.
    parts = {
        "dense": ([dense([1, 2, 3, 4, 5]), dense([0, 9])], [dense([5, 6, 7])]),
        "sparse": ([sparse(8, 12), sparse(10, 16)], [sparse(0, 13)]),
    }
    designs = {f"e{k}": tuple(p for kind in kinds for p in parts[kind][k]) for k in (0, 1)}
    weight = rng.integers(1, 5, n).astype(float) if weighted else None
    return Rows(offsets_of(np.array(counts)), {"y0": rng.normal(size=n)}, designs, weight)


def _matrix(design, n):
    matrix = np.zeros((n, SIZE))
    for part in design:
        if isinstance(part, Dense):
            matrix[:, part.index] += part.matrix.T
        else:
            matrix[np.arange(n), part.index] += part.values
    return matrix


def _by_hand(rows, x, group):
    rows = rows.of_groups(np.array([group]))
    a, b = (_matrix(rows.designs[name], len(rows)) for name in ("e0", "e1"))
    c = np.tile(np.eye(SIZE)[0], (len(rows), 1))
    y, w, e0, e1, z = rows.columns["y0"], rows.weights, a @ x, b @ x, x[0]
    grown = np.exp(e0 + z)

    def outer(left, values, right):
        return left.T @ (right * (w * values)[:, None])

    gradient = (w * y * e1) @ a + (w * (y * e0 + z * z)) @ b + (w * 2 * z * e1) @ c
    half = outer(a, y, b) + outer(c, 2 * z, b) + outer(c, e1, c)
    return (
        w @ (y * e0 * e1 - grown + z * z * e1),
        gradient - (w * grown) @ (a + c),
        half + half.T - outer(a + c, grown, a + c),
    )


def _points(count):
    return np.random.default_rng(3).normal(size=(count, SIZE))


def _check(path, rows, groups, order=2):
    x = _points(len(groups))
    found = on_path(path, [Block(EXPR, rows)], x, groups, order)
    for k, group in enumerate(groups):
        for own, expected in zip(found[: order + 1], _by_hand(rows, x[k], group), strict=False):
            np.testing.assert_allclose(own[k], expected, atol=1e-13 * np.abs(expected).max())
    assert all(unasked.size == 0 for unasked in found[order + 1 :])


@pytest.mark.parametrize("kinds", [["dense"], ["sparse"], ["dense", "sparse"], []], ids=str)
@pytest.mark.parametrize("n_rows", [5, 20_001])
def test_designs_on_shared_rows(path, kinds, n_rows):
    _check(path, _rows([n_rows], False, kinds), [0, 0, 0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_unequal_groups_in_any_order(path, weighted, order):
    counts = [1, 0, 7, 8, 9, 30, 255, 257, 0, 4097, 17_000, 3, 0]
    groups = [10, 0, 12, 1, 2, 3, 4, 9, 5, 6, 7, 8, 10, 11, 2]
    _check(path, _rows(counts, weighted), groups, order)


def test_many_small_groups(path):
    counts = np.random.default_rng(4).integers(1, 60, 400).tolist()
    _check(path, _rows(counts, True), list(range(400))[::-1])


def test_an_empty_batch_and_no_coordinates(path):
    found = on_path(path, [Block(EXPR, _rows([9], False))], np.empty((0, SIZE)))
    assert [part.shape for part in found] == [(0,), (0, SIZE), (0, SIZE, SIZE)]
    value, gradient, _ = on_path(path, [Block(Y * Y, one_group([1, 2]))], np.empty((2, 0)))
    assert (value.tolist(), gradient.shape) == ([5, 5], (2, 0))


def test_an_impossible_row_spoils_its_own_group_only(path):
    rows = Rows(np.array([0, 2, 5]), {"y0": np.array([2.0, 1, 2, 3, 4])})
    value = on_path(path, [Block(fn.log(Y - Z0), rows)], [[1.0], [1.0]], [0, 1], order=0)[0]
    assert value.tolist() == [-math.inf, pytest.approx(math.log(6))]


def test_squares_have_the_gauss_newton_curvature(path):
    y, weight = np.array([1.0, 2, 4]), np.array([1.0, 3, 2])
    found = on_path(path, [Block(Y - fn.exp(Z0), one_group(y, weight))], [0.5], squares=True)
    residual, slope = y - math.exp(0.5), math.exp(0.5)
    expected = [-weight @ residual**2 / 2, weight @ residual * slope, -6 * slope**2]
    assert [part.item() for part in found] == pytest.approx(expected)


def test_extras_take_one_value_for_each_problem(path):
    block = Block(numbered(Role.SETTING, 1) * Z0 * Y, one_group([1, 2]))
    value, gradient, _ = on_path(path, [block], [[2.0], [3.0]], extras=np.array([[0, 5.0], [0, 7]]))
    assert (value.tolist(), gradient.tolist()) == ([30, 63], [[15], [21]])


def test_a_sum_of_ten_million_rows_keeps_its_digits(path):
    y = 0.1 + np.random.default_rng(5).random(10_000_000) * 1e-9
    value = on_path(path, [Block(abs(Z0 * Y), one_group(y))], [1.0], order=0)[0]
    assert value[0] == pytest.approx(math.fsum(y), rel=2e-15, abs=0)


def test_sums_do_not_depend_on_the_threads_or_on_the_batch(monkeypatch):
    blocks, x = [Block(EXPR, _rows([60_000, 30], True))], _points(4)
    results = []
    for threads, count in (("1", 1), ("1", 4), ("2", 4), ("7", 3)):
        monkeypatch.setenv("LIKELIER_THREADS", threads)
        found = on_path("numba", blocks, x[:count], [0, 1, 0, 0][:count])
        results.append([part[0].tolist() for part in found])
    assert all(result == results[0] for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_again_after_a_fork(monkeypatch):
    monkeypatch.setenv("LIKELIER_THREADS", "3")
    blocks, x = [Block(EXPR, _rows([60_000], True))], _points(2)
    before = on_path("numba", blocks, x)[0].tolist()

    def in_child():
        os._exit(on_path("numba", blocks, x)[0].tolist() != before or threading.active_count() < 2)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about forking with threads.
        child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_a_coordinate_or_a_group_out_of_range_is_refused(path):
    blocks = [Block(EXPR, _rows([9, 9], False))]
    with pytest.raises(IndexError):
        on_path(path, blocks, _points(1)[:, :12])
    with pytest.raises(IndexError):
        on_path(path, blocks, _points(1), [2])


@pytest.mark.parametrize(("name", "value"), [("KERNEL", "fast"), ("THREADS", "0")])
def test_a_bad_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    monkeypatch.setenv(f"LIKELIER_{name}", value)
    with pytest.raises(LikelierError, match=f"LIKELIER_{name} is '{value}'"):
        Kernel([Block(EXPR, _rows([60_000], True))])(_points(2), np.zeros(2, int))
