"""Ask one of scikit-learn's scorers about predictions that have been made already."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from biasvar.arrays import Floats, Rows
from biasvar.data.declarations import HOW, Declaration
from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.stats.formulas import REGRESSION, Formula, formula, label_formula, priced
from biasvar.stats.losses import LOSSES, Loss, Output
from biasvar.stats.metric import guesses
from biasvar.stats.scoring import Targets

METHODS = PREDICT, PROBABILITIES, MARGINS = "predict", "predict_proba", "decision_function"
MOST_PRICED = 6  # classes: finding the prices takes a call for each pair


class _Replay(BaseEstimator):
    """Stands for the fitted model, with the methods that it is told to have."""

    def __init__(self, predictions: Floats, classes: NDArray | None, X: Any, methods: Any) -> None:
        self.predictions, self.classes, self.X, self.methods = predictions, classes, X, methods
        self.asked: set[str] = set()
        if classes is not None:
            self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def _answer(self, method: str, X: Any) -> Floats:
        if X is not self.X:
            raise TypeError(f"it must call {method} on the very X that it is given")
        self.asked.add(method)
        return self.predictions.copy()

    @available_if(lambda self: PREDICT in self.methods)
    def predict(self, X: Any) -> NDArray:
        return _as_given(self._answer(PREDICT, X), self.classes)

    @available_if(lambda self: PROBABILITIES in self.methods)
    def predict_proba(self, X: Any) -> NDArray:
        return self._answer(PROBABILITIES, X)

    @available_if(lambda self: MARGINS in self.methods)
    def decision_function(self, X: Any) -> NDArray:
        margins = self._answer(MARGINS, X) - 0.5
        return margins[:, 1] if np.shape(self.classes_) == (2,) else margins


def _as_given(y: Floats, classes: NDArray | None) -> NDArray:
    """Targets or predictions `(rows, outputs)` in the form of the user's y."""
    if classes is not None:
        return classes[y.argmax(axis=1)] if classes.ndim == 1 else (y > 0.5).astype(int)
    return y[:, 0].copy() if y.shape[1] == 1 else y.copy()


@dataclass(frozen=True, eq=False)
class Scorer:
    """Call it as a `stats.metric.Score`."""

    declared: Declaration
    classes: NDArray | None
    methods: Collection[str]
    """Those that the model is shown to have."""
    is_weighted: bool = False
    shortcut: Formula | None = None
    prefers_margins: bool = False
    """Whether it would take a model's `decision_function` before its probabilities."""

    @property
    def output(self) -> Output:
        if self.classes is None:
            return "values"
        return "labels" if PREDICT in self.methods else "probabilities"

    def ask(
        self, predictions: Floats, targets: Targets, is_checked: bool = False
    ) -> tuple[float, set[str]]:
        """The score, and the model's methods that it took. It raises what the scorer does."""
        X = targets.inputs() if self.declared.reads_inputs else None
        model, y = _Replay(predictions, self.classes, X, self.methods), targets.y
        keywords = {"sample_weight": targets.weights} if self.is_weighted else {}
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            config_context(enable_metadata_routing=False, skip_parameter_validation=is_checked),
        ):
            score = self.declared.scorer(model, X, _as_given(y, self.classes), **keywords)
        return float(score), model.asked

    def __call__(self, predictions: Floats, targets: Targets, weights: Floats) -> Floats:
        if self.shortcut is not None:
            return self.shortcut(predictions, targets.y, weights)
        scores = np.full(len(weights), np.nan)
        for i, own in enumerate(weights):
            rows = np.flatnonzero(own)
            try:
                scores[i] = self.ask(
                    predictions[rows], replace(targets, weights=own).at(rows), True
                )[0]
            except (ValueError, ArithmeticError, LookupError):  # as for a class that is missing
                continue
        return np.where(np.isfinite(scores), scores, np.nan)

    def for_one_output(self) -> Any:
        """A scorer of the same metric for one column of several, if there is one."""
        from sklearn import metrics  # slow to load

        declared, keywords = self.declared, dict(self.declared.keywords)
        if self.classes is None:
            return declared.scorer
        # The user's own function may average over a column's 0s and 1s, as if they were labels.
        if not declared.is_scikit_learns or keywords.pop("average", None) == "samples":
            return None
        keywords = {name: v for name, v in keywords.items() if name not in ("labels", "pos_label")}
        return metrics.make_scorer(
            getattr(metrics, declared.function),
            response_method=next(iter(self.methods)),
            greater_is_better=not declared.is_error,
            **keywords,
        )

    def sped_up(self, loss: Loss, targets: Targets) -> Scorer:
        """With a formula in place of the scorer, if one gives the same scores in some trials."""
        y = targets.y
        trials = [guesses(y, loss, seed) for seed in (0, 1)]
        if loss.output == "labels":  # a cost may jump where there are few alarms, or many
            trials += [
                y,
                y[::-1],
                *(np.broadcast_to(y[row], y.shape) for row in y.argmax(axis=0)[:2]),
            ]
        known: list[Floats] = []
        for own in filter(None, self._formulas(loss)):
            known = known or [self(one, targets, targets.weights[None]) for one in trials]
            found = [own(one, y, targets.weights[None]) for one in trials]
            if np.allclose(found, known, rtol=1e-9, atol=1e-12 * np.nanmax(np.abs(known))):
                return replace(self, shortcut=own)
        return self

    def _formulas(self, loss: Loss) -> Iterator[Formula | None]:
        declared = self.declared
        name = declared.function if declared.is_scikit_learns else ""
        if self.classes is None:
            yield None if declared.keywords else REGRESSION.get(name)
        elif loss.is_per_label:
            yield label_formula(name, declared.keywords)
        else:
            labels, positive = self.classes.tolist(), declared.keywords.get("pos_label", 1)
            is_named = positive in labels and name != "roc_auc_score"
            yield formula(name, declared.keywords, labels.index(positive) if is_named else 1)
            if loss.output == "labels" and len(labels) <= MOST_PRICED and not declared.reads_inputs:
                yield from self._priced(len(labels))

    def _priced(self, classes: int) -> Iterator[Formula]:
        """As if each kind of mistake had its price: what one more row of that kind changes."""
        y, predictions = np.eye(classes)[np.array(np.divmod(np.arange(classes**2), classes))]
        cells = np.arange(len(y))

        def score(rows: Rows) -> float:
            targets = Targets(y[rows], np.ones(len(rows)), rows)
            return float(self(predictions[rows], targets, targets.weights[None])[0])

        base, more = score(cells), np.array([score(np.append(cells, cell)) for cell in cells])
        yield partial(priced, ((len(y) + 1) * more - len(y) * base).reshape(classes, -1), True)
        yield partial(priced, (more - base).reshape(classes, -1), False)


