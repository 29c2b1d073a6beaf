import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = pd.DataFrame(np.c_[X[:, 0], 3 * X[:, 1] ** 2] + RNG.normal(size=(300, 2)), columns=["a", "b"])
LABELS = (Y > 1).to_numpy().astype(int)
TERMS = ["loss", "variance", "bias_plus_noise"]
QUICK = {"fits": 15, "n_jobs": 1}


def test_one_output_has_no_table():
    assert bv.decompose(LinearRegression(), X, Y["a"], **QUICK).outputs is None
    assert bv.decompose(KNeighborsClassifier(), X, LABELS[:, 0], **QUICK).outputs is None


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (KNeighborsRegressor(), Y, {}),
        (KNeighborsRegressor(), Y, {"loss": "absolute"}),
        (KNeighborsClassifier(), LABELS, {"loss": "zero_one"}),
        (KNeighborsClassifier(), LABELS, {"scoring": "f1_macro"}),
    ],
)
def test_the_lines_add_up_and_average_to_the_whole(model, y, options):
    found = bv.decompose(model, X, y, **QUICK, **options)
    lines = found.outputs
    assert list(lines.index) == (["a", "b"] if y is Y else [0, 1])
    np.testing.assert_allclose(lines["variance"] + lines["bias_plus_noise"], lines["loss"])
    for name in (*TERMS, "baseline"):
        assert lines[name].mean() == pytest.approx(getattr(found, name).value)
        assert lines[name].between(lines[f"{name}_low"], lines[f"{name}_high"]).all()


def test_a_line_is_the_study_of_that_column_alone():
    lines = bv.decompose(KNeighborsRegressor(), X, Y, **QUICK).outputs
    for name in Y:
        alone = bv.decompose(KNeighborsRegressor(), X, Y[name], **QUICK)
        for term in TERMS:  # the same fits, but for the scaling to the whole
            own = getattr(alone, term)
            assert abs(lines.loc[name, term] - own.value) < own.margin / 4


def test_a_world_gives_the_closed_form_of_least_squares():
    sd, n = np.array([0.5, 2.0]), 40
    world = bv.World(
        lambda X: X, lambda n, rng: rng.normal(size=(n, 2)), lambda X: np.tile(sd, (len(X), 1))
    )
    lines = bv.simulate(LinearRegression(fit_intercept=False), world, n=n, n_jobs=1).outputs
    margins = (lines["variance_high"] - lines["variance_low"]) / 2
    assert (abs(lines["variance"] - sd**2 * 2 / (n - 3)) < 1.5 * margins).all()
    np.testing.assert_allclose(lines["bias_plus_noise"], sd**2, rtol=0.01)


def own_f1(y, predictions):
    return metrics.f1_score(y, predictions, average="macro")


@pytest.mark.parametrize(
    ("scoring", "measure", "score"),
    [
        ("f1_macro", "1 - F1", metrics.f1_score),
        ("f1_micro", "1 - F1", metrics.f1_score),
        ("roc_auc", "1 - AUC", metrics.roc_auc_score),
        ("f1_samples", "error rate", metrics.accuracy_score),
        (metrics.make_scorer(own_f1), "error rate", metrics.accuracy_score),
    ],
)
def test_a_label_gets_its_own_score_where_it_has_one(scoring, measure, score):
    refits = LABELS ^ (np.random.default_rng(1).random((4, *LABELS.shape)) < [0.1, 0.3])
    found = bv.decompose_predictions(refits, LABELS, trained_on="independent", scoring=scoring)
    assert set(found.outputs["measure"]) == {measure}
    own = [np.mean([1 - score(LABELS[:, j], one[:, j]) for one in refits]) for j in (0, 1)]
    np.testing.assert_allclose(found.outputs["loss"], own)


class Weighed(bv.Loss):
    def __call__(self, predictions, y):
        return ((predictions - y) ** 2 * [1, 5]).sum(axis=-1)


def test_a_loss_that_needs_all_the_columns_leaves_them_a_plain_one():
    refits = Y.to_numpy() + np.random.default_rng(1).normal(size=(4, *Y.shape))
    lines = bv.decompose_predictions(refits, Y, trained_on="independent", loss=Weighed()).outputs
    assert lines["measure"].to_dict() == dict.fromkeys("ab", "mean squared error")
    np.testing.assert_allclose(lines["loss"], ((refits - Y.to_numpy()) ** 2).mean(axis=(0, 1)))


def test_a_summary_has_the_worst_outputs_and_a_page_all_as_text(tmp_path):
    names = [*"abcdef", "<b>noise</b>"]
    y = (
        np.c_[X, X, 0 * X[:, 0]]
        + np.random.default_rng(1).normal(size=(300, 7)) * np.r_[[0.3] * 6, 1]
    )
    found = bv.decompose(LinearRegression(), X, pd.DataFrame(y, columns=names), **QUICK)
    assert "worst 5 of 7" in str(found)
    assert "Not clearly better than a constant: '<b>noise</b>'." in str(found)
    found.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Every output" in page
    assert "&lt;b&gt;noise" in page
    assert "<b>noise" not in page
