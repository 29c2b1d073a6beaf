"""Build the results that several studies share, from terms that are already worked out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.features import features_of
from biasvar.data.inputs import width
from biasvar.data.row_names import row_names
from biasvar.results.curve import LearningCurve
from biasvar.results.decomposition import Decomposition
from biasvar.stats.estimates import error_rate
from biasvar.stats.forecast import forecast
from biasvar.stats.intervals import Estimate
from biasvar.stats.layout import Role
from biasvar.stats.scoring import Piece
from biasvar.stats.terms import RowTerms, Terms
from biasvar.studies.criterion import Criterion
from biasvar.studies.history import History
from biasvar.studies.measure import Measurement
from biasvar.studies.outputs import of_record
from biasvar.studies.places import profiles
from biasvar.studies.remarks import Remarks
from biasvar.studies.shift import shift_fields
from biasvar.studies.table import TableStudy

COLUMNS = ("train_loss", "loss", "variance", "bias_plus_noise", "bias", "noise", "difference")
MOST_REFITS = 20
DRAWN_ROWS = 1_000  # along each refitted curve


def decomposition(
    criterion: Criterion,
    terms: Terms,
    rows: RowTerms,
    y: Floats,
    classes: NDArray | None,
    index: Rows,
    score_margin: float | None,
    has_probabilities: bool = True,
    **fields: Any,
) -> Decomposition:
    """`y` and `index` hold the targets and positions of `rows`. `fields` are the other fields."""
    columns: dict[str, Any] = {}
    for name, values in (("target", y), ("prediction", rows.central)):
        if classes is not None:
            columns[name] = classes[values.argmax(axis=1)]
        elif values.shape[1] == 1:
            columns[name] = values[:, 0]
    if classes is not None and criterion.loss.output == "probabilities" and has_probabilities:
        columns["probability"] = rows.central.max(axis=1)
        columns["target_probability"] = rows.central[np.arange(len(y)), y.argmax(axis=1)]
    terms = terms.within(criterion.most(y.shape[1]))
    return Decomposition(
        **vars(terms),
        score=criterion.score(terms.loss, score_margin),
        loss_name=criterion.name,
        loss_style=criterion.style,
        rows=pd.DataFrame(columns | rows.terms, index=pd.Index(index, name="row")),
        **fields,
    )


def table_decomposition(
    study: TableStudy,
    measured: Measurement,
    terms: Terms,
    *,
    warnings: Sequence[str] = (),
    detail: bool = True,
) -> Decomposition:
    """`detail` adds what only a result's own summary and figures need."""
    data, scored, record = study.data, study.split.scored, measured.estimates.record
    each, own = measured.estimates.rows(terms), remarks(study, [measured])
    scored, first, which = np.unique(scored, return_index=True, return_inverse=True)
    rows, targets = _by_row(each, which), study.scoring.scored
    return decomposition(
        study.criterion,
        terms,
        rows,
        targets.y[first],
        data.classes,
        data.numbers(scored),
        study.scoring.score_margin(terms.loss, measured.estimates.row_losses),
        measured.learner.has_probabilities,
        row_names=_row_names(study, scored) if detail else None,
        run=study.run(measured.learner),
        warnings=(*own["warnings"], *warnings),
        notes=own["notes"],
        baseline=study.scoring.baseline,
        rare_class=measured.rare.label if measured.rare else None,
        average_precision=measured.rare.average_precision if measured.rare else None,
        variance_kind="training_sets" if not study.split.is_forward else "histories",
        n_train=study.split.n_train,
        fits=measured.fits,
        **shift_fields(study, measured, each),
        error_rate=error_rate(record) if detail else None,
        profiles=profiles(
            data, scored, rows.terms, np.bincount(which, targets.weights), study.scoring.row_most
        )
        if detail
        else None,
        outputs=of_record(study.criterion, record, terms, data.y_names) if detail else None,
        refits=_refits(study, measured, each.central) if detail else None,
    )


