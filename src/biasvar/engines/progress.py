"""A progress bar with the time left, on standard error."""

from __future__ import annotations

import time
from datetime import timedelta
from importlib.util import find_spec

from rich import progress
from rich.console import Console
from rich.text import Text

OVERRUN = 0.25  # of the time so far: what is taken to be left, once a forecast runs out
WORTH_SAYING = 5  # seconds left, in a run that no one watches


def in_words(seconds: float) -> str:
    """As roughly as a forecast deserves."""
    units = ((3_600, "hours"), (60, "minutes"), (1, "seconds"))
    size, unit = next((one for one in units if seconds >= 2.5 * one[0]), units[-1])
    return f"about {max(round(seconds / size), 2)} {unit}"


class _TimeLeft(progress.TimeRemainingColumn):
    """By the study's own forecast where there is one, since its steps differ in cost."""

    def render(self, task: progress.Task) -> Text:
        if (forecast := task.fields.get("forecast")) is None:
            return super().render(task)
        since, seconds = forecast
        passed = time.monotonic() - since
        left = timedelta(seconds=round(max(seconds - passed, OVERRUN * passed)))
        return Text(str(left), style="progress.remaining")


class Progress:
    """Counts finished steps. `show=None` shows the bar only in a terminal or a notebook."""

    def __init__(self, label: str, show: bool | None) -> None:
        console = Console(stderr=True)
        if console.is_jupyter and not find_spec("ipywidgets"):  # rich would warn at each refresh
            console = Console(stderr=True, force_jupyter=False, force_terminal=False)
        watched = console.is_terminal or console.is_jupyter
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            _TimeLeft(),
            progress.TextColumn("left"),
            console=console,
            transient=watched,
            redirect_stdout=False,
            disable=not (watched if show is None else show),
        )
        self._task = self._bar.add_task(label, total=None)
        self._done = self._total = 0
        self._silent = show is False

    def __enter__(self) -> Progress:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def expect(self, steps: int, label: str | None = None) -> None:
        """At least that many steps remain."""
        self._total = max(self._total, self._done + steps)
        self._bar.update(self._task, total=self._total, description=label)

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if not self._bar.disable:
            self._bar.advance(self._task, steps)

    def foresee(self, seconds: float, news: str = "") -> None:
        """That much time is left. The `news` is said if anyone has to wait for the rest."""
        self._bar.update(self._task, forecast=(time.monotonic(), seconds))
        if news and (not self._bar.disable or seconds >= WORTH_SAYING):
            self.say(news)

    def foresee_at_least(self, seconds: float) -> None:
        since, foreseen = self._bar.tasks[0].fields.get("forecast", (0, 0))
        if since + foreseen < time.monotonic() + seconds:
            self.foresee(seconds)

    def say(self, text: str) -> None:
        """Print a line above the bar, or in the log of a run that no one watches."""
        if not self._silent:
            self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)
