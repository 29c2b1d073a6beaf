from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from sklearn.base import clone

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.probes import LinearProbe, TokenActivations, probe
from biasvar.probes.chosen import ChosenLayer
from biasvar.probes.diagnoses import diagnose_probe
from biasvar.probes.folds import TRUE, deal
from biasvar.probes.search import search
from biasvar.studies.table import TableStudy


def test_it_finds_the_layer_and_states_the_accuracy_on_new_rows(case):
    result = case[2]
    assert result.layer == 8 and list(result.layers["layer"]) == [4, 8, 12]
    assert list(result.layers["chosen"]) == [0, 1, 0]
    new = result.transfer.iloc[0]
    assert result.accuracy.low < new["accuracy"] < min(result.accuracy.high, ndtr(2))
    assert result.auroc.low < new["auroc"] < result.auroc.high
    assert result.control_accuracy.low < result.chance == 0.5 < result.control_accuracy.high
    assert result.notes[0] == "Read the last token."


def test_it_shows_that_a_wide_probe_fits_any_labels(case):
    result = case[2]
    assert (result.layers["unregularized_train_accuracy"] == 1).all()
    assert result.strengths["control_train_accuracy"].iloc[0] == 1
    assert (result.dimensions, result.cover_probability) == (200, 1)
    assert set(result.strengths["kind"]) == {"logistic", "ridge", "mean_difference"}
    assert result.unregularized.regime == "high_variance"
    assert result.more_data.n_train == 480 and result.more_data.gain.value > 0


def test_degrees_of_freedom_are_the_trace_of_the_smoother(case):
    X, y, result = case
    Z = X[:, 1].astype(float)
    Z = Z / Z.std(axis=0) if result.scaling == "standard" else Z
    Z = Z / np.sqrt(Z.var(axis=0).sum())
    table = result.strengths.set_index(["kind", "strength"])["degrees_of_freedom"]
    p = LinearProbe(strength=1e-3).fit(Z, y).predict_proba(Z)[:, 1]
    design, penalty = np.column_stack([Z, np.ones(120)]), np.diag([120 * 1e-3] * 200 + [0])
    hessian = design.T * (p * (1 - p)) @ design
    expected = np.trace(np.linalg.solve(hessian + penalty, hessian))
    assert table["logistic", 1e-3] == pytest.approx(expected, rel=0.01)
    assert table["ridge", 1e-5] == pytest.approx(120, rel=0.01)


def test_stability_is_the_signal_s_share_of_the_direction(case):
    # The difference of two means of 30 rows has a signal of 4² and noise of 200 × 2 / 30.
    result = case[2]
    assert result.stability.value == pytest.approx(16 / (16 + 200 / 15), abs=0.12)
    assert result.stability.low < result.stability.value < result.stability.high


def test_it_warns_where_a_probe_inverts(case):
    result = case[2]
    assert list(result.transfer["inverted"]) == [False, True, False, False]
    assert len(result.warnings) == 2
    assert "inverts on 'negated'" in result.warnings[0]
    assert "not carry over to 'unrelated'" in result.warnings[1]


def test_every_layer_s_probe_is_tried_on_the_other_sets(case):
    result = case[2]
    table = result.transfer_layers.set_index(["name", "layer"])
    assert len(table) == 12
    assert list(table.loc["negated", "inverted"]) == [False, True, False]
    noise = table.loc["new"].loc[[4, 12]]
    assert noise["auroc"].to_numpy() == pytest.approx(0.5, abs=0.04)  # 3 standard errors
    pd.testing.assert_frame_equal(table.xs(8, level="layer").reset_index(), result.transfer)
    assert len(result.plot("transfer").get_legend().get_texts()) == 7


def test_other_sets_play_no_part_in_any_choice(quick, make_layers):
    X, y = make_layers(rows=60, width=20)
    X[:, 2, 0] += 1.5 * y  # fainter, and the only one that the other set has too
    other, other_y = make_layers(rows=400, width=20, gap=0.0, seed=1)
    other[:, 2, 0] += 1.5 * other_y
    plain, carried = quick(X, y), quick(X, y, transfer={"other": (other, other_y)})
    assert carried.transfer_layers["auroc"].idxmax() == 2 and carried.layer == 1
    same = {name: getattr(plain, name) for name in ("transfer", "transfer_layers", "warnings")}
    assert replace(carried, **same) == plain


