import numpy as np
import pytest

from biasvar.probes.trials import calibrate


def test_calibration_recovers_the_logits_of_two_normals():
    rng, n = np.random.default_rng(0), 100_000
    y = (rng.random(n) < 0.2).astype(int)
    x = rng.normal(size=n) + 1.5 * y
    scores = np.stack([-x / 0.8, x / 0.2]) + 7
    slopes, offsets = calibrate(np.stack([scores, -scores]), y, np.full(n, 1 / n))
    logits = slopes[0] * scores + offsets[0][:, None]
    line = np.polyfit(x, logits[1] - logits[0], 1)
    assert line == pytest.approx([1.5, np.log(0.25) - 1.5**2 / 2], abs=0.05)  # 3 standard errors
    assert slopes[1] == 0
