import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.engines.shortcuts import depths

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RNG.normal(size=400)
WEIGHTS = RNG.uniform(0.5, 2, 400)  # so that no two splits of classes are equally good
LEAF = {"min_samples_leaf": 12}  # in a smaller node, two columns may part the same rows


def deep(model, values=(3, 1, None, 2, 5)):
    return [clone(model).set_params(max_depth=value) for value in values]


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(**LEAF),
        tree.DecisionTreeRegressor(criterion="absolute_error", **LEAF),
        tree.DecisionTreeClassifier(class_weight="balanced", **LEAF),
        ensemble.RandomForestRegressor(3, **LEAF),
        ensemble.RandomForestClassifier(3, max_features=None, min_samples_leaf=25),
    ],
    ids=repr,
)
def test_without_ties_each_cut_is_the_ordinary_fit(agreement, model):
    classes = is_classifier(model)
    y = np.array(list("cab"))[np.digitize(Y, [-1, 1])] if classes else Y
    data = check_dataset(X, y, classes=classes, sample_weight=WEIGHTS)
    for output in ["labels", "probabilities"] if classes else ["values"]:
        assert agreement(depths, deep(model), data, output, count=2, atol=1e-12) == 1


def test_behind_a_pipeline_with_missing_values_and_two_outputs(agreement):
    data = check_dataset(np.where(X > 1, np.nan, X), np.c_[Y, Y**2], classes=False)
    models = [make_pipeline(StandardScaler(), m) for m in deep(tree.DecisionTreeRegressor(**LEAF))]
    assert agreement(depths, models, data, count=2) == 1


def test_random_splits_give_the_loss_that_ordinary_fits_do():
    def losses(shortcuts, seed):
        options = {"fits": 6, "n_jobs": 1, "seed": seed, "shortcuts": shortcuts}
        found = bv.sweep(tree.ExtraTreeRegressor(), "max_depth", [4, None], X, Y, **options)
        return found.table["loss"][0]

    differences = [losses(True, seed) - losses(False, seed) for seed in range(16)]
    assert 0 < abs(np.mean(differences)) < 3 * np.std(differences, ddof=1) / 4


def test_it_steps_aside_where_a_limit_looks_below_a_node(agreement):
    limits = [{"max_leaf_nodes": 6}, {"ccp_alpha": 0.01}, {"monotonic_cst": [0, 1, 0]}]
    models = [one for limit in limits for one in deep(tree.DecisionTreeRegressor(**limit))]
    assert agreement(depths, models, check_dataset(X, Y, classes=False)) == 0


def test_a_cache_of_other_cuts_changes_no_number(tmp_path):
    def losses(values, cache):
        model = tree.DecisionTreeRegressor(max_features=1)
        return bv.sweep(model, "max_depth", values, X, Y, fits=6, n_jobs=1, cache=cache).table[
            "loss"
        ]

    losses([2, 4, 12], tmp_path)
    assert losses([2, 4], tmp_path).equals(losses([2, 4], None))
