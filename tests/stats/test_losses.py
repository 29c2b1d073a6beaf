import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from biasvar import Estimate
from biasvar.stats.losses import LOSSES
from biasvar.stats.stack import decompose_stack

every_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
quick = settings(max_examples=20, deadline=None, derandomize=True)


def example(loss, rng, fits, rows, outputs):
    """Raw predictions, and targets in the form that losses take."""
    if loss.output == "values":
        return rng.gamma(2, size=(fits, rows, outputs)), rng.poisson(2, (rows, outputs)) * 1.0
    y = np.eye(outputs)[rng.permutation(np.arange(rows) % outputs)]
    raw = rng.dirichlet(np.ones(outputs), (fits, rows))
    return raw.argmax(axis=2)[..., None] if loss.output == "labels" else raw, y


@every_loss
@pytest.mark.parametrize("outputs", [2, 4])
def test_scale_is_scikit_learns(loss, outputs):
    raw, y = example(loss, np.random.default_rng(0), 1, 40, outputs)
    expected = {
        "squared": lambda p: metrics.mean_squared_error(y, p),
        "absolute": lambda p: metrics.mean_absolute_error(y, p),
        "poisson": lambda p: metrics.mean_poisson_deviance(y.ravel(), p.ravel()),
        "log": lambda p: metrics.log_loss(y.argmax(1), p),
        "brier": lambda p: (
            sum(map(metrics.brier_score_loss, y.T, p.T)) / (2 if outputs == 2 else 1)
        ),
        "zero_one": lambda p: metrics.zero_one_loss(y.argmax(1), p[:, 0]),
    }[loss.name](raw[0])
    assert loss(loss.encode(raw, outputs), y).mean() == pytest.approx(expected)


@every_loss
@quick
@given(seed=st.integers(0, 999), fits=st.integers(2, 9), outputs=st.integers(2, 4))
def test_no_prediction_is_closer_to_the_fits_than_the_central_one(loss, seed, fits, outputs):
    rng = np.random.default_rng(seed)
    stack = loss.encode(example(loss, rng, fits, 12, outputs)[0], outputs)
    rivals = loss.encode(example(loss, rng, 20, 12, outputs)[0], outputs)

    def distance(point):
        return loss(stack, loss.decode(point)).mean(axis=0) - loss(point, loss.decode(point))

    # A tied mode is shared between classes, and then stands for any one of them.
    tied = loss.output == "labels" and (loss.central(stack).max(axis=1) < 1)
    for rival in (*rivals, *stack):
        assert (tied | (distance(loss.central(stack)) <= distance(rival) + 1e-9)).all()


@every_loss
@quick
@given(seed=st.integers(0, 999), fits=st.integers(2, 30), outputs=st.integers(2, 4))
def test_parts_add_up(loss, seed, fits, outputs):
    raw, y = example(loss, np.random.default_rng(seed), fits, 12, outputs)
    stack = loss.encode(raw, outputs)
    found = decompose_stack(loss, stack, [(1, y)], None)
    parts = {name: t for name, t in vars(found.terms).items() if isinstance(t, Estimate)}
    terms = {name: term.value for name, term in parts.items()}
    assert terms["loss"] == pytest.approx(loss(stack, y).mean())
    assert terms["variance"] + terms["bias_plus_noise"] == pytest.approx(terms["loss"])
    assert terms["bias_plus_noise"] >= 0
    assert all(term.low <= term.value <= term.high for term in parts.values())


def test_few_fits_give_an_unbiased_variance():
    stack = np.random.default_rng(0).normal(size=(3, 20_000, 1))
    found = decompose_stack(LOSSES["squared"], stack, [(1, np.full((20_000, 1), 2.0))], None)
    # Each row's sample variance has 2 degrees of freedom, and so a standard deviation of 1.
    assert found.terms.variance.value == pytest.approx(1, abs=4 / np.sqrt(20_000))
