"""The main process's side of the output process."""

import dataclasses
import logging
import threading
from typing import Any

from app.live.ipc import SharedFrameWriter
from app.live.output.backends import VirtualCameraFactory
from app.live.output.worker import (
    FrameAck,
    OutputConfig,
    OutputStatus,
    ShowPlaceholder,
    run_output_worker,
)
from app.live.stats import OutputStats
from app.live.supervisor import WorkerSupervisor
from capture.frame import Image

STARTUP_TIMEOUT_S = 120.0  # it runs no vendor code, so a slow start indicates a slow machine
HEARTBEAT_TIMEOUT_S = 10.0  # it reports every second, but a needless restart interrupts a call
RESTART_INTERVAL_S = 1.0
SHUTDOWN_TIMEOUT_S = 3.0  # includes overwriting the device's buffers
FAILURE_MESSAGE = "The virtual camera stopped and is being opened again. If it recurs, see the log."

log = logging.getLogger(__name__)


class OutputClient:
    """Starts the output process at the first poll, restarts it after a failure, and feeds it."""

    def __init__(
        self, open_device: VirtualCameraFactory, config: OutputConfig, stats: OutputStats
    ) -> None:
        self.status = OutputStatus(config.size_wh)
        self._open_device, self._config, self._stats = open_device, config, stats
        self._supervisor = WorkerSupervisor("output", run_output_worker, RESTART_INTERVAL_S)
        self._writer = SharedFrameWriter[float](self._supervisor.send_message)
        self._placeholder_text: str | None = None
        self._has_reported = False

    @property
    def is_known_unread(self) -> bool:
        """The output process has reported that no app is reading."""
        return self._has_reported and self.status.has_reader is False

    @property
    def connections(self) -> list[Any]:
        return self._supervisor.connections

    def poll_worker(self, config: OutputConfig) -> None:
        if config != self._config:
            self._config = config
            self._supervisor.send_message(config)
        for message in self._supervisor.receive_messages():
            match message:
                case FrameAck(latency_ms, dropped_count):
                    self._writer.mark_reader_ready()
                    is_delivered = not self.status.error_message
                    self._stats.record_frame(latency_ms, dropped_count, is_delivered)
                case OutputStatus():
                    self._has_reported = True
                    self._set_status(message)
                    self._supervisor.heartbeat_timeout_s = HEARTBEAT_TIMEOUT_S
        if failure := self._supervisor.detect_failure():
            log.info("The output process %s.", failure)
            status = dataclasses.replace(self.status, error_message=FAILURE_MESSAGE)
            if status == self.status and status.has_reader:
                # The restart failed too. A stale `has_reader` would keep the camera open forever.
                status = dataclasses.replace(status, has_reader=False)
            self._set_status(status)
        if self._supervisor.can_start:
            self._start_worker()

    def send_frame(self, image: Image, arrival_time_s: float) -> None:
        """Send `image`, (rows, columns, 3) uint8 sRGB. The time is `time.monotonic()`'s."""
        self._writer.write_frame(image, arrival_time_s)
        self._placeholder_text = None

    def show_placeholder(self, text: str) -> None:
        if text != self._placeholder_text:
            self._placeholder_text = text
            self._writer.discard_frames()
            self._supervisor.send_message(ShowPlaceholder(text))

    def stop(self) -> list[threading.Thread]:
        self._writer.discard_frames()
        return self._supervisor.stop(SHUTDOWN_TIMEOUT_S)

    def _start_worker(self) -> None:
        for reaper in self.stop():  # a failed process holds the device until it has exited
            reaper.join()
        self._supervisor.start(self._open_device, self._config, startup_timeout_s=STARTUP_TIMEOUT_S)
        self._writer.mark_reader_ready()  # a failed process never acknowledges its last frame
        self._placeholder_text = None

    def _set_status(self, status: OutputStatus) -> None:
        if status.error_message and status.error_message != self.status.error_message:
            log.warning("%s", status.error_message)
        if status.device_name and status.device_name != self.status.device_name:
            log.info('Sending to "%s".', status.device_name)
        if status.has_reader != self.status.has_reader:
            log.info("An app is reading." if status.has_reader else "No reader is detected.")
        self.status = status
