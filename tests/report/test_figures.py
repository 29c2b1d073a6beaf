from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.report.summary import COLOURS
from biasvar.report.view import view_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def no_figure_is_open():
    pyplot.close("all")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_every_figure_draws_on_the_given_axes_and_leaves_the_figure_alone(result):
    for kind in view_of(result).charts(result):
        ax = Figure((5, 4)).add_subplot()
        options = {"target_loss": 0.3} if kind == "regime" else {}
        assert result.plot(kind, ax=ax, **options) is ax
        assert ax.has_data() and ax.get_xlabel()
        assert tuple(ax.figure.get_size_inches()) == (5, 4)
    assert not pyplot.get_fignums()


def test_the_bar_stacks_the_terms_in_their_colours(saved):
    ax = saved["diagnosis"].plot()
    pyplot.close(ax.figure)
    terms, left = saved["diagnosis"].decomposition, 0
    widths = {"variance": terms.variance.value, "unexplained": terms.bias_plus_noise.value}
    for patch, (name, width) in zip(ax.patches, widths.items(), strict=False):
        assert (patch.get_x(), patch.get_width()) == pytest.approx((left, width))
        assert to_hex(patch.get_facecolor()) == COLOURS[name]
        left += patch.get_width()
    assert left == pytest.approx(terms.loss.value)


def test_a_sweep_draws_its_losses_in_order_of_value(saved, ax):
    table = saved["sweep"].table.assign(value=[5.0, 1.0, 3.0])
    replace(saved["sweep"], values=(5, 1, 3), table=table).plot(ax=ax)
    expected = table.sort_values("value")
    np.testing.assert_allclose(lines(ax)["test loss"], expected[["value", "loss"]])
    np.testing.assert_allclose(lines(ax)["train loss"], expected[["value", "train_loss"]])


def test_the_regimes_change_where_the_losses_cross_the_target(saved, ax):
    curve, sizes = saved["curve"], np.array([10, 100, 1000])
    losses = (4.0, 3.0, 2.0)
    law = replace(curve.law, sizes=tuple(sizes), value=losses, low=losses, high=losses)
    table = curve.table[:3].assign(n_train=sizes, train_loss=[0, 0.5, 1.5], loss=losses)
    curve = replace(curve, table=table, law=law, n_train=1000)
    for target, later in ((1.0, "regime 2 (high bias)"), (2.5, "acceptable")):
        ax.clear()
        curve.plot("regime", ax=ax, target_loss=target)
        starts = {patch.get_label(): patch.get_x() for patch in ax.patches}
        assert list(starts) == ["regime 1 (high variance)", later]
        assert starts[later] == pytest.approx(10**2.5, rel=0.03)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("diagnosis", {"kind": "pie"}, "no figure 'pie'. It has 'terms', 'remedies'"),
        ("diagnosis", {"kind": "profile", "feature": "x"}, "Choose a feature from 'dose'"),
        ("diagnosis", {"colour": "red"}, "no option colour"),
        ("diagnosis", {"ax": []}, "ax is a list"),
        ("curve", {"kind": "regime"}, "target_loss is None"),
    ],
)
def test_a_bad_request_names_what_there_is(saved, name, options, message):
    with pytest.raises(bv.BiasvarError, match=message):
        saved[name].plot(**options)
    assert not pyplot.get_fignums()


X = np.random.default_rng(0).normal(size=(60, 2))
Y, LABELS, QUICK = X @ [1, 2], np.repeat(["a", "b"], 30), {"n_jobs": 1}
APART = X + 99 * (LABELS == "a")[:, None]
TREE = DecisionTreeClassifier()


@pytest.mark.parametrize(
    "study",
    [
        lambda: bv.diagnose(TREE, APART, LABELS, loss="zero_one", target_loss=0, **QUICK),
        lambda: bv.learning_curve(TREE, APART, LABELS, sizes=[1.0], **QUICK),
        lambda: bv.sweep(TREE, "max_depth", [1, 2], APART, LABELS, **QUICK),
        lambda: bv.bagging_curve(TREE, APART, LABELS, members=[1], **QUICK),
        lambda: bv.variance_sources(TREE, APART, LABELS, **QUICK),
        lambda: bv.compare({"one": LinearRegression(), "same": LinearRegression()}, X, Y, **QUICK),
        lambda: bv.sweep(KNeighborsRegressor(), "p", [2], X, 1e12 * Y, **QUICK),
        lambda: bv.decompose(DummyRegressor(), X, 1e-12 * X, loss="absolute", **QUICK),
        lambda: bv.decompose_predictions(X.T, Y, trained_on="same", loss="squared"),
    ],
)
def test_results_at_the_extremes_still_make_a_page(study):
    result = study().anyway()
    assert "<svg" in result.to_html()
    assert not {"nan", "nan%", "unknown", "infinity"} & set(repr(result).split())
