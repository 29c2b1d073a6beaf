"""Scikit-learn estimators around any PyTorch module."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from biasvar.data.columns import check_groups
from biasvar.errors import BiasvarError
from biasvar.nn.layers import MLP
from biasvar.nn.members import Member, Part, Setup, batch_rows
from biasvar.nn.parameters import NetworkParameters
from biasvar.nn.preparation import Scaler, Unscale, merge_copies
from biasvar.nn.settings import find_device
from biasvar.nn.stack import tensors_of
from biasvar.nn.stopping import hold_out, records
from biasvar.nn.training import Trained, train
from biasvar.studies.options import check_count

_FLOATS = [np.float64, np.float32]
_PREDICTED_AT_ONCE = 4096  # rows
_VALUES_AT_ONCE = 2**25  # of X, in training sets that wait for a stack or rows that are predicted
_MOST_DENSE_VALUES = 2**28  # that a sparse X may unfold to: 2 GB


class _Network(NetworkParameters):
    """What the regressor and the classifier share."""

    stage_parameter = "epochs"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train a new network on `X` of shape `(rows, ...)`. `groups` are held out whole."""
        setup, epochs = self._setup(self._losses), check_count(self.epochs, "epochs", 1)
        (trained,) = train(setup, [self._prepare(setup, X, y, sample_weight, groups)], [epochs])
        return self._holding(trained)

    def fit_many(
        self, sets: Sequence[tuple[Any, ...]], stages: Sequence[int]
    ) -> Iterator[tuple[int, int, Self]]:
        """Train one network for each `(X, y, sample_weight, random_state)`, all at once.

        A set may have its `groups` as a fifth item. Yields `(the set's position, epochs, fitted
        estimator)` for each number of epochs in `stages`, in any order. Each is what `fit` gives
        with that `random_state`, up to rounding.
        """
        setup = self._setup(self._losses)
        stages = [check_count(stage, "epochs", 1) for stage in stages]
        waiting: list[tuple[int, Self, Member]] = []
        for position, (X, y, weights, seed, *groups) in enumerate(sets):
            estimator = copy.copy(self)
            estimator.random_state = seed
            waiting.append((position, estimator, estimator._prepare(setup, X, y, weights, *groups)))
            members = [member for _, _, member in waiting]
            if position == len(sets) - 1 or sum(m.train.X.size for m in members) > _VALUES_AT_ONCE:
                for trained in train(setup, members, stages):
                    fitted = copy.copy(waiting[trained.position][1])
                    fitted.epochs = trained.stage
                    yield waiting[trained.position][0], trained.stage, fitted._holding(trained)
                waiting = []

    def _holding(self, trained: Trained) -> Self:
        self.module_, self.best_epoch_ = trained.module, trained.best_epoch
        self.validation_losses_ = np.array(trained.validation_losses)
        return self

    def as_module(self, X: Any) -> tuple[nn.Module, NDArray]:
        """The fitted network and its input for `X`. It gives logits, or values in y's units."""
        X = self._inputs(X)
        return self.module_, self.x_scaler_.apply(_dense(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def _prepare(
        self, setup: Setup, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> Member:
        """Check a training set, and learn its scales and classes."""
        X, y = self._checked(X, y, multi_output=isinstance(self, RegressorMixin))
        X = _dense(X)
        weights = _checked_weights(sample_weight, len(X))
        y = self._targets(y)
        groups = None if groups is None else check_groups(groups, len(X))[weights > 0]
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        if len(y) < 2:
            raise BiasvarError(
                f"There is {len(y)} sample of a weight above zero. A network needs at least 2."
            )
        seed, held = _seed_of(self.random_state), np.zeros(len(y), bool)
        if setup.validation_fraction:
            held = hold_out(X, y, weights, groups, setup.validation_fraction, seed)
        parts = [(X[rows], y[rows], weights[rows]) for rows in (~held, held) if rows.any()]
        size = float(np.sum(~held))
        if setup.is_mlp and records(*parts[0][:2]).max() < batch_rows(setup.batch_size, int(size)):
            parts[0] = merge_copies(*parts[0])
            size = max(size, parts[0][2].sum())
        X, y, weights = map(np.concatenate, zip(*parts, strict=True))
        self.input_shape_ = X.shape[1:]
        self.x_scaler_ = Scaler.of(X, weights) if self.scale else Scaler()
        X = self.x_scaler_.apply(X).astype(np.float32)
        y, outputs = self._scaled_targets(y, weights)

        def part(rows: slice) -> Part:
            shares = (weights[rows] / weights[rows].mean()).astype(np.float32)
            return Part(X[rows], y[rows], shares if np.ptp(shares) else None)

        n = len(parts[0][1])
        validation = part(slice(n, None)) if held.any() else None
        return Member(part(slice(n)), validation, size, outputs, seed)

    def _checked(self, *arrays: Any, **options: Any) -> Any:
        try:
            return validate_data(
                self, *arrays, accept_sparse="csr", allow_nd=True, dtype=_FLOATS, **options
            )
        except ValueError as error:
            raise BiasvarError(str(error)) from error

    def _inputs(self, X: Any) -> Any:
        """`X` checked against the fit, and not yet scaled."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if X.shape[1:] != self.input_shape_:
            raise BiasvarError(
                f"X has rows of shape {X.shape[1:]}. Give the fit's shape, {self.input_shape_}."
            )
        return X

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        """The network's `(rows, outputs)`."""
        X = self._inputs(X)
        module: Any = self.module_
        device = find_device(self.device)
        # In float64, an MLP's prediction for a row doesn't depend on the rows beside it.
        exact = type(module) is MLP and device.type == "cpu"
        dtype = torch.float64 if exact else torch.float32
        if exact or device.type != "cpu":
            module = _moved(module, device, dtype)
        step = (
            _PREDICTED_AT_ONCE
            if exact
            else max(batch_rows(self.batch_size, _PREDICTED_AT_ONCE), 256)
        )
        step = max(1, min(step, _VALUES_AT_ONCE // math.prod(X.shape[1:])))
        parts = []
        with torch.no_grad():
            for start in range(0, X.shape[0], step):
                x = self.x_scaler_.apply(_dense(X[start : start + step]))
                outputs = module(torch.from_numpy(x).to(device, dtype))
                parts.append(outputs.reshape(len(x), -1).cpu().numpy())
        return np.concatenate(parts, dtype=np.float64)

    def _targets(self, y: NDArray) -> NDArray:
        raise NotImplementedError

    def _scaled_targets(self, y: NDArray, weights: NDArray) -> tuple[NDArray, int]:
        raise NotImplementedError

    @staticmethod
    def _losses(outputs: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError


class NeuralRegressor(RegressorMixin, _Network):
    """A network trained with AdamW on squared error, for one target column or several.

    Args:
        module: Builds the network as `module(in_features, out_features, **settings)`. Each
            keyword `module__name` becomes the setting `name`.
        epochs: The most passes over the training rows.
        lr: The first learning rate.
        schedule: How it falls: `"inverse_sqrt"` (as `lr / sqrt(1 + epoch / 10)`), `"cosine"` (to 0
            at `epochs`) or `"constant"`.
        batch_size: Rows in each step. `None` is all of them, and `"auto"` about an eighth, from 32
            to 512. An epoch's last batch is filled up from its first.
        weight_decay: As in `torch.optim.AdamW`, but not of biases and the scales of norms.
            `"auto"` is 25 / sqrt(rows).
        averaging: Predict with the mean weights of about this latest share of the steps. 0 is the
            last step alone.
        early_stopping: Whether to hold rows out, and keep the epoch with the lowest loss on them.
        validation_fraction: The share of the rows that is held out. `"auto"` is a tenth, or 16
            rows if that is more, and at most 30%.
        patience: Stop after this many epochs in which that loss has not fallen by 0.5%.
        device: Where to train. `"auto"` is a CUDA GPU where there is one.
        scale: Whether to standardize X and y inside the fit: a table by column, images and
            sequences as a whole.
        random_state: Seeds the first weights, the rows held out, their order and dropout. With
            one, a fit leaves the global generators as they were.

    Attributes:
        module_: The trained network, on the CPU and in eval mode.
        best_epoch_: The epoch that it is from.
        validation_losses_: The loss on the held-out rows after each epoch, for the scaled y.
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        outputs = self._outputs(X)
        return self.y_scaler_.undo(outputs).reshape(-1, *self.target_shape_)

    def as_module(self, X: Any) -> tuple[nn.Module, NDArray]:
        module, x = super().as_module(X)
        return nn.Sequential(module, Unscale(self.y_scaler_, self.target_shape_)), x

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: NDArray) -> NDArray:
        self.target_shape_ = y.shape[1:]
        try:
            return y.reshape(len(y), -1).astype(np.float64)
        except ValueError as error:
            raise BiasvarError(f"y is not numbers ({error}). Use NeuralClassifier.") from error

    def _scaled_targets(self, y: NDArray, weights: NDArray) -> tuple[NDArray, int]:
        self.y_scaler_ = Scaler.of(y, weights) if self.scale else Scaler()
        return self.y_scaler_.apply(y).astype(np.float32), y.shape[1]

    @staticmethod
    def _losses(outputs: Tensor, y: Tensor) -> Tensor:
        return F.mse_loss(outputs, y, reduction="none").mean(2)


class NeuralClassifier(ClassifierMixin, _Network):
    """A network trained with AdamW on cross-entropy. Its module gives one logit for each class.

    The parameters are those of `NeuralRegressor`.
    """

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return special.softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> NDArray:
        outputs = self._outputs(X)
        if np.isnan(outputs).any():  # argmax would name the first class
            raise BiasvarError(
                "The network gives NaN, so it names no class. If its training diverged, lower lr "
                "or keep scale=True; or else check X for huge values."
            )
        return self.classes_[outputs.argmax(axis=1)]

    def _targets(self, y: NDArray) -> NDArray:
        try:
            check_classification_targets(y)
        except ValueError as error:
            raise BiasvarError(f"{error} For a quantity, use NeuralRegressor.") from error
        self.classes_, codes = np.unique(y, return_inverse=True)
        return codes.astype(np.int64)

    def _scaled_targets(self, y: NDArray, weights: NDArray) -> tuple[NDArray, int]:
        return y, len(self.classes_)

    @staticmethod
    def _losses(outputs: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(outputs.mT, y, reduction="none")


def _checked_weights(given: Any, rows: int) -> NDArray[np.float64]:
    if given is None or np.isscalar(given):
        given = np.full(rows, 1.0 if given is None else given)
    try:
        weights = check_array(
            given,
            ensure_2d=False,
            dtype=float,
            ensure_non_negative=True,
            input_name="sample_weight",
        )
    except ValueError as error:
        raise BiasvarError(f"{error} Give a finite weight of 0 or more for each row.") from error
    if weights.shape != (rows,):
        raise BiasvarError(f"sample_weight has shape {weights.shape}. Give the shape ({rows},).")
    return weights


def _dense(X: Any) -> NDArray:
    if not sparse.issparse(X):
        return X
    if math.prod(X.shape) > _MOST_DENSE_VALUES:
        raise BiasvarError(
            f"X is sparse, and its {X.shape[0]:,} x {X.shape[1]:,} values are too many for a "
            "network, which needs them dense. Put TruncatedSVD before it in a pipeline."
        )
    return X.toarray()


def _seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return check_count(random_state, "random_state", 0)
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise BiasvarError(
            f"random_state is {random_state!r:.60}. Give a whole number, a RandomState or None."
        ) from None


def _moved(module: nn.Module, device: torch.device, dtype: torch.dtype) -> Callable[..., Tensor]:
    state = {
        name: tensor.to(device, dtype if tensor.is_floating_point() else None)
        for name, tensor in tensors_of(module).items()
    }
    return lambda x: functional_call(module, state, x)
