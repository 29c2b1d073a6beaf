import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import biasvar as bv

QUICK = {"fits": 15, "n_jobs": 1}
STUMP = DecisionTreeClassifier(max_depth=1)


def flipped(share, n=900, classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    score = X[:, 0] ** 2 + 2 * X[:, 2] + 0.1 * rng.normal(size=n)
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    is_wrong = rng.random(n) < share
    return X, (y + is_wrong * rng.integers(1, classes, n)) % classes, is_wrong


@pytest.mark.parametrize(("model", "classes"), [(STUMP, 2), (LinearSVC(), 3)], ids=str)
def test_flipped_labels_rank_as_high_as_by_boosting_whatever_the_model(model, classes):
    X, y, is_wrong = flipped(0.07, classes=classes)
    result = bv.diagnose(model, X, np.array(list("abc"))[y], **QUICK)
    with threadpool_limits(1):
        peer = cross_val_predict(HistGradientBoostingClassifier(), X, y, method="predict_proba")
    assert list(result.label_doubt.index) == list(range(len(y)))
    assert roc_auc_score(is_wrong, result.label_doubt) >= roc_auc_score(
        is_wrong, -peer[np.arange(len(y)), y]
    )
    assert result.wrong_labels.low < is_wrong.mean() < result.wrong_labels.high
    assert "labels look wrong" in " ".join(str(result).split())


def test_clean_or_overlapping_classes_are_not_called_wrong():
    for X, y in (flipped(0)[:2], bv.worlds.logistic(4).sample(900, 0)):
        result = bv.diagnose(LogisticRegression(), X, y, **QUICK)
        assert result.wrong_labels is None and "look wrong" not in str(result)


@pytest.mark.parametrize("option", ["test", "time", "cv"])
def test_every_training_row_has_a_doubt_whichever_rows_are_tested(option):
    X, y, is_wrong = flipped(0.07, 500)
    given = {"test": (X[400:], y[400:]), "time": np.arange(400), "cv": 3}[option]
    doubt = bv.diagnose(STUMP, X[:400], y[:400], **{option: given}, **QUICK).label_doubt
    assert doubt.between(0, 1).all() and roc_auc_score(is_wrong[:400], doubt) > 0.85


def test_it_is_saved_and_only_for_classes(tmp_path):
    X, y, _ = flipped(0.07, 100)
    result = bv.diagnose(LinearSVC(), X, y, other_families=False, **QUICK)
    result.save(tmp_path / "saved")
    assert bv.load(tmp_path / "saved").label_doubt.equals(result.label_doubt)
    assert result.to_dict()["label_doubt"][3] == {"row": 3, "label_doubt": result.label_doubt[3]}
    assert bv.diagnose(Ridge(), X, y, other_families=False, **QUICK).label_doubt is None
