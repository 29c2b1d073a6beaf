"""No sentence, caption or figure contradicts another, over results of many kinds."""

import re
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.report.findings import findings
from biasvar.report.telling import summarize
from biasvar.report.view import view_of

MODELS = [
    *(LinearRegression(), DecisionTreeRegressor(), DecisionTreeRegressor(max_depth=1)),
    *(KNeighborsRegressor(1), LogisticRegression(), DecisionTreeClassifier()),
]


def diagnosed(seed):
    rng, model = np.random.default_rng(seed), MODELS[seed % len(MODELS)]
    n = int(rng.choice([40, 120]))
    X, common = rng.normal(size=(n, 3)), {"other_families": seed % 5 == 0, "fits": 15}
    y = X[:, 0] * rng.choice([0, 1, 2]) + X[:, 1] ** 2 * rng.choice([0, 1]) + rng.normal(size=n)
    if seed % 4 == 1:
        y, common["time"] = y + np.linspace(0, 6, n) ** 2 / 5, np.arange(n)
    if hasattr(model, "predict_proba"):
        y = np.where(rng.random(n) < 0.2, rng.random(n) < 0.5, y > np.median(y))
        common["scoring"] = [None, "roc_auc", "accuracy"][seed // 6 % 3]
    return bv.diagnose(model, X, y, seed=seed, n_jobs=1, **common)


@pytest.fixture(scope="module", params=range(30))
def result(request):
    return diagnosed(request.param)


def fitted(result):
    return [one for one in result.remedies if one.model is not None]


def said(result):
    return " ".join(repr(result).split())


def test_the_bar_the_verdict_and_the_gains_agree(result):
    whole, text, terms = findings(result), said(result), result.decomposition
    parts, loss = {name: one.value for name, one in whole.terms.items()}, terms.loss.value
    assert sum(parts.values()) == pytest.approx(loss)
    assert not re.search(r"at least|no model can remove|noise floor|`", text)
    assert "noise, or bias that nothing we tried removes" in text and "best constant" in text
    assert ("shift" in parts) == bool(terms.shift and terms.shift.low > 0)
    bias, variance, shift = (parts.get(name, 0) for name in ("removable", "variance", "shift"))
    if result.regime == "high_variance":
        assert variance >= bias
    if result.regime == "high_bias":
        assert bias >= variance or "Part of that is shift" in text or "unfinished" in text
    if result.regime == "shift":
        assert shift >= max(bias, variance) * 0.999
    for remedy in result.remedies:
        if remedy.gain.value > loss - parts["unexplained"] + 0.011 * loss:
            assert remedy.model is None and "so it is not all noise" in text
    assert not ("Stop here" in text and fitted(result))

    assert ("likely, but not clear" in text) == any(r.share.low <= 0 for r in result.remedies)

    shown = [f"{part.percent} {part.name}" for part in summarize(result).parts]
    caption = view_of(result).charts(result)["terms"].draw(Figure().add_subplot())
    assert all(one in caption for one in shown)
    notebook = " ".join(BeautifulSoup(result._repr_html_(), "html.parser").get_text().split())
    assert summarize(result).verdict in notebook and summarize(result).verdict in text
    assert all(f"{i}. " in text for i in range(1, len(result.remedies) + 1))


@settings(max_examples=4, derandomize=True, deadline=None)
@given(times=st.floats(0.05, 1.5))
def test_the_headline_answers_the_target(result, times):
    loss = result.decomposition.loss.value
    target = float(f"{times * loss:.3g}")
    regime = "acceptable" if loss <= target else result.regime
    asked = replace(result, target_loss=target, regime=regime)
    verdict = summarize(asked).verdict
    assert ("not met" not in verdict) == asked.meets_target == (loss <= target)
    is_reached = any(loss - one.gain.value <= target for one in fitted(result))
    assert ("meet it, at about" in verdict) == (is_reached and loss > target)
    is_possible = any(loss * (1 - one.share.high) <= target for one in fitted(result)[:1])
    assert not (is_possible and "Nothing that" in verdict)


def test_metrics_are_flat_finite_numbers(result):
    metrics = result.metrics()
    assert metrics["loss"] == result.decomposition.loss.value
    assert metrics["variance_high"] == result.decomposition.variance.high
    assert metrics["best_gain"] == next((r.share.value for r in fitted(result)), 0)


def test_the_worst_rows_agree_with_themselves(result):
    worst = result.worst_rows()
    if "miss" in worst:
        np.testing.assert_allclose(worst["miss"], worst["prediction"] - worst["target"])
        assert worst["miss"].abs().is_monotonic_decreasing
    else:
        known = worst.dropna()
        is_right = known["prediction"] == known["target"]
        expected = np.where(is_right, known["probability"], 1 - known["probability"])
        np.testing.assert_allclose(known["target_probability"], expected, atol=1e-9)
        assert len(known) and (known["probability"] >= 0.5).all()
