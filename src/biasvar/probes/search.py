"""Choose a layer, scaling, kind and strength in every round, by the loss on inner folds.

Ridge and the difference of means have closed forms, so they screen every layer. The layers that did
best in a round are its finalists. They get the logistic path, and if the screen was rough, ridge
once more.

- Splits. Five outer folds measure the search. Within each, the other four are held out in turn, and
  the lowest Brier score or squared loss picks the layer, scaling, kind and strength. Scales are
  learnt without the outer fold.
- Kinds. Ridge at six strengths and the difference of means screen every layer, scaled and unscaled,
  through Gram matrices. Held-out scores calibrate their probabilities. Logistic probes at nine
  strengths then run on the two best of those in each outer fold. A quantity gets ridge alone, at
  eleven strengths.
- Large layers, from about 700 training rows and dimensions, are screened in 24 to 64 Lanczos steps,
  which stop weak penalties early. In each outer fold the best layer is then fitted to convergence,
  unless it shows no skill, and without strengths far weaker than the screen's best. Four layers get
  a probe without a penalty. `strengths` is scaled once, from all rows.
- Strength is the L2 penalty for each row over the total variance, so it means the same in every
  layer. For a logistic probe, scikit-learn's `C` is `1 / (strength × rows × total variance)`.
- No penalty has no best fit on separable rows. L-BFGS stops at a gradient of 1e-4 or after 200
  steps. In `layers`, that probe is unscaled. For a quantity it is the shortest least-squares fit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.engines.run import Engine
from biasvar.plans.folds import Round
from biasvar.probes.folds import CONTROL, TRUE, Folds
from biasvar.probes.large import LargeLayer, RoughLayer, screening_steps
from biasvar.probes.layer import SCALINGS, Layer
from biasvar.probes.measures import Classes
from biasvar.probes.trials import Probes, Trial, best

LOGISTIC_STRENGTHS = (1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1)
FINALISTS = 2  # pairs of a layer and a scaling. Large layers have rows enough to pick one
# What a search of large layers leaves out, as weak penalties take the most steps:
UNPENALIZED_LAYERS = 4  # evenly spaced; no others get a probe without a penalty
WEAKER_RIDGE, WEAKER_LOGISTIC = 10, 100  # times the screen's best strength, at most
LEAST_SKILL = 0.005  # of the constant's loss: with less there is nothing to refine


class Screen(NamedTuple):
    """What one layer showed."""

    tuned: list[list[list[Trial]]]
    """For each labelling and round, the best closed-form probe of each scaling."""
    unregularized: list[Trial]
    """For each tested round, or empty."""


class Search(NamedTuple):
    screens: list[Screen]
    winners: list[list[Trial]]
    """For each labelling and tested round."""
    final: Trial
    """The choice on all rows."""
    path: list[list[Sequence[Trial]]]
    """For each labelling, each probe on the chosen layer and scaling, in each tested round."""
    steps: int | None
    """Those of a rough screen."""


def search(engine: Engine, data: Dataset, folds: Folds) -> Search:
    """The data's X is `(rows, layers, width)`."""
    _, depth, width = data.X.shape
    steps = screening_steps(folds, depth, width)
    count = UNPENALIZED_LAYERS if steps else depth
    free = np.linspace(depth - 1, -1, count, endpoint=False).round()
    layers = [(folds, at, steps, at in free) for at in range(depth)]
    screens = run_all(engine, "Screening layers", _screen, data, layers)
    finalists = [
        (labelling, i, trial)
        for labelling, rounds in enumerate((folds.rounds, folds.tested))
        for i in range(len(rounds))
        for trial in nsmallest(
            1 if steps else FINALISTS,
            (trial for screen in screens for trial in screen.tuned[labelling][i]),
            lambda trial: trial.inner_loss,
        )
    ]
    calls = [(folds, t, labelling, folds.rounds[i], bool(steps)) for labelling, i, t in finalists]
    refined: dict[tuple[int, int], list[Trial]] = {}
    for finalist, trial in zip(
        finalists, run_all(engine, "Finalists", _refined, data, calls), strict=True
    ):
        refined.setdefault(finalist[:2], []).append(trial)
    tested = range(len(folds.tested))
    winners = [[best(refined[labelling, i]) for i in tested] for labelling in (TRUE, CONTROL)]
    final = best(refined[TRUE, len(folds.rounds) - 1])
    paths = [(folds, final, labelling, bool(steps)) for labelling in (TRUE, CONTROL)]
    return Search(screens, winners, final, run_all(engine, "Strengths", _path, data, paths), steps)


