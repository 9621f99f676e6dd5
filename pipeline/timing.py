"""Per-stage CPU timing, and schedules for work that runs once in several frames."""

import itertools
import math
import time
from collections.abc import Iterator


class Stopwatch:
    def __init__(self) -> None:
        self.laps_ms: dict[str, float] = {}
        self._lap_start_s = time.thread_time()

    def record_lap(self, stage: str) -> None:
        """Store this thread's CPU time since the previous lap in `laps_ms[stage]`."""
        start_s, self._lap_start_s = self._lap_start_s, time.thread_time()
        self.laps_ms[stage] = 1000 * (self._lap_start_s - start_s)


def schedule_every(interval_frames: int) -> Iterator[bool]:
    """Return an iterator that yields True first, and then once every `interval_frames`."""
    return itertools.cycle([True] + [False] * (interval_frames - 1))


def compute_smoothing_rate(interval_s: float, time_constant_s: float) -> float:
    """The weight of a new sample in an exponential moving average."""
    return 1 - math.exp(-interval_s / time_constant_s)
