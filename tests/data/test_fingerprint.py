import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from biasvar.data.fingerprint import Fingerprint, differing_only_in, same_model
from biasvar.data.learner import Learner
from biasvar.data.settings import bad_setting

X = np.random.default_rng(0).normal(size=(60, 3))


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        sparse.csr_array,
        pl.DataFrame,
        lambda X: pd.DataFrame(X).astype({0: str, 1: "category", 2: "Float64"}),
        lambda X: X.astype(object),
        lambda X: pytest.importorskip("torch").tensor(X),
    ],
)
def test_every_form_of_x_is_told_apart_by_its_values(form):
    changed = X.copy()
    changed[30, 0] += 1e-9
    first, copy, other = (Fingerprint(form(each)).digest for each in (X, X.copy(), changed))
    assert first == copy != other


def scaled(factor, model):
    return make_pipeline(FunctionTransformer(lambda X: factor * X), model)


def test_models_are_compared_by_class_parameters_and_code():
    assert same_model(Ridge(2), Ridge(2).fit(X, X[:, 0]))
    assert same_model(scaled(2, Ridge()), scaled(2, Ridge()))
    assert not same_model(scaled(2, Ridge()), scaled(3, Ridge()))
    assert not same_model(Ridge(), Lasso())
    alphas = np.ones(2000)  # too long for repr to show the difference
    assert not same_model(Ridge(alphas), Ridge(alphas + (np.arange(2000) == 1000)))


def test_a_model_that_cannot_be_read_equals_no_other():
    connection = sqlite3.connect(":memory:")
    model = scaled(connection, Ridge())
    assert not same_model(model, clone(model))
    connection.close()


def test_families_differ_only_in_one_parameter():
    models = [Ridge(1), scaled(2, Ridge(1)), Ridge(2), Ridge(2, tol=1), scaled(2, Ridge(3))]
    learners = [Learner(model) for model in models]
    assert differing_only_in(lambda _: "alpha", enumerate(learners)) == [[0, 2], [1, 4], [3]]
    assert learners[0].template.alpha == 1


def test_scikit_learn_still_checks_parameters_before_a_fit():
    assert "'alpha' parameter of Ridge" in bad_setting(Ridge(-1))
    assert bad_setting(Ridge()) is bad_setting("passthrough") is None
