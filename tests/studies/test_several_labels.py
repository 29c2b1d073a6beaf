import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.models import Bagged, Thresholded
from biasvar.studies.table import TableStudy


def population(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    chances = expit(np.c_[3 * X[:, 0], 3 * X[:, 1] * X[:, 2] - 1, 2 * X[:, 3] - 2])
    return X, (rng.random(chances.shape) < chances).astype(int)


X, Y = population(200, 0)
TRAIN, TEST = np.arange(120), np.arange(120, 200)
TREE, KNN = DecisionTreeClassifier(min_samples_leaf=3, random_state=0), KNeighborsClassifier()
QUICK = {"fits": 6, "n_jobs": 1}


def probabilities(model, X):
    raw = model.predict_proba(X)
    return np.column_stack([p[:, 1] for p in raw]) if isinstance(raw, list) else raw


def judged(model, y, **options):
    """One fit's loss as a study works it out, and the same fit by scikit-learn."""
    learner = Learner(model, keep_seed=True)
    with TableStudy("decompose", [learner], X, y, options) as study:
        outputs = learner.fit_rows(study.data, TRAIN, 0).predict(X[TEST], study.loss.output)
        loss = study.scoring.total(study.scoring.encode(outputs), study.scoring.scored.at(TEST))
    return loss, clone(model).fit(X[TRAIN], Y[TRAIN])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        TREE,
        KNN,
        RandomForestClassifier(3, random_state=0),
        MLPClassifier(4, max_iter=5, random_state=0),
        OneVsRestClassifier(LogisticRegression()),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression(), order=[2, 0, 1]),
    ],
)
def test_each_loss_is_scikit_learns_mean_over_the_labels(model):
    brier, fitted = judged(model, Y)
    p, y = probabilities(fitted, X[TEST]).ravel(), Y[TEST].ravel()
    assert brier == pytest.approx(metrics.brier_score_loss(y, p))
    log = metrics.log_loss(y, p.clip(1e-12, 1 - 1e-12))
    assert judged(model, sparse.csr_matrix(Y), loss="log")[0] == pytest.approx(log, rel=1e-4)
    hamming = metrics.hamming_loss(Y[TEST], fitted.predict(X[TEST]))
    assert judged(model, pd.DataFrame(Y > 0), loss="zero_one")[0] == pytest.approx(hamming)


def test_xgboost():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, n_jobs=1)
    brier, fitted = judged(model, Y)
    assert brier == pytest.approx(np.mean((fitted.predict_proba(X[TEST]) - Y[TEST]) ** 2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("model", [KNN, RidgeClassifier()])
@pytest.mark.parametrize(
    "scoring", ["f1_macro", "f1_micro", "f1_samples", "roc_auc", "average_precision", "accuracy"]
)
def test_each_metric_is_scikit_learns(model, scoring):
    loss, fitted = judged(model, Y, scoring=scoring)
    perfect = Y[TEST].any(axis=1).mean() if scoring == "f1_samples" else 1
    assert loss == pytest.approx(perfect - metrics.get_scorer(scoring)(fitted, X[TEST], Y[TEST]))


@pytest.mark.parametrize(
    "model",
    [TREE, KNN, MultiOutputClassifier(LogisticRegression()), ClassifierChain(LogisticRegression())],
)
@pytest.mark.parametrize("output", ["probabilities", "labels"])
def test_a_label_that_is_constant_in_a_fit_is_predicted_so(model, output):
    late = np.arange(len(Y)) >= 150
    data = check_dataset(X, np.c_[late, Y[:, 0], ~late], classes=True)
    outputs = Learner(model).fit_rows(data, TRAIN, 0).predict(X[TEST], output)
    assert (outputs[:, [0, 2]] == [0, 1]).all()
    assert np.corrcoef(outputs[:, 1], Y[TEST, 0])[0, 1] > 0.3


def test_the_terms_hold_against_refits_on_a_population():
    X_new, y_new = population(3_000, 1)
    sets = (population(600, seed) for seed in range(10, 40))
    refits = np.array([probabilities(clone(TREE).fit(*one), X_new) for one in sets])
    losses, variances = ((refits - y_new) ** 2).mean(axis=(0, 1)), refits.var(0, ddof=1).mean(0)
    found = bv.decompose(TREE, *population(600, 2), fits=45, n_jobs=1)
    for name, truth in (("loss", losses), ("variance", variances)):
        whole, lines = getattr(found, name), found.outputs
        margins = (lines[f"{name}_high"] - lines[f"{name}_low"]) / 2
        # 1.5 margins are three standard errors.
        assert abs(whole.value - truth.mean()) < 1.5 * whole.margin < 0.4 * truth.mean()
        assert (abs(lines[name] - truth) < 1.5 * margins).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "y", "options", "kind"),
    [
        (DecisionTreeClassifier(), sparse.csr_matrix(Y), {}, "bagging"),
        (RidgeClassifier(), Y[:, 1:], {"scoring": "f1_macro"}, "threshold"),
    ],
)
def test_a_diagnosis_hands_over_classifiers_of_several_labels(model, y, options, kind, tmp_path):
    found = bv.diagnose(model, X, y, fits=15, n_jobs=1, **options)
    assert not found.untried
    assert kind in [remedy.kind for remedy in found.remedies]
    assert not all(remedy.same_family for remedy in found.remedies)
    for remedy in found.remedies:
        if remedy.code:
            exec(remedy.code, names := {"model": model})
            own = y.toarray() if remedy.kind == "regularize" and sparse.issparse(y) else y
            predictions = names["better"].fit(X, own).predict(X)
            assert predictions.shape == y.shape
            assert set(np.unique(predictions)) == {0, 1}
    found.save(tmp_path / "found")
    outputs = bv.load(tmp_path / "found").decomposition.outputs
    pd.testing.assert_frame_equal(outputs, found.decomposition.outputs)


