"""Do the intervals and verdicts of `mc_dropout` on labels hold? Simulated, with a known truth.

python benchmarks/mc_dropout_intervals.py

For a calibrated model on 300 labels `calibration_error` averages 0.017, as it can't go below 0,
where the plain estimate averages 0.059. Its interval holds the truth in 96% to 98% of runs. That of
an AUROC's gain holds it in 94% to 98%, but in 88% for a large gain near 1 with 20 errors.
"""

import numpy as np
from scipy.special import expit, ndtr

from biasvar.results.dropout import LEAST_ERRORS
from biasvar.stats.confidence import calibration_error, confidence_bins
from biasvar.stats.detection import auroc_gain, rank_correlation
from biasvar.stats.intervals import Sample

REPEATS = 1000
rng = np.random.default_rng(0)


def binned_gap(confidence, right, units):
    bins = confidence_bins(confidence, units)
    gaps = np.bincount(bins, right - confidence) / np.bincount(bins)
    return np.sqrt(np.mean(gaps[bins] ** 2))


def held(found, truth):
    return f"{np.mean([one.low <= truth <= one.high for one in found]):.0%}"


def calibration():
    print("| labels | true error | plain estimate | ours | interval holds it |")
    for sharpness in (1, 1.5, 3):
        for n in (50, 300, 2000):

            def draw(size, sharpness=sharpness):
                odds = abs(rng.normal(0, 3, size))
                return expit(sharpness * odds), expit(odds)

            truth, found, plain = binned_gap(*draw(10**6), n), [], []
            for _ in range(REPEATS):
                confidence, chance = draw(n)
                right = rng.random(n) < chance
                found.append(calibration_error(confidence, right, np.arange(n)))
                plain.append(binned_gap(confidence, right, n))
            ours = np.mean([one.value for one in found])
            print(
                f"| {n} | {truth:.3f} | {np.mean(plain):.3f} | {ours:.3f} | {held(found, truth)} |"
            )


def detection():
    print("| errors | AUROC | true gain | interval holds it |")
    for errors in (LEAST_ERRORS, 100):
        for old, new in ((1, 1), (2.5, 2.5), (1, 1.5), (2, 3)):
            found, wrong = [], np.arange(10 * errors) < errors
            for _ in range(REPEATS):
                noise = 0.9 * rng.normal(size=len(wrong))
                noise = noise + 0.19**0.5 * rng.normal(size=(2, len(wrong)))
                scores = (noise[0] + old * wrong, wrong), (noise[1] + new * wrong, wrong)
                found.append(auroc_gain(*scores, Sample.of(len(wrong))))
            before, after = ndtr(np.array([old, new]) / 2**0.5)
            gain = after - before
            print(f"| {errors} | {before:.2f} | {gain:.3f} | {held(found, gain)} |")


def correlation():
    def draw(size):
        sd = np.exp(rng.normal(size=size))
        return sd, (sd * rng.normal(size=size)) ** 2

    truth = rank_correlation(*draw(10**6)).value
    for n in (20, 300):
        found = [rank_correlation(*draw(n)) for _ in range(REPEATS)]
        print(f"A rank correlation of {truth:.2f} on {n} inputs is held by {held(found, truth)}.")


if __name__ == "__main__":
    calibration()
    detection()
    correlation()
