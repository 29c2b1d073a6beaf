"""What the user gave as inputs and labels, one batch at a time.

The labels of a batch are a mapping's `labels` or `label`, or the last item of a tuple, unless
`forward` requires that item. `labels=False` reads none from the batches, and still leaves that last
item out: give an optional argument, such as an attention mask, by its keyword. A loader that
shuffles or drops its last batch is read whole, in its dataset's order. Where the order can't be
seen, as with a sampler or an iterator, separate labels are refused.
"""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils import data

from biasvar.errors import BiasvarError

_FROM_DATASET = 32  # items read at a time; they are joined into blocks afterwards
_KEYS = ("labels", "label")


class Batches:
    """Yields the inputs of each batch, and gathers the labels that have come so far."""

    def __init__(self, model: Any, inputs: Any, labels: Any) -> None:
        self.model, self.wanted = model, labels is not False
        self.given = None if labels is None or labels is False else _array(labels)
        self.found: list[NDArray] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.needed, self.optional = _arguments(model)
        if isinstance(inputs, data.Dataset):
            inputs = data.DataLoader(inputs, _FROM_DATASET, collate_fn=_collate)
        self.is_stream = isinstance(inputs, data.DataLoader | Iterator)
        self.source: Iterable = self._in_order(inputs) if self.is_stream else [inputs]

    @property
    def labels(self) -> list[NDArray]:
        return self.found if self.given is None else [self.given]

    def __iter__(self) -> Iterator[Any]:
        batches = seen = 0
        for batches, batch in enumerate(self.source, 1):
            inputs, labels = self._parted(batch)
            if labels is not None and self.wanted:
                self.found.append(own := _array(labels))
                if self.given is not None:
                    _check_same(self.given[seen : seen + len(own)], own)
                seen += len(own)
            if len(self.found) not in (0, batches):
                raise BiasvarError(
                    f"Only some of the first {batches} batches hold labels. Give them in each, or "
                    "labels=False."
                )
            yield inputs
        if not batches:
            raise BiasvarError("inputs gave no batch: it is empty or used up. Give at least one.")

    def _parted(self, batch: Any) -> tuple[Any, Any]:
        if isinstance(batch, Mapping):
            key = next((key for key in _KEYS if key in batch and self.wanted), None)
            # An encoder-decoder makes its decoder's inputs from the labels.
            decodes = getattr(getattr(self.model, "config", None), "is_encoder_decoder", False)
            stays = key in self.needed or (decodes and "decoder_input_ids" not in batch)
            inputs = {k: v for k, v in batch.items() if stays or k != key}
            return inputs, batch[key] if key else None
        if not (self.is_stream and isinstance(batch, tuple | list)) or hasattr(
            batch, "batch_sizes"
        ):
            return batch, None
        labelled = len(batch) > max(len(self.needed), 1)
        items = batch[:-1] if labelled else batch
        if labelled:
            self._doubt_last(len(items))
        return items[0] if len(items) == 1 else tuple(items), batch[-1] if labelled else None

    def _doubt_last(self, position: int) -> None:
        """The last item of a batch may be an optional argument, such as an attention mask."""
        names = [*self.needed, *self.optional]
        if position >= len(names) or names[position] in _KEYS:
            return
        use = "read as the labels" if self.wanted else "left out, as if it were the labels"
        text = (
            f"The last item of each batch was {use}. If it is forward's {names[position]!r}, give "
            "batches that map keywords to tensors."
        )
        if text not in (remarks := self.notes if self.wanted else self.warnings):
            remarks.append(text)

    def _in_order(self, loader: Any) -> Iterable:
        """Each row of the dataset once, in its order, where the loader allows that."""
        sampler = _sampler(loader)
        whole = type(sampler) is data.SequentialSampler or (
            type(sampler) is data.RandomSampler
            and not sampler.replacement
            and len(sampler) == len(loader.dataset)
        )
        ordered = type(sampler) is data.SequentialSampler and not loader.drop_last
        if whole and not ordered and type(loader) is data.DataLoader and loader.batch_size:
            kept = ("num_workers", "collate_fn", "worker_init_fn", "multiprocessing_context")
            settings = {name: getattr(loader, name) for name in kept}
            loader, ordered = data.DataLoader(loader.dataset, loader.batch_size, **settings), True
            self.notes.append("The loader's whole dataset was read, in its own order.")
        if self.given is not None and not (ordered and getattr(loader, "in_order", True)):
            raise BiasvarError(
                "labels can't be paired with the inputs, whose order may be shuffled: it comes "
                "from an iterator or a sampler. Put the labels in the batches, as (x, y) or under "
                "'labels', or give the Dataset."
            )
        if self.given is not None and loader.batch_sampler is not None:
            check_count(self.given, len(loader.dataset))
        if not ordered and isinstance(loader, data.DataLoader):
            self.notes.append("Inputs are numbered in the order that the loader gave them.")
        return loader


def check_count(labels: NDArray, inputs: int, axis: int = 0) -> None:
    if (count := labels.shape[min(axis, labels.ndim - 1)]) != inputs:
        raise BiasvarError(f"There are {count:,} labels for {inputs:,} inputs. Give one for each.")


def _check_same(given: NDArray, own: NDArray) -> None:
    if not np.array_equal(given.ravel(), own.ravel(), equal_nan=own.dtype.kind == "f"):
        raise BiasvarError(
            "labels differs from the labels in the batches, which are their last item or their "
            "'labels'. Give only one of the two. If that item is an input, give it by its keyword."
        )


def _sampler(loader: Any) -> Any:
    """What decides the order, or `None` if that can't be seen."""
    if not isinstance(loader, data.DataLoader):
        return None
    if loader.batch_sampler is None:
        return loader.sampler
    plain = type(loader.batch_sampler) is data.BatchSampler
    return loader.batch_sampler.sampler if plain else None  # type: ignore[attr-defined]


def _arguments(model: Any) -> tuple[list[str], list[str]]:
    """The positional arguments of `forward` that have no default, and those that have one."""
    named: dict[str, bool] = {}
    with suppress(AttributeError, TypeError, ValueError):
        if schema := getattr(model.forward, "schema", None):  # of TorchScript
            named = {one.name: not one.has_default_value() for one in schema.arguments[1:]}
        else:
            own = inspect.signature(model.forward).parameters.values()
            named = {p.name: p.default is p.empty for p in own if p.kind <= p.POSITIONAL_OR_KEYWORD}
    return [name for name in named if named[name]], [name for name in named if not named[name]]


def _collate(items: list) -> Any:
    try:
        return data.default_collate(items)
    except (RuntimeError, TypeError) as error:
        raise BiasvarError(
            f"The Dataset's items can't be stacked ({str(error)[:100]}). Give a DataLoader with a "
            "collate_fn that pads them."
        ) from error


def _array(labels: Any) -> NDArray:
    if isinstance(labels, Tensor):
        labels = labels.detach().cpu()
        labels = (labels.double() if labels.is_floating_point() else labels).numpy()
    with suppress(ValueError):
        if (array := np.array(labels)).ndim:
            return array
    raise BiasvarError(
        f"The labels are a {type(labels).__name__} that makes no array. Give one label for each "
        "input, or labels=False."
    )