def test_a_bag_votes_on_each_label_and_a_threshold_cuts_each():
    bag = Bagged(RidgeClassifier(), 3, random_state=0).fit(X, Y)
    votes = sum(member.model.predict(X) for member in bag.members_)
    assert (bag.predict(X) == (votes >= 2)).all()
    cut = Thresholded(KNN, 0.3).fit(X, Y).predict(X)
    assert (cut == (probabilities(clone(KNN).fit(X, Y), X) > 0.3)).all()


@pytest.mark.parametrize("options", [{}, {"loss": "zero_one"}])
def test_the_other_studies(options):
    tree, options = DecisionTreeClassifier(), options | {"n_jobs": 1}
    one, many = bv.bagging_curve(tree, X, Y, members=(1, 7), **options).table["loss"]
    assert many < one
    forest = RandomForestClassifier()
    assert bv.sweep(forest, "n_estimators", [1, 7], X, Y, fits=6, **options).best == 7
    assert (bv.learning_curve(tree, X, Y, fits=15, **options).table["loss"] < 0.5).all()


def test_what_is_refused_or_warned_of():
    with pytest.raises(bv.BiasvarError, match="one holds 2"):
        bv.decompose(TREE, X, Y * [1, 1, 2])
    with pytest.raises(bv.BiasvarError, match="MultiLabelBinarizer"):
        bv.decompose(TREE, X, pd.Series([list(np.flatnonzero(row)) for row in Y]))
    with pytest.raises(bv.BiasvarError, match="loss='log' instead"):
        bv.decompose(TREE, X, Y, scoring="neg_log_loss")
    with pytest.raises(bv.BiasvarError, match="several labels a row, use one such as"):
        bv.decompose(TREE, X, Y, scoring="f1")
    rare = pd.DataFrame({"common": Y[:, 0], "rare": np.arange(len(Y)) < 3})
    weighed = OneVsRestClassifier(LogisticRegression(class_weight="balanced"))
    purpose, rarity = bv.decompose(weighed, X, rare, **QUICK).warnings
    assert "class_weight='balanced'" in purpose
    assert "'rare' (3)" in rarity


def test_a_label_of_one_row_leaves_its_line_open_and_the_score_in_range():
    y = np.c_[Y, np.arange(len(Y)) == 3, np.zeros(len(Y))]
    found = bv.decompose(KNN, X, y, scoring="f1_macro", **QUICK)
    assert 0 <= found.score.low < found.score.high < 0.6  # only three labels can score
    assert found.outputs.loc[3, ["loss_low", "loss"]].tolist() == pytest.approx([0, 1])
    assert found.outputs["measure"].tolist() == ["1 - F1"] * 4 + ["error rate"]
