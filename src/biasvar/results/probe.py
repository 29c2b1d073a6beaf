"""What a linear probe reads from a model's activations, and how far to trust it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.results.base import Result
from biasvar.results.diagnosis import Diagnosis, Remedy
from biasvar.stats.intervals import Estimate

Kind = Literal["logistic", "ridge", "mean_difference"]
Scaling = Literal["none", "standard"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Probe(Result):
    """A probe whose layer, kind, strength and scaling were chosen without its test rows.

    `run.rows` is the number of examples and `run.columns` the width of a layer. A "control" is the
    same thing done on shuffled labels. A probe for classes has the accuracies and `auroc`. One for
    a quantity has the R² fields, `squared_loss` and `correlation` in their place, and its frames
    have `r2` for `accuracy`, `correlation` for `auroc` and `squared_loss` for `brier`.
    """

    accuracy: Estimate | None = None
    """Of the whole search, on rows that took no part in it. This is the number to quote."""
    auroc: Estimate | None = None
    """On the same rows. With more than two classes, the mean of each class against the rest."""
    train_accuracy: Estimate | None = None
    """On the rows that the probe was fitted to."""
    control_accuracy: Estimate | None = None
    """Near `chance`, unless the search can read shuffled labels on held-out rows."""
    control_train_accuracy: Estimate | None = None
    r2: Estimate | None = None
    """Of the whole search, like `accuracy`: 1 less the squared loss over the variance of y."""
    squared_loss: Estimate | None = None
    correlation: Estimate | None = None
    """Pearson's, of the predictions with y."""
    train_r2: Estimate | None = None
    control_r2: Estimate | None = None
    control_train_r2: Estimate | None = None
    chance: float
    """The score of a probe that reads nothing: the share of the largest class, or an R² of 0."""
    texts: int | None = None
    """How many there are, where the rows are their tokens."""
    by_text: Estimate | None = None
    """Where a text's tokens share a label: the accuracy or R² of their mean logits or value."""

    layer: int
    """The chosen layer: 0 for 2-D activations."""
    kind: Kind
    strength: float
    """The L2 penalty, relative to the layer's total variance. Infinite for `mean_difference`."""
    scaling: Scaling
    """`"standard"` gives every dimension the same variance first."""

    layers: pd.DataFrame
    """One line for each layer: `layer`; then for the probe tuned within it `accuracy`,
    `accuracy_low`, `accuracy_high`, `train_accuracy`, `auroc`, `brier`, `control_accuracy` and
    `control_train_accuracy`; for a probe without a penalty `unregularized_accuracy` and
    `unregularized_train_accuracy`, which of large layers only some have; and `chosen`, the share
    of the outer splits that chose it."""
    strengths: pd.DataFrame
    """One line for each probe at the chosen layer and scaling: `kind`, `strength`,
    `degrees_of_freedom`, `accuracy`, `accuracy_low`, `accuracy_high`, `train_accuracy`, `brier`,
    `control_accuracy` and `control_train_accuracy`. Strengths are positive and rise within a kind;
    the one `mean_difference` line has infinity."""

    dimensions: int
    degrees_of_freedom: float
    """How many dimensions the chosen probe in effect fits for each score, with its intercept."""
    cover_probability: float
    """Cover's chance that random two-class labels are separable at this size."""

    unregularized: Diagnosis
    """Of a logistic or least-squares probe without a penalty, at the chosen layer."""
    regularized: Diagnosis
    """Of the chosen probe."""
    more_data: Remedy
    """The fall in the chosen probe's loss to expect from four times the labelled examples."""

    stability: Estimate
    """The cosine between the directions of two refits that share no rows. 1 is the same direction,
    and unrelated ones give about 0."""
    unregularized_stability: Estimate
    """The same for a probe without a penalty."""

    transfer: pd.DataFrame
    """One line for each set that was named, and empty if none was: `name`, `rows`, `chance`,
    `accuracy` and `auroc`, each of those two with `_low` and `_high`, and `inverted`, which says
    that the probe ranks the classes the wrong way round. `warnings` then says so in words."""
    transfer_layers: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The same for each set and `layer`, with the probe that was tuned in that layer on its own
    rows. To pick a layer by these lines is to choose on that set."""
    topics: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The same for each topic that was left out, with the `layer` that the others chose."""

    direction: NDArray[np.float64]
    """`(scores, dimensions)`: the logits are `activations @ direction.T + intercept`. Two classes
    have one score, for the second of `run.classes`. A quantity has one: its prediction."""
    intercept: NDArray[np.float64]
    model: Any = field(default=None, compare=False, repr=False, metadata={"saved": False})
    """The chosen probe, fitted on all rows of that layer. `None` after `load`."""

    @property
    def measures(self) -> tuple[str, str]:
        """The names of its score, and of how well it ranks rows."""
        return ("accuracy", "auroc") if self.r2 is None else ("r2", "correlation")
