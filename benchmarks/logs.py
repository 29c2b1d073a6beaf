"""How often `diagnose_log` calls a curve rightly, on simulated curves and on small networks.

    python benchmarks/logs.py

`calibration/logs.py` uses other curves, and no networks. The plain rule calls it overfitting where
the last validation loss is more than 1% above the lowest. A network's truth is the mean of its
seeds, so a seed that does rise while the mean does not counts as a false call.

How often it says `overfitting`, on simulated curves of 5 to 300 epochs and on small networks:

                                             simulated           small networks
    the true curve rises by under 1%         1.1% of 1,220 runs  0 of 170
    by 1% to 10%                             63% of 248          9% of 35
    by 10% or more (the rest are `unclear`)  95% of 532          74% of 35

About 60% of a network's other seeds were clearly worse than its best of five.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn import datasets

import biasvar as bv

sys.path.insert(0, str(Path(__file__).parents[1] / "calibration"))
from log_cases import simulated, trained

CASES = 1_000
TRUTHS = {
    "no rise (under 1%)": lambda case: case.rise < 0.01,
    "  and level (under 0.5%)": lambda case: case.rise < 0.01 and case.late_fall < 0.005,
    "  and falling (over 5%)": lambda case: case.rise < 0.01 and case.late_fall > 0.05,
    "a rise of 1% to 10%": lambda case: 0.01 <= case.rise < 0.1,
    "a rise of 10% or more": lambda case: case.rise >= 0.1,
}


def report(title, cases):
    results = []
    for case in cases:
        pairs = zip(case.train, case.validation, strict=True)
        results.append(bv.diagnose_log([{"loss": a, "val_loss": b} for a, b in pairs]))
    print(title)
    for truth, holds in TRUTHS.items():
        own = [(case, result) for case, result in zip(cases, results, strict=True) if holds(case)]
        if calls := Counter(run.status for _, result in own for run in result.runs):
            plain = np.mean([v[-1] > 1.01 * v.min() for case, _ in own for v in case.validation])
            shares = ", ".join(f"{k} {n / calls.total():.1%}" for k, n in calls.most_common())
            print(f"  {truth:26}{calls.total():5} runs: {shares}; plain rule {plain:.0%}")
    worse = np.mean([run.clearly_worse for result in results for run in result.runs[1:]])
    print(f"  a repeat is clearly worse than the best repeat: {worse:.1%}")


def main():
    rng = np.random.default_rng(1)
    report("Simulated curves", [simulated(rng) for _ in range(CASES)])
    tables = [
        datasets.load_digits(return_X_y=True),
        datasets.load_breast_cancer(return_X_y=True),
        datasets.load_diabetes(return_X_y=True),
        datasets.make_friedman1(600, noise=2, random_state=1),
    ]
    report("Small networks", [case for X, y in tables for case in trained(X, y, rng)])


if __name__ == "__main__":
    main()
