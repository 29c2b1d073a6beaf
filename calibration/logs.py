"""Derive the `Bars` of `stats/trend.py`: what a change in a training's loss must clear.

    python calibration/logs.py

Each is the lowest bar that makes few false calls, on simulated curves, where each run's own
truth is known. They are others than those of `benchmarks/logs.py`.
"""

from dataclasses import replace

import numpy as np
from log_cases import simulated

from biasvar.stats.trend import BARS, MATTERS, Curve, are_apart, jitter_at, trend

CASES = 1_500
RISES, FALLS = (0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001), (0.1, 0.05, 0.03, 0.02, 0.01)
GOALS = {"rise": 0.01, "fall": 0.05, "apart": 0.05}


def called(cases, status, bars):
    """The share of their runs with that status."""
    found = []
    for case in cases:
        at = np.arange(1.0, len(case.truth) + 1)
        for train, held_out in zip(case.train, case.validation, strict=True):
            own = trend(Curve(at, held_out), Curve(at, train), is_held_out=True, bars=bars)
            found.append(own.status == status)
    return np.mean(found)


def apart(cases, bars):
    """The share of pairs of runs with one true curve that are told apart."""
    pairs = ([(own.min(), jitter_at(own, own.argmin())) for own in c.validation] for c in cases)
    return np.mean([are_apart(abs(a - b), one, other, bars) for (a, one), (b, other) in pairs])


def derive(name, values, false_calls):
    passed = []
    for value in values:
        share = false_calls(replace(BARS, **{name: value}))
        print(f"{name} {value}: {share:.1%} false calls")
        passed += [value] * bool(share <= GOALS[name])
    print(f"{name} = {next(iter(passed), None)} (now {getattr(BARS, name)})\n")


def main():
    rng = np.random.default_rng(0)
    made = [simulated(rng) for _ in range(CASES)]
    sound = [case for case in made if case.rise < MATTERS]
    level = [case for case in sound if case.late_fall < MATTERS / 2]
    derive("rise", RISES, lambda bars: called(sound, "overfitting", bars))
    derive("fall", FALLS, lambda bars: called(level, "falling", bars))
    derive("apart", (1, 1.25, 1.5, 1.75, 2, 2.5, 3), lambda bars: apart(made, bars))


if __name__ == "__main__":
    main()
