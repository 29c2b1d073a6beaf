"""Find the probe that holds on new rows, and say how far to trust it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.declarations import Declaration
from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.plans.fit import new_seed
from biasvar.probes.cautions import cautions
from biasvar.probes.chosen import ChosenLayer
from biasvar.probes.diagnoses import diagnose_probe
from biasvar.probes.estimator import LinearProbe
from biasvar.probes.extraction import Activations
from biasvar.probes.folds import CONTROL, TRUE, deal
from biasvar.probes.inputs import check_activations, check_transfer, sketch
from biasvar.probes.search import Trial, layer_of, run_all, search
from biasvar.probes.tables import Scorer, transfers
from biasvar.results.diagnosis import Diagnosis, Remedy
from biasvar.results.probe import Probe
from biasvar.stats.bounds import cover_probability
from biasvar.stats.history import TIMES
from biasvar.studies.remedies import NO_GAIN
from biasvar.studies.table import TableStudy

SELECTION_NOTE = (
    "The accuracy and AUROC include the cost of choosing the probe. The diagnoses, and the best "
    "line of each table, are of a choice made on the same rows, so they can look a little better."
)


def probe(
    activations: Any,
    y: Any,
    *,
    groups: Any = None,
    transfer: Mapping[str, Sequence[Any]] | None = None,
    **common: Any,
) -> Probe:
    """Choose a linear probe inside nested splits, and measure it on rows that had no part in that.

    Args:
        activations: `(rows, layers, width)` or `(rows, width)`, as an array or a tensor.
        y: Each row's class.
        groups: A label that related rows share, such as a statement and its negation, or the
            vectors of one prompt. No group is on both sides of a split.
        transfer: Other sets to try the probe on, as `{"name": (activations, y)}`, or with their
            groups as a third part.
        **common: See `Options`. `loss`, `fits` and `cache` are for the two diagnoses.
    """
    if common.get("fit_params"):
        raise BiasvarError("A probe takes no fit_params. For weights, use sample_weight.")
    if common.get("cv") is not None:
        raise BiasvarError(
            "A probe nests folds of its own. In place of cv, use groups, time or test."
        )
    _check_scoring(common)
    X, X_test, common = check_activations(activations, "activations"), None, dict(common)
    common["groups"], test = groups, common.get("test")
    if isinstance(test, (tuple, list)) and len(test) == 2:
        X_test = check_activations(test[0], "The test set", X)
        common["test"] = sketch(X_test, "The test set"), test[1]
    source = activations if isinstance(activations, Activations) else Activations(0)
    learners = [Learner(LinearProbe())]
    with TableStudy("probe", learners, sketch(X, "activations"), y, common, origins=1) as study:
        data = replace(study.data, X=X, X_test=X_test)
        assert data.classes is not None
        others = check_transfer(transfer, X, source.layers, data.classes)
        folds = deal(study)
        searched = search(study.engine, data, folds)
        scorer, (true, control) = Scorer(study, folds), searched.winners
        final = searched.final

        rows = layer_of(data, final.layer)
        layer = ChosenLayer(data, rows, final.scaling)
        chosen = _estimator(final, data.classes)
        free = LinearProbe(strength=0.0, scaling=final.scaling)
        path = [_estimator(trials[0], data.classes) for trials in searched.path[TRUE]]
        steps = [
            (diagnose_probe, layer, free, common),
            (diagnose_probe, layer, chosen, common),
            (layer.stabilities, [free, chosen], study.split, new_seed(study.rng)),
            (layer.degrees_of_freedom, path),
        ]
        *diagnoses, stabilities, freedom = run_all(study.engine, "Diagnosing", _call, data, steps)
        strengths = scorer.strengths(searched, freedom)
        own = (strengths["kind"] == final.kind) & (strengths["strength"] == final.strength)
        chosen.fit(rows[: data.n], layer.y[: data.n], data.weights)

        numbers = source.layers or range(X.shape[1])
        result = Probe(
            run=replace(study.run(Learner(chosen)), columns=X.shape[2]),
            notes=(*filter(None, [source.tokens]), *study.notes, SELECTION_NOTE),
            accuracy=scorer.accuracy(true),
            auroc=scorer.auroc(true),
            train_accuracy=scorer.train_accuracy(true),
            control_accuracy=scorer.accuracy(control, CONTROL),
            control_train_accuracy=scorer.train_accuracy(control),
            chance=scorer.chance,
            layer=numbers[final.layer],
            kind=final.kind,
            strength=final.strength,
            scaling=final.scaling,
            layers=scorer.layers(searched, numbers),
            strengths=strengths,
            dimensions=X.shape[2],
            degrees_of_freedom=float(strengths["degrees_of_freedom"][own].item()),
            cover_probability=cover_probability(data.n, X.shape[2]),
            unregularized=diagnoses[0],
            regularized=diagnoses[1],
            more_data=_more_data(diagnoses[1]),
            stability=stabilities[1],
            unregularized_stability=stabilities[0],
            transfer=transfers(chosen, final.layer, others, data.classes),
            direction=chosen.coef_,
            intercept=chosen.intercept_,
            model=chosen,
        )
        return replace(result, warnings=(*cautions(result), *study.warnings))


def check_rows(y: Any, common: Mapping[str, Any]) -> NDArray:
    """Refuse whatever `probe` would, but for the activations, and return the classes."""
    _check_scoring(common)
    rows = np.arange(len(y)).reshape(-1, 1, 1)
    with TableStudy(
        "probe", [Learner(LinearProbe())], rows, y, {**common, "progress": False}
    ) as study:
        deal(study)
    assert study.data.classes is not None
    return study.data.classes


def _check_scoring(common: Mapping[str, Any]) -> None:
    if (
        common.get("scoring") is not None
        and (recipe := Declaration.of(common["scoring"])).reads_inputs
    ):
        raise BiasvarError(
            f"scoring={recipe} is a function of (estimator, X, y), but a probe has no one X to "
            "give it. Give a scorer's name, or make_scorer of a function of y and the predictions."
        )


def _call(_: Dataset, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _more_data(diagnosis: Diagnosis) -> Remedy:
    """A diagnosis offers none where the probe makes no error, as there is nothing to gain."""
    for remedy in (*diagnosis.remedies, *diagnosis.tried):
        if remedy.kind == "more_data":
            return remedy
    rows, words = TIMES * diagnosis.decomposition.n_train, "Collect no more rows"
    return Remedy(kind="more_data", description=words, gain=NO_GAIN, share=NO_GAIN, n_train=rows)


def _estimator(trial: Trial, classes: NDArray) -> LinearProbe:
    model = LinearProbe(trial.kind, trial.strength, trial.scaling)
    if trial.calibration is not None:
        slope, offsets = trial.calibration
        model.slope = float(f"{slope:.4g}")
        rounded = (offsets - offsets[0]).round(4).tolist()
        model.offsets = dict(zip(classes.tolist(), rounded, strict=True))
    return model
