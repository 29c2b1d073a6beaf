"""A fitted model, whose outputs come in one form whatever its library."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Mask, Rows
from biasvar.data.columns import dense
from biasvar.data.inputs import count, take_columns
from biasvar.data.libraries import adapter_for, parts
from biasvar.data.libraries.adapter import Coding
from biasvar.data.libraries.scikit_learn import final_step
from biasvar.data.tensors import as_array, as_output

MARGINS: Final = "margins"  # an output: probabilities, in the order of any margins that there are
TIES = 1e-6


@dataclass(frozen=True)
class Fitted:
    model: Any
    """`None` where the training rows held one class."""
    coding: Coding | None = None
    columns: Rows | None = None
    """Its training rows, where X is pairwise."""

    def predict(self, X: Any, output: str) -> NDArray:
        """`(rows, outputs)` values, `(rows, classes)` probabilities or `(rows, 1)` positions.

        Without probabilities, a model's margins are squeezed between 0 and 1 in their order.
        """
        if self.model is None:
            assert self.coding is not None
            if output == "labels":
                return np.full((count(X), 1), self.coding.present[0])
            return self.align(np.ones((count(X), 1)), output)
        return self._read(take_columns(X, self.columns), output)

    def cut(self, share: float) -> Self:
        """Drop all but that share of its rounds or trees, for good."""
        for part in parts(final_step(self.model)[1]):
            adapter_for(part).cut(share)
            for member in getattr(part, "members_", ()):  # of biasvar's own wrappers
                if isinstance(member, Fitted):
                    member.cut(share)
        return self

    def _read(self, X: Any, output: str) -> NDArray:
        if output not in ("probabilities", MARGINS):
            return self.align(self.model.predict(X), output)
        if not hasattr(self.model, "predict_proba"):
            return self._squeezed(X)
        is_by_margins = output == MARGINS and hasattr(self.model, "decision_function")
        if is_by_margins and self.coding and len(self.coding.labels) > 2:
            return self._squeezed(X)
        probabilities = self.align(self.model.predict_proba(X), "probabilities")
        if is_by_margins and probabilities.min() < TIES:  # they no longer keep the margins' order
            return (1 - TIES) * probabilities + TIES * self._squeezed(X)
        return probabilities

    def _squeezed(self, X: Any) -> NDArray:
        margins = np.asarray(self.model.decision_function(X), dtype=float)
        return self.align(0.5 + 0.5 * margins / (1 + np.abs(margins)), "probabilities")

    def align(self, raw: Any, output: str) -> NDArray:
        """What the model's `predict` or `predict_proba` returned, in the form of `predict`."""
        raw = as_array(raw) if hasattr(raw, "detach") else np.asarray(raw)
        raw = raw.reshape(len(raw), -1)
        if self.coding is None:
            return raw.astype(float, copy=False)
        if output != "labels":
            return self._by_class(raw, self.coding)
        if raw.shape[1] > 1:  # a score for each class, as from Keras, or XGBoost with num_class=2
            return self._by_class(raw, self.coding).argmax(axis=1)[:, None]
        return _positions(raw[:, 0], self.coding.labels)[:, None]

    def _by_class(self, raw: NDArray, coding: Coding) -> NDArray[np.float64]:
        order, classes = getattr(self.model, "classes_", None), len(coding.labels)
        known = order is not None and len(order) == raw.shape[1]
        columns = _positions(np.asarray(order), coding.labels) if known else coding.present
        if raw.shape[1] == 1 and len(columns) == 2:  # only the second class's probability
            raw = np.hstack([1 - raw, raw])
        if raw.shape[1] > classes:  # a network with outputs to spare
            raw = raw[:, :classes] / raw[:, :classes].sum(axis=1, keepdims=True)
        aligned = np.zeros((len(raw), classes))
        aligned[:, columns if raw.shape[1] == len(columns) else slice(None)] = raw
        return aligned


@dataclass(frozen=True, kw_only=True)
class FittedLabels(Fitted):
    """For several labels a row. Labels and probabilities are both `(rows, labels)`."""

    constant: NDArray
    """The value of each label that is the same in all the training rows, and else NaN."""
    fitted_on: Mask

    def predict(self, X: Any, output: str) -> NDArray:
        outputs = np.tile(self.constant, (count(X), 1))
        if self.model is not None:
            outputs[:, self.fitted_on] = self._read(take_columns(X, self.columns), output)
        return outputs

    def align(self, raw: Any, output: str) -> NDArray:
        if isinstance(raw, list) and np.ndim(raw[0]) == 2:  # of the classes that each label had
            constant = self.constant[self.fitted_on]
            raw = np.where(np.isnan(constant), np.column_stack([p[:, -1] for p in raw]), constant)
        raw = np.asarray(dense(raw), dtype=float)
        if (labels := self.fitted_on.sum()) != raw[0].size:
            raise ValueError(f"its predictions have shape {raw.shape}, but y has {labels} labels")
        raw = raw.reshape(len(raw), -1)
        return (raw > 0.5).astype(float) if output == "labels" else raw


@dataclass(frozen=True, kw_only=True)
class FittedRecipe(Fitted):
    classes: NDArray | None

    def predict(self, X: Any, output: str) -> NDArray:
        return as_output(self.model.outputs(X), output, self.classes)


def margin_of(score: Any) -> Any:
    """The margin that was squeezed to that score."""
    centred = 2 * score - 1
    return centred / np.maximum(1 - np.abs(centred), 1e-300)


def _positions(labels: NDArray, known: NDArray) -> NDArray[np.intp]:
    if labels.dtype.kind in "OU" or known.dtype.kind in "OU":  # CatBoost answers "True"
        labels, known = labels.astype(str), known.astype(str)
    elif labels.dtype != known.dtype:
        labels, known = labels.astype(float), known.astype(float)
    positions = pd.Index(known).get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(f"it predicted {labels[positions < 0][0]}, which is not a class of y")
    return positions
