import numpy as np
import pytest

from app.live.stats import FrameRateLimiter

DURATION_S = 20


def simulate_arrival_times(fps):
    times_s = np.arange(DURATION_S * fps) / max(fps, 1)
    return times_s + np.random.default_rng(0).uniform(0, 0.008, len(times_s))


@pytest.mark.parametrize(("fps", "expected_fps"), [(0, 0), (24, 24), (30, 30), (60, 30), (75, 30)])
def test_limiter_skips_frames_only_above_target_rate(fps, expected_fps):
    limiter, frame_count = FrameRateLimiter(), 0
    for now_s in simulate_arrival_times(fps):
        if not limiter.is_too_early(now_s):
            limiter.record_frame(now_s)
            frame_count += 1
    assert frame_count == pytest.approx(expected_fps * DURATION_S, abs=3 if fps > 30 else 0)


@pytest.mark.parametrize("fps", [0, 1, 10, 24, 30])
def test_repeated_frames_raise_slow_source_to_target_rate(fps):
    limiter, frame_count, arrival_times_ms = (
        FrameRateLimiter(),
        0,
        set((1000 * simulate_arrival_times(fps)).astype(int)),
    )
    for now_ms in range(1000 * DURATION_S):
        if now_ms in arrival_times_ms or limiter.get_seconds_until_overdue(now_ms / 1000) <= 0:
            limiter.record_frame(now_ms / 1000)
            frame_count += 1
    assert frame_count == pytest.approx(30 * DURATION_S, abs=3)
