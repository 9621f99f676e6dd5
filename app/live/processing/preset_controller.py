"""Measures each preset's frame time, and falls back to a cheaper preset under load."""

import statistics

from app.live.stats import FRAME_INTERVAL_S
from pipeline.options import Preset
from pipeline.result import Result
from ui.contract import FRAME_BUDGET_MS

# Thresholds on the median frame time.
STEP_DOWN_THRESHOLD_S = FRAME_BUDGET_MS / 1000
STEP_UP_THRESHOLD_S = 0.6 * FRAME_INTERVAL_S
BYPASS_THRESHOLD_S = 2 * FRAME_INTERVAL_S  # removal stops only if half the frames would drop
# The median's window closes at WINDOW_FRAME_COUNT frames, or at WINDOW_S of processing.
WINDOW_FRAME_COUNT, WINDOW_S = 15, 0.4
# The delay before a step up. It doubles after each step up that is reverted.
INITIAL_BACKOFF_S, MAX_BACKOFF_S = 4.0, 60.0

FALLBACK_PRESETS: dict[Preset, tuple[Preset, ...]] = {
    Preset.PAPER: (Preset.BALANCED, Preset.FAST),
    Preset.BEST: (Preset.BALANCED, Preset.FAST),
    Preset.BALANCED: (Preset.FAST,),
    Preset.FAST: (),
}

LIVE_PRESETS = (Preset.FAST, Preset.BALANCED, Preset.BEST)
WARMUP_FRAME_COUNT = 4  # not timed, because a change of preset reruns the initial schedule
TIMED_FRAME_COUNT = 24  # a multiple of the period of all work that runs only every few frames


class PresetController:
    """Selects the preset from the frame time, with hysteresis and exponential backoff."""

    def __init__(self, requested_preset: Preset) -> None:
        self.requested_preset = requested_preset
        self._fallback_presets = (requested_preset, *FALLBACK_PRESETS[requested_preset], None)
        self._preset_index = 0
        self._frame_times_s: list[float] = []
        self._backoff_s = INITIAL_BACKOFF_S
        self._last_change_s = 0.0
        self._is_probing = False  # the last change was a step up, under INITIAL_BACKOFF_S ago
        self._can_bypass = True  # False once the frame time was too long even without removal

    @property
    def preset(self) -> Preset | None:
        """The preset for the next frame, or None to bypass glare removal."""
        return self._fallback_presets[self._preset_index]

    def record_frame(self, frame_time_s: float, now_s: float) -> None:
        self._frame_times_s.append(frame_time_s)
        frame_count, total_s = len(self._frame_times_s), sum(self._frame_times_s)
        if frame_count >= WINDOW_FRAME_COUNT or (frame_count >= 2 and total_s >= WINDOW_S):
            self._update_preset(statistics.median_low(self._frame_times_s), now_s)
            self._frame_times_s.clear()

    def _update_preset(self, median_s: float, now_s: float) -> None:
        if self._is_probing and now_s > self._last_change_s + INITIAL_BACKOFF_S:
            self._is_probing, self._backoff_s = False, INITIAL_BACKOFF_S
        if median_s <= STEP_DOWN_THRESHOLD_S:
            self._can_bypass = True
            has_headroom = median_s <= STEP_UP_THRESHOLD_S or self.preset is None
            has_backoff_elapsed = now_s >= self._last_change_s + self._backoff_s
            if self._preset_index and has_headroom and has_backoff_elapsed:
                self._preset_index -= 1
                self._last_change_s, self._is_probing = now_s, True
        elif self.preset is None:  # frames drop even without removal, so resume it
            self._preset_index -= 1
            self._can_bypass = False
        elif self.preset is not Preset.FAST or (median_s > BYPASS_THRESHOLD_S and self._can_bypass):
            if self._is_probing:
                self._backoff_s = min(2 * self._backoff_s, MAX_BACKOFF_S)
            self._preset_index += 1
            self._last_change_s, self._is_probing = now_s, False


class PresetProfiler:
    """The mean frame time of each preset, for one input format, output size and prior."""

    def __init__(self) -> None:
        self.frame_time_ms: dict[Preset, float] = {}
        self._sampled_preset: Preset | None = None
        self._samples_ms: list[float] = []

    @property
    def next_unmeasured(self) -> Preset | None:
        """Never `paper`, which would import torch: it is timed only when the user selects it."""
        return next((preset for preset in LIVE_PRESETS if preset not in self.frame_time_ms), None)

    def record_frame(self, preset: Preset, result: Result, wall_time_ms: float) -> None:
        """Record a frame in which `preset` processed a face."""
        if preset is Preset.PAPER:
            # A moving average of wall time: it is multi-threaded, and may run for only two frames.
            previous_ms = self.frame_time_ms.get(preset, wall_time_ms)
            self.frame_time_ms[preset] = 0.9 * previous_ms + 0.1 * wall_time_ms
        elif preset not in self.frame_time_ms:
            if preset is not self._sampled_preset:
                self._sampled_preset, self._samples_ms = preset, []
            # CPU time excludes other programs' load. The "extras" stage renders the preview.
            self._samples_ms.append(sum(result.stages_ms.values()) - result.stages_ms["extras"])
            if len(self._samples_ms) == WARMUP_FRAME_COUNT + TIMED_FRAME_COUNT:
                self.frame_time_ms[preset] = statistics.fmean(self._samples_ms[WARMUP_FRAME_COUNT:])
