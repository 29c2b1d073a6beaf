from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import f1_score, make_scorer

import biasvar as bv

N = 240
STRUCTURES = {
    "plain": {},
    "groups": {"groups": [f"g{i // 4}" for i in range(N)], "sample_weight": np.arange(N) % 3 + 1},
    "time": {"time": pd.date_range("2024-01-01", periods=N, tz="CET"), "gap": pd.Timedelta("36h")},
    "folds": {"cv": 2},
    "metric": {"scoring": "accuracy", "seed": 3},
}


def trained(own, plan, **settings):
    return [own.train(run.train, run.seed, **settings)(run.predict) for run in plan.runs]


def numbers(result):
    plain = result.to_dict()
    terms = ("loss", "variance", "bias_plus_noise", "train_loss", "rows", "fits")
    return [*map(plain["decomposition"].get, terms), plain["curve"]["table"], plain["curve"]["law"]]


@pytest.mark.parametrize("structure", [*STRUCTURES, "test"])
def test_six_planned_runs_give_the_numbers_of_six_fits(loop, structure, tmp_path):
    own = loop(N)
    common = STRUCTURES.get(structure, {"test": (None, own.labels[N : N + 90])})
    bv.plan(own.y, **common).save(tmp_path / "plan.npz")
    plan = bv.load(tmp_path / "plan.npz")
    here = bv.diagnose(bv.Recipe(own.train), None, own.y, budget=6, progress=False, **common)
    assert sorted(seed for _, seed in own.calls) == sorted(run.seed for run in plan.runs)
    assert numbers(result := plan.diagnose(trained(own, plan))) == numbers(here)
    assert result.fits == 6 and "plan.diagnose(predictions" in result.to_html()


@settings(max_examples=8, derandomize=True, deadline=None)
@given(runs=st.integers(6, 50), n=st.integers(30, 90))
def test_a_plan_has_as_many_runs_as_were_asked_for(runs, n):
    y = np.random.default_rng(n).normal(size=n)
    plan = bv.plan(y, runs=runs)
    assert len({run.seed for run in plan.runs}) == len(plan.runs) == runs
    means = [np.full(len(run.predict), y[run.train].mean()) for run in plan.runs]
    loss = plan.diagnose(means).decomposition.loss
    assert loss.low < y.var() < loss.high


def test_a_variant_is_measured_on_the_runs_that_it_has(loop):
    own = loop(600)
    plan = bv.plan(own.y)
    short = trained(own, plan, epochs=2, lr=0.02)
    assert 'The likeliest one to try is "Train for' in " ".join(repr(plan.diagnose(short)).split())
    longer = trained(own, plan, epochs=12, lr=0.02)
    result = plan.diagnose(short, {"longer": {1: longer[1]}, "the same": short[:2]})
    [best] = [one for one in result.remedies if one.kind == "given"]
    before, after = (own.brier(bv.Recipe(own.train, epochs=e, lr=0.02)) for e in (2, 12))
    assert best.share.low < 1 - after / before < best.share.high and best.model is None
    assert (best.description, result.regime, result.fits) == ("longer", "high_bias", 9)
    with pytest.raises(bv.BiasvarError, match="none of the large runs"):
        plan.diagnose(short, {"longer": {4: longer[4]}})


@pytest.mark.parametrize("missing", [[0], [4], [1, 2, 5], [3, 4, 5]])
def test_missing_runs_widen_the_intervals(loop, missing):
    own = loop(600)
    plan = bv.plan(own.y)
    whole = trained(own, plan)
    some = [None if i in missing else one for i, one in enumerate(whole)]
    a, b = (plan.diagnose(one).decomposition for one in (whole, some))
    assert b.loss.margin + b.variance.margin > a.loss.margin + a.variance.margin
    assert b.noise.high >= a.noise.value and ("not measured" in b.warnings[-1]) == (3 in missing)
    assert b.fits == 6 - len(missing) and f"{len(missing)} of 6 fits are missing" in b.warnings[0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda p, _: [p[1], p[0], *p[2:]], "those of run 1"),
        (lambda p, _: [*p[:5], p[0]], "those of run 0"),
        (
            lambda p, runs: [one[r.predict.argsort()] for one, r in zip(p, runs, strict=True)],
            "sorted",
        ),
        (lambda p, _: [p[0][:-1], *p[1:]], r"Run 0 .* shape \(239, 4\)"),
        (lambda p, _: [p[0], p[1].T, *p[2:]], "Run 1"),
        (lambda p, _: [p[0], p[1][:, :3], *p[2:]], "3 columns"),
        (lambda p, _: p[:5], "5 entries"),
        (lambda p, _: {6: p[0]}, "runs are 0 to 5"),
        (lambda p, _: [None] * 3 + p[3:], "Too few"),
    ],
)
def test_wrong_predictions_are_refused(loop, spoil, cause):
    own = loop(N)
    by_class = np.argsort(own.y, kind="stable")  # then all runs have nearly the same targets
    own.images[:N], own.labels[:N] = own.images[by_class], own.labels[by_class]
    plan = bv.plan(own.y)
    with pytest.raises(bv.BiasvarError, match=cause):
        plan.diagnose(spoil(trained(own, plan), plan.runs))


