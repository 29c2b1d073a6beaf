"""A progress bar with the time left, on standard error."""

from __future__ import annotations

from importlib.util import find_spec

from rich import progress
from rich.console import Console


def in_words(seconds: float) -> str:
    """As roughly as a forecast deserves."""
    units = ((3_600, "hours"), (60, "minutes"), (1, "seconds"))
    size, unit = next((one for one in units if seconds >= 2.5 * one[0]), units[-1])
    return f"about {max(round(seconds / size), 2)} {unit}"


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
            progress.TimeRemainingColumn(),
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

    def say(self, text: str) -> None:
        """Print a line above the bar, or in the log of a run that no one watches."""
        if not self._silent:
            self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)
