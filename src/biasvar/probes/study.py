"""Find the probe that holds on new rows, and say how far to trust it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.plans.fit import new_seed
from biasvar.probes.cautions import cautions
from biasvar.probes.chosen import ChosenLayer
from biasvar.probes.diagnoses import diagnose_together
from biasvar.probes.estimator import Estimator, LinearProbe, RidgeProbe
from biasvar.probes.examples import Examples
from biasvar.probes.folds import TRUE, deal
from biasvar.probes.search import UNPENALIZED_LAYERS, Search, layer_of, run_all, search
from biasvar.probes.tables import Scorer
from biasvar.probes.transfer import check_transfer, overlaps, transfers
from biasvar.probes.trials import Trial, best
from biasvar.results.diagnosis import Diagnosis, Remedy
from biasvar.results.probe import Probe
from biasvar.stats.bounds import cover_probability
from biasvar.stats.history import TIMES
from biasvar.studies.remedies import NO_GAIN
from biasvar.studies.table import TableStudy


def probe(
    activations: Any,
    y: Any,
    *,
    task: Literal["classification", "regression"] | None = None,
    groups: Any = None,
    topics: Any = None,
    transfer: Mapping[str, Sequence[Any]] | None = None,
    **common: Any,
) -> Probe:
    """Choose a linear probe inside nested splits, and measure it on rows that had no part in that.

    Args:
        activations: `(rows, layers, width)` or `(rows, width)`, as an array or a tensor. Or every
            token's: `TokenActivations`, or a list with a `(tokens, layers, width)` for each text.
        y: Each row's class or number. With tokens: each text's, or a sequence for each text.
        task: By default it follows `loss` or `scoring`, or else y: text, two values or up to ten
            whole numbers are classes, as are codes from 0 or 1 without a gap.
        groups: A label that related rows share, such as a statement and its negation. No group is
            on both sides of a split. Ten or fewer are taken as `topics`.
        topics: A label for each row, with 2 to 10 values. Each topic is left out in turn.
        transfer: Other sets to try the probe on, as `{"name": (activations, y)}`, or with their
            groups as a third part.
        **common: See `Options`. `loss`, `fits`, `budget`, `max_time` and `cache` are for each of
            the two diagnoses.
    """
    examples = Examples(activations, y, task, topics, common | {"groups": groups})
    own, test = examples.own, examples.test
    with examples.study() as study:
        data = replace(study.data, X=own.X, X_test=test.X if test else None)
        others = check_transfer(transfer, own, data.classes)
        texts = examples.labelled_texts(data.y)
        folds = deal(study, examples.topics, texts)
        searched = search(study.engine, data, folds)
        scorer = Scorer(study.split, folds, examples.clusters(study), examples.topics)
        (true, control), final = searched.winners, searched.final

        layer = ChosenLayer(data, layer_of(data, final.layer), final.scaling)
        chosen = _estimator(final, data.classes)
        free = type(chosen)(strength=0.0, scaling=final.scaling)
        path = [_estimator(trials[0], data.classes) for trials in searched.path[TRUE]]
        batches = [[free, chosen]] if searched.steps else [[free], [chosen]]
        steps = [
            *((diagnose_together, layer, some, examples.for_diagnoses()) for some in batches),
            (layer.stabilities, [free, chosen], study.split, new_seed(study.rng)),
            (layer.degrees_of_freedom, path),
        ]
        *done, stabilities, freedom = run_all(study.engine, "Diagnosing", _call, data, steps)
        diagnoses = [diagnosis for some in done for diagnosis in some]
        strengths = scorer.strengths(searched, freedom)
        is_own = (strengths["kind"] == final.kind) & (strengths["strength"] == final.strength)

        each_layer = [best(screen.tuned[TRUE][-1]) for screen in searched.screens]
        each_layer[final.layer] = final
        calls = [(trial,) for trial in (each_layer if others else [final])]
        models = run_all(study.engine, "Fitting", _fitted, data, calls)
        chosen, numbers = models[final.layer if others else 0], own.layers or range(len(each_layer))
        carried = transfers(models, numbers, others, folds.measure, data.classes)
        at_chosen = carried.iloc[final.layer :: len(numbers)].drop(columns="layer")

        result = Probe(
            run=replace(study.run(Learner(chosen)), columns=layer.width, trainings=None, leaks=()),
            notes=tuple(_notes(examples, study, searched)),
            **scorer.headline(true, control),
            texts=None if own.lengths is None else len(own.lengths),
            by_text=None if texts is None else scorer.by_text(true, texts),
            layer=numbers[final.layer],
            kind=final.kind,
            strength=final.strength,
            scaling=final.scaling,
            layers=scorer.layers(searched, numbers),
            strengths=strengths,
            topics=scorer.topics(true, numbers),
            dimensions=layer.width,
            degrees_of_freedom=float(strengths["degrees_of_freedom"][is_own].item()),
            cover_probability=cover_probability(data.n, layer.width),
            unregularized=diagnoses[0],
            regularized=diagnoses[1],
            more_data=_more_data(diagnoses[1]),
            stability=stabilities[1],
            unregularized_stability=stabilities[0],
            transfer=at_chosen.reset_index(drop=True),
            transfer_layers=carried,
            direction=np.atleast_2d(chosen.coef_),
            intercept=np.atleast_1d(chosen.intercept_),
            model=chosen,
        )
        copied = overlaps(others, own, data.y[: data.n])
        warnings = *examples.warnings(study), *copied, *cautions(result), *study.warnings
        return replace(result, warnings=warnings)


def check_rows(y: Any, task: Any, topics: Any, common: Mapping[str, Any]) -> NDArray | None:
    """Refuse whatever `probe` would, but for the activations, and return any classes."""
    rows = np.arange(len(y)).reshape(-1, 1, 1)
    examples = Examples(rows, y, task, topics, {**common, "progress": False})
    with examples.study() as study:
        deal(study, examples.topics)
    return study.data.classes


def _notes(examples: Examples, study: TableStudy, searched: Search) -> Iterator[str]:
    task, y = examples.task, study.data.y
    if examples.own.tokens:
        yield examples.own.tokens
    if task.reason.startswith("it holds") and not (y % 1).any():
        if not task.classes:
            yield f"y is taken as a quantity, since {task.reason}. task= (--task) changes that."
        elif task.is_guess and study.data.outputs > 2:
            yield f"y is taken as classes, since {task.reason}. task= (--task) changes that."
    is_grouped = "groups" in study.typed and not examples.topics  # or the groups are our own
    yield from (note for note in study.notes if is_grouped or "on groups" not in note)
    if examples.topics:
        yield "The diagnoses leave out the same topics, but their intervals are for these alone."
    if examples.test and examples.test.lengths is not None:
        yield "The intervals of the diagnoses count the test set's tokens, so they are too narrow."
    if study.engine.allowance.is_limited:
        yield "The budget and the time limit held for each of the two diagnoses, not the search."
    if searched.steps:
        fewer = f", and only {UNPENALIZED_LAYERS} without a penalty"
        yield (
            f"The layers are large, so they were screened in {searched.steps} steps each"
            f"{fewer * (len(searched.screens) > UNPENALIZED_LAYERS)}. The table by layer can be a "
            "little low. The best layers were then fitted in full."
        )
    yield (
        f"The {'accuracy and AUROC' if task.classes else 'R² and squared loss'} include the cost "
        "of choosing the probe. The diagnoses, and the best line of each table, are of a choice "
        "made on the same rows, so they can look a little better."
    )


def _fitted(data: Dataset, trial: Trial) -> Estimator:
    y = (data.y if data.classes is None else data.classes[data.y])[: data.n]
    return _estimator(trial, data.classes).fit(
        layer_of(data, trial.layer)[: data.n], y, data.weights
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


def _estimator(trial: Trial, classes: NDArray | None) -> Estimator:
    if classes is None:
        return RidgeProbe(trial.strength, trial.scaling)
    model = LinearProbe(trial.kind, trial.strength, trial.scaling)
    if trial.calibration is not None:
        slope, offsets = trial.calibration
        model.slope = float(f"{slope:.4g}")
        rounded = (offsets - offsets[0]).round(4).tolist()
        model.offsets = dict(zip(classes.tolist(), rounded, strict=True))
    return model
