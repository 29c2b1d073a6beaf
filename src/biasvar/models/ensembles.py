"""Averages of models. They hand X on as it is, so frames keep their names and types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from biasvar.arrays import Rows
from biasvar.data.copies import find_repeats
from biasvar.data.dataset import Dataset, check_dataset
from biasvar.data.fitted import margin_of
from biasvar.data.inputs import check_inputs
from biasvar.data.learner import Learner
from biasvar.data.libraries import unfitted_copy
from biasvar.data.libraries.scikit_learn import final_step
from biasvar.errors import BiasvarError
from biasvar.plans.fit import new_seed
from biasvar.plans.split import split_rows


def combine(
    outputs: Iterable[NDArray], output: str, classes: int | None, weights: Any = None
) -> NDArray:
    """The mean of members' outputs, or their vote where those are labels.

    Labels without `classes` are several a row.
    """
    if output == "labels" and not classes:
        return (combine(outputs, "values", None, weights) > 0.5).astype(int)
    total: Any = 0.0
    members = 0.0
    for raw, weight in zip(outputs, repeat(1) if weights is None else weights, strict=False):
        total = total + weight * (raw == np.arange(classes or 0) if output == "labels" else raw)
        members += weight
    return total.argmax(axis=1)[:, None] if output == "labels" else total / members


def _has_only_margins(learners: Sequence[Learner]) -> bool:
    return all(one.has_scores for one in learners) and not all(
        one.has_probabilities for one in learners
    )


class Ensemble(BaseEstimator):
    random_state: Any
    classes: bool | None
    weights: Sequence[float] | None = None

    def _models(self) -> Sequence[Any]:
        raise NotImplementedError

    def _members(self, data: Dataset, rng: np.random.Generator) -> Iterable[tuple[Learner, Rows]]:
        raise NotImplementedError

    def _prepared(self, data: Dataset, rng: np.random.Generator) -> Dataset:
        """What the members are fitted on."""
        return data

    def _classifies(self) -> bool:
        if self.classes is None:
            return any(Learner(model).task == "classifier" for model in self._models())
        return self.classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.input_tags.pairwise = any(Learner(model).is_pairwise for model in self._models())
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        data = check_dataset(
            np.arange(len(y)) if X is None else X,  # the positions of a recipe
            y,
            classes=self._classifies(),
            groups=groups,
            sample_weight=sample_weight,
            fit_params=fit_params,
            least_rows=2,
            pairwise=self.__sklearn_tags__().input_tags.pairwise,
        )
        data = self._prepared(data, rng)
        self.members_ = [
            learner.fit_rows(data, rows, new_seed(rng))
            for learner, rows in self._members(data, rng)
        ]
        if data.model_classes is not None:
            self.classes_ = data.model_classes
        return self

    def _combined(self, X: Any, output: str) -> NDArray:
        check_is_fitted(self)
        X = check_inputs(X)
        outputs = (member.predict(X, output) for member in self.members_)
        classes = getattr(self, "classes_", ())
        count = len(classes) if np.ndim(classes) == 1 else None
        return combine(outputs, output, count, self.weights)

    def predict(self, X: Any) -> NDArray:
        """The members' mean, or for classes their vote."""
        if hasattr(self, "classes_"):
            labels = self._combined(X, "labels")
            return self.classes_[labels[:, 0]] if self.classes_.ndim == 1 else labels
        values = self._combined(X, "values")
        return values[:, 0] if values.shape[1] == 1 else values

    @available_if(lambda self: all(Learner(m).has_probabilities for m in self._models()))
    def predict_proba(self, X: Any) -> NDArray:
        return self._combined(X, "probabilities")

    @available_if(lambda self: _has_only_margins([Learner(model) for model in self._models()]))
    def decision_function(self, X: Any) -> NDArray:
        margins = margin_of(self._combined(X, "probabilities"))
        return margins[:, 1] if self.classes_.shape == (2,) else margins

    def score(self, X: Any, y: Any) -> float:
        """Accuracy for classes, and else R², as in scikit-learn."""
        from sklearn.metrics import accuracy_score, r2_score

        return (accuracy_score if hasattr(self, "classes_") else r2_score)(y, self.predict(X))


class Bagged(Ensemble):
    """The average of copies of one model, each fitted on a random half of the rows.

    Halves do as well as bootstrap samples in half the time, and hold no row twice, so a search
    inside the model doesn't leak. With `groups` in `fit`, each half holds whole groups.

    Args:
        estimator: Anything that the studies take as a model.
        members: How many copies.
        classes: Whether it predicts classes, for a model that doesn't say.
        random_state: Seeds the halves and the copies.
    """

    def __init__(
        self,
        estimator: Any,
        members: int = 15,
        *,
        classes: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.classes = classes
        self.random_state = random_state

    def _models(self) -> Sequence[Any]:
        return [self.estimator]

    def _members(self, data: Dataset, rng: np.random.Generator) -> Iterable[tuple[Learner, Rows]]:
        learner = Learner(self.estimator)
        split = split_rows(data, find_repeats(data).copies, rng, least_units=2)
        for _ in range(self.members):
            yield learner, split.pool[(split.places(rng) < 0.5)[split.units]]


class Blend(Ensemble):
    """The average of different models, each fitted on all the rows.

    Args:
        estimators: Anything that the studies take as models. Their parameters go by the class of
            each one's last step, as `ridge__alpha`.
        weights: One for each. By default they count alike.
        classes: Whether they predict classes, for models that don't say.
        random_state: Seeds the models.
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        *,
        weights: Sequence[float] | None = None,
        classes: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.classes = classes
        self.random_state = random_state

    def _models(self) -> Sequence[Any]:
        return self.estimators

    def _members(self, data: Dataset, rng: np.random.Generator) -> Iterable[tuple[Learner, Rows]]:
        weights = np.ones(len(self.estimators)) if self.weights is None else np.array(self.weights)
        if weights.shape != (len(self.estimators),) or weights.min() < 0 or not weights.sum() > 0:
            raise BiasvarError(
                f"weights is {self.weights!r}. Give {len(self.estimators)} numbers, one for each "
                "model, with none below 0 and some above."
            )
        return ((Learner(model), np.arange(data.n)) for model in self.estimators)

    @property
    def named_members(self) -> dict[str, Any]:
        return dict(zip(member_names(self.estimators), self.estimators, strict=True))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name, member in self.named_members.items() if deep else ():
            if hasattr(member, "get_params") and not isinstance(member, type):
                params[name] = member
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if params.keys() & (named := self.named_members):
            self.estimators = [params.pop(name, member) for name, member in named.items()]
        return super().set_params(**params)

    def to_sklearn(self) -> VotingRegressor | VotingClassifier:
        """An unfitted one that loads without biasvar, if its members do.

        It takes a single output. For classes it predicts the one of highest mean probability.
        """
        named = [(name, unfitted_copy(model)) for name, model in self.named_members.items()]
        if self._classifies():
            return VotingClassifier(named, voting="soft", weights=self.weights)
        return VotingRegressor(named, weights=self.weights)


def member_names(models: Sequence[Any]) -> list[str]:
    """As in `make_pipeline`, by the class of each one's last step."""
    kinds = [type(final_step(model)[1]).__name__.lower() for model in models]
    numbers = (kinds[: i + 1].count(kind) for i, kind in enumerate(kinds))
    return [f"{k}_{n}" if kinds.count(k) > 1 else k for k, n in zip(kinds, numbers, strict=True)]
