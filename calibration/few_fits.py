"""Derive the constants for the intervals of six fits, on networks and on other learners.

    python calibration/few_fits.py [--settings 150]

Two settings in three have a network, from barely trained to overfitted. The fits are kept in
calibration/runs/. Every fourth setting is held out.

With six fits, on 100 small networks from barely trained to overfitted, the intervals of the loss,
the variance and the rest hold 95%, 96% and 98% of the time, and 89%, 96% and 97% in the held-out
quarter. On 50 other learners they hold 97%, and 94%, 88% and 98% held out. Without `lucky_fits` the
score is 3.6 ± 1.7% worse. `unseen_slope` and `few_pairs` leave it as it is, and each adds about one
point of coverage.
"""

import argparse
import pickle
import warnings
from dataclasses import replace

import numpy as np
from fit import HELD_OUT, searched, worth
from simulate import RUNS, refits
from sklearn.neural_network import MLPClassifier, MLPRegressor
from worlds import Setting, World, pick, setting

from biasvar.data.learner import Learner
from biasvar.stats.constants import CALIBRATED
from biasvar.stats.estimates import Estimates
from biasvar.stats.losses import LOSSES
from biasvar.stats.record import Record
from biasvar.studies.measure import recorded, stages
from biasvar.studies.table import TableStudy

TABLES, TEST_ROWS, BATCH = 4, 3_000, 32
OFF = {"lucky_fits": 0, "unseen_slope": 0, "few_pairs": 0}


def network(number):
    rng = np.random.default_rng([2028, number])
    n, loss = pick(rng, [200, 500, 1_200, 3_000]), pick(rng, ["squared", "brier", "brier", "log"])
    shape = pick(rng, ["linear", "additive", "bumps", "network", "rough"])
    world, solver = World(rng, n, loss, shape), pick(rng, ["adam", "sgd"])
    model = (MLPClassifier if world.classes else MLPRegressor)(
        hidden_layer_sizes=(pick(rng, [4, 12, 32, 64]),) * pick(rng, [1, 2, 3]),
        solver=solver,
        batch_size=BATCH,
        learning_rate_init=pick(rng, [0.001, 0.003, 0.01]) * (3 if solver == "sgd" else 1),
        max_iter=max(round(pick(rng, [30, 80, 200, 500]) * BATCH / n), 1),
        n_iter_no_change=1_000,
    )
    return Setting(world, n, loss, [model])


def truth(case, model, fits=25):
    loss = LOSSES[case.loss]
    X, y = case.world.sample(TEST_ROWS, np.random.default_rng(0))
    y = np.eye(case.world.classes)[y] if case.world.classes else y[:, None]
    stack = refits(case, model, case.n, fits, X)
    total, rest = loss(stack, y).mean(), loss(loss.central(stack), y).mean()
    return total, (total - rest) * (fits / (fits - 1) if loss.power == 1 else 1)


def table(case, model, seed):
    X, y = case.world.sample(case.n, np.random.default_rng([2, seed]))
    options = {"loss": case.loss, "groups": case.world.groups(case.n), "seed": seed, "fits": 6}
    learners = [Learner(model)]
    with TableStudy("", learners, X, y, options | {"n_jobs": 1, "progress": False}) as study:
        rungs = next(stages(study))
        [outcomes] = study.predictions(study.data, learners, [f for r in rungs for f in r.fits])
        return recorded(Record(study.scoring, case.n), rungs, outcomes)


def simulated(number):
    if not (file := RUNS / f"few-{number}.six").exists():
        case = network(number) if number % 3 else setting(number * 7 % 240)
        model = case.models[0]
        with warnings.catch_warnings(action="ignore"):
            tables = [table(case, model, TABLES * number + turn) for turn in range(TABLES)]
            file.write_bytes(pickle.dumps((truth(case, model), tables)))
    return pickle.loads(file.read_bytes())


def winkler(estimate, true, scale):
    """The interval's score, capped so that no one table decides, and whether it holds."""
    miss = max(estimate.low - true, true - estimate.high, 0)
    width = estimate.high - estimate.low
    return min(width / scale, 4) + 40 * min(miss / scale, 0.3), miss == 0


def scores(runs, constants):
    """For each table: its setting, the score, then whether each interval holds."""
    lines = []
    for number, ((loss, variance), tables) in runs.items():
        for record in tables:
            if (estimates := Estimates(record, constants)).is_flawless:
                continue
            terms = estimates.terms
            true = {"loss": loss, "variance": variance, "bias_plus_noise": loss - variance}
            each = [winkler(vars(terms)[k], v, 0.8 * abs(v) + 0.2 * loss) for k, v in true.items()]
            score, holds = zip(*each, strict=True)
            lines.append([number, np.mean(score), *holds])
    return np.array(lines, dtype=float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=int, default=150)
    RUNS.mkdir(exist_ok=True)
    runs = {number: simulated(number) for number in range(parser.parse_args().settings)}
    constants = searched(lambda trial: scores(runs, trial), CALIBRATED, OFF)
    cases = scores(runs, constants)
    for name, neutral in OFF.items():
        off = scores(runs, replace(constants, **{name: neutral}))
        without = f"{worth(cases, off)}, and {off[:, 2:].mean(axis=0).round(3)} hold"
        print(f"{name} {getattr(constants, name):g}; without it {without}")
    held, is_network = cases[:, 0] % HELD_OUT == 0, cases[:, 0] % 3 > 0
    print("intervals that hold: loss, variance, bias plus noise")
    for name, rows in (("networks", is_network), ("others", ~is_network)):
        for part, own in (("fitted", rows & ~held), ("held out", rows & held)):
            print(f"{name}, {part} ({own.sum()}):", cases[own, 2:].mean(axis=0).round(2))


if __name__ == "__main__":
    main()
