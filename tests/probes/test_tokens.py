import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar import BiasvarError
from biasvar.probes import TokenActivations


def texts(count=40, gap=0.0, seed=0):
    """Each text's tokens share a vector, by which a probe could tell the text."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    shared = rng.normal(size=(count, 1, 50)) + gap * np.eye(50)[0] * y[:, None, None]
    return [own + 0.3 * rng.normal(size=(rng.integers(2, 12), 1, 50)) for own in shared], y


def test_a_text_stays_on_one_side_and_counts_once(quick):
    X, y = texts()
    lengths = list(map(len, X))
    result = quick(X, y)
    grouped = quick(np.concatenate(X), y.repeat(lengths), groups=np.arange(40).repeat(lengths))
    assert result.accuracy == grouped.accuracy and result.accuracy.low < 0.5
    assert (result.texts, result.run.rows) == (40, sum(lengths))
    assert min(result.accuracy.margin, result.by_text.margin, result.control_accuracy.margin) > 0.15
    assert result.strengths["control_train_accuracy"].max() > 0.9  # whole texts were shuffled
    assert "tokens of 40 texts" in " ".join(str(result).split())


def test_copies_of_a_text_stay_together(quick):
    X, y = texts(20)
    assert quick([x[:, 0] for x in X * 2], [*y, *y]).accuracy.low < 0.5


def test_a_label_for_each_token(quick):
    X, _ = texts()
    labels = [np.where(np.arange(len(x)) % 2, "odd", "even") for x in X]
    for x in X:
        x[1::2, 0, 0] += 8
    result = quick(X, labels)
    assert result.accuracy.value > 0.95 and result.by_text is None
    assert quick(X, np.concatenate(labels)) == result


def test_other_sets_count_their_texts_too(quick):
    (X, y), new = texts(gap=2.0), texts(gap=2.0, seed=1)
    result = quick(X, y, test=new, transfer={"new": new})
    line = result.transfer.iloc[0]
    assert (line["accuracy_low"], line["accuracy"]) == pytest.approx(
        (result.accuracy.low, result.accuracy.value), abs=0.01
    )
    assert result.accuracy.margin > 0.11  # for as many separate rows it would be 0.06
    means = [result.model.decision_function(x[:, 0]).mean() > 0 for x in new[0]]
    assert result.by_text.value == pytest.approx(np.mean(means == new[1]))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=3, max_size=6), st.data())
def test_picking_texts_keeps_their_tokens(lengths, data):
    every = TokenActivations(np.arange(sum(lengths)), lengths)
    parts = np.split(every.vectors, np.cumsum(lengths)[:-1])
    picked = data.draw(st.lists(st.integers(-3, 2), min_size=1, max_size=4))
    for key, expected in ((picked, [parts[i] for i in picked]), (slice(1, None), parts[1:])):
        assert [list(own) for own in every[key]] == [list(own) for own in expected]


def test_tokens_that_are_marked_to_skip_are_not_learnt_as_a_class(quick):
    X, y = texts()
    labels = [[-100] + [label] * (len(own) - 1) for own, label in zip(X, y, strict=True)]
    with pytest.raises(BiasvarError, match="40 tokens have the label -100"):
        quick(X, labels)


def test_training_texts_in_a_transfer_set_are_warned_of(quick):
    X, y = texts()
    X = [np.concatenate([X[0][:1], own]) for own in X]  # all start alike
    result = quick(X[:30], y[:30], transfer={"old": (X[25:], y[25:]), "new": (X[30:], y[30:])})
    (warning,) = (text for text in result.warnings if "training set too" in text)
    assert warning.startswith("5 of the 15 examples of 'old'")
