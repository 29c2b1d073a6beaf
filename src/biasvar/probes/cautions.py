"""Reasons to doubt a probe, in words."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from biasvar.results.probe import Probe

FAR_BELOW = 2.0  # margins under chance: luck doesn't reach that far in any of a model's layers
WORDS = {"accuracy": "accuracy", "auroc": "AUROC", "r2": "R²", "correlation": "correlation"}


def cautions(probe: Probe) -> Iterator[str]:
    """The most serious first."""
    yield from _on_sets(probe, probe.transfer, "")
    if len(probe.topics):
        yield from _on_sets(probe, probe.topics[probe.topics["inverted"]], "the topic ")
        yield from _on_topics(probe)
    else:
        yield from _on_chance(probe)
    if probe.run.classes and not {"groups", "topics"} & probe.run.options.keys():
        yield from _on_related_rows(probe)


def _on_sets(probe: Probe, table: pd.DataFrame, kind: str) -> Iterator[str]:
    score, ranking = probe.measures
    what, unranked = ("classes", 0.5) if probe.run.classes else ("values", 0.0)
    for line in table.to_dict("records"):
        name = f"{kind}{line['name']!r}"
        numbers = ", ".join(f"{WORDS[measure]} {line[measure]:.2f}" for measure in (ranking, score))
        if line["inverted"]:
            yield (
                f"The probe inverts on {name} ({numbers}): it ranks the {what} the wrong "
                "way round. It reads something that goes with the label only in its training set. "
                "Train on both kinds of example, with related rows in one group."
            )
        elif line[f"{ranking}_low"] <= unranked:
            yield f"The probe does not carry over to {name} ({numbers})."
        elif line[f"{ranking}_low"] > unranked and line[f"{score}_low"] <= line["chance"]:
            fix = "threshold" if probe.run.classes else "level and scale"
            yield (
                f"On {name} the probe still ranks the {what}, but its {WORDS[score]} is not "
                f"clearly above chance ({numbers}). Set its {fix} on that set."
            )


def _on_topics(probe: Probe) -> Iterator[str]:
    table, score = probe.topics, probe.measures[0]
    is_alike = (table["chance"] >= 1) | table[score].isna()
    if len(alike := table["name"][is_alike]):
        yield (
            "These topics have one value of y, so they can't show whether the probe reads y or "
            f"the topic: {', '.join(f'{name!r:.42}' for name in alike)}."
        )
    is_unclear = (table[f"{score}_low"] <= table["chance"]) & ~table["inverted"] & ~is_alike
    if len(unclear := table["name"][is_unclear]):
        yield (
            f"The probe's {WORDS[score]} is not clearly above chance on these topics, when they "
            f"are left out: {', '.join(f'{name!r:.42}' for name in unclear)}."
        )
    yield (
        f"With only {len(table)} topics, how it does on another one is uncertain. The overall "
        "intervals count topics, and hold only for topics drawn like these. More topics would "
        "tell more than more rows."
    )


def _on_chance(probe: Probe) -> Iterator[str]:
    score, ranking = (getattr(probe, measure) for measure in probe.measures)
    shown = ranking if probe.run.classes else score
    if not shown.low > (0.5 if probe.run.classes else 0):
        yield (
            f"The probe is not clearly better than chance: "
            f"{'AUROC' if probe.run.classes else 'R²'} {shown.value:z.2f} "
            f"({shown.low:z.2f} to {shown.high:z.2f}). Its layer may be luck."
        )
    elif score.low <= probe.chance:
        yield (
            f"The probe ranks the classes, but its accuracy is not clearly above the "
            f"{probe.chance:.2f} of always naming the largest class. Go by its AUROC."
        )


def _on_related_rows(probe: Probe) -> Iterator[str]:
    layers, guess = probe.layers, 1 / len(probe.run.classes or "ab")
    worst = layers.loc[layers["unregularized_accuracy"].idxmin()]
    margin = (worst["accuracy_high"] - worst["accuracy_low"]) / 2
    if worst["unregularized_accuracy"] < guess - FAR_BELOW * margin:
        yield (
            f"Without a penalty, layer {worst['layer']:.0f} scores "
            f"{worst['unregularized_accuracy']:.2f}, far below chance. That happens when related "
            "rows with opposite labels, such as a statement and its negation, fall on both sides "
            "of a split. Keep them together with groups= (--groups)."
        )
