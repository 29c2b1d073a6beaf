"""What is said and drawn of rows in time order, and of a shift."""

from dataclasses import replace

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

from biasvar import Estimate

from .conftest import MARKUP
from .test_amounts import restyled
from .test_scores import AUC
from .test_summaries import remedy, said

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def terms(drifting):
    return replace(
        drifting.decomposition,
        loss=Estimate(0.4, 0.3, 0.5),
        variance=Estimate.around(0.05, 0.01),
        bias_plus_noise=Estimate.around(0.35, 0.1),
        bias=Estimate.around(0.32, 0.1),
        familiar_loss=Estimate(0.1, 0.08, 0.12),
        shift=Estimate(0.3, 0.2, 0.38),
        moved=("age", "3"),
    )


def page(result):
    return BeautifulSoup(result.to_html(), "html.parser")


def test_a_drifting_diagnosis(drifting):
    text, whole = said(drifting), page(drifting)
    assert text.startswith("Shift: ") and len(repr(drifting).splitlines()) <= 30
    assert "The target moved, given the inputs" in text and "Old rows hurt" in text
    for phrase in ("Along time", "a longer history", "on rows in time order, oldest first"):
        assert phrase in whole.get_text()
    code = whole("pre")[-1].get_text()
    assert "# horizon: Timedelta('20 days" in code and "horizon=horizon, time=time" in code


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({}, "get 0.100 (0.080 to 0.120), so shift is 75% (50 to 95) of the loss"),
        ({}, " shift 75% 0.300 (0.200 to 0.380)"),
        ({"loss_style": AUC}, "like the training rows get 0.900 (0.880 to 0.920)"),
        ({"shift_cause": "inputs"}, "The inputs moved ('age' and column 3), and like"),
        ({"shift_cause": "both"}, "column 3), and so did the target"),
        ({"shift_cause": "unknown"}, "lie outside the old ones ('age' and column 3)"),
        ({"shift_cause": "unknown", "moved": ()}, "What moved can't be told"),
        ({"shift_cause": "both", "moved": (MARKUP,)}, "('<script>alert(1)"),
        ({"shift": Estimate(0.01, -0.1, 0.1)}, "No shift shows"),
        ({"shift": Estimate(0.2, -0.1, 0.3)}, "A shift is possible, but not clear"),
        ({"shift": Estimate(-0.2, -0.3, -0.1)}, "The tested rows are easier"),
    ],
)
def test_the_shift_in_words(terms, changes, phrase):
    assert phrase in said(replace(terms, **changes))


def test_only_gains_that_were_not_measured_are_forecasts(drifting):
    kinds = ("retrain", "more_history", "more_data", "bagging")
    result = replace(drifting, remedies=tuple(remedy(kind, 0.3, kind) for kind in kinds))
    assert [kind for kind in kinds if f"{kind} (forecast)" in said(result)] == list(kinds[1:3])
    assert "With the rows that you have, bagging, for 30%" in page(result).get_text()


@pytest.mark.parametrize("low", [-0.1, 0.1])
def test_a_curve_gives_both_kinds_of_more(drifting, low):
    columns = {"share": [0.5, 1], "n_train": [200, 400], "loss": [0.3, 0.5], "gain": [0.2, 0]}
    ends = {"loss_low": 0.2, "loss_high": 0.6, "gain_low": [low, 0], "gain_high": [0.3, 0]}
    history, gain = pd.DataFrame(columns | ends), Estimate(-0.1, -0.2, 0)
    curve = replace(drifting.curve, history=history, history_gain=gain)
    hurt = "Old rows hurt: with only the latest 50%, the loss is 40% (20 to 60) lower."
    assert said(curve).startswith(hurt) == (low > 0) == ("Old rows" in said(curve))
    assert "over the same dates" in said(curve) and "latest 50% 200 0.300" in said(curve)
    assert "four times the history, expect 0.600 (0.500 to 0.700)" in said(curve)
    ax = restyled(curve, loss_style=AUC).plot("history", ax=Figure().add_subplot())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert lines["longer history"] == pytest.approx([0.7, 0.5])
    assert lines["denser rows"] == pytest.approx(1 - curve.table["loss"].to_numpy())


@pytest.mark.parametrize("low", [-0.1, 0.2])
@pytest.mark.parametrize("start", [lambda dates: dates, lambda dates: dates - dates[0]])
def test_the_timeline_shades_only_a_clear_shift(terms, low, start):
    table = terms.timeline.assign(start=start(terms.timeline["start"]))
    terms = replace(terms, timeline=table, shift=Estimate(0.3, low, 0.4))
    ax = terms.plot("timeline", ax=Figure().add_subplot())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    for term in ("loss", "variance"):
        assert lines[term] == pytest.approx(table[term].to_numpy())
    assert lines["no shift"][0] == 0.1 and bool(ax.collections) == (low > 0)
