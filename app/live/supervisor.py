"""Starts a worker process, forwards its log, and detects its crash or hang."""

import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from logging.handlers import QueueHandler
from multiprocessing.process import BaseProcess
from typing import Any, override

from app.live.ipc import MessagePipe
from app.session.macos import prevent_app_nap
from capture.frame import FPS

SHUTDOWN_TIMEOUT_S = 1.0  # from closing a worker's pipe to killing the worker
HEALTHY_MESSAGE_COUNT = FPS  # a worker that has sent this many messages resets the hang count

log = logging.getLogger(__name__)


class WorkerFailure(StrEnum):
    EXITED = "exited"
    HUNG = "hung"


@dataclass
class _WorkerProcess:
    process: BaseProcess
    pipe: MessagePipe
    last_activity_s: float  # `time.monotonic()` at which the heartbeat timeout began
    message_count: int = 0


class WorkerSupervisor:
    """Runs `target(pipe, *args)` in one spawned process at a time.

    `target` must return when its pipe closes. Each message that it sends is a heartbeat. The owner
    polls `receive_messages` and `detect_failure`, and calls `start` again when `can_start` is true.
    """

    def __init__(
        self, name: str, target: Callable[..., None], restart_interval_s: float = 0.0
    ) -> None:
        self.heartbeat_timeout_s = math.inf  # the owner sets it for each phase of the worker
        self._name, self._target, self._restart_interval_s = name, target, restart_interval_s
        self._worker: _WorkerProcess | None = None
        self._reapers: list[threading.Thread] = []
        self._next_start_s = -math.inf
        # The effective timeout is heartbeat_timeout_s * 2**hang_count, so that a worker on a slow
        # machine is not restarted in a loop.
        self._hang_count = 0

    @property
    def can_start(self) -> bool:
        """No worker is running, and `restart_interval_s` has passed since the last start."""
        return self._worker is None and time.monotonic() >= self._next_start_s

    @property
    def connections(self) -> list[Any]:
        """The running worker's connection, if any, for `multiprocessing.connection.wait`."""
        return [self._worker.pipe.connection] if self._worker else []

    def start(self, *args: object, startup_timeout_s: float) -> None:
        context = multiprocessing.get_context("spawn")
        parent_end, child_end = context.Pipe()
        process = context.Process(
            target=_run_worker, args=(child_end, self._target, *args), name=self._name, daemon=True
        )
        with _block_sigint():
            process.start()
        child_end.close()
        now_s = time.monotonic()
        self._worker = _WorkerProcess(process, MessagePipe(parent_end), now_s)
        self._next_start_s = now_s + self._restart_interval_s
        self.heartbeat_timeout_s = startup_timeout_s

    def send_message(self, message: object) -> None:
        """Send `message` to the worker, or drop it if none is running."""
        if worker := self._worker:
            worker.pipe.send_message(message)

    def restart_heartbeat_timer(self) -> None:
        """Call this after sending the reply that the worker was waiting for."""
        if worker := self._worker:
            worker.last_activity_s = time.monotonic()

    def receive_messages(self) -> list[object]:
        """Return the worker's pending messages. Its log records go to this process's log."""
        if (worker := self._worker) is None:
            return []
        messages = []
        for message in worker.pipe.receive_messages():
            if isinstance(message, logging.LogRecord):
                logging.getLogger(message.name).handle(message)
            else:
                messages.append(message)
                worker.last_activity_s = time.monotonic()
        worker.message_count += len(messages)
        if worker.message_count >= HEALTHY_MESSAGE_COUNT:
            self._hang_count = 0
        return messages

    def detect_failure(self, expects_heartbeat: bool = True) -> WorkerFailure | None:
        """Return how the worker failed, if it did, and kill it. Call after `receive_messages`.

        Pass `expects_heartbeat=False` while the worker is waiting for a reply.
        """
        if (worker := self._worker) is None:
            return None
        timeout_s = self.heartbeat_timeout_s * 2**self._hang_count
        if not worker.pipe.is_open:
            failure = WorkerFailure.EXITED
        elif expects_heartbeat and time.monotonic() - worker.last_activity_s > timeout_s:
            failure = WorkerFailure.HUNG
            self._hang_count += 1
        else:
            return None
        self.stop(timeout_s=0)
        return failure

    def stop(self, timeout_s: float = SHUTDOWN_TIMEOUT_S) -> list[threading.Thread]:
        """Close the pipe, and kill the worker if it is still running after `timeout_s`.

        Returns at once. Join the returned threads to wait for every stopped worker's exit.
        """
        self._reapers = [reaper for reaper in self._reapers if reaper.is_alive()]
        worker, self._worker = self._worker, None
        if worker:
            worker.pipe.close()
            reaper = threading.Thread(
                target=_reap_process, args=(worker.process, timeout_s), name="reaper"
            )
            reaper.start()
            self._reapers.append(reaper)
        return list(self._reapers)


@contextmanager
def _block_sigint() -> Iterator[None]:
    """A new process inherits the mask, so Ctrl-C cannot interrupt it while Python starts."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


def _reap_process(process: BaseProcess, timeout_s: float) -> None:
    process.join(timeout_s)
    process.kill()
    process.join(SHUTDOWN_TIMEOUT_S)


class _PipeLogHandler(QueueHandler):
    @override
    def enqueue(self, record: logging.LogRecord) -> None:
        pipe: Any = self.queue
        pipe.send_message(record)


def _run_worker(connection: Any, target: Callable[..., None], *args: object) -> None:
    # A worker outlives Ctrl-C and a kill of the parent's process group, so that it can release
    # its device when the pipe closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # idle OpenCV threads busy-wait
    pipe: Any = MessagePipe(connection)
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[_PipeLogHandler(pipe)])
    try:
        prevent_app_nap()
        target(pipe, *args)
    except Exception:
        log.exception("The %s process failed.", multiprocessing.current_process().name)
