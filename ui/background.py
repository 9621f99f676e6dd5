"""Runs a blocking function off the GUI thread."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from PySide6.QtCore import QObject, QTimer

POLL_INTERVAL_MS = 30


def run_in_background[Value](
    owner: QObject, function: Callable[[], Value], on_done: Callable[[Future[Value]], None]
) -> None:
    """Pass the outcome of `function` to `on_done` on the GUI thread, unless `owner` is deleted.

    The thread is a daemon, so that an unanswered polkit dialog does not prevent quitting.
    """
    future: Future[Value] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    def poll_future() -> None:
        if future.done():
            on_done(future)
        else:
            QTimer.singleShot(POLL_INTERVAL_MS, owner, poll_future)

    Thread(target=run_function, daemon=True).start()
    poll_future()
