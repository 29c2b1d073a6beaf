"""A loss of the user's own, against scikit-learn and brute force."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar import worlds


class Gamma(bv.Loss):
    label = "gamma deviance"

    def encode(self, raw, classes):
        return 1 / raw

    def decode(self, predictions):
        return 1 / predictions

    def __call__(self, predictions, y):
        ratio = y * predictions
        return 2 * (ratio - np.log(ratio) - 1).mean(axis=-1)


class Pinball(bv.Loss):
    def __init__(self, level):
        self.level = level

    def __call__(self, predictions, y):
        errors = y - predictions
        return np.maximum(self.level * errors, (self.level - 1) * errors).mean(axis=-1)


class MyBrier(bv.Loss):
    output, most = "probabilities", 1

    def __call__(self, predictions, y):
        return (predictions[..., 1] - y[..., 1]) ** 2


def claims(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, rng.gamma(3, np.exp(0.5 * X[:, 0]) / 3)


def test_gamma_deviance_splits_around_the_harmonic_mean():
    X, y = claims(500, 0)
    stack = np.array([KNeighborsRegressor(3).fit(*claims(100, s)).predict(X) for s in range(1, 21)])
    result = bv.decompose_predictions(stack, y, trained_on="independent", loss=Gamma())
    harmonic = 1 / (1 / stack).mean(axis=0)
    assert result.rows["prediction"].to_numpy() == pytest.approx(harmonic)
    assert result.loss.value == pytest.approx(
        np.mean([metrics.mean_gamma_deviance(y, p) for p in stack])
    )
    # Only around that mean is the variance the fits' own deviance from it, whatever y is.
    apart = np.mean([metrics.mean_gamma_deviance(harmonic, p) for p in stack])
    assert result.variance.value == pytest.approx(apart * 20 / 19)


@pytest.mark.parametrize("loss", [Gamma(), Pinball(0.8)], ids=repr)
def test_one_table_gives_what_brute_force_does(loss):
    model, (X, y) = KNeighborsRegressor(4), claims(4_000, 0)
    stack = [model.fit(*claims(400, seed)).predict(X) for seed in range(1, 41)]
    truth = bv.decompose_predictions(stack, y, trained_on="independent", loss=loss)
    results = [bv.decompose(model, *claims(400, 50 + s), loss=loss, seed=s) for s in range(8)]
    for name in ("variance", "bias_plus_noise"):
        values, true = np.array([getattr(r, name).value for r in results]), getattr(truth, name)
        assert abs(values.mean() - true.value) < 3 * np.hypot(
            values.std(ddof=1) / 8**0.5, true.margin / 2
        )


def test_a_copy_of_a_built_in_loss_gives_its_numbers():
    X, y = worlds.logistic().sample(200, 0)
    own, built_in = (
        bv.decompose(LogisticRegression(), X, y, loss=one) for one in (MyBrier(), "brier")
    )
    for name in ("loss", "variance", "train_loss"):
        assert vars(getattr(own, name)) == pytest.approx(vars(getattr(built_in, name)))


def test_every_study_takes_it_and_its_result_opens_without_it(tmp_path):
    tree, (X, y), common = DecisionTreeRegressor(), claims(120, 0), {"loss": Gamma(), "fits": 30}
    for result in (
        bv.diagnose(tree, X, y, **common),
        bv.learning_curve(tree, X, y, **common),
        bv.sweep(tree, "max_depth", [1, 5], X, y, **common),
        bv.bagging_curve(tree, X, y, members=(1, 2), **common),
        bv.variance_sources(tree, X, y, **common),
    ):
        result.save(tmp_path / "result")
        assert "gamma deviance" in " ".join(str(bv.load(tmp_path / "result")).split())
        assert result.run.options["loss"] == "Gamma()"


def test_a_world_states_no_noise_where_its_mean_is_not_the_best_prediction():
    world, model = worlds.linear(3), LinearRegression()
    median, upper = (bv.simulate(model, world, loss=Pinball(q), fits=5) for q in (0.5, 0.9))
    assert median.noise.value == pytest.approx(np.sqrt(2 / np.pi) / 2, rel=1e-3)
    assert (upper.noise, upper.noise_kind) == (None, "unknown")
    assert "noise is unknown" in upper.notes[0]


def test_a_world_with_targets_outside_its_range_is_refused():
    world = bv.World(lambda X: np.full(len(X), 12), np.arange(30.0), "counts")
    with pytest.raises(bv.BiasvarError, match="a count of 0"):
        bv.simulate(LinearRegression(), world, loss=Gamma(), fits=3)


def test_absolute_noise_of_counts_is_around_their_median():
    world = bv.World(lambda X: np.full(len(X), 0.5), np.arange(30.0), "counts")
    result = bv.simulate(LinearRegression(), world, loss="absolute", fits=3)
    assert result.noise.value == pytest.approx(0.5)  # the median is 0, so this is the mean count


class Total(bv.Loss):
    def __call__(self, predictions, y):
        return np.mean((predictions - y) ** 2)


class Signed(bv.Loss):
    def __call__(self, predictions, y):
        return (predictions - y)[..., 0]


class Misses(bv.Loss):
    def __call__(self, predictions, y):
        return (abs(predictions - y) > 0.3).mean(axis=-1)


class Costs(MyBrier):
    output = "labels"


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (Total(), "one loss for each row"),
        (Signed(), "from 0 to"),
        (Misses(), "convex"),
        (Costs(), "labels have no mean"),
        (Gamma, "an instance"),
        (metrics.mean_squared_error, "subclass of biasvar.Loss"),
    ],
)
def test_a_loss_that_cannot_work_is_refused(loss, message):
    with pytest.raises(bv.BiasvarError, match=message):
        bv.decompose(LinearRegression(), *claims(50, 0), loss=loss)


def test_targets_and_predictions_outside_its_range_are_named():
    X, y = claims(200, 0)
    with pytest.raises(bv.BiasvarError, match=r"Gamma\(\) is .* for the target \[0\.\]"):
        bv.decompose(LinearRegression(), X, np.append(0, y[1:]), loss=Gamma())
    with pytest.raises(bv.BiasvarError, match=r"it predicted \[-.*Gamma\(\) is not finite"):
        bv.decompose(LinearRegression(), X, y**3, loss=Gamma())
