"""Ordinary webcams, through OpenCV."""

import os
import re
import struct
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from cv2_enumerate_cameras import enumerate_cameras

from capture.cameras.virtual import CAMERA_NAME, OBS_NAME
from capture.frame import FPS, Box, CameraInfo, Encoding, Frame, Image, Sensor, SourceError

BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION}.get(sys.platform, cv2.CAP_V4L2)
SIZES_WH = ((1920, 1080), (1280, 720), (960, 540), (640, 360))
MJPG = cv2.VideoWriter.fourcc(*"MJPG")  # uncompressed, USB 2 carries few large frames per second
MIN_REPORTED_FPS = 24
# Auto-exposure lowers any mode to 15 fps in dim light; uncompressed HD over USB 2 has 10 or less.
MIN_MEASURED_FPS = 12
MEASURED_FRAME_COUNT = 4
MAX_CORRUPT_FRAMES = 3  # in a row, so that one corrupt JPEG does not reopen the camera
FRAME_TIMEOUT_S = 3  # some webcams take two seconds to deliver the first frame
MIN_BACKEND_TIMEOUT_S = 0.9  # DirectShow and AVFoundation wait 1 s for a frame, less timer error
VIDIOC_QUERYCAP = 0x80685600
DEVICE_CAPS_STRUCT = struct.Struct("88xI12x")  # the field v4l2_capability.device_caps
V4L2_CAP_IO_MC = 0x20000000
VIRTUAL_OR_INFRARED_NAME = re.compile(
    r"virtual|dummy|loopback|unity video|\b(obs|ir|infrared)\b", re.I
)


@dataclass(frozen=True)
class WebcamInfo:
    info: CameraInfo
    index: int
    path: str

    @property
    def is_auto_selectable(self) -> bool:
        """Whether source "auto" may select it. Virtual and infrared cameras must be named."""
        return VIRTUAL_OR_INFRARED_NAME.search(self.info.name) is None

    def matches_request(self, requested: str) -> bool:
        """Return whether `requested` is its name, which is also its id, or its device path."""
        return requested.casefold() == self.info.name.casefold() or requested == self.path


def find_webcams(output_name: str) -> list[WebcamInfo]:
    """Return all webcams except the app's own output, which would create a feedback loop."""
    outputs = {CAMERA_NAME, output_name} | ({OBS_NAME} if sys.platform == "darwin" else set())
    name_counts: Counter[str] = Counter()
    webcams = []
    for info in sorted(enumerate_cameras(BACKEND), key=lambda info: info.index):
        if info.name not in outputs and not _is_media_controller_node(info.path or ""):
            # The name is the id, because indices and paths change when a webcam is reconnected.
            name_counts[info.name] += 1
            ordinal = name_counts[info.name]
            name = info.name if ordinal == 1 else f"{info.name} #{ordinal}"
            camera_info = CameraInfo(name, name, polarization=False)
            webcams.append(WebcamInfo(camera_info, info.index, info.path or ""))
    return webcams