def test_the_model_and_its_direction_take_the_layer_as_it_is(case):
    X, y, result = case
    expected = expit(X[:, 1] @ result.direction[0] + result.intercept[0])
    np.testing.assert_allclose(result.model.predict_proba(X[:, 1])[:, 1], expected)
    np.testing.assert_allclose(clone(result.model).fit(X[:, 1], y).coef_, result.direction)


def test_a_diagnosis_is_that_of_the_probe_on_the_whole_layer(lean, make_layers):
    X, y = make_layers(layers=1, gap=3.0)
    X[:, 0, 2:] *= 0.5  # so that scaling does harm
    X[100:], y[100:] = X[:20], y[:20]
    result = lean(X, y, fits=15)
    assert result.scaling == "none" and any("Copies" in note for note in result.regularized.notes)
    expected = bv.decompose(clone(result.model), X[:, 0], y, fits=15, n_jobs=1)
    ours = result.regularized.decomposition
    assert ours.loss.value == pytest.approx(expected.loss.value, rel=0.01)
    assert ours.variance.value == pytest.approx(expected.variance.value, rel=0.01)
    assert ours.run.columns == 200


@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_every_remedy_and_its_code_take_the_activations(make_layers, scaling):
    (X, y), (new, new_y) = make_layers(layers=1), make_layers(layers=1, seed=2)
    units = np.random.default_rng(0).uniform(1, 50 if scaling == "standard" else 1, 200)
    X, new, free = X[:, 0] * units, new[:, 0] * units, LinearProbe(strength=0.0, scaling=scaling)
    diagnosis = diagnose_probe(
        ChosenLayer(Dataset(X, y, np.arange(2)), X, scaling), free, {"fits": 15}
    )
    remedies = [r for r in diagnosis.remedies + diagnosis.tried if r.model]
    assert {remedy.same_family for remedy in remedies} == {True, False}
    for remedy in remedies:
        names = {"model": free}
        exec(remedy.code, names)
        assert repr(names["better"]) == repr(remedy.model)
        assert (remedy.model.fit(X, y).predict(new) == new_y).mean() > 0.7


def test_a_diagnosis_says_nothing_of_single_axes(make_layers):
    X, y = make_layers(rows=160, layers=1, width=5, gap=30.0)  # the first axis gives y away
    X[120:, 0, 3] += 9
    plain = bv.diagnose(
        LinearProbe(),
        X[:120, 0],
        y[:120],
        test=(X[120:, 0], y[120:]),
        fits=6,
        n_jobs=1,
        other_families=False,
    )
    assert "column 3" in str(plain.warnings)
    result = probe(X[:120], y[:120], test=(X[120:], y[120:]), fits=6, n_jobs=1)
    for diagnosis in (result.regularized, result.unregularized):
        assert "column " not in str((diagnosis.warnings, diagnosis.hotspots))
        assert diagnosis.decomposition.profiles is None


def test_a_transfer_set_must_hold_the_same_layers(case):
    X, y, _ = case
    other = X[:]
    other.layers = (4, 8, 11)
    with pytest.raises(bv.BiasvarError, match="same layers"):
        probe(X, y, transfer={"other": (other, y)})


def test_a_result_is_saved_and_shown(case, tmp_path):
    result = case[2]
    result.save(tmp_path / "probe.npz")
    loaded = bv.load(tmp_path / "probe.npz")
    assert loaded == result and loaded.model is None
    assert "inverts" in str(loaded)


def test_random_labels_score_at_chance_however_many_layers(undiagnosed, monkeypatch):
    # No choice rests on the probes without a penalty, which would take most of the time.
    monkeypatch.setattr("biasvar.probes.trials.Probes.unregularized", lambda _: [])
    rng, runs = np.random.default_rng(0), 4
    result = [
        undiagnosed(rng.normal(size=(60, 30, 500)), np.arange(60) % 2, groups=range(60))
        for _ in range(runs)
    ]
    error = np.sqrt(2 * 0.25 / (60 * runs))
    assert np.mean([one.accuracy.value for one in result]) == pytest.approx(0.5, abs=2 * error)
    # Reading off the best layer would have fooled us.
    assert np.mean([one.layers["accuracy"].max() for one in result]) > 0.5 + 2 * error
    assert sum("not clearly better than chance" in " ".join(f.warnings) for f in result) >= runs - 1


