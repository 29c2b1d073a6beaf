import numpy as np
import pytest

from biasvar.probes.examples import Examples
from biasvar.probes.folds import deal


def topics(count, rows=40):
    rng, y = np.random.default_rng(count), np.arange(count * rows) % 2
    X = rng.normal(size=(len(y), 2, 8))
    X[:, 1, 0] += 4 * y
    return X, y, np.array(list("abcdefghij"))[np.arange(len(y)) // rows]


@pytest.mark.parametrize("count", [2, 3, 10])
def test_each_topic_is_left_out_of_the_choice_and_of_the_fit(count):
    X, y, names = topics(count)
    pairs = np.arange(len(y)) // 2
    examples = Examples(X, y, None, names, {"groups": pairs, "n_jobs": 1})
    with examples.study() as study:
        folds = deal(study, examples.topics)
    assert (folds.of_row[::2] == folds.of_row[1::2]).all()
    for name, each in zip("abcdefghij"[:count], folds.tested, strict=True):
        np.testing.assert_array_equal(each.test, np.flatnonzero(names == name))
        np.testing.assert_array_equal(folds.rows(each.folds), np.flatnonzero(names != name))
        assert len(each.parts) == (4 if count == 2 else count - 1)


def test_a_topic_that_differs_is_named_and_widens_the_interval(lean):
    X, y, names = topics(6, rows=30)
    X[names == "c", 1, 0] = 3 - X[names == "c", 1, 0] / 2
    result = lean(X, y, groups=names)
    table = result.topics.set_index("name")
    assert list(table.index[table["inverted"]]) == ["c"] and set(table["layer"]) == {1}
    assert table["accuracy"]["c"] < 0.2 < 0.8 < table["accuracy"].drop("c").min()
    assert result.accuracy.value == pytest.approx(table["accuracy"].mean())
    assert result.accuracy.low < 0.3 and "inverts on the topic 'c'" in result.warnings[0]
    assert "on 5 of the 6 topics" in str(result) and result.plot("topics").has_data()
    assert result.regularized.decomposition.n_train == 150


def test_two_topics_that_agree_promise_little_of_a_third(lean):
    X, y, names = topics(2)
    X[-1], y[-1] = X[0], y[0]
    result = lean(X, y, topics=names)
    assert result.topics["accuracy_low"].min() > 0.7 and result.accuracy.low < 0.5
    assert "2 rows have a copy in another topic" in result.warnings[0]
    assert "only 2 topics" in result.warnings[1] and "each of the 2 topics" in str(result)


def test_a_class_that_only_one_topic_has_is_named(quick):
    X, y, names = topics(3)
    y[:10] = 7
    assert "such as 7, are in only one topic" in quick(X, y, topics=names).warnings[0]


def test_a_topic_with_one_class(quick):
    X, y, names = topics(3)
    kept = (names != "a") | (y == 1)
    result = quick(X[kept], y[kept], groups=names[kept])
    assert result.topics["auroc"].isna().tolist() == [True, False, False]
    assert result.topics["accuracy"].min() > 0.7 and "unknown" in str(result)


def test_a_topic_of_one_class_is_not_said_to_be_at_chance(quick):
    X, y, names = topics(3)
    result = quick(X, y, topics=np.where((names == "c") & (y == 1), "d", names))
    assert "each of the 2 topics in which y varies" in " ".join(str(result).split())
    assert "one value of y" in result.warnings[0] and "'c', 'd'" in result.warnings[0]
    assert not any("not clearly above chance" in warning for warning in result.warnings)
