"""Reasons to doubt a probe, in words."""

from __future__ import annotations

from collections.abc import Iterator

from biasvar.results.probe import Probe

FAR_BELOW = 2.0  # margins under chance: luck doesn't reach that far in any of a model's layers


def cautions(probe: Probe) -> Iterator[str]:
    """The most serious first."""
    for line in probe.transfer.itertuples():
        numbers = f"AUROC {line.auroc:.2f}, accuracy {line.accuracy:.2f}"
        if line.inverted:
            yield (
                f"The probe inverts on {line.name!r} ({numbers}): it ranks the classes the wrong "
                "way round. It reads something that goes with the label only in its training set. "
                "Train on both kinds of example, with related rows in one group."
            )
        elif line.auroc_low <= 0.5:
            yield f"The probe does not carry over to {line.name!r} ({numbers})."
        elif line.auroc_low > 0.5 and line.accuracy_low <= line.chance:
            yield (
                f"On {line.name!r} the probe still ranks the classes, but its accuracy is not "
                f"clearly above chance ({numbers}). Set its threshold on that set."
            )
    if not probe.auroc.low > 0.5:
        yield (
            f"The probe is not clearly better than chance: AUROC {probe.auroc.value:.2f} "
            f"({probe.auroc.low:.2f} to {probe.auroc.high:.2f}). Its layer may be luck."
        )
    elif probe.accuracy.low <= probe.chance:
        yield (
            f"The probe ranks the classes, but its accuracy is not clearly above the "
            f"{probe.chance:.2f} of always naming the largest class. Go by its AUROC."
        )
    layers, guess = probe.layers, 1 / len(probe.run.classes or "ab")
    worst = layers.loc[layers["unregularized_accuracy"].idxmin()]
    margin = (worst["accuracy_high"] - worst["accuracy_low"]) / 2
    if (
        "groups" not in probe.run.options
        and worst["unregularized_accuracy"] < guess - FAR_BELOW * margin
    ):
        yield (
            f"Without a penalty, layer {worst['layer']:.0f} scores "
            f"{worst['unregularized_accuracy']:.2f}, far below chance. That happens when related "
            "rows with opposite labels, such as a statement and its negation, fall on both sides "
            "of a split. Keep them together with groups= (--groups)."
        )
