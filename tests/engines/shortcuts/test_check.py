import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data import learner
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
Y = X[:, 0] + RNG.normal(size=600)
FAMILIES = {
    "alpha": [Ridge(1e-6), Ridge(1)],
    "C": [LogisticRegression(C=1e6), LogisticRegression()],
    "n_neighbors": [KNeighborsRegressor(3), KNeighborsRegressor(5)],
    "n_estimators": [GradientBoostingRegressor(n_estimators=size) for size in (4, 1, 2)],
}


@pytest.fixture
def study(plan, monkeypatch):
    """Two batches of six fits: their predictions, and the size of each training that was made."""
    sizes, fit = [], learner._fit
    monkeypatch.setattr(learner, "_fit", lambda *a: sizes.append(len(a[2])) or fit(*a))

    def call(models, X=X, y=Y, **options):
        sizes.clear()
        classes, learners = is_classifier(models[0]), [Learner(model) for model in models]
        data = check_dataset(X, y > 0 if classes else y, classes=classes)
        output = "probabilities" if classes else "values"
        with Engine(n_jobs=1, **options) as engine:
            runs = [engine.run(data, output, learners, plan(data)) for _ in range(2)]
        return np.concatenate([one for run in runs for each in run for one in each]), list(sizes)

    return call


@pytest.mark.parametrize("parameter", FAMILIES)
def test_the_check_is_one_small_fit_and_shortcuts_can_be_turned_off(study, parameter):
    models = FAMILIES[parameter]
    (fast, few), (ordinary, all_of_them) = study(models), study(models, shortcuts=False)
    np.testing.assert_allclose(fast, ordinary, atol=1e-7)
    assert len(all_of_them) == 12 * len(models)
    assert few == ([200, 200, *all_of_them[:12]] if parameter == "n_estimators" else [200])


def test_stacks_can_be_turned_off(study, monkeypatch):
    nn = pytest.importorskip("biasvar.nn")
    owner = next(kind for kind in nn.NeuralRegressor.__mro__ if "fit_many" in vars(kind))
    stacks, fit_many = [], owner.fit_many
    monkeypatch.setattr(owner, "fit_many", lambda *a: stacks.append(len(a[1])) or fit_many(*a))
    study([nn.NeuralRegressor(epochs=1)], shortcuts=False)
    assert not stacks
    study([nn.NeuralRegressor(epochs=1)])
    assert max(stacks) > 1


def double(monkeypatch, kind, parameter):
    """As if a new release gave that parameter another meaning."""
    fit = kind.fit

    def changed(self, *given, **keywords):
        value = getattr(self, parameter)
        setattr(self, parameter, value + 1 if parameter == "n_estimators" else 2 * value)
        return fit(self, *given, **keywords)

    monkeypatch.setattr(kind, "fit", changed)


@pytest.mark.parametrize("parameter", FAMILIES)
def test_a_changed_model_gets_ordinary_fits(study, monkeypatch, parameter):
    models = FAMILIES[parameter]
    double(monkeypatch, type(models[0]), parameter)
    np.testing.assert_array_equal(study(models)[0], study(models, shortcuts=False)[0])


def test_a_changed_scaler_turns_the_whole_shortcut_off(study, monkeypatch):
    monkeypatch.setattr(StandardScaler, "transform", lambda self, X: (X - self.mean_) / 9)
    models = [LinearRegression(), make_pipeline(StandardScaler(), Ridge())]
    predictions, sizes = study(models)
    assert len(sizes) == 2 + 24
    np.testing.assert_array_equal(predictions, study(models, shortcuts=False)[0])


def test_a_model_that_lost_a_parameter_gets_ordinary_fits(study, monkeypatch):
    monkeypatch.setattr("biasvar.engines.shortcuts.linear._is_covered", lambda model: model.gone)
    assert len(study([Ridge()])[1]) == 12


def test_a_real_fit_is_the_check_where_a_small_one_is_refused(study):
    rare = np.c_[X, np.arange(600)[:, None] % 150 == np.arange(40)]  # 200 rows lack some column
    predictions, sizes = study([LinearRegression()], rare)
    assert sizes[0] == 540
    assert len(sizes) < 12
    ordinary = study([LinearRegression()], rare, shortcuts=False)[0]
    np.testing.assert_allclose(predictions, ordinary, atol=1e-8)