def test_columns_go_by_their_names_and_the_other_class_is_refused(loop):
    own = loop(N, classes=2)
    plan = bv.plan(np.array(["cat", "dog"])[own.y])
    chances = [softmax(one, axis=1) for one in trained(own, plan)]
    frames = [
        pd.DataFrame({".pred_Dog": p[:, 1], "id": "x", ".pred_Cat": p[:, 0]}) for p in chances
    ]
    numbered = [
        np.column_stack([r.predict, p[:, 1]]) for r, p in zip(plan.runs, chances, strict=True)
    ]
    usual = plan.diagnose(chances).decomposition.loss.value
    for given_as in (frames, numbered):
        assert plan.diagnose(given_as).decomposition.loss.value == pytest.approx(usual)
    with pytest.raises(bv.BiasvarError, match="other class"):
        plan.diagnose([one[:, 0] for one in chances])


def test_a_scorer_that_no_file_holds_is_asked_for_again(loop, tmp_path):
    own, scorer = loop(N), make_scorer(f1_score, average="macro")
    (plan := bv.plan(own.y, scoring=scorer)).save(tmp_path / "plan.npz")
    predictions, again = trained(own, plan), bv.load(tmp_path / "plan.npz")
    with pytest.raises(bv.BiasvarError, match="scoring="):
        again.diagnose(predictions)
    assert numbers(again.diagnose(predictions, scoring=scorer)) == numbers(
        plan.diagnose(predictions)
    )


SAVES = {
    "predictions.npy": lambda file, p, _: np.save(file, p),
    "predictions.txt": lambda file, p, _: np.savetxt(file, p),
    "predictions.csv": lambda file, p, _: pd.DataFrame(p).to_csv(file),
    "Predictions.CSV": lambda file, p, _: pd.DataFrame(p).to_csv(
        file, sep=";", decimal=",", index=False
    ),
    "predictions.tsv": lambda file, p, rows: (
        pd.DataFrame(p)
        .iloc[:, ::-1]
        .assign(row=rows)
        .sort_values("row")
        .to_csv(file, sep="\t", index=False)
    ),
    "predictions.parquet": lambda file, p, _: pd.DataFrame(p).rename(columns=str).to_parquet(file),
}


def test_a_folder_gives_the_same_however_its_files_were_saved(loop, tmp_path):
    own = loop(N)
    plan = bv.plan(own.y)
    plan.write(tmp_path)
    for i, (name, save) in enumerate(SAVES.items()):
        train, rows, seed = (
            np.loadtxt(tmp_path / f"run-{i}" / f"{one}.txt", int)
            for one in ("train", "predict", "seed")
        )
        save(tmp_path / f"run-{i}" / name, softmax(own.train(train, int(seed))(rows), axis=1), rows)
    a, b = (plan.diagnose(one).decomposition for one in (tmp_path, trained(own, plan)))
    assert [a.loss.value, a.variance.value] == pytest.approx([b.loss.value, b.variance.value])
    with pytest.raises(bv.BiasvarError, match="in use"):
        plan.write(tmp_path)
    with pytest.raises(bv.BiasvarError, match="another plan"):
        bv.plan(own.y, seed=1).diagnose(tmp_path)


def test_decompose_predictions_does_not_pool_sizes():
    rng = np.random.default_rng(0)
    y, pool = rng.normal(size=50), rng.normal(size=4_000)
    sets = [np.arange(size) + start for size in (10, 400) for start in range(50, 2_000, 400)]
    means = np.array([np.full(50, pool[rows].mean()) for rows in sets])
    mixed = bv.decompose_predictions(means, y, trained_on=sets, loss="squared")
    large = bv.decompose_predictions(means[5:], y, trained_on=sets[5:], loss="squared")
    assert (mixed.variance, mixed.n_train, mixed.fits) == (large.variance, 400, 5)
    assert "5 of the 10 fits were left out" in mixed.warnings[0]
    with pytest.raises(bv.BiasvarError, match=r"biasvar\.plan"):
        bv.decompose_predictions(means[4:6], y, trained_on=sets[4:6], loss="squared")


@pytest.mark.parametrize("file", sorted(Path(__file__).parents[1].glob("results/saved/*/plan.npz")))
def test_a_saved_plan_can_still_be_diagnosed(file):
    """Its runs are planned again from its targets, so a change to the plans must keep these."""
    plan = bv.load(file)
    y = plan.inputs["y"]
    assert plan.diagnose([y[run.predict] / 2 for run in plan.runs]).fits == 6