def run_all(
    engine: Engine, label: str, step: Callable[..., Any], data: Dataset, calls: Sequence[tuple]
) -> list[Any]:
    """Each `step(data, *call)` on the engine's workers, which begin with the first.

    These are processes, as SciPy's Cholesky solver holds the interpreter's lock.
    """
    engine.progress.expect(len(calls), label)
    results: list[Any] = [None] * len(calls)
    for i, finished in engine.workers.map(step, data, calls, range(len(calls), 0, -1)):
        results[i] = finished.result
        engine.progress.advance()
    return results


def layer_of(data: Dataset, layer: int) -> NDArray:
    """`(rows, width)`, with any test rows last."""
    parts = [X[:, layer] for X in (data.X, data.X_test) if X is not None]
    return np.concatenate(parts, dtype=np.result_type(np.float32, *parts))


def _screen(data: Dataset, folds: Folds, at: int, steps: int | None, unpenalized: bool) -> Screen:
    X = layer_of(data, at)
    layer = RoughLayer(X, folds, steps) if steps else Layer(X, folds)
    tuned = []
    for labelling, rounds in enumerate((folds.rounds, folds.tested)):
        found = [Probes(layer, at, s, labelling).best_closed_forms(rounds) for s in SCALINGS]
        tuned.append([list(own) for own in zip(*found, strict=True)])
    return Screen(tuned, Probes(layer, at, "none", TRUE).unregularized() if unpenalized else [])


def _probes(data: Dataset, folds: Folds, like: Trial, labelling: int, is_large: bool) -> Probes:
    layer = (LargeLayer if is_large else Layer)(layer_of(data, like.layer), folds)
    return Probes(layer, like.layer, like.scaling, labelling)


def _refined(
    data: Dataset, folds: Folds, like: Trial, labelling: int, each: Round, is_large: bool
) -> Trial:
    """The best probe on a finalist's layer and scaling."""
    logistic = list(LOGISTIC_STRENGTHS) if isinstance(folds.measure, Classes) else []
    rows = folds.rows(each.folds)
    y, shares = folds.labels[labelling][rows], folds.shares(rows)
    constant = folds.measure.inner_loss(folds.measure.constant(y, shares), y, shares)
    if like.inner_loss > (1 - LEAST_SKILL) * constant if is_large else not logistic:
        return like
    probes, trials = _probes(data, folds, like, labelling, is_large), [like]
    if is_large:
        near = min(like.strength, 1.0) * 0.99
        ridge = [s for s in folds.measure.strengths if s * WEAKER_RIDGE > near]
        trials = probes.best_closed_forms([each], ridge)
        logistic = [s for s in logistic if s * WEAKER_LOGISTIC > min(near, trials[0].strength)]
    return best([*trials, *(probes.logistics(each, logistic) if logistic else [])])


def _path(
    data: Dataset, folds: Folds, like: Trial, labelling: int, is_large: bool
) -> list[Sequence[Trial]]:
    probes = _probes(data, folds, like, labelling, is_large)
    logistic = LOGISTIC_STRENGTHS if isinstance(folds.measure, Classes) else ()
    # Large layers are scaled once, from all rows, so that all rounds take their steps together.
    together = [folds.tested] if is_large else [[each] for each in folds.tested]
    return list(
        zip(*(own for some in together for own in probes.path(some, logistic)), strict=True)
    )
