"""What a study may still spend: trainings of the user's model and its variants, and time.

A diagnosis gives half to the terms, and at least six runs: three on two thirds of the rows, and
three on a third. Each change then gets one run, the user's own ideas first and then the likeliest:
stiffer ones if the train loss is under 60% of the loss and doesn't fall with more rows, and else
longer training. Two runs are kept to confirm a promising change, or to join it to the next best.
"""

from __future__ import annotations

import math
import time

from biasvar.plans.fit import Stopped

WINDING_UP = 0.05  # of `max_time`: for the statistics, after the last fit
SLOW_FIT = 1.0  # seconds, from which all cores are worth their start
MORE = "Raise it, or use fewer rows."


class Allowance:
    def __init__(self, budget: int | None = None, max_time: float | None = None) -> None:
        self.limit(math.inf if budget is None else budget)
        self.deadline = time.monotonic() + (1 - WINDING_UP) * (max_time or math.inf)
        self.spent = 0
        self.out_of_time = Stopped(f"The max_time of {max_time or 0:g} seconds ran out.", MORE)
        self.forget_pace()

    def forget_pace(self) -> None:
        self._seconds = self._rows = 0.0

    def limit(self, budget: float) -> None:
        self.budget = budget
        self.over_budget = Stopped(f"The budget of {budget} trainings did not reach so far.", MORE)

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    @property
    def is_limited(self) -> bool:
        return self.is_timed or self.budget < math.inf

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self.deadline

    def spend(self, trainings: int, rows: int = 0, seconds: float = 0.0, cores: int = 1) -> None:
        """Those trainings, on so many rows in all, took that long. More could use those cores."""
        self.spent, self._rows = self.spent + trainings, self._rows + rows
        self._seconds += seconds / (cores if trainings == 1 and seconds > SLOW_FIT else 1)

    def seconds(self, rows: float) -> float:
        """For trainings on so many rows in all, at the pace so far."""
        return self._seconds * rows / (self._rows or 1)

    def in_time(self, rows: float) -> float:
        """How many more trainings on so many rows each the clock allows."""
        left = max(self.deadline - time.monotonic(), 0) / (self.seconds(rows) or 1e-9)
        return left if math.isinf(left) else math.floor(left)

    def left(self, rows: float) -> float:
        """How many both the budget and the clock allow."""
        return min(self.budget - self.spent, self.in_time(rows))

    def obstacle(self, rows: float) -> Stopped:
        """Whichever of the two allows fewer."""
        is_of_time = self.in_time(rows) < self.budget - self.spent
        return self.out_of_time if is_of_time else self.over_budget
