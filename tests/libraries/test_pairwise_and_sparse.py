"""Precomputed kernels and distances, and every sparse format."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import biasvar as bv
from biasvar.data.learner import Learner
from biasvar.models import Bagged

X, Y = bv.worlds.friedman(5).sample(80, 0)
KERNEL, DISTANCES = rbf_kernel(X, gamma=1), pairwise_distances(X)
QUICK = {"fits": 6, "n_jobs": 1}


@pytest.mark.parametrize(
    ("build", "matrix", "word"),
    [
        (lambda k: SVC(kernel=k, gamma=1), KERNEL, "rbf"),
        (lambda k: KernelRidge(kernel=k, gamma=1), pd.DataFrame(KERNEL), "rbf"),
        (lambda k: KNeighborsRegressor(metric=k), DISTANCES, "euclidean"),
        (lambda k: GridSearchCV(SVC(kernel=k, gamma=1), {"C": [1, 9]}, cv=2), KERNEL, "rbf"),
        (lambda k: make_pipeline(KernelPCA(9, kernel=k, gamma=1), Ridge()), KERNEL, "rbf"),
    ],
)
def test_a_precomputed_matrix_gives_the_terms_of_the_rows_behind_it(build, matrix, word):
    y = Y > 14 if Learner(build(word)).task == "classifier" else Y
    given = bv.decompose(build("precomputed"), matrix, y, **QUICK)
    computed = bv.decompose(build(word), X, y, **QUICK)
    assert given.loss.value == pytest.approx(computed.loss.value)
    assert given.variance.value == pytest.approx(computed.variance.value)
    assert given.warnings == computed.warnings


def test_a_precomputed_test_set_has_a_column_for_each_training_row():
    given, computed = (
        bv.decompose(KernelRidge(kernel=k, gamma=1), train, Y[:60], test=(test, Y[60:]), **QUICK)
        for k, train, test in [
            ("precomputed", KERNEL[:60, :60], KERNEL[60:, :60]),
            ("rbf", X[:60], X[60:]),
        ]
    )
    assert given.loss.value == pytest.approx(computed.loss.value)


def test_no_model_in_a_diagnosis_sees_the_columns_of_held_out_rows(monkeypatch):
    shapes, fit_rows = set(), Learner.fit_rows

    def recording(learner, data, rows, seed):
        fitted = fit_rows(learner, data, rows, seed)
        shapes.add(getattr(fitted.model, "n_features_in_", len(rows)) - len(rows))
        return fitted

    monkeypatch.setattr(Learner, "fit_rows", recording)
    diagnosis = bv.diagnose(KernelRidge(kernel="precomputed", alpha=30), KERNEL, Y, **QUICK)
    assert shapes == {0}
    assert not diagnosis.warnings
    assert not diagnosis.hotspots
    assert {remedy.same_family for remedy in diagnosis.remedies if remedy.model} == {True, False}


def test_a_bag_of_a_precomputed_model_cuts_its_members_columns():
    given, computed = (
        cross_val_predict(Bagged(KernelRidge(kernel=k, gamma=1), 3, random_state=0), inputs, Y)
        for k, inputs in [("precomputed", KERNEL), ("rbf", X)]
    )
    assert given == pytest.approx(computed)


def test_a_precomputed_matrix_must_be_square():
    with pytest.raises(bv.BiasvarError, match="not a square matrix of 80 by 80"):
        bv.decompose(SVC(kernel="precomputed"), X, Y > 14)


@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["dok", "lil", "dia", "bsr", "coo", "csc"])
def test_every_sparse_format(layout, kind):
    form, model = getattr(sparse, f"{layout}_{kind}"), KNeighborsRegressor()
    losses = [
        bv.decompose(model, f(X[:60]), Y[:60], test=(f(X[60:]), Y[60:]), **QUICK).loss.value
        for f in (form, np.asarray)
    ]
    assert losses[0] == pytest.approx(losses[1])
