"""Derive the constants of brief sweeps and learning curves, and measure what their brevity costs.

    python calibration/brief.py [--settings 180]

Each setting is a random world and a sweep of about five values, with the truth by brute force. 120
have 1,200 to 6,000 rows, and 60 have 250. The fits are kept in calibration/runs/. Every fourth
setting is held out, and docs/studies.md has the figures on those.

`long_reach` and `paired_luck` are the least with which 93% of the intervals hold. `contending` is
the least whose choices lose within a tenth of what the longest run-off's do.
"""

import argparse
import pickle
import warnings
from dataclasses import replace
from functools import cache, partial

import numpy as np
from fit import HELD_OUT
from joblib import Parallel, delayed
from simulate import RUNS, refits
from sklearn import ensemble, kernel_approximation, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from worlds import Setting, World, pick

from biasvar.data.learner import Learner
from biasvar.plans.extent import Extent
from biasvar.stats.constants import CALIBRATED
from biasvar.stats.estimates import Estimates
from biasvar.stats.forecast import gain
from biasvar.stats.losses import LOSSES
from biasvar.stats.paired import CLOSE_ENOUGH
from biasvar.stats.record import Record
from biasvar.studies.measure import Measurement, is_smooth, recorded, stages
from biasvar.studies.run_off import RunOff
from biasvar.studies.table import TableStudy

TABLES, TEST_ROWS, TRUE_FITS = 3, 8_000, 11
LONG_SETTINGS, SMALL = 120, 250  # the later settings have so few rows
HOLDS = 0.93
GRIDS = {
    "long_reach": (0.3, 0.4, 0.5, 0.6, 0.73),
    "paired_luck": (1, 1.5, 2, 3, 4, 6),
    "contending": (0, 0.5, 0.75, 1, 1.5, 2, 3),
}
SHAPES = {"wide": 0.1, "linear": 0.05, "additive": 0.2, "bumps": 0.1, "steps": 0.1}
SHAPES |= {"network": 0.15, "rough": 0.3}


def swept(world, n, rng):
    """A model, one of its parameters, and values for that."""
    task, d, classes = "Classifier" if world.classes else "Regressor", world.d, world.classes
    columns = {"max_features": min(d, 6)}
    grown = getattr(tree, "DecisionTree" + task)(**columns)
    linear = linear_model.LogisticRegression() if classes else linear_model.Ridge()
    sweeps = [(linear, "C" if classes else "alpha", [0.001, 0.03, 1, 30, 1_000])]
    if world.shape == "wide":
        return sweeps[0]
    forest = getattr(ensemble, pick(rng, ["RandomForest", "ExtraTrees"]) + task)
    network = (MLPClassifier if classes else MLPRegressor)(learning_rate_init=0.02, max_iter=15)
    sweeps += [
        (grown, "max_depth", [2, 4, 6, 8, 10, 14]),
        (grown, "min_samples_leaf", [1, 4, 10, 25, 60]),
        (getattr(neighbors, "KNeighbors" + task)(), "n_neighbors", [1, 3, 8, 20, 50]),
        (forest(10, max_features=min(d, 3)), "min_samples_leaf", [1, 2, 4, 8, 16]),
    ]
    if classes <= 2:
        boosted = getattr(ensemble, "GradientBoosting" + task)
        rounds = {"n_estimators": 14, "learning_rate": 0.35, "max_features": min(d, 3)}
        sweeps.append((boosted(**rounds), "max_depth", [1, 2, 3, 5, 7]))
    if n < 3_000:
        sweeps.append((network, "hidden_layer_sizes", [(2,), (6,), (20,), (50,)]))
    if n < 3_000 and not classes:  # the last has an interpolation peak among the smaller fits
        waves = kernel_approximation.RBFSampler(gamma=1 / d)
        waves = make_pipeline(StandardScaler(), waves, linear_model.Ridge(1e-4))
        sweeps.append((waves, "rbfsampler__n_components", [10, 40, 120, 400]))
    if n < 2_000 and not classes:
        sweeps.append((svm.SVR(), "C", [0.03, 0.3, 1, 4]))
    return sweeps[rng.integers(len(sweeps))]