def test_a_round_s_test_rows_play_no_part_in_its_choice(make_layers):
    X, y = make_layers(rows=60, width=100, gap=2.0)
    with TableStudy("probe", [Learner(LinearProbe())], X, y, {"n_jobs": 1}) as table:
        folds = deal(table)
        test, other, labels = folds.rounds[0].test, X.copy(), folds.labels.copy()
        other[test] *= np.random.default_rng(0).uniform(0, 9, 100)
        labels[:, test] = 1 - labels[:, test]
        before = search(table.engine, table.data, folds)
        after = search(table.engine, replace(table.data, X=other), replace(folds, labels=labels))
    a, b = (
        [result.winners[TRUE][0], *(t for screen in result.screens for t in screen.tuned[TRUE][0])]
        for result in (before, after)
    )
    assert [t.inner_loss for t in a] == pytest.approx([t.inner_loss for t in b], abs=1e-3)
    assert (a[0].layer, a[0].scaling, a[0].kind) == (b[0].layer, b[0].scaling, b[0].kind)


def test_vectors_of_one_prompt_stay_on_one_side(quick):
    rng, groups, honest = np.random.default_rng(0), np.repeat(np.arange(30), 10), []
    for _ in range(4):
        X, y = rng.normal(size=(30, 60))[groups] + 0.35 * rng.normal(size=(300, 60)), groups % 2
        honest.append(quick(X, y, groups=groups).accuracy)
    assert quick(X, y).accuracy.value > 0.95
    error = np.sqrt(2 * 0.25 / (30 * len(honest)))
    assert np.mean([one.value for one in honest]) == pytest.approx(0.5, abs=2 * error)
    assert min(one.margin for one in honest) > 0.1  # 30 groups, not 300 rows
    with TableStudy("probe", [Learner(LinearProbe())], X, y, {"groups": groups}) as table:
        folds = deal(table)
    assert (pd.Series(folds.of_row).groupby(groups).nunique() == 1).all()
    assert all(not np.isin(each.test, folds.rows(each.folds)).any() for each in folds.rounds)
    assert folds.rounds[-1].folds == folds.every == (0, 1, 2, 3, 4)


def test_a_statement_and_its_negation_need_groups(quick):
    rng, pairs = np.random.default_rng(0), np.repeat(np.arange(60), 2)
    X, y = rng.normal(size=(60, 300))[pairs] + 0.5 * rng.normal(size=(120, 300)), [0, 1] * 60
    assert any("far below chance" in text for text in quick(X, y).warnings)
    grouped = quick(X, y, groups=pairs)
    assert grouped.layers["unregularized_accuracy"].item() == pytest.approx(0.5, abs=0.1)
    assert not any("far below chance" in text for text in grouped.warnings)


def test_a_constant_layer_scores_at_chance(undiagnosed, make_layers):
    X, y = make_layers(rows=60, width=80)
    X[:, 0], X[:, 2] = 0, X[0, 2]
    layers = undiagnosed(X, y).layers
    assert layers.notna().all(axis=None)
    columns = ["accuracy", "auroc", "unregularized_accuracy", "control_accuracy"]
    assert (layers.loc[[0, 2], columns].round(9) == 0.5).all(axis=None)


@pytest.mark.parametrize("width", [3, 80])
def test_nothing_but_a_constant_layer_gives_no_nan(width):
    result = probe(np.ones((40, width)), np.arange(40) % 4 == 0, fits=6, n_jobs=1)
    assert (result.accuracy.value, result.auroc.value) == pytest.approx((0.75, 0.5))
    assert result.strengths.notna().all(axis=None) and result.stability.value == 0
    assert not result.direction.any()


def test_more_classes_as_words_and_a_rare_one(lean, make_layers):
    X, y = make_layers(rows=150, width=20, gap=6.0, classes=3)
    names = np.array(["true", "false", "unsure"], object)[y]
    names[0] = "rare"
    result = lean(X, names)
    assert result.accuracy.value > 0.95 and result.direction.shape == (4, 20)
    assert result.model.score(X[:, 1], names) > 0.95
    assert any("'rare' (1)" in text for text in result.warnings)


def test_the_form_and_units_of_the_input_change_nothing(quick, make_layers):
    X, y = make_layers(rows=60, layers=1, width=30)
    X, kept = X[:, 0], X[:, 0].copy()
    plain = quick(X, y)
    np.testing.assert_array_equal(X, kept)
    for same in (pd.DataFrame(X), X.tolist(), X.astype(float) * 1e30 + 1e36, X * np.float32(1e-25)):
        result = quick(same, pd.Series(np.where(y, "a", "b")))
        assert result.accuracy.value == plain.accuracy.value
        assert result.control_accuracy.value == plain.control_accuracy.value
        assert result.model.score(np.asarray(same), np.where(y, "a", "b")) == plain.model.score(
            X, y
        )


