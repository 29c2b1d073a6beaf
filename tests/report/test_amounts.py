"""A report knows a loss only by its style."""

import re
from dataclasses import fields, replace

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from rich.cells import cell_len
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar import Estimate
from biasvar.report.amounts import Writer
from biasvar.report.view import view_of
from biasvar.results.base import Result
from biasvar.stats.losses import LOSSES, LossStyle

WITH_A_LOSS = [
    "bagging",
    "comparison",
    "curve",
    "decomposition",
    "diagnosis",
    "probe",
    "sources",
    "sweep",
]


def restyled(value, **changes):
    """With `changes` in every result inside it that holds a loss."""
    if isinstance(value, tuple):
        return tuple(restyled(item, **changes) for item in value)
    if isinstance(value, dict):
        return {key: restyled(item, **changes) for key, item in value.items()}
    if not isinstance(value, Result):
        return value
    inner = {f.name: restyled(getattr(value, f.name), **changes) for f in fields(value)}
    return replace(value, **(inner | changes if "loss_style" in inner else inner))


@pytest.mark.parametrize(
    ("estimate", "loss", "text"),
    [
        (Estimate(6441.2, 5702.4, 7180.1), "squared", "6,441 (5,702 to 7,180)"),
        (Estimate(0.15234, 0.1, 0.2), "brier", "0.152 (0.100 to 0.200)"),
        (Estimate(0.123, 0.1, 0.146), "zero_one", "12.3% (10.0 to 14.6)"),
        (Estimate(2.5e-9, 1e-9, 4e-9), "squared", "2.5e-09 (1e-09 to 4e-09)"),
        (Estimate(400, 400, 400), "squared", "400"),
        (Estimate(1, -1e-9, float("inf")), "squared", "1.00 (0 to infinity)"),
    ],
)
def test_estimates(estimate, loss, text):
    assert Writer(LOSSES[loss].style).measured(estimate) == text


@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_the_name_of_a_loss_changes_nothing(saved, name):
    assert restyled(saved[name], loss_name="zero_one").to_html() == saved[name].to_html()


def test_the_style_decides(saved):
    def said(**style):
        return repr(restyled(saved["decomposition"], loss_style=LossStyle("cost", **style)))

    assert re.search(r"The cost is [\d,.]+ \(", said())
    assert re.search(r"The cost is [\d,.]+% \(", said(is_rate=True))
    for sign in ("RMSE", "bias²"):
        assert sign in said(is_squared=True) and sign not in said()


def test_a_users_loss_goes_by_its_label_even_under_a_built_in_name(tmp_path):
    class Squared(bv.Loss):
        label = "cost in $"

        def __call__(self, predictions, y):
            return ((predictions - y) ** 4).mean(axis=-1)

    X, y = bv.worlds.linear(2).sample(60, 0)
    bv.decompose(Ridge(), X, y, loss=Squared(), n_jobs=1).save(tmp_path / "result")
    result = bv.load(tmp_path / "result")
    assert result.loss_name == "squared"
    assert "The cost in $ is" in repr(result) and not re.search("RMSE|²", result.to_html())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_a_users_label_stays_text(saved, name):
    label, shown = "<b>$x^$\x1b[1m\n" + "long " * 99, r"<b>$x^$\x1b[1m"
    result = restyled(saved[name], loss_style=LossStyle(label))
    lines = repr(result).splitlines()
    assert all(line.isprintable() and cell_len(line) <= 80 for line in lines)
    assert shown in "".join(lines)
    for html in (result._repr_html_(), result.to_html()):
        page = BeautifulSoup(html, "html.parser")
        assert shown in page.get_text() and page.find("b") is None and "\x1b" not in html
    assert name == "probe" or any(shown in svg.get_text() for svg in page("svg"))
    for kind in view_of(result).charts(result).keys() - {"regime"}:
        result.plot(kind, ax=Figure().add_subplot()).figure.draw_without_rendering()  # $x^$ is bad
