"""Polling for tests that observe other threads and processes."""

import time


def wait_until(condition, timeout_s=60, interval_s=0.02, sleep=time.sleep):
    """Call `condition()` until it returns a true value, and return that value.

    `sleep(interval_s)` runs between two calls. A Qt test passes a function that processes events,
    such as `lambda seconds: qtbot.wait(round(1000 * seconds))`.
    """
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() >= deadline_s:
            raise AssertionError(f"{condition!r} was still {value!r} after timeout_s={timeout_s}")
        sleep(interval_s)
    return value
