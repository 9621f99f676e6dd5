"""Detects that the user is away: the screen is locked, or the computer has slept."""

import logging
import sys
import threading
from collections.abc import Callable

from app.log import DeduplicatingLogger

if sys.platform == "win32":
    from app.session.windows import is_screen_locked, read_sleep_clock_s
elif sys.platform == "darwin":
    from app.session.macos import is_screen_locked, read_sleep_clock_s
else:
    from app.session.linux import is_screen_locked, read_sleep_clock_s

POLL_INTERVAL_S = 1.0
# A larger step of `read_sleep_clock_s` between two polls is a sleep. Unlike a notification, this
# needs no window or run loop, and is seen before the first frame after the wake.
MIN_SLEEP_S = 3.0

log = logging.getLogger(__name__)


class SessionMonitor:
    """Queries the lock on its own thread, because a query can block."""

    def __init__(self, is_camera_on: Callable[[], bool]) -> None:
        self._is_camera_on = is_camera_on
        self._is_locked = False
        self._was_away = False  # at any time since the last `poll_away`
        self._sleep_clock_s = read_sleep_clock_s()
        self._lock = threading.Lock()

    def run(self, stop_event: threading.Event) -> None:
        """Poll until `stop_event` is set. The lock is queried only while it can have an effect."""
        error_log = DeduplicatingLogger(log)
        while not stop_event.wait(POLL_INTERVAL_S):
            self._detect_sleep()
            if self._is_locked or self._is_camera_on():
                try:
                    is_locked = is_screen_locked()
                except Exception as error:  # a failed query must not keep the camera off for good
                    error_log.log_error("The screen lock cannot be read.", error)
                    is_locked = False
                if is_locked and not self._is_locked:
                    log.info("The screen is locked.")
                self._is_locked = is_locked

    def poll_away(self) -> bool:
        """Return whether the screen is locked, or the computer has slept since the last call."""
        self._detect_sleep()
        with self._lock:
            was_away, self._was_away = self._was_away, False
        return was_away or self._is_locked

    def _detect_sleep(self) -> None:
        with self._lock:
            previous_s, self._sleep_clock_s = self._sleep_clock_s, read_sleep_clock_s()
            if self._sleep_clock_s - previous_s > MIN_SLEEP_S:
                log.info("The computer has slept.")
                # A computer usually wakes locked, so assume that until the next query.
                self._was_away = self._is_locked = True