def with_probabilities(
    study: TableStudy, terms: Decomposition, pieces: Sequence[Piece]
) -> Decomposition:
    """Under a loss on labels: those of single fits, where they bear the prediction out."""
    if not pieces or "probability" in terms.rows or study.data.classes is None:
        return terms
    at, chances = (np.concatenate(each) for each in zip(*pieces, strict=True))
    rows, own = study.split.scored[at], np.arange(len(at))
    columns = {
        "probability": chances.max(1),
        "target_probability": chances[own, study.data.y[rows]],
    }
    found = pd.DataFrame(columns, study.data.numbers(rows))
    agrees = terms.rows["prediction"].loc[found.index] == study.data.classes[chances.argmax(axis=1)]
    return replace(terms, rows=terms.rows.join(found[agrees.to_numpy()].groupby(level=0).mean()))


def _row_names(study: TableStudy, scored: Rows) -> pd.DataFrame | None:
    data = study.data
    numbers, X = data.numbers(scored), data.X if data.X_test is None else data.X_test
    names = {} if data.positional else row_names(X, numbers)
    return pd.DataFrame(names, pd.Index(numbers, name="row")) if names else None


def _by_row(rows: RowTerms, which: Rows) -> RowTerms:
    """Several folds may test the same row. `which` numbers the distinct ones."""

    def means(values: Floats) -> Floats:
        return np.bincount(which, values) / np.bincount(which)

    central = np.column_stack([means(column) for column in rows.central.T])
    return RowTerms({name: means(values) for name, values in rows.terms.items()}, central)


def curve(
    study: TableStudy,
    measured: Measurement,
    history: History | None,
    sizes: Sequence[int] = (),
    floor: float = 0.0,
    target_loss: float | None = None,
) -> LearningCurve:
    """Its table holds `sizes`, or else every size that was measured. `floor` is a known noise."""
    estimates = measured.denser
    known = sorted(estimates.full.losses)
    shown = [size for size in sizes if size in known] or known
    table = term_table([vars(estimates.terms_at(size)) for size in shown])
    table.insert(0, "n_train", shown)
    return LearningCurve(
        run=study.run(measured.learner),
        **remarks(study, [measured]),
        table=table,
        loss_name=study.criterion.name,
        loss_style=study.criterion.style,
        n_train=study.split.n_train,
        fits=measured.fits + (history.fits if history else 0),
        history=history.table if history else None,
        history_gain=history.gain.amount if history else None,
        target_loss=target_loss,
        law=forecast(estimates.full, floor),
    )


def remarks(study: TableStudy, measured: Sequence[Measurement]) -> Remarks:
    """Of a result that holds these measurements."""
    own = (
        f"{one.learner}: {text}" if len(measured) > 1 else text
        for one in measured
        for text in one.warnings
    )
    return {
        "warnings": (*study.warnings, *study.model_warnings(), *own),
        "notes": (*study.notes, *measured[0].notes),
    }


def term_table(lines: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Three columns for each term that the lines have: its value, `_low` and `_high`."""
    return pd.DataFrame(
        {
            name + suffix: [getattr(line[name], end) for line in lines]
            for name in COLUMNS
            if isinstance(lines[0].get(name), Estimate)
            for suffix, end in (("", "value"), ("_low", "low"), ("_high", "high"))
        }
    )


def _refits(study: TableStudy, measured: Measurement, central: Floats) -> pd.DataFrame | None:
    """For one numeric input and output: the curves of the largest fits."""
    split = study.split
    if width(study.data.X) != 1 or study.data.outputs > 1:
        return None
    at = np.unique(split.scored, return_index=True)[1][:DRAWN_ROWS]
    at = at if split.watched_at is None else split.watched_at
    chosen = split.scored[at]
    features = features_of(study.data, chosen)
    if features is None or features.categories:
        return None
    columns = {"x": features.values[:, 0], "y": study.scoring.scored.y[at, 0]}
    columns["central"] = central[at, 0]
    largest = measured.estimates.record.first(Role.FULLEST, Role.LARGE)
    fits = measured.first_fits[largest.layout.role]
    for i, (fit, outputs) in enumerate(zip(fits[:MOST_REFITS], largest.outputs, strict=False)):
        if outputs is not None:
            own = pd.Series(outputs[:, 0], fit.predict)
            columns[f"refit_{i}"] = own[~own.index.duplicated()].reindex(chosen).to_numpy()
    return pd.DataFrame(columns).sort_values("x", ignore_index=True)
