import math
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.cameras.genicam.exposure import (
    RAMP_STOPS_PER_FRAME,
    TOLERANCE_STOPS,
    AutoExposureController,
    split_exposure,
)

TARGET_STOPS = 13.0
parametrize_lag = pytest.mark.parametrize("lag_frames", [2, 3, 4])


def simulate_control_loop(target_stops, lag_frames=3, start=TARGET_STOPS):
    """Return the exposure at each frame, for a sensor with lag and a clipped metering range."""
    controller = AutoExposureController(start, min_stops=5, max_stops=19)
    in_flight = deque([start] * lag_frames)
    history = []
    for target in target_stops:
        in_flight.append(
            controller.update_exposure(np.clip(target - in_flight.popleft(), -2.3, 6.6))
        )
        history.append(in_flight[-1])
    return np.array(history)


def count_reversals(history):
    steps = np.diff(history)
    return np.count_nonzero(np.diff(np.sign(steps[steps != 0])))


@parametrize_lag
@pytest.mark.parametrize("start", [5, 12, 19])
def test_exposure_converges_within_half_a_second(lag_frames, start):
    history = simulate_control_loop([TARGET_STOPS] * 90, lag_frames, start)
    assert history[15:] == pytest.approx(TARGET_STOPS, abs=0.1)


@parametrize_lag
@pytest.mark.parametrize("change", [-5, -1.5, -0.5, 0.5, 1.5, 5])
def test_exposure_tracks_illumination_change_without_overshoot(lag_frames, change):
    history = simulate_control_loop([TARGET_STOPS] * 90 + [TARGET_STOPS + change] * 150, lag_frames)
    assert history[-30:] == pytest.approx(
        TARGET_STOPS + change, abs=TOLERANCE_STOPS + RAMP_STOPS_PER_FRAME
    )
    assert count_reversals(history) == 0
    if abs(change) < 2:
        assert np.abs(np.diff(history)).max() <= RAMP_STOPS_PER_FRAME + 1e-9


def test_noise_and_brief_occlusion_do_not_change_exposure():
    target = TARGET_STOPS + np.random.default_rng(0).normal(0, 0.08, 600)
    target[:10] = TARGET_STOPS
    target[200:210] -= 1.5
    target[400:430] += 1.5
    assert set(simulate_control_loop(target)) == {TARGET_STOPS}


@parametrize_lag
def test_intermittent_glare_causes_no_oscillation(lag_frames):
    alternating_targets = ([TARGET_STOPS] * 30 + [TARGET_STOPS - 1] * 30) * 10
    history = simulate_control_loop(alternating_targets, lag_frames)
    assert count_reversals(history) == 0
    assert history[-1] == pytest.approx(TARGET_STOPS - 1, abs=0.15)


def test_controller_has_no_windup_after_darkness():
    history = simulate_control_loop([30] * 300 + [TARGET_STOPS] * 30)
    assert history[299] == 19
    assert history[-1] == pytest.approx(TARGET_STOPS, abs=0.1)


@given(st.floats(5, 18.5), st.sampled_from([0, 50, 60]))
def test_split_preserves_exposure_and_uses_whole_flicker_periods(stops, mains_hz):
    time_us, gain_db = split_exposure(stops, mains_hz, max_gain_db=24)
    assert math.log2(time_us * 10 ** (gain_db / 20)) == pytest.approx(stops)
    assert time_us < 1e6 / 30
    periods = time_us * (120 if mains_hz == 60 else 100) / 1e6
    assert (periods < 1 and gain_db < 1e-6) or periods == pytest.approx(round(periods))


def test_split_without_gain_ignores_flicker_period():
    assert split_exposure(math.log2(15_000), 50, max_gain_db=0) == pytest.approx((15_000, 0))
