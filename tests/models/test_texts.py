import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from biasvar.models import texts
from biasvar.models.texts import Spelling, Texts, letter_runs


@pytest.mark.parametrize("kind", [object, "category", "string"])
def test_missing_and_empty_are_one_text(kind):
    found = Texts(pd.Series(["b", None, "", "a", "b"], dtype=kind))
    assert found.levels == ["", "a", "b"] and found.at.tolist() == [2, 0, 0, 1, 2]


def test_cells_of_any_type_are_their_texts():
    found = Texts(pd.Series([1, 1.0, True, [1], None, "1"], dtype=object))
    assert found.series().tolist() == ["1", "1.0", "True", "[1]", "", "1"]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.text("abÉ🙂 \t", max_size=14), min_size=1, max_size=6))
def test_runs_of_letters_are_those_of_scikit_learn(rows):
    rows = [*rows, "word"]
    theirs = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4)).fit_transform(rows)
    ours = letter_runs(rows)
    np.testing.assert_array_equal((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray())


def test_chunks_change_nothing(monkeypatch):
    rows = ["one text", "", "a much longer text than the others", "x"]
    whole = letter_runs(rows)
    monkeypatch.setattr(texts, "CHUNK_LETTERS", 7)
    assert (letter_runs(rows) != whole).nnz == 0


def test_texts_that_are_spelt_alike_lie_close():
    names = [
        f"{title} {name}{k}" for title in ("Mrs", "Doctor") for name in "xyz" for k in range(9)
    ]
    spelling = Spelling(Texts(pd.Series(names)), np.random.RandomState(0))
    assert spelling(Texts(pd.Series(names))).var(axis=0).sum() == pytest.approx(1, rel=1e-4)
    a, b, c, empty = spelling(Texts(pd.Series(["Doctor Who", "doctor No", "Mrs Who", None])))
    assert np.linalg.norm(a - b) < np.linalg.norm(a - c) / 3 and not empty.any()
