"""Intervals must hold the truth, and be no wider than the errors call for. Both are tested at once.

A true 95% interval reaches 1.96 root mean square errors to each side.
"""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import biasvar as bv
from biasvar import worlds
from biasvar.data.learner import Learner
from biasvar.stats.constants import CALIBRATED
from biasvar.stats.estimates import Estimates
from biasvar.stats.forecast import gain
from biasvar.stats.gains import Pairing
from biasvar.studies.measure import measure
from biasvar.studies.table import TableStudy

TABLES = 40
TERMS = ("loss", "variance", "bias_plus_noise")
LEAST_COVERAGE = 0.9
# The constants serve all learners, so for any one an interval may be up to this much too wide.
MOST_WIDTH = 1.75


def faults(estimates, truth, most_width=MOST_WIDTH):
    """What is wrong with these intervals, beyond the sampling error of so few tables."""
    values, lows, highs = np.array([list(vars(one).values()) for one in estimates]).T
    held = np.count_nonzero((lows <= truth) & (truth <= highs))
    width = np.mean(highs - lows) / 2 / (1.96 * np.sqrt(np.mean((values - truth) ** 2)))
    problems = []
    if held < stats.binom.ppf(0.01, len(values), LEAST_COVERAGE):
        problems.append(f"{held} of {len(values)} hold")
    if width > most_width * (1 + 2 / np.sqrt(2 * len(values))):
        problems.append(f"{width:.1f} times too wide")
    return problems


def term_faults(results, truth):
    each = ((name, faults([getattr(r, name) for r in results], truth[name])) for name in TERMS)
    return {name: problems for name, problems in each if problems}


def least_squares(n, d):
    variance = (1 + 1 / n) * (n - 2) / (n - d - 2) - 1
    return {"loss": 1 + variance, "variance": variance, "bias_plus_noise": 1}


def measured(models, X, y, seed):
    learners = [Learner(model) for model in models]
    with TableStudy("", learners, X, y, {"seed": seed, "n_jobs": 1, "fits": 45}) as study:
        return [one.estimates for one in measure(study, learners)]


@pytest.fixture(scope="module")
def lines():
    tables = (worlds.linear(40).sample(200, seed) for seed in range(TABLES))
    return [measured([LinearRegression()], *rows, s)[0] for s, rows in enumerate(tables)]


@pytest.mark.parametrize(("d", "fits"), [(4, None), (40, None), (100, None), (40, 6)])
def test_least_squares(d, fits):
    tables = (worlds.linear(d).sample(200, seed) for seed in range(TABLES))
    results = [
        bv.decompose(LinearRegression(), *t, seed=s, fits=fits) for s, t in enumerate(tables)
    ]
    assert not term_faults(results, least_squares(200, d))


@pytest.mark.parametrize("fits", [10, 15])
def test_a_steady_model_on_a_test_set(fits):
    world, results = worlds.linear(10), []
    for seed in range(TABLES):
        rows, test = world.sample(600, seed), world.sample(600, TABLES + seed)
        results.append(bv.decompose(LinearRegression(), *rows, test=test, fits=fits))
    assert not term_faults(results, least_squares(600, 10))


def test_these_tests_notice_wrong_doubts(lines):
    def with_doubts(factor):
        names = [f.name for f in fields(CALIBRATED) if "doubt" in f.name or "shared" in f.name]
        wrong = replace(CALIBRATED, **{n: factor * getattr(CALIBRATED, n) for n in names})
        terms = [Estimates(one.record, wrong).terms for one in lines]
        return str(term_faults(terms, least_squares(200, 40)))

    assert with_doubts(1) == "{}"
    assert "too wide" in with_doubts(10)
    narrow = [bv.Estimate.around(one.terms.loss.value, one.terms.loss.margin / 3) for one in lines]
    assert "hold" in str(faults(narrow, least_squares(200, 40)["loss"]))


def test_forecast_of_least_squares(lines):
    truth = least_squares(200, 40)["loss"] - least_squares(800, 40)["loss"]
    # A forecast also doubts its law, which is exact here.
    assert not faults([gain(one.full, 4).amount for one in lines], truth, most_width=2)


@pytest.mark.parametrize(
    ("model", "world", "loss"),
    [
        (KNeighborsRegressor(1), worlds.friedman(), "squared"),
        (KNeighborsClassifier(5), worlds.blobs(), "zero_one"),
    ],
    ids=str,
)
def test_neighbours(model, world, loss):
    truth = bv.simulate(model, world, n=300, loss=loss, n_jobs=1)
    common = {"loss": loss, "fits": 45, "n_jobs": 1}
    results = [bv.decompose(model, *world.sample(300, s), seed=s, **common) for s in range(TABLES)]
    assert not term_faults(results, {name: getattr(truth, name).value for name in TERMS})


def test_gain_of_a_stiffer_ridge():
    world, models = worlds.linear(60, noise=3), (Ridge(1), Ridge(100))
    both = bv.sweep(Ridge(), "alpha", [1, 100], world=world, n=200, fits=200).table["loss"]
    gains = []
    for seed in range(TABLES):
        user, rival = measured(models, *world.sample(200, seed), seed)
        gains.append(Pairing(user).gain(Pairing(rival).user).amount)
    assert not faults(gains, both[0] - both[1])


def grouped(n, rng):
    """Groups of five rows share half of the variance of their inputs and of their noise."""
    groups = np.arange(n) // 5
    rows = (rng.normal(size=(n, 21)) + rng.normal(size=(n, 21))[groups]) / np.sqrt(2)
    return rows[:, 1:], rows.sum(axis=1), {"groups": groups}


def timed(n, rng):
    """Inputs and noise both run on in time, and don't drift."""
    rows = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(n + 20, 21)), axis=0)[20:]
    return rows[:, 1:], rows.sum(axis=1), {"time": np.arange(n)}


@pytest.mark.parametrize("draw", [grouped, timed])
def test_related_rows(draw):
    # New inputs and noise are standard normal, so the variance is the coefficients' squared error.
    rng, errors = np.random.default_rng(0), []
    for _ in range(400):
        fitted = LinearRegression().fit(*draw(400, rng)[:2])
        errors.append(np.sum((fitted.coef_ - 1) ** 2) + fitted.intercept_**2)
    truth = {"loss": 1 + np.mean(errors), "variance": np.mean(errors), "bias_plus_noise": 1}
    tables = (draw(400, rng) for _ in range(TABLES))
    results = [bv.decompose(LinearRegression(), X, y, **structure) for X, y, structure in tables]
    assert not term_faults(results, truth)