def setting(number):
    rng = np.random.default_rng([2029, number])
    n = pick(rng, {1_200: 0.25, 2_500: 0.5, 6_000: 0.25})
    n = n if number < LONG_SETTINGS else SMALL
    loss = pick(rng, {"squared": 0.6, "absolute": 0.05, "brier": 0.25, "zero_one": 0.1})
    world = World(rng, n, loss, pick(rng, SHAPES))
    world.group_rows = 1
    model, name, values = swept(world, n, rng)
    return Setting(world, n, loss, [clone(model).set_params(**{name: one}) for one in values])


def refitted(case, model, times=1, fits=TRUE_FITS):
    """`(fits, rows)` losses on new rows, and the variance."""
    loss = LOSSES[case.loss]
    X, y = case.world.sample(TEST_ROWS, np.random.default_rng(0))
    y = np.eye(case.world.classes)[y] if case.world.classes else y[:, None]
    stack = refits(case, model, times * case.n, fits, X)
    losses, rest = loss(stack, y), loss(loss.central(stack), y).mean()
    return losses, (losses.mean() - rest) * (fits / (fits - 1) if loss.power == 1 else 1)


def truths(case):
    """Each model's loss and variance, and the margins of the differences between those losses."""
    losses, variances = map(np.array, zip(*(refitted(case, m) for m in case.models), strict=True))
    errors = [
        (means[:, None] - means).std(axis=2, ddof=1) / np.sqrt(means.shape[1])
        for means in (losses.mean(axis=1), losses.mean(axis=2))
    ]
    terms = np.column_stack([losses.mean(axis=(1, 2)), variances])
    return {"truths": terms, "margins": 1.96 * np.hypot(*errors)}


class Replay(RunOff):
    """With every model's every turn made beforehand."""

    def __init__(self, study, records):
        self.records, self.names = records, study.learners
        super().__init__(study, self.measurements(CALIBRATED))
        everyone = range(len(records))
        turns = range(1, len(self._fifths) + 1)
        self.made = {turn: RunOff.further(self, everyone, turn) for turn in turns}
        self.study = self.measured = None

    def measurements(self, constants):
        each = (Estimates(record, constants) for record in self.records)
        return [
            Measurement(name, one, one, one.record.fits, {}, [], [])
            for name, one in zip(self.names, each, strict=True)
        ]

    def further(self, runners, turn):
        return [self.made[turn][i] for i in runners]

    def under(self, constants):
        self.measured, self.constants = self.measurements(constants), constants
        self.losses = [[one.estimates.row_losses] for one in self.measured]
        self.run()
        return self


def first_stage(case, models, seed, extent):
    X, y = case.world.sample(case.n, np.random.default_rng([3, seed]))
    options = {"loss": case.loss, "seed": seed, "n_jobs": 1, "progress": False}
    learners = list(map(Learner, models))
    with TableStudy("", learners, X, y, options, extent=extent) as study:
        rungs = next(stages(study))
        each = study.predictions(study.data, learners, [f for r in rungs for f in r.fits])
        return Replay(study, [recorded(Record(study.scoring, case.n), rungs, o) for o in each])


def simulate(number):
    case, seeds = setting(number), range(TABLES * number, TABLES * (number + 1))
    one = case.models[at := number % len(case.models)]
    with warnings.catch_warnings(action="ignore"):
        run, long = truths(case), seeds if case.n > SMALL else ()
        run["ahead"] = at, refitted(case, one, 4, 3)[0].mean()
        run["brief"] = [first_stage(case, case.models, seed, Extent.SHAPE) for seed in long]
        run["curve"] = [first_stage(case, [one], seed, Extent.CURVE) for seed in long]
        every = [first_stage(case, case.models, seed, Extent.ALL) for seed in seeds]
        run["all"], run["small"] = (every, []) if long else ([], every)
    (RUNS / f"brief-{number}.run").write_bytes(pickle.dumps(run))


