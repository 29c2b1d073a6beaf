import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from biasvar.data.dataset import check_dataset
from biasvar.engines.shortcuts import kernels

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 70)) * RNG.uniform(0.5, 2, 70) + 1
Y = X[:, :5].sum(axis=1) + RNG.normal(size=150)


def strengths(model):
    return [clone(model).set_params(C=C) for C in (0.1, 1, 10)]


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize(
    "model",
    [SVR(), SVR(kernel="poly", degree=2, coef0=1), SVC(gamma="auto"), SVC(class_weight="balanced")],
    ids=repr,
)
def test_one_kernel_gives_every_strength(agreement, model, is_scaled):
    classes = is_classifier(model)
    y = np.array(list("cab"))[np.digitize(Y, [4, 6])] if classes else Y
    data = check_dataset(X, y, classes=classes, sample_weight=1 + X[:, 9] ** 2)
    models = [make_pipeline(StandardScaler(), m) if is_scaled else m for m in strengths(model)]
    assert agreement(kernels, models, data, "labels" if classes else "values", atol=1e-6) == 1


def test_margins_too(agreement):
    data = check_dataset(X, Y > 5, classes=True)
    assert agreement(kernels, strengths(SVC(gamma=0.01)), data, "probabilities", atol=1e-6) == 1


def test_it_steps_aside(agreement):
    weighted = check_dataset(X, Y, classes=False, sample_weight=np.arange(150) % 50)
    assert agreement(kernels, strengths(SVR()), weighted) == 0
    assert agreement(kernels, strengths(SVR()), check_dataset(X[:, :9], Y, classes=False)) == 0
    models = [*strengths(SVR(kernel="sigmoid")), SVR(gamma=1), SVR(gamma=2)]
    assert agreement(kernels, models, check_dataset(X, Y, classes=False)) == 0
