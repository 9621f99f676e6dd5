"""The output process. It keeps the virtual camera supplied even if the other processes stall.

It repeats the last frame to hold the frame rate, and sends a placeholder when there is no video.
"""

import math
import signal
import sys
import textwrap
import time
from dataclasses import dataclass

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from app.live.ipc import FrameDescriptor, MessagePipe, SharedFrameReader
from app.live.output.backends import (
    NullVirtualCamera,
    VirtualCamera,
    VirtualCameraError,
    VirtualCameraFactory,
)
from app.live.stats import FrameRateLimiter
from capture.frame import Image
from ui.contract import Output

DEVICE_POLL_INTERVAL_S = 0.2
HEARTBEAT_INTERVAL_S = 1.0
REOPEN_INTERVAL_S = 1.0  # between two attempts to open a missing device, or to resize it
STALE_FRAME_TIMEOUT_S = 3.0  # a video frame is repeated for at most this long

STARTING_TEXT = "Starting the camera..."
WAITING_TEXT = "Waiting for the camera..."
STOPPED_TEXT = "The app is not running."

BACKGROUND_RGB = (28, 33, 41)
TITLE_RGB = (236, 240, 245)
TEXT_RGB = (168, 178, 192)
MAX_LINE_LENGTH = 46  # characters; meeting apps crop the sides of a small tile
MAX_LINE_COUNT = 6


@dataclass(frozen=True)
class OutputConfig:
    """From the main process: the requested virtual camera and frame size."""

    output: Output
    size_wh: tuple[int, int]


@dataclass(frozen=True)
class ShowPlaceholder:
    """From the main process: show `text` until the next video frame."""

    text: str


@dataclass(frozen=True)
class OutputStatus:
    """To the main process, at each change and as a heartbeat."""

    size_wh: tuple[int, int]
    device_name: str = ""
    has_reader: bool | None = False  # None if the backend cannot detect readers
    error_message: str = ""


@dataclass(frozen=True)
class FrameAck:
    """To the main process: the reply to every frame, even one that could not be sent."""

    latency_ms: float  # since the frame arrived from the camera
    dropped_count: int


