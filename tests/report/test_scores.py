"""Under a scorer people read the score, and with a rare class they are told of it."""

import re
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from rich.cells import cell_len

from biasvar import Estimate
from biasvar.report.amounts import Writer
from biasvar.report.criterion import is_of_labels
from biasvar.report.view import view_of
from biasvar.stats.losses import LOSSES, LossStyle

from .test_amounts import WITH_A_LOSS, restyled
from .test_summaries import remedy, said

AUC = LossStyle("1 - AUC", score_label="AUC", perfect=1)
F1 = LossStyle("1 - F1", has_net_variance=True, score_label="F1", perfect=1)
MAPE = LossStyle("MAPE", score_label="MAPE", is_error=True)
ACCURACY = replace(LOSSES["zero_one"].style, score_label="accuracy", perfect=1)
PROFIT = LossStyle("shortfall in profit", score_label="profit", perfect=0.1)
SPEND = LossStyle("shortfall in spend", score_label="spend", perfect=-0.5, is_error=True)


def change(description, gain, kind="regularize", **fields):
    return replace(remedy(description, gain / 0.2, kind), gain=Estimate.around(gain, 0), **fields)


@pytest.fixture
def judged(saved):
    """A diagnosis of classes with a loss of 0.2, in any style."""

    def judged(style, terms=(), **fields):
        run = replace(saved["diagnosis"].run, classes=("no", "yes"))
        old = saved["diagnosis"].decomposition
        numbers = {
            "loss": Estimate(0.2, 0.17, 0.25),
            "train_loss": Estimate.around(0.1, 0),
            "baseline": Estimate.around(0.5, 0),
            "variance": Estimate.around(0.03, 0.01),
            "spread": Estimate.around(0.03, 0.01),
            "bias_plus_noise": Estimate.around(0.17, 0.02),
            "bias": Estimate.around(0.07, 0.02),
            "noise": Estimate(0.1, 0, 0.12),
            "error_rate": 0.3,
            "rows": old.rows.assign(target=["yes"] * 3 + ["no"] * (len(old.rows) - 3)),
        }
        usual = {
            "run": run,
            "decomposition": replace(old, run=run, **numbers | dict(terms)),
            "regime": "high_bias",
            "target_loss": None,
            "threshold_regime": None,
            "remedies": (change("Prune", 0.08), change("Collect", 0.02, "more_data")),
            "tried": (),
        }
        return restyled(replace(saved["diagnosis"], **usual | fields), loss_style=style)

    return judged


@pytest.mark.parametrize(
    ("style", "text", "target"),
    [
        (AUC, "AUC is 0.800 (0.750 to 0.830)", "0.8"),
        (MAPE, "MAPE is 0.200 (0.170 to 0.250)", "0.2"),
        (ACCURACY, "accuracy is 80.0% (75.0 to 83.0)", "80%"),
        (PROFIT, "profit is -0.100 (-0.150 to -0.070)", "-0.1"),
        (SPEND, "spend is 0.700 (0.670 to 0.750)", "0.7"),
    ],
)
def test_a_loss_is_written_as_its_score(style, text, target):
    assert Writer(style).phrase(Estimate(0.2, 0.17, 0.25)) == text
    assert Writer(style).target(0.2) == target


def test_a_diagnosis_is_in_scores(judged):
    wider = {"score": Estimate(0.8, 0.7, 0.9)}
    result = judged(AUC, wider, target_loss=0.15, threshold_regime="high_variance")
    for phrase in (
        "The AUC is 0.800 (0.700 to 0.900); an ensemble of refits on fresh data would reach "
        "0.830; four times the rows, 0.820. On training rows it is 0.900. The best constant gets "
        "0.500.",
        "1. Prune 0.880 40% (33 to 47)",
        "Your target AUC of 0.85",
        "(remedy 1) should meet it, at about 0.880",
    ):
        assert phrase in said(result)
    assert said(result).count("1 - AUC") == 1 and "error rate" not in said(result)
    page = BeautifulSoup(result.to_html(), "html.parser").get_text()
    assert "Prune, which raises the AUC to 0.880" in page and "Blame is" in page
    assert "Your target AUC of 0.7 is met." in said(
        judged(AUC, regime="acceptable", target_loss=0.3)
    )


