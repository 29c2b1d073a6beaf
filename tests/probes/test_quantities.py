import numpy as np
import pytest
from sklearn.metrics import r2_score

import biasvar as bv
from biasvar.probes import RidgeProbe, probe
from biasvar.probes.examples import task_of
from biasvar.stats.explained import correlation, r_squared
from biasvar.stats.intervals import Sample


def layers(rows, seed=0):
    """The middle layer explains 80% of y."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3, 20))
    return X, 1_000 + 10 * (X[:, 1, :4].sum(axis=1) + rng.normal(size=rows))


def test_it_finds_the_layer_and_states_the_fit_on_new_rows(tmp_path):
    (X, y), (new, new_y) = layers(120), layers(3_000, seed=1)
    transfer = {"new": (new, new_y), "turned": (new, -new_y), "flat": (new, 0 * new_y)}
    result = probe(X, y, transfer=transfer, fits=15, n_jobs=1)
    assert result.layer == 1 and isinstance(result.model, RidgeProbe) and result.accuracy is None
    predicted = new[:, 1] @ result.direction[0] + result.intercept[0]
    assert result.transfer["r2"][0] == pytest.approx(r2_score(new_y, predicted))
    assert result.transfer["squared_loss"][0] == pytest.approx(np.mean((new_y - predicted) ** 2))
    assert result.r2.low < result.transfer["r2"][0] < min(result.r2.high, 0.8)
    assert result.squared_loss.value == pytest.approx((1 - result.r2.value) * y.var())
    assert result.control_r2.low < 0 and abs(result.control_r2.value) < 0.1
    # Least squares on 96 rows and 20 columns of noise loses (1 + 1/96) × 94/74 - 1 of the variance.
    assert result.layers["unregularized_r2"][[0, 2]].mean() == pytest.approx(-0.28, abs=0.2)
    assert result.strengths["degrees_of_freedom"][0] == pytest.approx(21, abs=0.01)
    loss = result.regularized.decomposition.loss
    assert loss.low < result.transfer["squared_loss"][0] < loss.high
    assert list(result.transfer["inverted"]) == [False, True, False]
    result.save(tmp_path / "p.npz")
    assert bv.load(tmp_path / "p.npz") == result and "reads the quantity" in str(result)


def test_the_units_of_y_change_nothing_and_noise_is_no_signal(quick):
    X, y = layers(60)
    assert quick(X, 1e30 * y + 1e39).r2.value == pytest.approx(quick(X, y).r2.value, abs=1e-4)
    blind = quick(X[:, ::2], y)
    assert "No clear signal" in str(blind) and "not clearly better" in blind.warnings[0]


@pytest.mark.parametrize(
    ("y", "task", "options", "is_classes"),
    [
        (np.arange(40) % 5, None, {}, True),
        (np.arange(40) % 5, "regression", {}, False),
        (np.arange(40) % 5, None, {"loss": "squared"}, False),
        (np.arange(40) % 5, None, {"scoring": "r2"}, False),
        (np.arange(40) % 12, None, {}, False),
        (np.arange(80) % 12, None, {}, True),
        (np.arange(80) % 12 + 1990, None, {}, False),
        (np.arange(40) % 12, "classification", {}, True),
        (np.arange(40) % 3 / 2, None, {}, False),
    ],
)
def test_the_task_is_inferred_unless_it_is_said(y, task, options, is_classes):
    assert task_of(y, task, options).classes == is_classes


def test_the_intervals_hold_for_clustered_rows():
    rng, runs, clusters = np.random.default_rng(0), 400, np.arange(240) // 4
    sample, held = Sample(np.ones(240), clusters), []
    for _ in range(runs):
        x, noise = (rng.normal(size=(2, 60))[:, clusters] + rng.normal(size=(2, 240))) / 2**0.5
        fit, r = r_squared(noise**2, x + noise, sample), correlation(x, x + noise, sample)
        held.append([fit.low < 0.5 < fit.high, r.low < 0.5**0.5 < r.high])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / runs))
