import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from biasvar.solvers.ridge import is_above, ridge_coefficients, ridge_path, tuned_ridge


def table(rows, columns):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, columns))
    return X, X[:, :1] + rng.normal(size=(rows, 2))


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(5, 40), st.integers(1, 30), st.sampled_from([1, 3, 20]))
def test_primal_and_dual_paths_are_scikit_learns_ridge(rows, columns, length):
    X, Y = table(rows, columns)
    alphas = np.geomspace(0.01, 100, length)
    primal, dual = ridge_path(X.T @ X, X.T @ Y, alphas), ridge_path(X @ X.T, Y, alphas)
    for at in (0, -1):
        expected = Ridge(alphas[at], fit_intercept=False).fit(X, Y).coef_.T
        for coefficients in (primal[at], X.T @ dual[at], ridge_coefficients(X, Y, alphas[at])):
            np.testing.assert_allclose(coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("length", [2, 20])
@pytest.mark.parametrize("most_condition", [1e4, np.inf])
def test_a_path_keeps_float32_and_leaves_its_arguments_alone(length, most_condition):
    X, Y = table(40, 6)
    gram, alphas = (X.T @ X).astype(np.float32), np.geomspace(1, 100, length)
    path = ridge_path(gram, X.T @ Y, alphas, most_condition)
    assert {solution.dtype for solution in path} == {np.dtype(np.float32)}
    np.testing.assert_allclose(path, ridge_path(X.T @ X, X.T @ Y, alphas), atol=1e-5)
    np.testing.assert_array_equal(gram, (X.T @ X).astype(np.float32))


def test_a_singular_system_has_no_answer():
    assert ridge_path(np.ones((2, 2)), np.ones((2, 1)), [0, 1e-13]) == [None, None]
    assert ridge_path(np.ones((2, 2)), np.ones((2, 1)), [0], np.inf) == [None]
    assert ridge_coefficients(np.ones((2, 3)), np.ones((2, 1)), 0) is None


def test_a_floor_under_the_eigenvalues():
    gram = np.array([[2.0, 1], [1, 2]])
    assert is_above(gram, 0.99) and not is_above(gram, 1.01)


def test_the_tuned_strength_wins_when_each_row_is_really_left_out():
    X, Y = table(30, 8)
    weights, strengths = np.linspace(0.5, 2, 30), np.logspace(-3, 1, 5)
    alphas = strengths * np.linalg.eigvalsh(X.T * weights @ X)[-1]
    models = [Ridge(alpha, fit_intercept=False) for alpha in alphas]
    left_out = np.array(
        [
            [m.fit(X, Y, weights * (np.arange(30) != i)).predict(X)[i] for i in range(20)]
            for m in models
        ]
    )
    errors = ((left_out - Y[:20]) ** 2).sum(axis=2) @ weights[:20]
    tuned, best = tuned_ridge(X, Y, weights, strengths, 20), errors.argmin()
    assert tuned.error == pytest.approx(errors[best])
    np.testing.assert_allclose(tuned.left_out, left_out[best])
    np.testing.assert_allclose(tuned.coefficients, models[best].fit(X, Y, weights).coef_.T)
