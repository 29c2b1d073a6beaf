import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from biasvar import World
from biasvar.errors import BiasvarError
from biasvar.stats.losses import LOSSES
from biasvar.stats.objectives import Pinball, Tweedie
from biasvar.stats.stack import decompose_stack

DEVIANCES = [Tweedie(1.1), Tweedie(1.5), Tweedie(2), Tweedie(3)]
every_deviance = pytest.mark.parametrize("loss", DEVIANCES, ids=repr)
every_loss = pytest.mark.parametrize("loss", [Pinball(0.2), Pinball(0.9), *DEVIANCES], ids=repr)
RNG = np.random.default_rng(0)
RAW, Y = RNG.gamma(4, size=(6, 40, 2)), RNG.gamma(2, size=(40, 2))
X = np.linspace(1, 9, 5)[:, None]


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_pinball_is_scikit_learns(quantile):
    expected = mean_pinball_loss(Y, RAW[0], alpha=quantile)
    assert Pinball(quantile)(RAW, Y)[0].mean() == pytest.approx(expected)


@every_deviance
def test_tweedie_is_scikit_learns(loss):
    y = np.maximum(Y - 1, 0) if loss.least_target == 0 else Y
    expected = mean_tweedie_deviance(y.ravel(), RAW[0].ravel(), power=loss.exponent)
    assert loss(loss.encode(RAW, None), y)[0].mean() == pytest.approx(expected)
    assert loss.decode(loss.encode(RAW, None)) == pytest.approx(RAW)


@every_deviance
def test_the_variance_is_the_distance_to_the_centre_whatever_the_target(loss):
    stack = loss.encode(RAW, None)
    centre = loss.central(stack)
    spread = loss(stack, loss.decode(centre)).mean(axis=0)
    assert loss(stack, Y).mean(axis=0) == pytest.approx(loss(centre, Y) + spread)
    for step in (0.99, 1.01):
        assert (loss(stack, loss.decode(centre) * step).mean(axis=0) > spread).all()


def test_the_centre_under_gamma_is_the_harmonic_mean():
    loss = Tweedie(2)
    assert loss.decode(loss.central(loss.encode(RAW, None))) == pytest.approx(stats.hmean(RAW))


@every_loss
def test_parts_add_up(loss):
    stack = loss.encode(RAW, None)
    terms = decompose_stack(loss, stack, [(1, Y)], None).terms
    assert terms.loss.value == pytest.approx(loss(stack, Y).mean())
    assert terms.variance.value + terms.bias_plus_noise.value == pytest.approx(terms.loss.value)
    assert terms.variance.value > 0


@every_loss
def test_no_constant_beats_the_best_one(loss):
    y, weights = Y[:, :1], Y[:, 1]
    rivals = loss.encode(np.r_[y[:, 0], np.linspace(0.1, 8, 200)][:, None, None], None)
    least = loss(loss.best_constant(y, weights), y) @ weights
    assert least <= (loss(rivals, y) @ weights).min() + 1e-9


@pytest.mark.parametrize("quantile", [0.05, 0.3, 0.9])
def test_the_noise_of_a_gaussian_world_is_its_density_at_the_quantile(quantile):
    loss, world = Pinball(quantile), World(lambda X: X[:, 0], X, 2.0)
    outcomes = world.outcomes(X, quadratic=False)
    noise = loss.expected(loss.best(X, outcomes), outcomes)
    assert noise == pytest.approx(2 * stats.norm.pdf(stats.norm.ppf(quantile)), rel=0.005)


def test_the_best_predictions_for_counts():
    outcomes = World(lambda X: X[:, 0], X, "counts").outcomes(X, quadratic=False)
    assert (Pinball(0.9).best(X, outcomes) == stats.poisson.ppf(0.9, X)).all()
    loss = Tweedie(1.5)
    least = loss.expected(loss.best(X, outcomes), outcomes)
    for step in (0.99, 1.01):
        assert (loss.expected(loss.encode(X * step, None), outcomes) > least).all()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.8])
def test_two_measurements_bound_the_noise_from_below(quantile):
    loss = Pinball(quantile)
    floor = loss.noise_floor(Y[:, :1], Y[:, 1:])
    both = [loss(RAW[..., :1], y[:, None]) for y in Y.T]
    assert (floor > 0).all()
    assert (floor <= np.mean(both, axis=0) + 1e-12).all()


@every_deviance
def test_a_prediction_of_zero_or_less_is_clipped(loss):
    predictions, y = loss.encode(np.array([[-1.0], [0], [1e-9], [2]]), None), np.ones((4, 1))
    assert np.isfinite(loss(predictions, y)).all()
    assert loss.clipped(predictions, y).tolist() == [True, True, False, False]
    assert not loss.clipped(predictions, 0 * y).any()


@every_deviance
@pytest.mark.parametrize("unit", [1e-3, 1, 1e9])
def test_rounding_parts_perfect_predictions_from_good_ones(loss, unit):
    y = Y * unit
    perfect, good = (abs(loss(loss.encode(y * by, None), y)).mean() for by in (1 + 1e-12, 1.001))
    assert perfect <= loss.rounding(y) < good


@every_loss
def test_it_is_a_value(loss):
    assert eval(repr(loss)) == pickle.loads(pickle.dumps(loss)) == loss
    assert len({loss, eval(repr(loss)), Pinball(0.3), LOSSES["squared"]}) == 3


def test_names():
    assert [(x.name, x.style.label) for x in (Pinball(0.9), Tweedie(2), Tweedie(1.5))] == [
        ("pinball", "pinball loss at 0.9"),
        ("gamma", "gamma deviance"),
        ("tweedie", "Tweedie deviance (power 1.5)"),
    ]
    assert repr(Pinball(np.float64(0.9))) == "Pinball(0.9)"


@pytest.mark.parametrize("kind", [Pinball, Tweedie])
@pytest.mark.parametrize("bad", [0, 1, -1, np.nan, np.inf, "0.9", None])
def test_a_bad_parameter_is_refused(kind, bad):
    with pytest.raises(BiasvarError, match="Give a number"):
        kind(bad)
