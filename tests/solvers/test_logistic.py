import numpy as np
import pytest
from scipy import optimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from biasvar.solvers.lbfgs import minimize
from biasvar.solvers.logistic import fit_logistic
from biasvar.solvers.ridge import row_space


@pytest.mark.parametrize("stretch", [0.01, 1, 30])
def test_lbfgs_takes_scipys_steps(stretch):
    A = stretch * np.random.default_rng(0).normal(size=(6, 40, 5))

    def objective(points, which):
        scores = np.einsum("prc,pc->pr", A[which], points)
        slopes = np.einsum("prc,pr->pc", A[which], np.exp(scores - np.logaddexp(0, scores)))
        return np.logaddexp(0, scores).sum(axis=1), slopes

    points, converged = minimize(objective, 6, 5, 1e-9, 4)
    assert not converged.any()
    for i, point in enumerate(points):
        theirs = optimize.minimize(
            lambda x, i=i: [part[0] for part in objective(x[None], [i])],
            np.zeros(5),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 4, "gtol": 1e-9, "ftol": 0},
        )
        np.testing.assert_allclose(point, theirs.x, rtol=1e-7)


@pytest.mark.parametrize(("classes", "columns"), [(2, 5), (4, 5), (2, 300), (3, 300)])
def test_logistic_stops_where_scikit_learn_stops(classes, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, columns))
    y = (X[:, :classes] + rng.gumbel(size=(120, classes))).argmax(axis=1)
    weights, C = rng.integers(0, 3, size=(4, 120)), np.array([0.01, 1, 100, np.inf])
    fits = fit_logistic(X, y, weights, C)
    assert fits.converged.all()
    for i in range(4):
        expected = LogisticRegression(C=C[i]).fit(X, y, weights[i]).predict_proba(X)
        np.testing.assert_allclose(softmax(logits(fits, X, i), axis=1), expected, atol=1e-7)


def test_logistic_is_the_same_in_the_space_of_the_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 200)), np.arange(40) % 2
    features = row_space(X @ X.T)
    wide, narrow = (fit_logistic(Z, y, np.ones((1, 40)), [1.0], tol=1e-9) for Z in (X, features))
    np.testing.assert_allclose(logits(narrow, features, 0), logits(wide, X, 0), atol=1e-4)


def logits(fits, X, problem):
    scores = X @ fits.coefficients[problem].T + fits.intercepts[problem]
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