def terms(runs, plan, constants):
    """Errors in the loss and the variance, how often their intervals hold, and how many rest.

    The others would get more fits, and are left out.
    """
    lines, count = [], 0
    for run in runs.values():
        truths = run["truths"][[run["ahead"][0]] if plan == "curve" else slice(None)]
        for table in run[plan]:
            count += len(truths)
            for record, true in zip(table.records, truths, strict=True):
                if smooth(record):
                    own = Estimates(record, constants).terms
                    pairs = list(zip((own.loss, own.variance), true, strict=True))
                    errors = [min(abs(one.value - it) / true[0], 1) for one, it in pairs]
                    lines.append(errors + [one.low <= it <= one.high for one, it in pairs])
    return np.append(np.mean(lines, axis=0), len(lines) / count).round(3)


@cache
def smooth(record):
    return is_smooth(Estimates(record).full)


def choices(runs, plan, constants):
    """For each table: what the lowest loses, the run-off's fits a value, and differences held."""
    lines = []
    for run in runs.values():
        losses, margins = run["truths"][:, 0], run["margins"]
        for table in run[plan]:
            paired, count = table.under(constants).paired(), len(losses)
            best = min(range(count), key=paired.mean)
            held = [
                abs(one.value - losses[i] + losses[best]) <= np.hypot(one.margin, margins[i, best])
                for i in range(count)
                for one in [paired.difference(i, best)] * (i != best)
            ]
            regret, fits = losses[best] / losses.min() - 1, sum(map(len, table.losses)) / count - 1
            lines.append([min(regret, 0.2), regret > 2 * CLOSE_ENOUGH, fits, np.mean(held)])
    return np.mean(lines, axis=0).round(4)


def forecasts(runs, plan):
    """The error of the gain from four times the rows, and whether its interval holds."""
    lines = []
    for run in runs.values():
        at, ahead = run["ahead"]
        for table in run[plan]:
            share = gain(Estimates(table.records[at * (plan != "curve")]).full, 4).share
            true = 1 - ahead / run["truths"][at, 0]
            lines.append([abs(share.value - true), share.low <= true <= share.high])
    return np.mean(lines, axis=0).round(3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=int, default=180)
    RUNS.mkdir(exist_ok=True)
    files = {number: RUNS / f"brief-{number}.run" for number in range(parser.parse_args().settings)}
    Parallel(-1)(delayed(simulate)(number) for number in files if not files[number].exists())
    runs = {number: pickle.loads(file.read_bytes()) for number, file in files.items()}

    held = {number: run for number, run in runs.items() if number % HELD_OUT == 0}
    fitted = {number: run for number, run in runs.items() if number not in held}

    def least(name, measure, is_enough):
        for value in GRIDS[name]:
            print(name, value, found := measure(replace(constants, **{name: value})), flush=True)
            if is_enough(found):
                break
        return replace(constants, **{name: value})

    constants, chosen = CALIBRATED, partial(choices, fitted, "brief")
    constants = least("long_reach", partial(terms, fitted, "brief"), lambda it: it[3] >= HOLDS)
    constants = least("paired_luck", chosen, lambda it: it[3] >= HOLDS)
    best = chosen(replace(constants, contending=GRIDS["contending"][-1]))[0]
    constants = least("contending", chosen, lambda it: it[0] <= 1.1 * best)
    print({name: getattr(constants, name) for name in GRIDS}, "and held out:")
    for plan in ("brief", "curve", "all"):
        print(
            plan, "errors in the loss and variance; those held; rest", terms(held, plan, constants)
        )
    for plan in ("brief", "all", "small"):
        print(plan, "regret; over 2%; run-off's fits; held", choices(held, plan, constants))
    for plan in ("curve", "all"):
        print(plan, "error of the forecast; held", forecasts(held, plan))


if __name__ == "__main__":
    import brief  # under this name, the workers and the files can find its classes

    brief.main()
