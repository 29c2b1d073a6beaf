"""What a scorer says of itself: its name, and what `make_scorer` was given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from numpy.typing import NDArray

from biasvar.errors import BiasvarError

HOW = (
    "Give a scorer's name such as 'roc_auc', make_scorer(your_function), or a function of "
    "(estimator, X, y)."
)
LABELS = {
    "roc_auc": "AUC",
    "f1": "F1",
    "r2": "R²",
    "matthews_corrcoef": "MCC",
    "cohen_kappa": "Cohen's kappa",
    "jaccard": "Jaccard index",
    "mean_absolute_percentage_error": "MAPE",
    "root_mean_squared_error": "RMSE",
    "root_mean_squared_log_error": "RMSLE",
}
SPELLINGS = {
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "ap": "average_precision",
    "mcc": "matthews_corrcoef",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
}


@dataclass(frozen=True, eq=False)
class Declaration:
    """A scorer keeps these in private fields, so they give only names and checked shortcuts."""

    scorer: Callable[..., float]
    given: str | None
    """The scorer's name, where the user gave that."""
    function: str
    module: str
    keywords: Mapping[str, Any]
    is_error: bool
    reads_inputs: bool

    @classmethod
    def of(cls, scoring: Any) -> Declaration:
        scorer = _named(scoring) if isinstance(scoring, str) else scoring
        if not callable(scorer):
            raise BiasvarError(f"scoring is {scoring!r:.60}, but a study takes one metric. {HOW}")
        function = getattr(scorer, "_score_func", scorer)
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        is_error = getattr(scorer, "_sign", 1) < 0
        return cls(
            scorer,
            scoring if isinstance(scoring, str) else None,
            ("cost" if is_error else "score") if name == "<lambda>" else name,
            getattr(function, "__module__", None) or "",
            getattr(scorer, "_kwargs", {}),
            is_error=is_error,
            reads_inputs=function is scorer,
        )

    def __str__(self) -> str:
        """As one would type it."""
        if self.given or self.reads_inputs:
            return repr(self.given) if self.given else self.function
        return f"{self.scorer!r:.200}"

    @property
    def name(self) -> str:
        return self.given or self.function

    @property
    def is_scikit_learns(self) -> bool:
        return self.module.startswith("sklearn.metrics.")

    @property
    def is_for_classes(self) -> bool | None:
        return self.module != "sklearn.metrics._regression" if self.is_scikit_learns else None

    @property
    def label(self) -> str:
        """Its name in a sentence."""
        if not self.is_scikit_learns:
            return self.function.removeprefix("neg_").replace("_", " ").strip() or "score"
        stem = self.function.removesuffix("_score")
        label = LABELS.get(stem, stem.replace("_", " "))
        label = f"F{self.keywords['beta']:g}" if stem == "fbeta" else label
        average = self.keywords.get("average")
        if average == "samples":
            return f"{label} per row"
        return f"{average} {label}" if average in ("macro", "micro", "weighted") else label

    def hint(self, classes: NDArray | None) -> str:
        """What to give, where it fails on these classes."""
        if self.is_scikit_learns and self.reads_inputs:
            return f"It is a metric and no scorer: give make_scorer({self.function})."
        if classes is None and self.is_for_classes:
            return "It is for classes, but the model predicts quantities."
        if classes is None or not self.is_for_classes:
            return "Choose a metric that takes them." if self.is_scikit_learns else HOW
        if classes.ndim == 2:
            return "For several labels a row, use one such as 'f1_macro' or 'roc_auc'."
        if len(classes) > 2:
            return f"For {len(classes)} classes, use one such as 'f1_macro' or 'roc_auc_ovr'."
        positive = classes.tolist()[1]
        return (
            f"Name the positive class, as in make_scorer({self.function}, pos_label={positive!r})."
        )


def _named(name: str) -> Callable[..., float]:
    from sklearn.metrics import get_scorer, get_scorer_names  # slow to load

    if name in (names := get_scorer_names()):
        return get_scorer(name)
    word = name.lower()
    near = [one for one in names if one in (word, f"neg_{word}", SPELLINGS.get(word))]
    near = near or get_close_matches(word, names, 3)
    hint = f"Did you mean {' or '.join(near)}?" if near else f"Choose from {', '.join(names)}."
    raise BiasvarError(f"There is no scorer {name!r:.60}. {hint}")
