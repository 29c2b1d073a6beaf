"""Models and data as people bring them give the plain form's result, in every study."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv

X, Y = bv.worlds.friedman(5).sample(120, 0)
CLASSES = np.digitize(Y, [12, 17])
NAMES = list("abcde")
TREE, CLASSIFIER = DecisionTreeRegressor(max_depth=3), DecisionTreeClassifier(max_depth=3)

STUDIES = {
    "decompose": lambda m, *data, **o: bv.decompose(m, *data, **o).variance,
    "diagnose": lambda m, *data, **o: bv.diagnose(m, *data, **o).decomposition.variance,
    "learning_curve": lambda m, *data, **o: bv.learning_curve(m, *data, **o).forecast(500),
    "compare": lambda m, *data, **o: (
        bv.compare({"a": m, "b": m}, *data, **o).decompositions["b"].loss
    ),
    "bagging_curve": lambda m, *data, **o: (
        bv.bagging_curve(m, *data, members=[2], **o).decompositions[0].loss
    ),
    "variance_sources": lambda m, *data, **o: bv.variance_sources(m, *data, **o).total,
}
every_study = pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)


def terms(model, X=X, y=Y, **options):
    found = bv.decompose(model, X, y, fits=15, **options)
    return np.array(
        [found.loss.value, found.variance.value, found.variance.high, found.train_loss.value]
    )


@every_study
def test_frames_are_taken_by_position_and_keep_their_names(study):
    index = np.random.default_rng(0).permutation(120)
    frame = pd.DataFrame(X, index=index, columns=NAMES).assign(note="text")
    by_name = make_pipeline(make_column_transformer(("passthrough", NAMES)), Ridge())
    found = study(by_name, frame, pd.Series(Y, index=index), fits=30)
    assert found.value == pytest.approx(study(Ridge(), X, Y, fits=30).value)


@every_study
@pytest.mark.parametrize("option", ["groups", "time", "sample_weight", "test"])
def test_structure_reaches_every_study(study, option):
    value = (X[:50] + 0.3, Y[:50]) if option == "test" else np.arange(120) // 3 + 1
    found = study(Ridge(), X, Y, **{option: value})
    assert found.low <= found.value <= found.high
    assert found.value != bv.decompose(Ridge(), X, Y).variance.value


@pytest.mark.parametrize(
    "form",
    [
        pl.DataFrame,
        np.ndarray.tolist,
        sparse.coo_matrix,
        sparse.csr_array,
        sparse.csc_array,
        np.asfortranarray,
    ],
)
def test_forms_of_x(form):
    model = KNeighborsRegressor(algorithm="brute")
    assert terms(model, form(X)) == pytest.approx(terms(model))


def test_texts_in_any_container():
    rng = np.random.default_rng(0)
    words = np.array([["bad", "dull", "the", "a"], ["good", "fun", "the", "a"]])
    y = rng.integers(2, size=120)
    texts = [" ".join(rng.choice(words[label], 3)) + f" film{i}" for i, label in enumerate(y)]
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    for form in (tuple, np.array, pd.Series, pl.Series):
        assert terms(model, form(texts), y) == pytest.approx(terms(model, texts, y))
    found = bv.diagnose(model, texts, y)
    assert "Other model families" in [r.description for r in found.tried] or found.remedies
    assert found.decomposition.noise.value < 0.1


@pytest.mark.parametrize(
    "form", [lambda y: y[:, None], pd.DataFrame, pl.Series, list, lambda y: y.astype(int)]
)
def test_forms_of_y(form):
    assert terms(TREE, y=form(Y.round())) == pytest.approx(terms(TREE, y=Y.round()))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-9, 9), st.floats(-100, 100), st.sampled_from(["squared", "absolute"]))
def test_units_of_y_scale_the_terms(exponent, shift, loss):
    scale, model = 10**exponent, KNeighborsRegressor()
    scaled = terms(model, y=(Y + shift) * scale, loss=loss) / scale ** (
        2 if loss == "squared" else 1
    )
    assert scaled == pytest.approx(terms(model, loss=loss), rel=1e-6)


def test_outputs_are_averaged():
    assert terms(Ridge(), y=np.c_[Y, 3 * Y]) == pytest.approx(5 * terms(Ridge()))
    assert bv.diagnose(Ridge(), X, np.c_[Y, X[:, 0]]).regime == "high_bias"


@pytest.mark.parametrize("loss", ["zero_one", "brier", "log"])
@pytest.mark.parametrize(
    "rename",
    [
        lambda y: np.array(["low", "mid", "high"])[y],
        lambda y: y.astype(str).tolist(),
        lambda y: 1 - y,
        lambda y: y * 1.0,
        lambda y: pd.Categorical.from_codes(y, ["z", "y", "x"]),
    ],
)
def test_names_of_labels_change_nothing(rename, loss):
    model = LogisticRegression(tol=1e-10, max_iter=1000)
    assert terms(model, y=rename(CLASSES), loss=loss) == pytest.approx(
        terms(model, y=CLASSES, loss=loss), rel=1e-4
    )


def test_booleans_and_class_weights_by_label():
    y = np.where(Y > 14, "yes", "no")
    assert terms(CLASSIFIER, y=Y > 14) == pytest.approx(terms(CLASSIFIER, y=y))
    by_word, by_number = (
        DecisionTreeClassifier(max_depth=2, class_weight={k: 5}) for k in ("yes", 1)
    )
    assert terms(by_word, y=y) == pytest.approx(terms(by_number, y=(Y > 14) * 1))


def test_rows_sorted_by_class():
    order = np.argsort(CLASSES)
    plain = bv.decompose(CLASSIFIER, X, CLASSES).loss
    assert plain.low < bv.decompose(CLASSIFIER, X[order], CLASSES[order]).loss.value < plain.high


@every_study
def test_a_rare_class_runs(study):
    y = np.where(np.arange(120) < 2, "rare", "usual")
    assert 0 <= study(LogisticRegression(), X, y).value < 0.05
    assert "'rare' (2)" in bv.decompose(LogisticRegression(), X, y).warnings[0]


def test_hard_probabilities_under_log_loss():
    found = bv.decompose(DecisionTreeClassifier(), X, CLASSES, loss="log")
    assert found.variance.value + found.bias_plus_noise.value == pytest.approx(found.loss.value)
    assert "Clipping decides" in found.warnings[0]


def test_weights_and_per_row_parameters_go_with_their_rows():
    weights = np.arange(120) % 3 > 0
    spoilt = np.where(weights, Y, 1e3)
    assert terms(make_pipeline(Ridge()), y=spoilt, sample_weight=weights)[0] < 2 * terms(Ridge())[0]

    class Checks(Ridge):
        def fit(self, X, y, copy_of_y, scalar):
            assert (copy_of_y == y).all()
            assert scalar == "kept"
            return super().fit(X, y)

    assert terms(Checks(), fit_params={"copy_of_y": Y, "scalar": "kept"}) == pytest.approx(
        terms(Ridge())
    )


def test_a_search_does_not_leak():
    noise = np.random.default_rng(1).normal(size=120)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 12]}, cv=3)
    assert terms(search, y=noise)[0] < 1.4 * noise.var()
    grouped = GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=GroupKFold(2))
    assert not bv.decompose(grouped, X, Y, groups=np.arange(120) // 3, fits=15).warnings


def test_each_fit_starts_fresh_and_the_caller_keeps_everything():
    forest = RandomForestRegressor(3, warm_start=True, random_state=0, n_jobs=2)
    plain = terms(forest)
    before, inputs = pickle.dumps(forest.fit(X, Y)), X.copy()
    assert terms(forest, inputs) == pytest.approx(plain)
    assert terms(lambda: forest) == pytest.approx(plain)
    terms(LinearRegression(copy_X=False), inputs)
    assert pickle.dumps(forest) == before
    assert (inputs == X).all()


class Plain:
    least = 0

    def fit(self, X, y):
        if len(X) < self.least:
            raise ValueError("too few rows")
        self.inner = Ridge().fit(X, y)

    def predict(self, X):
        return self.inner.predict(X)[:, None]


@every_study
def test_a_plain_class(study):
    assert study(Plain(), X, Y, fits=30).value == pytest.approx(study(Ridge(), X, Y, fits=30).value)


def test_a_plain_class_says_by_its_predictions_whether_it_classifies():
    class Votes(Plain):
        def predict(self, X):
            return super().predict(X).round().clip(0, 2)

    assert bv.decompose(Plain(), X, CLASSES).loss_name == "squared"
    assert bv.decompose(Votes(), X, CLASSES).loss_name == "zero_one"


@pytest.mark.parametrize("least", [30, 60])
def test_sizes_that_work_are_kept(least):
    model = Plain()
    model.least = least
    found = bv.diagnose(model, X, Y)
    assert "fits failed and were left out: ValueError: too few rows" in found.warnings[0]
    assert found.curve.table["n_train"].min() >= least
    truth = bv.decompose(Ridge(), X, Y).variance.value
    assert found.decomposition.variance.low < truth < found.decomposition.variance.high


class NotANumber(Plain):
    def predict(self, X):
        return np.full(len(X), np.nan)


@every_study
@pytest.mark.parametrize(
    ("model", "X", "y", "options", "message"),
    [
        (TREE, X, np.where(Y > 22, np.nan, Y), {}, r"y has \d+ missing values \(rows"),
        (TREE, X, np.where(Y > 22, np.inf, Y), {}, "infinite"),
        (CLASSIFIER, X, [None, *"ab" * 59, "a"], {}, r"1 missing value \(row 0\)"),
        (TREE, X, Y[:-1], {}, "119 values, but X has 120 rows"),
        (TREE, X, Y * 0, {}, "constant"),
        (TREE, X[:5], Y[:5], {}, "only 5 rows"),
        (TREE, X, CLASSES.astype(str).astype(object) + "x", {}, "use a classifier"),
        (CLASSIFIER, X, np.arange(120), {}, "looks like an id"),
        (TREE, X, Y, {"loss": "log"}, "losses for regression are squared"),
        (LinearSVC(), X, CLASSES, {"loss": "log"}, "loss='zero_one'"),
        (TREE, X, -Y, {"loss": "poisson"}, "0 or more"),
        (TREE, X, Y, {"sample_weight": -Y}, "negative"),
        (TREE, X, Y, {"groups": "person"}, "Give its values"),
        (TREE, X, Y, {"time": ["1/2/2024"] * 120}, "order is not certain"),
        (TREE, X, Y, {"test": (X[:, :2], Y)}, "same columns"),
        (TREE, X, Y, {"random_state": 0}, "Did you mean seed"),
        (TREE, X, Y, {"fits": 3}, "at least 6"),
        ("tree", X, Y, {}, "lacks fit or predict"),
        (NotANumber(), X, Y, {}, "predicted NaN"),
    ],
)
def test_bad_input_names_the_cause(study, model, X, y, options, message):
    with pytest.raises(bv.BiasvarError, match=message):
        study(model, X, y, **options)


def test_rows_of_any_length():
    sequences = [[i] * int(value + 1) for i, value in enumerate(Y)]
    model = make_pipeline(FunctionTransformer(lambda rows: [[len(row)] for row in rows]), Ridge())
    assert terms(model, sequences) == pytest.approx(terms(Ridge(), (Y[:, None] + 1).astype(int)))
