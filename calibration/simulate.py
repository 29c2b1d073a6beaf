"""Record what biasvar's fits predict on random tables, beside the truth by brute force.

    python calibration/simulate.py [--settings 280] [--jobs 2]

Each setting becomes one file in calibration/runs/, and a stopped run goes on where it was. The
files don't depend on the constants, so they are needed again only if the plans change.
"""

import argparse
import pickle
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from worlds import setting

from biasvar.data.learner import Learner
from biasvar.stats.losses import LOSSES
from biasvar.stats.record import Record
from biasvar.studies.measure import recorded, stages
from biasvar.studies.table import TableStudy

RUNS = Path(__file__).parent / "runs"
SETTINGS, TABLES, TEST_ROWS = 280, 3, 6_000


def refits(case, model, n, fits, X):
    """`(fits, rows, outputs)` in the loss's form. Every model gets the same training sets."""
    loss, classes, stack = LOSSES[case.loss], case.world.classes, []
    for seed in range(fits):
        seeds = {name: seed for name in model.get_params() if name.endswith("random_state")}
        fitted = clone(model).set_params(**seeds)
        fitted.fit(*case.world.sample(n, np.random.default_rng([n, seed])))
        if loss.output == "probabilities":
            outputs = np.zeros((len(X), classes))
            outputs[:, fitted.classes_] = fitted.predict_proba(X)
        else:
            outputs = fitted.predict(X)[:, None]
        stack.append(loss.encode(outputs, classes))
    return np.array(stack)


def truth(case, model):
    """The terms at n rows, and the loss at 4 and, where that is cheap, at 16 times as many."""
    loss, n = LOSSES[case.loss], case.n
    X, y = case.world.sample(TEST_ROWS, np.random.default_rng(0))
    y = np.eye(case.world.classes)[y] if case.world.classes else y[:, None]
    fits = 81 if loss.power == 2 else 48 if n < 1_000 else 20
    stack = refits(case, model, n, fits, X)
    total, central = loss(stack, y).mean(), loss.central(stack)
    variance = (total - loss(central, y).mean()) * (fits / (fits - 1) if loss.power == 1 else 1)
    larger = {4: 12 if n < 1_000 else 5} | ({16: 4} if n <= 400 else {})
    ahead = {k: loss(refits(case, model, k * n, m, X), y).mean() for k, m in larger.items()}
    return {"loss": total, "variance": variance, "ahead": ahead}


def records(case, seed):
    """For each model, its record after each stage of fits. A large table stops after two."""
    X, y = case.world.sample(case.n, np.random.default_rng([1, seed]))
    options = {"loss": case.loss, "groups": case.world.groups(case.n), "seed": seed}
    learners = [Learner(model) for model in case.models]
    with TableStudy("", learners, X, y, options | {"n_jobs": 1, "progress": False}) as study:
        staged = [[Record(study.scoring, case.n)] for _ in learners]
        for rungs in islice(stages(study), 2 if case.n > 1_000 else None):
            fits = [fit for rung in rungs for fit in rung.fits]
            each = study.predictions(study.data, learners, fits)
            for own, outcomes in zip(staged, each, strict=True):
                own.append(recorded(own[-1], rungs, outcomes))
    return [own[1:] for own in staged]


def simulate(number):
    case = setting(number)
    with warnings.catch_warnings(action="ignore"):
        run = {
            "truths": [truth(case, model) for model in case.models],
            "tables": [records(case, TABLES * number + table) for table in range(TABLES)],
        }
    draft = RUNS / f"{number}.part"
    draft.write_bytes(pickle.dumps(run))
    draft.replace(RUNS / f"{number}.pickle")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=int, default=SETTINGS)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    RUNS.mkdir(exist_ok=True)
    left = [number for number in range(args.settings) if not (RUNS / f"{number}.pickle").exists()]
    Parallel(args.jobs, verbose=5)(map(delayed(simulate), left))
