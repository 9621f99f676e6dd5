import numpy as np
import pytest

from app.live.processing.preset_controller import (
    TIMED_FRAME_COUNT,
    WARMUP_FRAME_COUNT,
    PresetController,
    PresetProfiler,
)
from pipeline.options import Preset
from pipeline.result import Result

FRAME_TIME_MS = {Preset.PAPER: 28, Preset.BEST: 20, Preset.BALANCED: 10, Preset.FAST: 7, None: 3}


def simulate_frames(controller, duration_s, load=1.0, start_s=0.0, times_ms=FRAME_TIME_MS):
    """Return the preset of each frame, with frame times multiplied by `load`."""
    presets, now_s = [], start_s
    while now_s < start_s + duration_s:
        presets.append(controller.preset)
        frame_time_s = load * times_ms[controller.preset] / 1000
        controller.record_frame(frame_time_s, now_s)
        now_s += max(frame_time_s, 1 / 30)
    return presets


@pytest.mark.parametrize("requested", Preset)
def test_preset_within_frame_budget_is_kept(requested):
    assert set(simulate_frames(PresetController(requested), 30)) == {requested}


@pytest.mark.parametrize(
    ("load", "expected"),
    [(1.6, Preset.BALANCED), (3.5, Preset.FAST), (6, Preset.FAST), (9.8, None), (50, Preset.FAST)],
)
def test_preset_steps_down_under_load_and_recovers(load, expected):
    controller = PresetController(Preset.BEST)
    under_load = simulate_frames(controller, 200, load)
    assert under_load.count(expected) > 0.9 * len(under_load)
    assert simulate_frames(controller, 80, start_s=200)[-1] is Preset.BEST


def test_preset_steps_down_before_frames_drop():
    assert (
        simulate_frames(PresetController(Preset.BEST), 1, load=1.6)[-1] is Preset.BALANCED
    )  # 32 ms of 33


def test_single_slow_frame_does_not_change_preset():
    controller = PresetController(Preset.BALANCED)
    controller.record_frame(2.0, 0)
    assert set(simulate_frames(controller, 5, start_s=2)) == {Preset.BALANCED}


def test_very_slow_preset_steps_down_after_two_frames():
    presets = simulate_frames(
        PresetController(Preset.PAPER), 7, times_ms=FRAME_TIME_MS | {Preset.PAPER: 3000}
    )
    assert presets[:3] == [Preset.PAPER, Preset.PAPER, Preset.BALANCED]


def record_frames(profiler, preset, *frame_times_ms):
    for ms in frame_times_ms:
        result = Result(np.empty(0), stages_ms={"pdprior": ms, "extras": 2.0})
        profiler.record_frame(preset, result, wall_time_ms=100.0)


def test_frame_time_excludes_warmup_preview_and_wall_time():
    profiler = PresetProfiler()
    record_frames(profiler, Preset.BEST, *[30] * 10)
    record_frames(
        profiler, Preset.FAST, *[50] * WARMUP_FRAME_COUNT, *[9, 3] * (TIMED_FRAME_COUNT // 2)
    )
    assert (profiler.frame_time_ms, profiler.next_unmeasured) == ({Preset.FAST: 6}, Preset.BALANCED)


def test_paper_frame_time_is_wall_time_from_first_frame():
    profiler = PresetProfiler()
    record_frames(profiler, Preset.PAPER, 1)
    assert profiler.frame_time_ms == {Preset.PAPER: pytest.approx(100)}
