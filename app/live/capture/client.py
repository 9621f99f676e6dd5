"""The main process's side of capture: one client for each source, and switching between them."""

import dataclasses
import logging
import threading
from collections.abc import Sequence
from typing import Any

from app.live.capture.worker import (
    RETRY_INTERVAL_S,
    FrameReleased,
    SourceFailed,
    SourceOpened,
    run_capture_worker,
)
from app.live.ipc import FrameDescriptor, SharedFrameReader
from app.live.supervisor import WorkerFailure, WorkerSupervisor
from capture.frame import Box, Frame
from capture.sources import SourceSpec

STARTUP_TIMEOUT_S = 30.0  # until a new process's first message
DEMO_STARTUP_TIMEOUT_S = 300.0  # the demo has no driver to hang, and renders for long at startup
STREAMING_TIMEOUT_S = 4.0  # between two frames; a stalled camera reports its own error sooner
RETRYING_TIMEOUT_S = 9.0  # between two attempts to open the source
WARMUP_FRAME_COUNT = 2  # frames dropped before these are a startup cost, and are not counted
FAILURE_MESSAGES = {
    WorkerFailure.EXITED: (
        "The camera's driver crashed and is being restarted. If it recurs, update the driver."
    ),
    WorkerFailure.HUNG: (
        "The camera's driver stopped answering and is being restarted. "
        "If it recurs, reconnect the camera."
    ),
}

log = logging.getLogger(__name__)


class CaptureClient:
    """Runs a capture process for `specs`, restarts it after a failure, and borrows its frames."""

    def __init__(self, specs: Sequence[SourceSpec]) -> None:
        self.specs = specs
        self.source_name = ""  # empty unless the source delivers frames
        self.opened_spec: SourceSpec | None = None  # a restart reopens this camera and no other
        self.has_manual_lens = False
        self.error: SourceFailed | None = None
        self.dropped_count = 0  # between the last two acquired frames
        self._supervisor = WorkerSupervisor("capture", run_capture_worker, RETRY_INTERVAL_S)
        self._descriptor: FrameDescriptor[Frame] | None = None
        self._reader = SharedFrameReader()
        self._frame_count = 0  # since the start or the last hang
        self.poll_worker()

    @property
    def connections(self) -> list[Any]:
        return self._supervisor.connections

    @property
    def has_frame(self) -> bool:
        return self._descriptor is not None

    def poll_worker(self) -> None:
        if self._supervisor.can_start:
            specs = [self.opened_spec] if self.opened_spec else self.specs
            timeout_s = DEMO_STARTUP_TIMEOUT_S if specs[0].source == "demo" else STARTUP_TIMEOUT_S
            self._supervisor.start(specs, startup_timeout_s=timeout_s)
        for message in self._supervisor.receive_messages():
            match message:
                case SourceOpened(name, spec, has_manual_lens):
                    log.info("Opened %s.", name)
                    self.source_name, self.opened_spec, self.error = name, spec, None
                    self.has_manual_lens = has_manual_lens
                    self._supervisor.heartbeat_timeout_s = STREAMING_TIMEOUT_S
                case FrameDescriptor():
                    self._descriptor = message
                case SourceFailed():
                    self._set_error(message)
                    self._supervisor.heartbeat_timeout_s = RETRYING_TIMEOUT_S
                    self.release_frame(None)
        if failure := self._supervisor.detect_failure(expects_heartbeat=not self.has_frame):
            self._set_error(SourceFailed(FAILURE_MESSAGES[failure]))
            self._descriptor = None
            if failure is WorkerFailure.HUNG:
                self._frame_count = 0

    def acquire_frame(self) -> Frame | None:
        """Return the newest frame, if any. Its pixels are valid until `release_frame`."""
        if (descriptor := self._descriptor) is None:
            return None
        if (pixels := self._reader.read_frame(descriptor)) is None:
            self.release_frame(None)
            return None
        self._frame_count += 1
        is_warm = self._frame_count > WARMUP_FRAME_COUNT
        self.dropped_count = descriptor.dropped_count if is_warm else 0
        return dataclasses.replace(descriptor.metadata, pixels=pixels)

    def release_frame(self, face_box: Box | None) -> None:
        """Return the frame's slot to the worker, with the region to meter exposure on."""
        if self._descriptor:
            self._descriptor = None
            self._supervisor.send_message(FrameReleased(face_box))
            self._supervisor.restart_heartbeat_timer()  # it could send no frame until now

    def stop(self) -> list[threading.Thread]:
        log.info("Closed %s.", self.source_name or "the source")
        return self._supervisor.stop()

    def _set_error(self, error: SourceFailed) -> None:
        if error != self.error:
            log.warning("%s", error.message)
        self.source_name, self.error, self._reader = "", error, SharedFrameReader()


class SourceSwitcher:
    """Changes the source make-before-break, and runs the demo for the preview with no camera."""

    def __init__(self) -> None:
        self.active: CaptureClient | None = None
        self.preview_fallback: CaptureClient | None = None  # its frames never reach the output
        self._pending: CaptureClient | None = None  # replaces `active` at its first frame or error
        self._reapers: list[threading.Thread] = []

    @property
    def connections(self) -> list[Any]:
        return [connection for client in self._clients for connection in client.connections]

    @property
    def _clients(self) -> list[CaptureClient]:
        return [client for client in (self.active, self._pending, self.preview_fallback) if client]

    def update_sources(self, specs: Sequence[SourceSpec], fallback_spec: SourceSpec | None) -> None:
        """Advance the switch to `specs` without blocking. Empty `specs` close every source.

        `fallback_spec` is the source for the preview while there is no camera.
        """
        if self._pending and self._pending.specs != specs:
            self._stop_client(self._pending)
            self._pending = None
        if self.active and self.active.specs != specs and not self._pending:
            if specs and _can_overlap(self.active, specs[0]):
                self._pending = CaptureClient(specs)
            else:
                self._stop_client(self.active)
                self.active = None
        if specs and not self.active:
            self.active = CaptureClient(specs)
        for client in self._clients:
            client.poll_worker()
        self._promote_pending()
        self._update_preview_fallback(fallback_spec)

    def close(self) -> list[threading.Thread]:
        self.update_sources((), fallback_spec=None)
        return self._reapers

    def _promote_pending(self) -> None:
        if self.active and self._pending and (self._pending.has_frame or self._pending.error):
            self._stop_client(self.active)
            self.active, self._pending = self._pending, None
            if self.active.error and not self.active.error.is_not_found:
                self.active.error = None  # the client just stopped may have held the same camera

    def _update_preview_fallback(self, fallback_spec: SourceSpec | None) -> None:
        client = self.active
        is_searching = client and client.specs[-1].source == "auto" and not client.opened_spec
        error = client.error if client else None
        has_no_camera = is_searching and error and error.is_not_found
        specs = [fallback_spec] if fallback_spec and has_no_camera else []
        if self.preview_fallback and self.preview_fallback.specs != specs:
            self._stop_client(self.preview_fallback)
            self.preview_fallback = None
        if specs and not self.preview_fallback:
            self.preview_fallback = CaptureClient(specs)

    def _stop_client(self, client: CaptureClient) -> None:
        self._reapers = [reaper for reaper in self._reapers if reaper.is_alive()] + client.stop()


def _can_overlap(active: CaptureClient, requested: SourceSpec) -> bool:
    """Return whether `active` can stream while `requested` opens: they cannot share a camera."""
    active_source = active.specs[0].source
    is_other_source = active_source == "demo" or requested.source not in ("auto", active_source)
    return bool(active.source_name) and is_other_source
