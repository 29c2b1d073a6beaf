"""A result as flat numbers, for a tracker of experiments."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

from biasvar.results.base import Result
from biasvar.results.plain import own_fields
from biasvar.stats.intervals import Estimate

LONGEST_NAME = 80  # of a user's, in a key
NO_NUMBERS = ("run", "law", "loss_style")


def flat(named: Mapping[str, Any]) -> dict[str, float]:
    """The finite numbers among those, and among their fields and entries."""
    return {name: float(value) for name, value in _numbers(named, "") if math.isfinite(value)}


def _numbers(named: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    taken = set[str]()
    for given, value in named.items():
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(given))[:LONGEST_NAME]
        while name in taken:
            name += "_"
        taken.add(name)
        if isinstance(value, Estimate):
            ends = {"": value.value, "_low": value.low, "_high": value.high}
            yield from ((prefix + name + suffix, end) for suffix, end in ends.items())
        elif isinstance(value, Real):
            yield prefix + name, value
        elif isinstance(value, Result):
            yield from _numbers(value._numbers(), f"{prefix}{name}.")
        elif isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}.")
        elif given not in NO_NUMBERS and (fields := own_fields(value)) is not None:
            yield from _numbers(fields, f"{prefix}{name}.")
