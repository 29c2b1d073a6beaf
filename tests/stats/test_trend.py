import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.stats.trend import Curve, final, jitter, trend

pytestmark = pytest.mark.filterwarnings("error")
T = np.arange(1, 61) / 60
LEVEL, FALLING = 1 + 2 * np.exp(-15 * T), 1 + 2 * np.exp(-2 * T)
RISE = np.maximum(T - 0.4, 0)


def judged(held_out, train=None):
    at = np.arange(1.0, len(held_out) + 1)
    own = None if train is None else Curve(at, np.asarray(train, float))
    return trend(Curve(at, np.asarray(held_out, float)), own, is_held_out=True)


@pytest.mark.parametrize(
    ("held_out", "train", "status"),
    [
        (LEVEL, FALLING, "levelled"),
        (FALLING, FALLING, "falling"),
        (LEVEL + RISE, FALLING, "overfitting"),
        (LEVEL + 9 * RISE, FALLING, "overfitting"),  # far above its start
        (LEVEL + RISE / 200, FALLING, "levelled"),  # too little to matter
        (LEVEL + RISE, LEVEL + RISE, "rising"),
        (LEVEL + 3 * (T > 0.8), LEVEL + 3 * (T > 0.8), "diverged"),  # back to chance
        (LEVEL + RISE - 5, FALLING - 5, "overfitting"),
        (FALLING - 2, None, "falling"),  # through zero
        ([0.5, 0.4, 0.45, 0.52, 0.6], None, "overfitting"),
        ([1, 0.8, 0.7, 0.65, 0.62], None, "falling"),
        ([0.5, 0.4, 0.45, 0.52], None, "too_short"),
        ([0] * 6, None, "levelled"),
        ([1, 1e6], None, "diverged"),
        ([np.nan], None, "diverged"),
    ],
)
def test_plain_curves(held_out, train, status):
    assert judged(held_out, train).status == status


def test_a_spike_or_a_cycle_is_no_overfitting():
    cycles = LEVEL + 0.1 * (1 + np.cos(np.pi * (np.arange(60) % 14) / 14))
    for curve in (LEVEL + (T == 1), cycles, np.where(T == 0.5, np.inf, LEVEL)):
        assert judged(curve, FALLING).status in ("levelled", "unclear")


def test_noise_is_seldom_called_overfitting_and_seldom_hides_it():
    noise = np.random.default_rng(5).normal(0, 0.03, (200, 60))
    # At the calibrated 1%, more than 7 of 200 has a chance of 0.001.
    assert sum(judged(LEVEL + own).status == "overfitting" for own in noise) <= 7
    assert all(judged(LEVEL + RISE + own).status == "overfitting" for own in noise[:40])


def test_the_jitter_is_the_sd_of_the_noise_on_any_slope():
    noise = np.random.default_rng(0).normal(0, 0.1, 4_000)
    # A median of 4,000 overlapping differences errs by about 2.2%.
    assert jitter(np.linspace(900, 0, 4_000) + noise) == pytest.approx(0.1, rel=0.07)
    assert final(1 + noise) == pytest.approx(1, abs=3 * 1.25 * 0.1 / 20)


def test_the_late_fall_of_a_line_is_a_quarter_of_its_whole():
    assert judged(np.linspace(3, 1, 21)).fall == pytest.approx(0.5)


def test_divergence_starts_where_the_loss_is_lost_for_good():
    assert judged([3, np.inf, 2, 1, 500, np.inf, np.nan]).diverged_at == 5


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=40), st.integers(-200, 200))
def test_the_unit_of_the_loss_changes_nothing(losses, power):
    assert judged(losses).status == judged(np.multiply(losses, 2.0**power)).status


def test_a_gradual_rise_beside_a_falling_training_loss_is_overfitting_however_high():
    creeping = 0.02 + 3 * (T - 0.05) ** 2
    assert judged(creeping, FALLING).status == "overfitting"
    assert judged(creeping, creeping).status == "diverged"
    assert judged(np.where(T > 0.8, 500, LEVEL), FALLING).status == "diverged"
