"""The blocked Cholesky factor against dense linear algebra."""

import itertools

import numpy as np
import pytest

from likelier.errors import ModelError
from likelier.integration.cholesky import Factor, inverted
from likelier.integration.sparsity import MAX_DENSE, Pattern

ROWS = 240
DESIGNS = {
    "one grouping": ("a", 1),
    "three slopes": ("aaa", 3),
    "nested": ("ano", 1),
    "crossed": ("ab", 1),
    "crossed with slopes": ("aabbc", 2),
    "partly crossed": ("ap", 1),
}


def problem(kinds, leading, points=1):
    rng = np.random.default_rng(3)
    a, b, c = (rng.integers(0, count, ROWS) for count in (40, 17, 3))
    codes = {"a": a, "b": b, "c": c, "n": a // 3, "o": a // 12, "p": a * a // 300 * 3 + c}
    point = np.arange(ROWS) * points // ROWS
    levels = [np.unique(point * 100 + codes[k], return_inverse=True)[1] for k in kinds]
    pattern, z = Pattern(levels, leading, point), rng.normal(size=(len(kinds), ROWS))
    pairs = itertools.combinations_with_replacement(range(len(kinds)), 2)
    ridge = 0.5 + np.arange(points)
    design = np.zeros((ROWS, pattern.size))
    for index, values in zip(pattern.index, z, strict=True):
        design[np.arange(ROWS), index] = values
    dense = design.T @ design + np.diag(ridge[pattern.owner])
    return pattern, {(i, j): z[i] * z[j] for i, j in pairs}, ridge, dense


@pytest.mark.parametrize("as_dense", [False, True])
@pytest.mark.parametrize("points", [1, 3])
@pytest.mark.parametrize("design", DESIGNS)
def test_factor_agrees_with_the_dense_matrix(design, points, as_dense):
    pattern, entries, ridge, dense = problem(*DESIGNS[design], points)
    if pattern.rest is not None:
        pattern.rest.is_dense = as_dense
    factor, inverse = Factor(pattern, entries, ridge), np.linalg.inv(dense)
    own = [pattern.owner == k for k in range(points)]
    logs = [np.linalg.slogdet(dense[np.ix_(each, each)])[1] for each in own]
    np.testing.assert_allclose(factor.log_determinant, logs, rtol=1e-11)
    np.testing.assert_allclose(factor.solve(np.eye(pattern.size)), inverse, atol=1e-11)
    root = factor.correlated(np.eye(pattern.size))
    np.testing.assert_allclose(root @ root.T, inverse, atol=1e-11)
    found = factor.inverse_entries()
    assert found.keys() == entries.keys()
    for (i, j), values in found.items():
        np.testing.assert_allclose(values, inverse[pattern.index[i], pattern.index[j]], atol=1e-11)


@pytest.mark.parametrize("size", [1, 2, 12, 13, 30])
def test_a_batch_is_inverted_and_an_indefinite_matrix_is_marked(size):
    roots = np.random.default_rng(size).normal(size=(4, size, size + 3))
    matrices = roots @ roots.transpose(0, 2, 1)
    matrices[3, -1, -1] = -1
    with np.errstate(invalid="ignore"):
        inverse, logs = inverted(matrices.transpose(1, 2, 0))
    np.testing.assert_allclose(
        inverse.transpose(2, 0, 1)[:3], np.linalg.inv(matrices[:3]), atol=1e-10
    )
    np.testing.assert_allclose(logs, [*np.linalg.slogdet(matrices[:3])[1], np.nan], rtol=1e-11)


def test_too_many_values_tied_together_are_refused():
    chain = np.arange(2 * MAX_DENSE + 2)
    with pytest.raises(ModelError, match=f"the limit is {MAX_DENSE:,}"):
        Pattern([(chain + 1) // 2, chain // 2], 1, 0 * chain)
