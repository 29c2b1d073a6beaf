"""Models from scikit-learn's own parts, and the code that builds them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from biasvar import BiasvarError
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.models import Blend, Encoder
from biasvar.models.averages import blend_of
from biasvar.models.candidate import Candidate
from biasvar.models.code import call, program, written

rng = np.random.default_rng(0)
shop, x = rng.integers(70, size=700), rng.normal(size=700)
FRAME = pd.DataFrame(
    {"x": np.where(x > 2, np.nan, x), "shop": np.char.add("s", shop.astype(str)), "open": shop > 9}
)
Y = rng.normal(size=70)[shop] + x


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("names", [list(FRAME), [5, 3, 9]])
def test_an_encoder_has_a_twin_without_biasvar(dense, names):
    frame = FRAME.set_axis(names, axis=1)
    twin = Encoder(dense).to_sklearn(frame, Y)
    ours, theirs = (
        make_pipeline(e, Ridge()).fit(frame[:600], Y[:600]) for e in (Encoder(dense), twin)
    )
    assert theirs.score(frame[600:], Y[600:]) == pytest.approx(
        ours.score(frame[600:], Y[600:]), abs=0.02
    )
    assert b"biasvar" not in pickle.dumps(theirs)


def test_an_encoder_has_no_twin_for_dates():
    with pytest.raises(BiasvarError, match="dates and texts"):
        Encoder().to_sklearn(FRAME.assign(day=pd.Timestamp("2020-01-01")))


def test_a_weighted_blend_equals_its_twin():
    blend = Blend([Ridge(1), Ridge(900)], weights=[3, 1])
    each = [clone(member).fit(x[:, None], Y).predict([[1]]) for member in blend.estimators]
    for model in (blend, blend.to_sklearn()):
        assert model.fit(x[:, None], Y).predict([[1]]) == pytest.approx((3 * each[0] + each[1]) / 4)
    changed = clone(blend).set_params(ridge_2__alpha=5)
    assert (changed.estimators[1].alpha, blend.estimators[1].alpha) == (5, 900)
    with pytest.raises(BiasvarError, match="Give 2 numbers"):
        Blend(blend.estimators, weights=[1]).fit(x[:, None], Y)


@pytest.mark.parametrize(("class_weight", "needs"), [(None, False), ({"no": 1, "yes": 3}, True)])
def test_a_member_that_names_its_classes_keeps_them(class_weight, needs):
    labels = np.where(Y > 0, "yes", "no")
    models = call(LogisticRegression, class_weight=class_weight), call(DecisionTreeClassifier)
    members = [Candidate.of("", "", model) for model in models]
    data = check_dataset(x[:, None], labels, classes=True)
    blend = blend_of(members, [1, 1], Learner(LogisticRegression()), data)
    assert blend.needs_biasvar == needs
    assert set(blend.model.fit(x[:, None], labels).predict([[-3], [3]])) == {"no", "yes"}


def test_numpy_numbers_in_a_dict_are_written_plainly():
    assert written({np.int64(0): np.float64(0.5)}).expression == "{0: 0.5}"


PLAIN = st.recursive(
    st.text(max_size=40) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=9) | st.lists(inner, max_size=3).map(tuple),
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(PLAIN)
def test_code_builds_its_value_however_it_is_laid_out(value):
    exec(program(written([written(value).named("part")] * 2)), names := {})
    assert names["better"] == [value, value]
