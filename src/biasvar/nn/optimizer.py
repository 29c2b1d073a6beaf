"""AdamW with a schedule, and a running average of the weights, for all of a stack's members."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam

from biasvar.nn.stack import Stack, State

# Chosen by calibration/network_settings.py.
SCHEDULE_EPOCHS = 10
AUTO_DECAY = 25
MOST_SHRINKAGE = 0.1  # of the weights in one step, by a decay that the user has not chosen

# The share of the learning rate, from the epochs that are done and those that are allowed.
SCHEDULES: dict[str, Callable[[float, int], float]] = {
    "inverse_sqrt": lambda done, _: (1 + done / SCHEDULE_EPOCHS) ** -0.5,
    "cosine": lambda done, epochs: (1 + math.cos(math.pi * done / epochs)) / 2,
    "constant": lambda *_: 1.0,
}
_STATISTICS = ("running_mean", "running_var")


@dataclass(frozen=True)
class Rule:
    lr: float
    schedule: str
    weight_decay: float | None
    """`None` falls with the number of rows."""
    averaging: float

    def decay(self, rows: float) -> float:
        if self.weight_decay is None:
            return min(AUTO_DECAY / math.sqrt(rows), MOST_SHRINKAGE / self.lr)
        return self.weight_decay

    @property
    def looks_ahead(self) -> bool:
        """Whether a short run differs from the start of a long one."""
        share = SCHEDULES[self.schedule]
        return share(1, 2) != share(1, 3)


class Optimizer:
    """It works value by value, so the stacked state is each member's own."""

    def __init__(self, rule: Rule, stack: Stack, rows: Sequence[float], steps: int, epochs: int):
        self.rule, self.stack, self.steps, self.epochs, self.done = rule, stack, steps, epochs, 0
        self.decays = torch.tensor([*map(rule.decay, rows)], dtype=torch.float32).to(stack.device)
        self.names = [name for name, tensor in stack.state.items() if tensor.requires_grad]
        self.means, self.squares = ([*map(torch.zeros_like, stack.parameters)] for _ in range(2))
        self.counts = [p.new_zeros((), dtype=torch.float32) for p in stack.parameters]
        # The fused kernel pairs values by their place in memory, whatever their layout, and it
        # takes no complex numbers.
        self.fused = all(p.is_contiguous() and p.is_floating_point() for p in stack.parameters)
        self.average = {
            name: tensor.clone()
            for name, tensor in stack.changing().items()
            if rule.averaging and (name in self.names or name.endswith(_STATISTICS))
        }

    def step(self, loss: Tensor) -> None:
        parameters = self.stack.parameters
        now = self.stack.changing() if self.average or self.rule.weight_decay != 0 else {}
        # Kept until the next step: freeing all its memory at once triples the page faults.
        self._gradients = gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
        every = zip(
            gradients, self.names, parameters, self.means, self.squares, self.counts, strict=True
        )
        used = [(g.to_dense().contiguous(), *rest) for g, *rest in every if g is not None]
        slopes, names, values, means, squares, counts = map(list, zip(*used, strict=True))
        lr = self.rule.lr * SCHEDULES[self.rule.schedule](self.done / self.steps, self.epochs)
        if self.rule.weight_decay != 0:
            # By hand, as each member has its own. Biases are spared: they hold the classes' shares.
            left = 1 - lr * self.decays
            for weight in (now[name] for name in names if now[name].ndim > 2):
                weight.movedim(0, -1).mul_(left)
        # The function, since the optimizer class costs a second of imports in each process.
        with torch.no_grad():
            adam(
                values, slopes, means, squares, [], counts,
                lr=lr, weight_decay=0, beta1=0.9, beta2=0.999, eps=1e-8,
                amsgrad=False, maximize=False, fused=self.fused,
            )  # fmt: skip
        self.done += 1
        if self.average:
            # Step t counts as about t^(1 / averaging - 1), so the first weights soon drop out.
            share = 1 / (1 + self.rule.averaging * (self.done - 1))
            for name, average in self.average.items():
                average.lerp_(now[name], share)

    def networks(self) -> State:
        """What the members would predict with now."""
        return self.stack.changing() | self.average

    def keep(self, members: Sequence[int]) -> None:
        self.decays = self.decays[members]
        self.means = [mean[members] for mean in self.means]
        self.squares = [square[members] for square in self.squares]
        self.average = {name: average[members] for name, average in self.average.items()}
