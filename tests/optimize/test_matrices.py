"""Conjugate directions against NumPy's linear algebra, for matrices small and large."""

import numpy as np
import pytest
from pytest import approx

from likelier.optimize.matrices import conjugate, solved

SIZES = pytest.mark.parametrize("size", [2, 7, 40])


def with_eigenvalues(values, count=3):
    size = len(values)
    rotations = np.linalg.qr(np.random.default_rng(0).normal(size=(count, size, size))).Q
    matrices = (rotations * values) @ rotations.mT
    return (matrices + matrices.mT) / 2


def right_sides(size):
    return np.random.default_rng(1).normal(size=(3, size))


def by_lapack(matrices, vectors):
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


@SIZES
def test_a_definite_matrix_is_inverted(size):
    matrices, vectors = with_eigenvalues(np.geomspace(0.01, 100, size)), right_sides(size)
    found = conjugate(matrices)
    assert found.definite.all()
    assert found.root @ found.root.mT == approx(np.linalg.inv(matrices), abs=1e-7)
    assert found.solve(vectors) == approx(by_lapack(matrices, vectors), abs=1e-6)


@SIZES
def test_units_do_not_matter(size):
    matrices, vectors = with_eigenvalues(np.linspace(1, 5, size)), right_sides(size)
    units = np.geomspace(1e-20, 1e20, size)
    found = conjugate(matrices * np.outer(units, units))
    assert found.definite.all()
    assert found.solve(vectors * units) * units == approx(by_lapack(matrices, vectors))


@SIZES
def test_an_indefinite_form_is_separated_and_keeps_its_inertia(size):
    matrices = with_eigenvalues(np.linspace(1, 5, size) * np.where(np.arange(size) % 3, 1, -1))
    found = conjugate(matrices)
    assert found.resolved.all() and not found.definite.any()
    assert ((found.curvatures < 0).sum(axis=1) == len(range(0, size, 3))).all()
    separated = found.directions.mT @ matrices @ found.directions
    assert separated == approx(found.curvatures[:, None] * np.eye(size), abs=1e-8)


@SIZES
def test_a_singular_matrix_has_one_unresolved_direction_and_still_solves(size):
    columns = np.random.default_rng(2).integers(-5, 6, (3, 2 * size, size)).astype(float)
    columns[:, :, -1] = 2 * columns[:, :, 0]
    matrices = columns.mT @ columns
    found, vectors = conjugate(matrices), (matrices @ right_sides(size)[..., None])[..., 0]
    assert ((~found.resolved).sum(axis=1) == 1).all() and not found.definite.any()
    assert (matrices @ found.solve(vectors)[..., None])[..., 0] == approx(vectors)


@SIZES
def test_held_coordinates_are_left_out_whatever_their_entries(size):
    matrices, vectors = with_eigenvalues(np.linspace(1, 5, size)), right_sides(size)
    held = np.arange(size) % 3 == np.arange(3)[:, None]
    found = conjugate(np.where(held[:, None] | held[:, :, None], -7, matrices), held)
    assert found.definite.all()
    for matrix, vector, free, x in zip(matrices, vectors, ~held, found.solve(vectors), strict=True):
        assert x[free] == approx(by_lapack(matrix[free][:, free], vector[free]))
        assert not x[~free].any()


def test_the_last_coordinate_in_the_order_has_the_curvature_of_its_profile():
    matrices = with_eigenvalues([1, 2, 5, 9])
    found, inverse = conjugate(matrices, order=np.array([3, 0, 2, 1])), np.linalg.inv(matrices)
    assert found.curvatures[:, 3] == approx(matrices[:, 3, 3])
    assert found.curvatures[:, 1] == approx(1 / inverse[:, 1, 1])
    assert found.directions[:, :, 1] == approx(inverse[:, 1] / inverse[:, 1, 1, None])


def test_a_curvature_that_is_only_the_rounding_of_its_terms_is_unresolved():
    matrices = np.array([np.diag([1, 1e-9])] * 2)
    found = conjugate(matrices, terms=np.array([[1, 1e-9], [1, 1e7]]))
    assert found.resolved.tolist() == [[True, True], [True, False]]
    assert found.solve(np.ones((2, 2))) == approx(np.array([[1, 1e9], [1, 0]]))


@SIZES
@pytest.mark.parametrize("entry", [0, np.nan])
def test_a_matrix_with_nothing_in_it_does_not_spoil_its_batch(size, entry):
    matrices, vectors = with_eigenvalues(np.linspace(1, 5, size)), right_sides(size)
    matrices[1] = entry
    found = conjugate(matrices)
    assert found.definite.tolist() == [True, False, True]
    assert found.solve(vectors)[::2] == approx(by_lapack(matrices[::2], vectors[::2]))


@pytest.mark.parametrize("size", [1, 3, 40])
def test_solved_agrees_with_lapack_on_the_coordinates_that_are_free(size):
    rng = np.random.default_rng(size)
    factors, vectors = rng.normal(size=(5, size, size + 2)), rng.normal(size=(5, size))
    matrices, held = factors @ factors.swapaxes(1, 2), rng.random((5, size)) < 0.3
    (found,), pivot = solved(matrices, held, vectors)
    assert (pivot > 0).all() and not found[held].any()
    for matrix, vector, own, free in zip(matrices, vectors, found, ~held, strict=True):
        assert own[free] == approx(np.linalg.solve(matrix[np.ix_(free, free)], vector[free]))


def test_solved_tells_a_saddle_and_still_goes_uphill():
    saddle, slope = np.array([[[1.0, 2], [2, 1]]]), np.array([[1.0, -1]])
    (step,), pivot = solved(saddle, np.zeros((1, 2), bool), slope)
    assert pivot == approx([-3])
    assert step[0] @ slope[0] > 0