def test_the_curve_draws_the_score(saved):
    curve = restyled(saved["curve"], loss_style=AUC)
    ax = curve.plot("regime", target_score=0.4, ax=Figure().add_subplot())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert lines["test"] == pytest.approx(1 - curve.table["loss"].to_numpy())
    assert lines["target 0.4"][0] == pytest.approx(0.4)
    assert ax.get_ylabel() == "AUC" and ax.get_ylim()[0] < min(lines["test"]) < 1 < ax.get_ylim()[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_every_result_names_its_score_and_reason_as_text(saved, name):
    label, shown = "<b>$x^$\x1b[1m\n" + "long " * 99, r"<b>$x^$\x1b[1m"
    style = LossStyle(f"1 - {label}", score_label=label, perfect=1, reason=f"it has {label}")
    result = restyled(saved[name], loss_style=style)
    assert all(line.isprintable() and cell_len(line) <= 80 for line in repr(result).splitlines())
    assert f"Measured by the {shown}" in said(result) and f"it has {shown}" in said(result)
    assert "Choose another with scoring=." in said(result)
    assert "<b>" not in result._repr_html_()
    for kind in view_of(result).charts(result).keys() - {"regime"}:
        ax = Figure().add_subplot()
        assert not re.search(r"\x1b|[Tt]he 1 - ", view_of(result).charts(result)[kind].draw(ax))
        ax.figure.draw_without_rendering()  # $x^$ is bad
    plain = repr(restyled(saved[name], loss_style=AUC))
    assert len(plain.splitlines()) <= 30 and not re.search(r"[Tt]he 1 - |lowest", plain)


@pytest.mark.parametrize(
    ("style", "kind", "gain", "headline", "is_off"),
    [
        (F1, "threshold", 0.06, "the predictions are off for this metric", True),
        (F1, "class_weights", 0.06, "the predictions are off for this metric", True),
        (F1, "add_features", 0.06, "the model makes the same mistakes", False),
        (AUC, "class_weights", 0.06, "the model misses a pattern", False),
        (MAPE, "calibrate", 0.02, "the model misses a pattern", True),
        (LOSSES["log"].style, "calibrate", 0.06, "the predictions are off for this loss", True),
    ],
)
def test_a_threshold_is_no_missed_pattern(judged, style, kind, gain, headline, is_off):
    remedies = (change("Switch", 0.1, same_family=False), change("Adjust", gain, kind))
    text = said(judged(style, remedies=remedies))
    assert text.startswith(f"High bias: {headline}") and ("off for this" in text) == is_off


@pytest.mark.parametrize(("low", "is_found"), [(0.2, True), (0.01, False)])
def test_a_rare_class_without_signal_asks_what_counts(judged, low, is_found):
    rare = {"rare_class": "yes", "average_precision": Estimate(0.3, low, 0.4)}
    text = said(judged(LOSSES["zero_one"].style, rare, regime="no_signal", remedies=()))
    assert f"'yes' is 5% of the rows, and its average precision is 0.30 ({low:.2f} to" in text
    assert "scoring='average_precision'" in text and "line up" not in text
    assert ("does find the rare class" in text) == is_found != ("No signal" in text)


def test_a_change_that_loses_the_rare_class_is_told_apart(judged):
    rare = {"rare_class": "<i>\x1b", "average_precision": Estimate(0.3, 0.2, 0.4)}
    lost = {"loses_rare_class": True, "average_precision_gain": Estimate.around(-0.12, 0.05)}
    tried = (change("Prune", 0.08, **lost), change("Add splines", 0.0))
    result = judged(LOSSES["brier"].style, rare, remedies=(), tried=tried, target_loss=0.15)
    text = said(result)
    assert "less well: prune (loss by 40%, average precision by 0.12)." in text
    assert "No clear gain: add splines." in text and "but it loses the rare class" in text
    assert r"Class '<i>\x1b'" in text and "say so with scoring=." in text
    caption = view_of(result).charts(result)["remedies"].draw(Figure().add_subplot())
    assert "Orange" in caption and "None of the 1 other change" in caption


def test_a_name_with_an_owner_takes_the_article(judged):
    text = said(judged(LossStyle("1 - Cohen's kappa", score_label="Cohen's kappa", perfect=1)))
    assert "The kappa is 0.800" in text and "the loss is 1 - Cohen's kappa" in text


@pytest.mark.parametrize(("label", "merges"), [("macro F1", True), ("weighted F1", False)])
def test_small_classes_under_a_macro_metric_could_be_merged(judged, saved, label, merges):
    rows = saved["diagnosis"].decomposition.rows
    rows = rows.assign(target=["a"] * 3 + ["b", "c"] * 28 + ["c"])
    text = said(judged(replace(F1, score_label=label), {"rows": rows}, regime="unclear"))
    assert ("merge the classes of under 10" in text) == merges


def test_several_labels_a_row_are_labels_and_an_absolute_error_is_not(saved):
    absolute = replace(LOSSES["absolute"].style, score_label="mean absolute error", is_error=True)
    terms = replace(saved["decomposition"], run=replace(saved["decomposition"].run, classes=None))
    assert is_of_labels(replace(terms, loss_style=F1))
    assert not is_of_labels(replace(terms, loss_style=absolute))


def test_the_code_that_repeats_a_run_with_a_scorer_is_python(saved):
    typed = {"scoring": "make_scorer(<lambda>, pos_label=not fine)"}
    result = replace(saved["sources"], run=replace(saved["sources"].run, options=typed))
    code = BeautifulSoup(result.to_html(), "html.parser")("pre")[-1].get_text()
    assert "# scoring: make_scorer(<lambda>" in code and compile(code, "page", "exec")
