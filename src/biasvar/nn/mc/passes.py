"""Many passes through a network with dropout on, several at a time where that is safe."""

import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.func import vmap

from biasvar.nn.mc.calls import Call
from biasvar.nn.mc.masks import Masks
from biasvar.nn.mc.rows import Rows, room
from biasvar.nn.mc.survey import Survey
from biasvar.nn.randomness import Stream, own_row
from biasvar.results.dropout import CONFIDENT, STEADY


class Sampler:
    def __init__(self, passes: int, stream: Stream) -> None:
        self.passes, self.stream = passes, stream
        self.maps = True
        """Until `vmap` has failed on this network."""

    def __call__(self, call: Call, rows: Rows | None, survey: Survey) -> Iterator[Tensor]:
        """`(some passes, *output)` tensors, `passes` in all. `survey` saw a call of this shape."""
        left = self.passes

        def groups(repeated: list[int]) -> Iterator[int]:
            most = room(call, sum(repeated), max(*repeated, survey.output.nbytes))
            while left and most > 1:
                yield -(-left // -(-left // most))  # of even sizes

        # Under `vmap`, a kernel that draws its own mask may give every pass the same one.
        if self.maps and survey.supplied == survey.sites and not survey.noise:
            for count in groups(survey.after):
                try:
                    outputs = self._mapped(call, count)
                except Exception:  # a kernel without a batching rule, or a branch on a masked value
                    self.maps = False
                    break
                left -= count
                yield outputs
        if left and rows and rows.own_masks and not survey.unseen:
            for count in groups(survey.before + survey.after):
                left -= count
                yield self._tiled(call, rows, count)
        for _ in range(left):
            with Masks(self.stream.kept):
                outputs = call()
            yield outputs[None]

    def _mapped(self, call: Call, count: int) -> Tensor:
        """Whatever comes before the first mask is computed once, and any axis may be the batch."""

        def one(index: Tensor) -> Tensor:
            with Masks(lambda shape, p: own_row(self.stream.kept((count, *shape), p), index)):
                return call()

        with warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")
            return vmap(one)(torch.arange(count, device=call.device))

    def _tiled(self, call: Call, rows: Rows, count: int) -> Tensor:
        copies = call.changed(rows.which, lambda x: torch.cat([x] * count, rows.axis))
        with Masks(self.stream.kept):
            outputs = copies()
        return outputs.unflatten(rows.output_axis, (count, -1)).movedim(rows.output_axis, 0)


def summarize(draws: Iterator[Tensor], single: Tensor, classes: bool) -> dict[str, Any]:
    """Running sums over the passes, so that memory doesn't grow with their number."""
    passes, first = 0, None
    total, squares = torch.zeros_like(single), torch.zeros_like(single)
    entropies: Any = 0
    votes: Any = 0
    chosen = single.argmax(-1)
    for values in draws:
        if classes:
            entropies += _entropy(values).sum(0)
            votes += (values.argmax(-1) == chosen).sum(0)
        # Sums around the first pass keep their digits where the spread is small beside the mean.
        first = values[0].clone() if first is None else first
        moves = values - first
        total += moves.sum(0)
        squares += moves.square_().sum(0)
        passes += len(values)
    assert first is not None
    mean = first + total / passes
    variance = (squares - total.square() / passes).clamp_(min=0) / (passes - 1)
    fields = {"mean": mean, "variance": variance, "single": single}
    if classes:
        entropy = _entropy(mean.clamp_(min=0))
        fields |= {
            "entropy": entropy,
            "mutual_information": (entropy - entropies / passes).clamp_(min=0),
            "confidence": single.amax(-1),
            "agreement": votes.double() / passes,
        }
        fields["unstable"] = (fields["confidence"] >= CONFIDENT) & (fields["agreement"] <= STEADY)
    return {name: values.cpu().numpy() for name, values in fields.items()}


def _entropy(p: Tensor) -> Tensor:
    return -p.clamp(min=torch.finfo(p.dtype).tiny).log_().mul_(p).sum(-1)
