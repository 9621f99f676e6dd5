"""The capture process. It isolates the camera and its vendor's driver from the rest of the app."""

import dataclasses
import logging
import os
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from app.live.ipc import MessagePipe, SharedFrameWriter
from app.live.stats import FrameRateLimiter
from app.live.supervisor import SHUTDOWN_TIMEOUT_S
from app.log import DeduplicatingLogger
from capture.frame import Box, CameraNotFoundError, Frame, InputError, Source
from capture.sources import SourceSpec, has_manual_lens, open_source

RETRY_INTERVAL_S = 0.5  # between the starts of two attempts to open the source
SOURCE_FAILED_MESSAGE = (
    "The camera failed and is being opened again. If it recurs, the log has the details."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceOpened:
    """To the main process: the source delivers frames."""

    name: str
    spec: SourceSpec  # reopens the same camera; `auto` is resolved to its name
    has_manual_lens: bool


@dataclass(frozen=True)
class SourceFailed:
    """To the main process: why there are no frames. The worker keeps retrying."""

    message: str
    is_not_found: bool = False


@dataclass(frozen=True)
class FrameReleased:
    """From the main process: the last frame's slot is free."""

    face_box: Box | None  # the largest face in that frame, for exposure metering


def run_capture_worker(pipe: MessagePipe, specs: Sequence[SourceSpec]) -> None:
    """Send frames from the first of `specs` that exists, until `pipe` closes."""
    CaptureWorker(pipe).run(specs)


class CaptureWorker:
    def __init__(self, pipe: MessagePipe) -> None:
        self._pipe = pipe
        self._writer = SharedFrameWriter[Frame](pipe.send_message)
        self._face_box: Box | None = None
        self._stop_event = threading.Event()

    def run(self, specs: Sequence[SourceSpec]) -> None:
        threading.Thread(target=self._handle_messages, daemon=True).start()
        error_log = DeduplicatingLogger(log)
        while not self._stop_event.is_set():
            next_attempt_s = time.monotonic() + RETRY_INTERVAL_S
            try:
                source, spec = _open_first_available(specs)
                with closing(source):
                    first_frame = source.read()
                    self._writer.allocate_slots(first_frame.pixels.nbytes)
                    specs = [spec]
                    self._pipe.send_message(
                        SourceOpened(source.name, spec, has_manual_lens(source))
                    )
                    self._stream_frames(source, first_frame)
            except InputError as error:
                self._pipe.send_message(
                    SourceFailed(str(error), isinstance(error, CameraNotFoundError))
                )
            except Exception as error:  # a vendor's library may raise any type
                error_log.log_error("The source failed.", error)
                self._pipe.send_message(SourceFailed(SOURCE_FAILED_MESSAGE))
            finally:
                self._writer.discard_frames()
            self._stop_event.wait(next_attempt_s - time.monotonic())

    def _stream_frames(self, source: Source, frame: Frame) -> None:
        limiter, self._face_box = FrameRateLimiter(), None
        while not self._stop_event.is_set():
            if not limiter.is_too_early(now_s := time.perf_counter()):
                limiter.record_frame(now_s)
                metadata = dataclasses.replace(frame, pixels=np.empty(0))
                self._writer.write_frame(frame.pixels, metadata)
            source.set_metering_region(self._face_box)
            frame = source.read()

    def _handle_messages(self) -> None:
        while self._pipe.is_open:
            for message in self._pipe.receive_messages(timeout_s=None):
                if isinstance(message, FrameReleased):
                    self._face_box = message.face_box
                    self._writer.mark_reader_ready()
        self._stop_event.set()
        time.sleep(2 * SHUTDOWN_TIMEOUT_S)
        os._exit(1)  # reached only if the driver hangs and no main process is left to kill this one


def _open_first_available(specs: Sequence[SourceSpec]) -> tuple[Source, SourceSpec]:
    spec, *fallback_specs = specs
    try:
        source = open_source(spec)
    except CameraNotFoundError:
        if not fallback_specs:
            raise
        return _open_first_available(fallback_specs)
    return source, dataclasses.replace(spec, source=source.name) if spec.source == "auto" else spec
