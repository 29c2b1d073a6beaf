"""The terms in one line, for a study that is still running."""

from __future__ import annotations

from biasvar.report import words
from biasvar.report.amounts import Writer
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle


def so_far(style: LossStyle, loss: Estimate, variance: Estimate) -> str:
    return (
        f"So far: the {Writer(style).phrase(loss)}. Variance is "
        f"{words.percent_of(variance, loss.value)} of the loss, and bias plus noise the rest."
    )
