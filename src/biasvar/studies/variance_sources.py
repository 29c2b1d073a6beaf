"""Where the variance comes from.

A source's own part is the variance of the prediction averaged over all other sources, so the split
doesn't depend on their order (Adlam and Pennington, 2020). It is how much less two fits disagree
when they share that source.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.data.worlds import World
from biasvar.errors import BiasvarError
from biasvar.plans import ring
from biasvar.plans.extent import BRIEF_ROWS
from biasvar.plans.fit import Failure, new_seed
from biasvar.results.comparison import VarianceSources
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import Role
from biasvar.studies.build import remarks
from biasvar.studies.measure import measure
from biasvar.studies.remarks import Failures
from biasvar.studies.table import FOLD_FITS, TableStudy
from biasvar.studies.world import Draw, WorldStudy, check_source

CROSSINGS = 10  # pairs of training sets crossed with pairs of seeds, on a table
FITS_PER_CROSSING = 6
FIRST_CROSSINGS, SETTLED = 4, 0.1  # on a large table these do, if no margin is that share of all


def variance_sources(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    world: World | None = None,
    n: int | None = None,
    **common: Any,
) -> VarianceSources:
    """Split the variance into that from the training rows, from the seed, and from both at once.

    With a world, the rows' part is split further into their inputs and the noise in their labels.
    Under 0-1 and absolute loss, the total is the `spread`.

    Args:
        model: As for `decompose`.
        X: The inputs, unless a world is given.
        y: The targets, unless a world is given.
        world: A `World` to draw training sets from, as in `simulate`.
        n: With a world, the rows in each training set.
        **common: See `Options`.
    """
    check_source(X, y, world, n)
    learner = Learner(model)
    if world is None:
        with TableStudy(
            "variance_sources", [learner], X, y, common, fold_fits=3 * FOLD_FITS
        ) as table:
            return _on_table(table, learner)
    with WorldStudy("variance_sources", [learner], world, n, common) as study:
        return _on_world(study, learner)


def _mean(values: Floats) -> Estimate:
    return Sample.of(len(values)).estimate(values)


def _adding_up(total: float, parts: Mapping[str, Estimate], most: float) -> dict[str, Estimate]:
    """No part is below 0, though its estimate can be. Raise those, and scale the rest to match."""
    values = {name: max(part.value, 0) for name, part in parts.items()}
    scale = total / (sum(values.values()) or 1)
    return {
        name: Estimate(
            v * scale, min(parts[name].low, v * scale), max(parts[name].high, v * scale)
        ).clipped(0, most)
        for name, v in values.items()
    }


def _on_world(study: WorldStudy, learner: Learner) -> VarianceSources:
    world, sources = study.world, ("data", "labels", "seed")
    if (budget := study.options.budget) is not None:
        if budget < 10:
            raise BiasvarError(f"budget is {budget}, but this study needs at least 10.")
        study.sets = min(study.sets, budget // 5)

    def draws() -> Iterator[Draw]:
        """Two independent fits; then the second again, with each source in turn from the first."""
        for _ in range(study.sets):
            first, second = ([new_seed(study.rng) for _ in sources] for _ in range(2))
            mixed = [[*second[:i], first[i], *second[i + 1 :]] for i in range(len(sources))]
            for inputs, labels, seed in (first, second, *mixed):
                X = world.inputs(study.n, np.random.default_rng(inputs))
                yield X, world.labels(X, np.random.default_rng(labels)), seed

    (refits,) = study.refit([learner], draws(), 5 * study.sets)
    rounds = [refits.raw[i : i + 5] for i in range(0, len(refits.raw), 5)]
    stacks = (study.encode(np.array(r)) for r in rounds if all(raw is not None for raw in r))
    targets = study.criterion.weighed(study.test_targets)
    gaps = np.array([[study.scoring.gap(s[0], b, targets) for b in s[1:]] for s in stacks])
    if len(gaps) < 2:
        raise refits.failures.error(learner)
    gaps *= np.sqrt(study.loss.power)
    own = gaps[:, :1] - gaps[:, 1:]
    parts = {name: _mean(own[:, i]) for i, name in enumerate(sources)}
    parts["interaction"] = _mean(gaps[:, 0] - own.sum(axis=1))
    total = _mean(gaps[:, 0]).clipped(0, study.most)
    return VarianceSources(
        run=study.run(learner),
        warnings=tuple(refits.failures.warnings(len(refits.raw))),
        notes=study.model_notes(),
        total=total,
        **_adding_up(total.value, parts, study.most),
        loss_name=study.criterion.name,
        loss_style=study.criterion.style,
        n_train=study.n,
        fits=len(refits.raw) - refits.failures.stopped,
    )


def _on_table(study: TableStudy, learner: Learner) -> VarianceSources:
    crossings = int(min(CROSSINGS, max(study.most_fits / 2 / FITS_PER_CROSSING, 2)))
    spent = crossings * FITS_PER_CROSSING
    study.require(spent + study.least_fits, "this study needs at least {}")
    [measured] = measure(study, [learner], spent=spent)
    total = measured.estimates.terms.spread
    may_rest = study.data.n >= BRIEF_ROWS and not (study.options.fits or study.is_costly)
    first = min(crossings, max(FIRST_CROSSINGS, len(study.split.folds)) if may_rest else crossings)
    seeded, alone = _of_the_seed(gaps := _crossed(study, learner, range(first)), total)
    if (
        first < crossings
        and max(seeded.margin, seeded.value * alone.margin) > SETTLED * total.value
    ):
        gaps = np.vstack([gaps, _crossed(study, learner, range(first, crossings))])
        seeded, alone = _of_the_seed(gaps, total)
    parts = {
        "data": Estimate.around(total.value - seeded.value, np.hypot(total.margin, seeded.margin)),
        "seed": Estimate(
            seeded.value * alone.value, seeded.low * alone.low, seeded.high * alone.high
        ),
        "interaction": Estimate(
            seeded.value * (1 - alone.value),
            seeded.low * (1 - alone.high),
            seeded.high * (1 - alone.low),
        ),
    }
    return VarianceSources(
        run=study.run(learner),
        **remarks(study, [measured]),
        total=total,
        **_adding_up(total.value, parts, study.scoring.most),
        loss_name=study.criterion.name,
        loss_style=study.criterion.style,
        n_train=study.split.n_train,
        fits=study.engine.allowance.spent,
    )


def _of_the_seed(gaps: Floats, total: Estimate) -> tuple[Estimate, Estimate]:
    """All that involves the seed shows near the full size. The share of it that is the seed's alone
    shows only between disjoint sets, which are smaller."""
    alone = _mean((gaps[:, 2] - gaps[:, 3]) / (gaps[:, 1].mean() or 1))
    return _mean(gaps[:, 0]).clipped(0, total.value), alone.clipped(0, 1)


def _crossed(study: TableStudy, learner: Learner, crossings: range) -> Floats:
    """`(crossings, 4)` gaps: a large set under two seeds; a half under two seeds; two disjoint
    halves under two seeds, and under one."""
    split, fits, held = study.split, [], []
    for crossing in crossings:
        fold = [-1 - crossing % len(split.folds) + len(split.folds)]
        places, seeds = split.places(study.rng), (new_seed(study.rng), new_seed(study.rng))
        large = ring.arcs(split, places, Role.LARGE, [0.0], study.rng, folds=fold)
        halves = ring.arcs(
            split, places, Role.HALF, [0.0, ring.SHARES[Role.HALF]], study.rng, folds=fold
        )
        held.append(large.layout.held[0])
        rows = split.scored[held[-1]]
        fits += [
            replace(f, predict=rows, seed=s) for f in (*large.fits, *halves.fits) for s in seeds
        ]
    (outcomes,) = study.predictions(study.data, [learner], fits)
    gaps, failures = [], Failures().plus(outcomes)
    study.warnings += failures.warnings(len(fits)) * failures.are_stopped
    for i, tested in enumerate(held):
        targets = study.scoring.scored.at(tested)
        raw = outcomes[i * FITS_PER_CROSSING : (i + 1) * FITS_PER_CROSSING]
        if not any(isinstance(one, Failure) for one in raw):
            z = study.scoring.encode(np.array(raw))
            kinds = ([(0, 1)], [(2, 3), (4, 5)], [(2, 5), (3, 4)], [(2, 4), (3, 5)])
            pairs = ([study.scoring.gap(z[a], z[b], targets) for a, b in kind] for kind in kinds)
            if np.isfinite(means := list(map(np.mean, pairs))).all():
                gaps.append(means)
    if len(gaps) < 2 and failures.are_stopped:
        raise failures.error(learner)
    if len(gaps) < 2:
        raise BiasvarError(
            f"This study needs {learner} to fit 40% of the rows, and a score on 20% of them. One "
            "of those fails."
        )
    return np.array(gaps) * np.sqrt(study.loss.power)
