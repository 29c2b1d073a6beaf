"""Keras models, which are plain objects that draw progress bars."""

from __future__ import annotations

from functools import partial

from biasvar.data.libraries.adapter import Adapter


class Keras(Adapter):
    def prepare(self) -> None:
        self.model.fit = partial(self.model.fit, verbose=0)
        self.model.predict = partial(self.model.predict, verbose=0)

    def reseed(self, seed: int) -> None:
        """Its layers draw their seeds as they are built, from Python's global generator."""
