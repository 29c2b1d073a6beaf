"""Turn the measurement of a learner on a table into results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from biasvar.arrays import Floats
from biasvar.data.features import features_of
from biasvar.data.inputs import width
from biasvar.plans.fit import Failure
from biasvar.results.curve import LearningCurve
from biasvar.results.decomposition import Decomposition
from biasvar.stats.forecast import forecast
from biasvar.stats.intervals import Estimate, Sample
from biasvar.studies.frames import row_frame, term_table
from biasvar.studies.measure import Measurement, scaled
from biasvar.studies.places import profiles
from biasvar.studies.study import clipping_warnings


def terms_at(found: Measurement, size: float) -> dict[str, Estimate]:
    most = found.study.loss.most
    if found.is_flawless(size):  # with no mistake in n rows, the rate is still only below 3 / n
        none = Estimate(0, 0, 3 / found.study.sample.units if found.study.data.n_classes else 0)
        return dict.fromkeys(("loss", "variance", "spread", "bias_plus_noise", "train_loss"), none)
    terms = {
        name: term.clipped(-most if name == "variance" else 0, most)
        for name, term in found.full.terms(size).items()
    }
    excess = terms["variance"].value + terms["bias_plus_noise"].value - terms["loss"].value
    if excess > 1e-9 * terms["loss"].value:  # the loss was carried past its bound
        part = terms["bias_plus_noise"]
        value = part.value - excess
        terms["bias_plus_noise"] = Estimate(value, min(part.low, value), part.high)
    return terms | {"train_loss": _train_loss(found, size)}


def _train_loss(found: Measurement, size: float) -> Estimate:
    study, tally, split = found.study, found.tally, found.study.split
    rows = split.pool[split.watched]
    weights = (
        np.ones(len(rows)) if study.data.weights is None else study.data.weights[rows] + 1e-300
    )

    def measured(share: float) -> Estimate:
        reached = tally.reached("train", share)
        sample = Sample(weights[reached], split.units[split.watched][reached])
        train = tally.rows("train", share)[reached]
        estimate = sample.estimate(train)
        if split.scored_units is None or len(rows) == len(split.scored):
            return estimate
        # The watched rows are a sample of the scored ones, and easier or harder by a known ratio.
        held = tally.rows("loss", share)
        own = held[split.watched_at][reached]
        if min(train.std(), own.std()) == 0 or np.corrcoef(train, own)[0, 1] < 0.5:
            return estimate
        ratio = study.sample.mean(held) / sample.mean(own)
        return Estimate.around(estimate.value * ratio, estimate.margin * ratio)

    shares = {share * found.scale: share for share in tally.shares("loss")}
    if size in shares:
        return measured(shares[size]).clipped()
    top = max(shares)
    last = measured(shares[top])
    step = 0.0
    if lower := [s for s in shares if s < 0.9 * top]:
        rise = last.value - measured(shares[max(lower)]).value
        step = rise * np.log(size / top) / np.log(top / max(lower))
    return Estimate.around(last.value + step, np.hypot(last.margin, step)).clipped()


def row_gaps(found: Measurement) -> list[Floats]:
    """Each row's disagreement between fits, once for each size that measured it, with mean 1."""
    tally = found.tally
    kind: Any = "apart" if tally.shares("apart") else "close"
    return [scaled(tally.rows(kind, share), found.study) for share in tally.shares(kind)[-2:]]