def _is_media_controller_node(path: str) -> bool:
    """Return whether `path` is a V4L2 node that streams only after its media graph is configured.

    Intel's IPU6 has dozens of them. They deliver raw Bayer data, and only to libcamera.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with Path(path).open("rb", buffering=0) as node:
            response = fcntl.ioctl(node, VIDIOC_QUERYCAP, bytes(DEVICE_CAPS_STRUCT.size))
    except OSError:  # keep it listed, so that opening it reports the cause
        return False
    return bool(DEVICE_CAPS_STRUCT.unpack(response)[0] & V4L2_CAP_IO_MC)


class Webcam:
    """Opens the webcam in its best mode and waits for the first frame, or raises `SourceError`."""

    def __init__(self, webcam: WebcamInfo) -> None:
        self.name, self._webcam = webcam.info.name, webcam
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(FRAME_TIMEOUT_S))
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._capture = cv2.VideoCapture()
        try:
            self._select_mode()
            self._receive_frame()
        except (TimeoutError, ConnectionError) as error:
            self.close()
            raise SourceError(self._describe_open_error(error)) from None
        except SourceError:
            self.close()
            raise

    def read(self) -> Frame:
        try:
            bgr, time_s = self._receive_frame()
        except TimeoutError, ConnectionError:
            raise SourceError(f"{self.name} stopped sending frames: check its cable.") from None
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        return Frame(rgb, Sensor.ORDINARY, Encoding.SRGB, time_s=time_s)

    def set_metering_region(self, face: Box | None) -> None:
        """Do nothing: a webcam controls its own exposure."""

    def close(self) -> None:
        self._capture.release()

    def _receive_frame(self) -> tuple[Image, float]:
        """Return the next BGR image and its arrival time.

        Raises `TimeoutError` after `FRAME_TIMEOUT_S`, and `ConnectionError` if the device is busy
        or unplugged. OpenCV reports only failure, so a call's duration gives the cause.
        """
        deadline_s = time.monotonic() + FRAME_TIMEOUT_S
        corrupt_count = 0
        while corrupt_count < MAX_CORRUPT_FRAMES:
            started_s = time.monotonic()
            is_grabbed = self._capture.grab()
            grabbed_s = time.monotonic()
            is_decoded, bgr = self._capture.retrieve() if is_grabbed else (False, None)
            ended_s = time.monotonic()
            if is_decoded and bgr is not None:
                # DirectShow waits for the frame in retrieve(), the others in grab().
                return bgr, ended_s if BACKEND == cv2.CAP_DSHOW else grabbed_s
            if ended_s - started_s >= MIN_BACKEND_TIMEOUT_S:
                if ended_s + MIN_BACKEND_TIMEOUT_S > deadline_s:
                    raise TimeoutError
            elif is_grabbed:
                corrupt_count += 1
            else:
                raise ConnectionError
        raise SourceError(f"{self.name} sends incomplete frames: plug it in with no hub.")

    def _select_mode(self) -> None:
        """Select the largest smooth 16:9 mode, else the best other mode."""
        request_mode = self._reopen_in_mode if BACKEND == cv2.CAP_DSHOW else self._set_mode
        scores = {}
        for size_wh in SIZES_WH:
            is_smooth = request_mode(*size_wh)
            width = self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)
            height = self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
            is_wide = abs(width * 9 - height * 16) < 0.02 * width * 9
            if is_smooth and is_wide:
                return
            scores[size_wh] = is_smooth, is_wide, width
        request_mode(*max(scores, key=scores.__getitem__))

    def _set_mode(self, width: int, height: int) -> bool:
        """Request a size from V4L2 or AVFoundation. Return whether the granted mode is smooth."""
        if not (self._capture.isOpened() or self._capture.open(self._webcam.index, BACKEND)):
            raise ConnectionError
        self._capture.set(cv2.CAP_PROP_FOURCC, MJPG)
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        self._capture.set(cv2.CAP_PROP_FPS, FPS)  # last: V4L2 keeps a rate that a mode has lowered
        fps = self._capture.get(cv2.CAP_PROP_FPS)  # 0 or less if the driver does not report it
        return not 0 < fps < MIN_REPORTED_FPS

    def _reopen_in_mode(self, width: int, height: int) -> bool:
        """Request a size from DirectShow. Return whether the granted mode is smooth.

        Each `set` would rebuild the capture graph, so the mode is passed to `open`. The rate is
        measured, because `get` returns the requested one.
        """
        size = [cv2.CAP_PROP_FRAME_WIDTH, width, cv2.CAP_PROP_FRAME_HEIGHT, height]
        if not self._capture.open(self._webcam.index, BACKEND, [*size, cv2.CAP_PROP_FOURCC, MJPG]):
            raise ConnectionError
        times_s = [self._receive_frame()[1] for _ in range(MEASURED_FRAME_COUNT)]
        return bool(np.median(np.diff(times_s)) <= 1 / MIN_MEASURED_FPS)

    def _describe_open_error(self, error: OSError) -> str:
        path = self._webcam.path
        if isinstance(error, TimeoutError):
            return f"{self.name} sends no frames: unplug it and plug it in again."
        if sys.platform == "darwin":  # macOS apps share a camera, so it is never busy
            return f"{self.name} cannot be opened: allow it in Privacy & Security, under Camera."
        if sys.platform == "linux" and not os.access(path, os.R_OK | os.W_OK):
            return f"You may not open {self.name} ({path}): join the group video and log in again."
        busy = f"{self.name} is in use by another app: choose {CAMERA_NAME} there."
        if sys.platform == "win32":  # Windows reports busy and denied identically
            return f"{busy} If it is not, allow desktop apps in the camera privacy settings."
        return busy
