"""Fits that a study can do without: how long each may take, and which must run in a worker.

Each such fit has a time limit: 30 times the user's model's longest fit, plus the allowance below. A
cell is one value of X, and a row counts as at least 100. A limit ends a hang, and is far above any
ordinary time, so that a busy machine gives the same numbers.

- A model that is made of scikit-learn and biasvar alone -> 40 s, and 40 s for each million cells
  and each class or output. It runs anywhere.
- One that has a solver with no bound on its steps: `SVC` or `SVR` by default, `QuantileRegressor`,
  or `max_iter` above 10,000 -> 10 s, and 10 s for each million cells; a quarter of that once a
  model has hung or crashed. It runs in a worker, even with `n_jobs=1`.
- One that has the user's own code, or another library's -> the same. It runs in a worker, unless
  `n_jobs=1`.

So the first diagnosis of a model of the last two kinds waits for the workers to load. When one
dies, the fits that had begun run again one at a time, and only the model that ends its worker again
is left out.
"""

from __future__ import annotations

import math
import sys
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

from scipy import sparse

from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import Fingerprint, UnreadableError
from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.plans.fit import Failure

# A limit is there to end a hang. It is far above any ordinary time, so that load changes no result.
TIMES_THE_LONGEST = 30  # of the study's own fits. The costliest usual change takes about five times
LEAST_SECONDS = 10.0
SECONDS_A_CELL = 1e-5  # of X: ten times what the reference models take
LEAST_WIDTH = 100  # a row of text or of categories costs about as much as this many numbers
FAMILIAR_FACTOR = 4  # for code that is not known to hang, and may well cost more than the user's
AFTER_A_LOSS = 0.25  # for other code, once some was lost: its kin are likely to hang as well
MOST_STEPS = 10_000  # a solver that is allowed more may stay in compiled code for hours

_FAMILIAR = {
    *("biasvar", "lightgbm", "numpy", "pandas", "scipy", "sklearn", "skrub"),
    *sys.stdlib_module_names,
}


class Lost(Failure):
    """A fit that hung or crashed. Its learner gets no more fits."""


def overdue(seconds: float) -> Lost:
    return Lost(f"It was stopped after {seconds:.0f} seconds, many times what your model takes.")


class _Risks(NamedTuple):
    foreign: bool
    """It has code that is not scikit-learn's or ours, which may do anything."""
    endless: bool
    """It has a compiled solver with no bound on its steps, which only a process's end stops."""


class Guard:
    def __init__(self, longest: float) -> None:
        """`longest` is the most seconds that one of the study's own fits has taken."""
        self._longest, self._risks = longest, cache(_risks)
        self.lost: dict[Learner, Lost] = {}

    def seconds(self, learner: Learner, data: Dataset) -> float:
        """For one fit."""
        if any(self._risks(learner)):
            factor, cells = AFTER_A_LOSS if self.lost else 1, _cells(data)
        else:
            factor, cells = FAMILIAR_FACTOR, _cells(data) * data.outputs
        return TIMES_THE_LONGEST * self._longest + factor * (LEAST_SECONDS + SECONDS_A_CELL * cells)

    def needs_worker(self, learner: Learner, *, sparingly: bool) -> bool:
        """Whether it could take the calling process with it.

        `sparingly` is for `n_jobs=1`, where foreign code may count on running in that process.
        """
        risks = self._risks(learner)
        return risks.endless and not risks.foreign if sparingly else any(risks)


def _risks(learner: Learner) -> _Risks:
    if learner.takes_positions:  # and reading all the data that it refers to would be slow
        return _Risks(foreign=True, endless=False)
    try:
        modules = Fingerprint(learner.template, learner.factory).modules
        foreign = any(module.split(".")[0] not in _FAMILIAR for module in modules)
    except UnreadableError:
        foreign = True
    return _Risks(foreign, any(map(_is_endless, parts(learner.template))))


def _is_endless(part: Any) -> bool:
    """libsvm's default is -1, for no bound. HiGHS, behind quantile regression, has none either."""
    steps = getattr(part, "max_iter", None)
    unbounded = isinstance(steps, Integral) and not 0 <= int(steps) <= MOST_STEPS
    return unbounded or type(part).__name__ == "QuantileRegressor"


def _cells(data: Dataset) -> int:
    X = data.X
    stored = X.nnz if sparse.issparse(X) else math.prod(getattr(X, "shape", ()))
    return max(stored, data.n * LEAST_WIDTH)