def _rows(found: Measurement, variance: float, total: float) -> tuple[dict[str, Floats], Floats]:
    """Each row's terms, and its central prediction. Their means are the terms of the whole."""
    study, tally = found.study, found.tally
    shares = [share for share in tally.shares("loss") if share > 0.3]
    means = {share: found.full.losses[share * found.scale][0] for share in shares}
    weights = {share: (min(means.values()) / mean) ** 4 for share, mean in means.items()}
    central = tally.central(weights)
    loss = scaled(np.sum([w * tally.rows("loss", s) for s, w in weights.items()], 0), study, total)
    gap = np.mean(row_gaps(found) or [np.ones(len(loss))], axis=0) + 1e-6
    rest = scaled(np.maximum(study.loss(central, study.y), 0), study) + 1e-6

    def split(log_tilt: float) -> Floats:
        tilted = gap * np.exp(log_tilt)
        return loss * tilted / (tilted + rest)

    def miss(log_tilt: float) -> float:
        return float(study.sample.mean(split(log_tilt)) - variance)

    part = split(
        brentq(miss, -60, 60, xtol=1e-9) if miss(-60) < 0 < miss(60) else -60 * np.sign(miss(0))
    )
    return {"loss": loss, "variance": part, "bias_plus_noise": np.maximum(loss - part, 0)}, central


def _refits(found: Measurement, central: Floats) -> pd.DataFrame | None:
    study, split = found.study, found.study.split
    if not found.first or width(study.data.X) != 1 or study.data.outputs > 1:
        return None
    chosen = split.watched if split.scored_units is not None else split.scored[:1_000]
    at = np.searchsorted(split.scored, chosen)
    features = features_of(study.data, chosen)
    if features is None or features.categories:
        return None
    columns = {"x": features.values[:, 0], "y": study.y[at, 0]}
    columns["central"] = study.loss.decode(central)[at, 0]
    rung, outcomes = found.first[max(found.first)]
    for i, (fit, outcome) in enumerate(zip(rung.fits, outcomes, strict=True)):
        if not isinstance(outcome, Failure):
            curve = pd.Series(outcome[:, 0], index=fit.predict)
            columns[f"refit_{i}"] = curve.reindex(chosen).to_numpy()
    return pd.DataFrame(columns).sort_values("x", ignore_index=True)


def remarks(found: Sequence[Measurement]) -> dict[str, Any]:
    """The warnings and notes of a result that holds these measurements."""
    study = found[0].study
    warnings = list(study.warnings)
    for one in found:
        own = one.failures.warnings(one.fits) + clipping_warnings(one.tally.clipped)
        warnings += [f"{one.learner}: {text}" for text in own] if len(found) > 1 else own
    return {"warnings": tuple(warnings), "notes": (*study.notes, *study.model_notes())}


def decomposition(
    found: Measurement, terms: Mapping[str, Estimate] | None = None, *, detail: bool = True
) -> Decomposition:
    """`detail` adds the profiles and refitted curves, which only a result's own figures need."""
    study, data = found.study, found.study.data
    terms = terms or terms_at(found, 1.0)
    rows, central = _rows(found, terms["variance"].value, terms["loss"].value)
    scored = study.split.scored
    index = scored if data.X_test is None else scored - data.n
    return Decomposition(
        run=study.run(found.learner),
        **remarks([found]),
        **terms,  # type: ignore[arg-type]
        error_rate=found.error_rate() if detail else None,
        variance_kind="training_sets" if data.time is None else "past",
        loss_name=study.loss.name,
        loss_style=study.loss.style,
        n_train=data.n,
        fits=found.fits,
        rows=row_frame(rows, study.y, study.loss.decode(central), data.classes, index),
        profiles=profiles(data, scored, rows, study.weights) if detail else None,
        refits=_refits(found, central) if detail else None,
    )


def curve(found: Measurement, sizes: Sequence[float] = (), floor: float = 0.0) -> LearningCurve:
    """The table holds `sizes`, as shares of all rows, or else every size that was measured."""
    study, n = found.study, found.study.data.n
    shown = [s for s in sizes if s in found.full.losses] or sorted(found.full.losses)
    table = term_table([terms_at(found, size) for size in shown])
    table.insert(0, "n_train", [round(size * n) for size in shown])
    return LearningCurve(
        run=study.run(found.learner),
        **remarks([found]),
        table=table,
        loss_name=study.loss.name,
        loss_style=study.loss.style,
        n_train=n,
        fits=found.fits,
        law=forecast(found.full, n, floor),
    )
