"""Frame timing: the statistics of the output, and the limiter that holds a stream to `FPS`."""

import itertools
import math
import statistics
import time
from collections import deque

from capture.frame import FPS

FRAME_INTERVAL_S = 1 / FPS
STATS_WINDOW_S = 2.0  # the frame rate and the latency are measured over this sliding window
MAX_SAMPLE_COUNT = 60 * FPS


class OutputStats:
    """Counts the frames that the output process acknowledged, and those dropped before it."""

    def __init__(self) -> None:
        self.frame_count = 0
        self.dropped_count = 0
        # (`time.monotonic()` of the acknowledgement, latency in ms)
        self.latency_samples: deque[tuple[float, float]] = deque(maxlen=MAX_SAMPLE_COUNT)

    def record_frame(
        self, latency_ms: float, dropped_count: int, is_delivered: bool = True
    ) -> None:
        """Record an acknowledgement. Without a device, it counts only towards rate and latency."""
        self.frame_count += is_delivered
        self.dropped_count += dropped_count
        self.latency_samples.append((time.monotonic(), latency_ms))

    def compute_fps_and_latency_ms(self) -> tuple[float, float]:
        """Return the mean rate and the median latency, or zeros with fewer than two samples."""
        start_s = time.monotonic() - STATS_WINDOW_S
        newest_first = reversed(self.latency_samples)
        samples = list(itertools.takewhile(lambda sample: sample[0] > start_s, newest_first))
        if not samples or not (duration_s := samples[0][0] - samples[-1][0]):
            return 0.0, 0.0
        latency_ms = statistics.median(latency_ms for _, latency_ms in samples)
        return (len(samples) - 1) / duration_s, latency_ms


class FrameRateLimiter:
    """Holds a stream to `FPS` on average, and tolerates up to one frame interval of jitter."""

    def __init__(self) -> None:
        self._deadline_s = -math.inf

    def record_frame(self, now_s: float) -> None:
        earliest_s, latest_s = now_s - FRAME_INTERVAL_S, now_s + FRAME_INTERVAL_S
        self._deadline_s = min(max(self._deadline_s, earliest_s), latest_s) + FRAME_INTERVAL_S

    def is_too_early(self, now_s: float) -> bool:
        """Return whether a frame at `now_s` must be skipped to hold the rate."""
        return now_s < self._deadline_s - FRAME_INTERVAL_S

    def get_seconds_until_overdue(self, now_s: float) -> float:
        """Return the time left before the previous frame must be repeated to hold the rate."""
        return self._deadline_s + FRAME_INTERVAL_S / 2 - now_s