def fitting_scorer(
    scoring: Any, learners: Sequence[Learner], targets: Targets, classes: NDArray | None
) -> Scorer:
    """The scorer, set to the predictions that it asks for and that those models can give."""
    declared = Declaration.of(scoring)
    is_per_label = classes is not None and classes.ndim == 2
    if is_per_label and declared.is_scikit_learns and declared.function == "log_loss":
        raise BiasvarError(
            f"scoring={declared} takes a row to have just one class, but y has several labels a "
            "row. Use loss='log' instead."
        )
    guess = guesses(targets.y, LOSSES["squared"])
    scorer = Scorer(declared, classes, [PREDICT] if classes is None else METHODS)
    try:
        asked = scorer.ask(guess, targets)[1]
    except Exception as error:  # the user's function can raise anything
        reason = f"{type(error).__name__}: {str(error).replace('_Replay', 'The model')[:300]}"
        raise BiasvarError(
            f"scoring={declared} can't score these targets. {reason.rstrip('.')}. "
            f"{declared.hint(classes)}"
        ) from error
    if len(asked) != 1:
        raise BiasvarError(
            f"scoring={declared} calls {' and '.join(sorted(asked)) or 'nothing'} of the model, "
            f"but must call just one of {', '.join(METHODS)}. {HOW}"
        )
    if asked != {PREDICT}:
        scorer = replace(scorer, prefers_margins=asked == {MARGINS})
        asked = {_on_scores(scorer, learners, guess, targets)}
    scorer = replace(scorer, methods=asked)
    weighted = replace(scorer, is_weighted=True)
    return weighted if np.ptp(targets.weights) and _heeds(weighted, guess, targets) else scorer


def _heeds(weighted: Scorer, guess: Floats, targets: Targets) -> bool:
    """Whether weights change its score. The user's may not: an AUC ignores those of a class."""
    for predictions in (guess, guess[::-1]):
        errors = np.abs(predictions - targets.y).sum(axis=1)
        even, uneven = (
            _tried(weighted, predictions, replace(targets, weights=weights))
            for weights in (np.ones(len(errors)), 0.1 + errors / (errors.mean() or 1))
        )
        if even is None or uneven is None:
            return False
        if not np.isclose(even, uneven, rtol=1e-12, atol=0):
            return True
    return False


def _tried(scorer: Scorer, predictions: Floats, targets: Targets) -> float | None:
    try:
        return scorer.ask(predictions, targets)[0]
    except Exception:  # it doesn't take that method, or weights
        return None


def _on_scores(scorer: Scorer, learners: Sequence[Learner], guess: Floats, targets: Targets) -> str:
    """Probabilities if all the models have them. Margins only where their order alone counts."""
    unsure = [learner for learner in learners if not learner.has_probabilities]
    by = {method: replace(scorer, methods=[method]) for method in (PROBABILITIES, MARGINS)}
    takes_probabilities = _tried(by[PROBABILITIES], guess, targets) is not None
    # Among many classes, margins rank the rows otherwise than probabilities do.
    is_reordered = scorer.prefers_margins and targets.y.shape[1] > 2
    if takes_probabilities and not unsure and not is_reordered:
        return PROBABILITIES
    plain, bent = (_tried(by[MARGINS], 0.5 + (guess - 0.5) * k, targets) for k in (1, guess + 1))
    lacking = [learner for learner in unsure if not learner.has_scores]
    if (
        plain is not None
        and bent is not None
        and np.isclose(plain, bent, rtol=1e-3)
        and not lacking
    ):
        return MARGINS
    if takes_probabilities and not unsure:
        return PROBABILITIES
    if takes_probabilities or lacking:
        raise BiasvarError(
            f"scoring={scorer.declared} needs probabilities, but {(lacking or unsure)[0]} has no "
            "predict_proba. Choose a metric of labels, or a model that gives probabilities."
        )
    raise BiasvarError(
        f"scoring={scorer.declared} depends on the size of decision_function, which each model has "
        "on a scale of its own. Choose a metric of labels, probabilities or ranks."
    )