def test_cores_change_nothing(make_layers):
    X, y = make_layers(rows=40, layers=2, width=50)
    assert probe(X, y, fits=6, n_jobs=1) == probe(X, y, fits=6, n_jobs=2)


def test_a_test_set_and_time_are_respected(lean, make_layers):
    X, y = make_layers(rows=160, width=30)
    y[120:] = 1 - y[120:]
    for result in (
        lean(X[:120], y[:120], test=(X[120:], y[120:])),
        lean(X, y, time=np.arange(160)),
    ):
        assert result.layer == 1 and result.accuracy.high < 0.3 < 0.9 < result.train_accuracy.value
        assert result.regularized.decomposition.loss.value > 0.5


def test_rows_without_weight_teach_and_count_nothing(lean, make_layers):
    X, y = make_layers(rows=160, width=30, gap=6.0)
    y[60:] = 1 - y[60:]
    result = lean(X, y, sample_weight=np.arange(160) < 60)
    assert result.accuracy.value > 0.9 and result.model.score(X[:60, 1], y[:60]) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"activations": ["a text"] * len(y)}, "call biasvar.probes.activations"),
        (lambda X, y: {"activations": X[:, 0, 0]}, r"shape \(40,\)"),
        (lambda X, y: {"activations": np.where(y[:, None], np.nan, X[:, 0])}, "NaN .* in 20 rows"),
        (lambda X, y: {"activations": np.broadcast_to(0.0, (13_000, 13_000))}, "most is 12,000"),
        (
            lambda X, y: {
                "activations": np.zeros((2_000, 1)),
                "y": np.arange(2_000) // 2,
                "task": "classification",
            },
            "1,000",
        ),
        (lambda X, y: {"y": y[1:]}, "must match"),
        (lambda X, y: {"y": y * 0}, "constant"),
        (lambda X, y: {"groups": y}, "Without the topic '.', y is constant"),
        (lambda X, y: {"groups": np.zeros(40)}, "only 1 groups"),
        (lambda X, y: {"topics": np.arange(40) // 2}, "2 to 10 topics, not 20"),
        (lambda X, y: {"topics": np.arange(40) < 3}, "only 3 separate examples"),
        (lambda X, y: {"topics": np.arange(40) % 2, "groups": np.arange(40) // 2}, "Merge"),
        (lambda X, y: {"topics": np.arange(40) % 2, "time": np.arange(40)}, "only one"),
        (lambda X, y: {"y": X[:, 0]}, "several values in each row"),
        (lambda X, y: {"task": "ranking"}, "Choose 'classification' or"),
        (lambda X, y: {"y": X[:, 0, 0], "task": "classification"}, "looks like an id"),
        (lambda X, y: {"y": X[:, 0, 0], "transfer": {"a": (X, ["no"] * 40)}}, "must be numbers"),
        (lambda X, y: {"activations": TokenActivations(X, [4] * 10), "y": y[:9]}, "10 texts of 40"),
        (lambda X, y: {"activations": [X[:30], X[30:]], "y": [y[:30], y[:9]]}, "Text 1 has 10"),
        (lambda X, y: {"activations": [X[:30], X[30:, :2]]}, "text 1 has 2 layers"),
        (lambda X, y: {"activations": [X[:30], X[30:]]}, "only 2 texts"),
        (lambda X, y: {"activations": [X[:30], X[:0]]}, "text 1 has shape"),
        (lambda X, y: {"transfer": [(X, y)]}, "must name its sets"),
        (lambda X, y: {"transfer": {"a": (X[:, 0], y)}}, "'a' has 1 layers"),
        (lambda X, y: {"transfer": {"a": (X, y + 1)}}, "has the label 2"),
        (lambda X, y: {"loss": "squared", "task": "classification"}, "is for quantities"),
        (lambda X, y: {"fit_params": {"a": 1}}, "no fit_params"),
        (lambda X, y: {"random_state": 1}, "Did you mean seed"),
    ],
)
def test_bad_input_names_its_cause(make_layers, change, message):
    X, y = make_layers(rows=40, width=5)
    with pytest.raises(bv.BiasvarError, match=message):
        probe(**({"activations": X, "y": y} | change(X, y)))
