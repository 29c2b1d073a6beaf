"""Cut and join batches into blocks, whose size follows from the network alone.

So a seed gives the same result however the inputs were batched. Batches that are padded to
different lengths, or that hold a tensor shared by all their inputs, are not joined: there the masks
depend on the batches. A network whose inputs affect each other, such as one on a graph, runs each
batch whole.

Blocks of inputs and groups of passes keep the largest tensor within 16 MB, or run one at a time,
and only running sums are kept.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from biasvar.nn.mc.calls import Call, is_array
from biasvar.nn.mc.survey import Survey
from biasvar.nn.stack import close

# Limits on the largest tensor of what runs at once.
CACHE_BYTES = 2 * 2**20  # a CPU is fastest while it stays in the cache
MOST_BYTES = 16 * 2**20  # on a GPU, or where large weights are read once for all of it
SHARING = 50  # a block leaves room for so many passes, which share the work before the first mask
_PLAIN = (str, int, float, type(None))

Mode = Callable[[], AbstractContextManager]


@dataclass(frozen=True)
class Rows:
    """How a call holds inputs that leave each other's outputs alone."""

    axis: int
    output_axis: int
    which: tuple[bool, ...]
    """The arguments that have an entry for each input."""
    least: int
    """The fewest that the module takes. `squeeze()` makes it 2."""
    size: int
    """How many make a block."""
    own_masks: bool
    """Whether each input draws its own masks, so that copies of it are separate passes."""
    outputs: int
    """How many values the module gives for each."""

    def count(self, call: Call) -> int:
        return call.leaves[self.which.index(True)].shape[self.axis]

    def cut(self, call: Call, start: int, stop: int | None) -> Call:
        return call.changed(self.which, lambda x: x[*[slice(None)] * self.axis, start:stop])

    def joined(self, calls: list[Call]) -> Call:
        columns = zip(self.which, *(call.placed().leaves for call in calls), strict=True)
        leaves = [torch.cat(xs, self.axis) if by_row else xs[0] for by_row, *xs in columns]
        return replace(calls[0], leaves=leaves)


def room(call: Call, work: int, largest: int) -> int:
    """How many times over a run fits, which makes `work` bytes in all and `largest` at a time."""
    cached = call.device.type == "cpu" and call.weights <= work * CACHE_BYTES // largest
    return (CACHE_BYTES if cached else MOST_BYTES) // largest


class Blocks:
    """Takes batches, and gives their inputs back in blocks, in the same order."""

    def __init__(self, mode: Mode, passes: int) -> None:
        self.mode, self.passes = mode, passes
        self.known: dict[tuple, Rows | None] = {}
        self.rows: Rows | None = None
        self.waiting: list[Call] = []
        self.count = 0

    def add(self, call: Call, rows: Rows | None) -> Iterator[tuple[Call, Rows | None]]:
        """The blocks that are now full. A batch that can't be cut is a block as it is."""
        if self.waiting and not (rows is self.rows and self._joins(call)):
            yield from self.rest()
        if rows is None:
            yield call.placed(), None
            return
        self.rows, start, count = rows, 0, rows.count(call)
        while self.count + count - start >= rows.size + rows.least:
            stop = start + max(rows.size - self.count, 0)
            block = rows.joined([*self.waiting, rows.cut(call, start, stop)])
            self.count = rows.count(block) - rows.size
            self.waiting = [rows.cut(block, rows.size, None)] * (self.count > 0)
            yield rows.cut(block, 0, rows.size), rows
            start = stop
        # A copy, as a stream may fill the same memory with its next batch.
        self.waiting.append(rows.joined([rows.cut(call, start, None)]))
        self.count += count - start

    def rest(self) -> Iterator[tuple[Call, Rows | None]]:
        if self.waiting and self.rows:
            waiting, self.waiting, self.count = self.waiting, [], 0
            yield self.rows.joined(waiting), self.rows

    def _joins(self, call: Call) -> bool:
        """Whether the arguments that all inputs share are those of the waiting ones."""
        assert self.rows
        pairs = zip(self.rows.which, self.waiting[0].leaves, call.leaves, strict=True)
        same = (by_row or (isinstance(old, _PLAIN) and old == new) for by_row, old, new in pairs)
        return call.structure == self.waiting[0].structure and all(same)

    def rows_of(self, call: Call) -> Rows | None:
        first = next(filter(is_array, call.leaves), torch.empty(()))
        for axis in range(min(first.ndim, 2)):
            shapes = [(*x.shape, x.dtype) if is_array(x) else () for x in call.leaves]
            which = tuple(shape[axis : axis + 1] == (first.shape[axis],) for shape in shapes)
            pairs = zip(shapes, which, strict=True)
            others = [s[:axis] + s[axis + 1 :] if by_row else s for s, by_row in pairs]
            key = axis, call.structure.num_nodes, which, *others
            if key not in self.known:
                self.known[key] = self._try(call, axis, which)
            if self.known[key]:
                return self.known[key]
        return None

    def _try(self, call: Call, axis: int, which: tuple[bool, ...]) -> Rows | None:
        """Run the first input alone, and between two others."""
        rows = Rows(axis, 0, which, least=1, size=1, own_masks=False, outputs=0)
        first = rows.cut(call, 0, 1).placed()
        shared = (x for x, by_row in zip(first.leaves, which, strict=True) if not by_row)
        if any(isinstance(x, Tensor) and x.dtype in (torch.int32, torch.int64) for x in shared):
            return None  # they may be positions of rows, as the edges of a graph are
        if 1 < rows.count(call) <= sum(not is_array(x) and x is not None for x in call.leaves):
            return None  # a list, of lengths say, may have an item for each input
        other = first.changed(which, _altered)
        for least in (1, 2):
            with suppress(Exception):
                calls = rows.joined([first] * least), rows.joined([other, *[first] * least, other])
                with self.mode():
                    few, more = map(Survey, calls)
                steady = map(Survey, calls) if few.is_random else (few, more)
                output_axis = _output_axis(*(survey.output for survey in steady))
                if output_axis is None:
                    return None
                scaled = [size * (least + 2) // least for size in few.draws]
                size = max(self._size(call, few, more), least)
                outputs = few.output.numel() // least
                return Rows(axis, output_axis, which, least, size, scaled == more.draws, outputs)
        return None

    def _size(self, call: Call, few: Survey, more: Survey) -> int:
        def per_input(small: list[int], large: list[int]) -> list[int]:
            if len(small) != len(large):
                return [size // 3 + 1 for size in large]
            return [max(b - a, 0) // 2 + 1 for a, b in zip(small, large, strict=True)]

        before, after = per_input(few.before, more.before), per_input(few.after, more.after)
        passes = min(self.passes, SHARING)
        return room(call, sum(before) + sum(after) * passes, max(*before, max(after) * passes))


def _altered(x: Any) -> Tensor:
    """Tokens stay in range, and masks of 0 and 1 as they are."""
    if x.dtype == torch.bool:
        return x
    return x / 2 + 1 if x.is_floating_point() else x - (x > 1).to(x.dtype)


def _output_axis(alone: Tensor, flanked: Tensor) -> int | None:
    """Axis 1 counts only for `(steps, inputs, features)`: elsewhere it may hold the classes."""
    tolerance = max(1e-4, 4 * torch.finfo(alone.dtype).eps)
    for axis in (0, 1) if alone.ndim == flanked.ndim == 3 else (0,):
        if flanked.shape[axis] == alone.shape[axis] + 2:
            middle = flanked.narrow(axis, 1, alone.shape[axis])
            return axis if close(middle, alone, tolerance) else None
    return None