def run_output_worker(
    pipe: MessagePipe, open_device: VirtualCameraFactory, config: OutputConfig
) -> None:
    """Send frames until `pipe` closes, then overwrite the video left in the device's buffers."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    worker = OutputWorker(pipe, open_device, config)
    try:
        while pipe.is_open:
            worker.run_iteration()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        worker.close_device()


class OutputWorker:
    def __init__(
        self, pipe: MessagePipe, open_device: VirtualCameraFactory, config: OutputConfig
    ) -> None:
        self._pipe, self._open_device, self._config = pipe, open_device, config
        self._device: VirtualCamera = NullVirtualCamera(config.size_wh)
        self._opened_output: Output | None = None
        self._status = OutputStatus(config.size_wh)
        self._reader, self._limiter = SharedFrameReader(), FrameRateLimiter()
        self._placeholder_text = STARTING_TEXT
        self._image: Image | None = None  # the last one sent: video or placeholder
        self._video_received_s: float | None = None  # None while a placeholder is shown
        self._last_send_s = self._last_poll_s = self._last_status_s = self._last_open_s = -math.inf

    def run_iteration(self) -> None:
        now_s = time.perf_counter()
        if now_s >= self._last_poll_s + DEVICE_POLL_INTERVAL_S:
            self._poll_device(now_s)
        received_s = self._video_received_s
        if received_s is not None and now_s > received_s + STALE_FRAME_TIMEOUT_S:
            self._show_placeholder(WAITING_TEXT)
        if self._get_seconds_until_send(now_s) <= 0:
            self._send_image()
        now_s = time.perf_counter()
        next_poll_s = self._last_poll_s + DEVICE_POLL_INTERVAL_S
        timeout_s = min(self._get_seconds_until_send(now_s), next_poll_s - now_s)
        for message in self._pipe.receive_messages(max(timeout_s, 0)):
            match message:
                case FrameDescriptor():
                    self._show_frame(message)
                case ShowPlaceholder(text):
                    self._show_placeholder(text)
                    self._reader = SharedFrameReader()  # unmaps the segment that the writer freed
                case OutputConfig():
                    self._config, self._last_open_s = message, -math.inf

    def close_device(self) -> None:
        self._show_placeholder(STOPPED_TEXT)
        self._device.close()

    def _get_seconds_until_send(self, now_s: float) -> float:
        has_reader, shows_video = self._status.has_reader, self._video_received_s is not None
        if has_reader is False or (has_reader is None and not shows_video):
            return self._last_send_s + self._device.idle_interval_s - now_s
        return self._limiter.get_seconds_until_overdue(now_s)

    def _show_frame(self, descriptor: FrameDescriptor[float]) -> None:
        image = self._reader.read_frame(descriptor)
        if image is not None and image.shape[1::-1] == self._device.size_wh:
            self._image, self._video_received_s = image, time.perf_counter()
            self._send_image()
        latency_ms = 1000 * (time.monotonic() - descriptor.metadata)
        self._pipe.send_message(FrameAck(latency_ms, descriptor.dropped_count))

    def _show_placeholder(self, text: str) -> None:
        """Send a placeholder. After video, send one for each device buffer, to overwrite them."""
        send_count = max(self._device.buffer_count, 1) if self._video_received_s is not None else 1
        self._placeholder_text, self._image, self._video_received_s = text, None, None
        for _ in range(send_count):
            self._send_image()

    def _send_image(self) -> None:
        self._last_send_s = time.perf_counter()
        self._limiter.record_frame(self._last_send_s)
        if not self._device.name:
            return
        if self._image is None:
            self._image = render_placeholder(self._placeholder_text, self._device.size_wh)
        self._device.send_frame(self._image)

    def _poll_device(self, now_s: float) -> None:
        self._last_poll_s = now_s
        error_message, has_reader = self._status.error_message, self._device.has_reader()
        can_resize = self._config.size_wh != self._device.size_wh and not has_reader
        needs_reopen = self._config.output != self._opened_output or can_resize
        if needs_reopen and now_s >= self._last_open_s + REOPEN_INTERVAL_S:
            self._last_open_s, error_message = now_s, self._reopen_device()
            has_reader = self._device.has_reader()
        status = OutputStatus(self._device.size_wh, self._device.name, has_reader, error_message)
        if status != self._status or now_s >= self._last_status_s + HEARTBEAT_INTERVAL_S:
            self._status, self._last_status_s = status, now_s
            self._pipe.send_message(status)

    def _reopen_device(self) -> str:
        """Open the configured device. Return the error message, or "" on success."""
        shows_video = self._video_received_s is not None
        self._show_placeholder(WAITING_TEXT if shows_video else self._placeholder_text)
        self._device.close()
        self._device = NullVirtualCamera(self._config.size_wh)
        self._opened_output = self._image = None
        try:
            self._device = self._open_device(self._config.output, self._config.size_wh)
        except VirtualCameraError as error:
            return str(error)
        self._opened_output = self._config.output
        self._send_image()
        return ""


def render_placeholder(text: str, size_wh: tuple[int, int]) -> Image:
    """Return the app's name above `text`, as (rows, columns, 3) uint8 sRGB."""
    image = PIL.Image.new("RGB", size_wh, BACKGROUND_RGB)
    canvas = ImageDraw.Draw(image)
    em_px = max(min(size_wh[1] / 22, size_wh[0] / 28), 4)
    lines = textwrap.wrap(text, MAX_LINE_LENGTH, max_lines=MAX_LINE_COUNT, placeholder=" ...")
    x, y = size_wh[0] / 2, size_wh[1] / 2 - 0.7 * em_px * len(lines)
    canvas.text((x, y), "PDPrior Cam", TITLE_RGB, ImageFont.load_default(1.8 * em_px), anchor="mm")
    for index, line in enumerate(lines):
        centre_xy = x, y + em_px * (2.2 + 1.4 * index)
        canvas.text(centre_xy, line, TEXT_RGB, ImageFont.load_default(em_px), anchor="mm")
    return np.asarray(image)
