"""The `Source` implementation for GenICam cameras."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from capture.cameras.genicam import configuration, exposure
from capture.cameras.genicam.device import (
    DeviceBusyError,
    DiscoveredCamera,
    GenICamDevice,
    GenICamError,
    StreamBuffer,
    try_set_feature,
)
from capture.cameras.genicam.formats import detect_sensor
from capture.frame import Box, Colours, Frame, Image, Layout, Sensor, SourceError

FRAME_TIMEOUT_S = 1.0  # without a complete frame
BUSY_TIMEOUT_S = 2.0  # a GigE camera stays locked briefly after its controlling process has died
DROP_WARNING_FRAME_COUNT = 30
FACE_HOLD_S = 3.0  # keep metering the last face box while the face is briefly undetected

log = logging.getLogger(__name__)


class GenICamCamera:
    """Opens and configures the camera and waits for the first frame, or raises `SourceError`."""

    def __init__(
        self,
        discovered: DiscoveredCamera,
        sensor: Sensor | None,
        layout: Layout | None,
        mains_hz: int,
    ) -> None:
        self.name = discovered.name
        self._is_gige = discovered.is_gige
        self._current_buffer: StreamBuffer | None = None
        self._unmetered_pixels: Image | None = None
        self._face, self._face_time_s = exposure.CENTRE_BOX, 0.0
        self._incomplete_count = 0
        self._is_closed = self._is_disconnected = False
        with self._translate_errors("could not be opened"):
            self._device = _connect_with_retry(discovered)
        try:
            with self._translate_errors("could not be set up"):
                self._mode = configuration.configure_device(self._device, self._is_gige)
                self._exposure = exposure.AutoExposure(self._device, mains_hz)
                self._start_streaming()
        except BaseException:
            self.close()
            raise
        self._sensor = sensor or detect_sensor(discovered.model, self._mode.format)
        self._layout = layout or Layout(colours=self._mode.format.colours or "RGGB")
        log.info("%s is %s and sends %s", self.name, self._sensor, self._mode)

    def read(self) -> Frame:
        self._is_disconnected = True  # cleared when a frame arrives
        with self._translate_errors("stopped answering"):
            if self._unmetered_pixels is not None:  # meter now, while the next frame is in transit
                error_stops = exposure.compute_exposure_error(self._unmetered_pixels, self._face)
                self._exposure.apply_error(error_stops)
                self._unmetered_pixels = None
            data = self._receive_newest_frame("stopped sending frames: check its cable.")
        time_s, self._is_disconnected = time.monotonic(), False
        mode = self._mode
        pixels = self._unmetered_pixels = mode.format.unpack_pixels(data, mode.rows, mode.columns)
        if self._sensor is Sensor.ORDINARY:
            pixels = _convert_to_rgb(pixels, mode.format.colours and self._layout.colours)
        return Frame(pixels, self._sensor, layout=self._layout, time_s=time_s)

    def set_metering_region(self, face: Box | None) -> None:
        if face is not None:
            self._face, self._face_time_s = face, time.monotonic()
        elif time.monotonic() - self._face_time_s > FACE_HOLD_S:
            self._face = exposure.CENTRE_BOX

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if self._is_disconnected:
            self._device.close_without_waiting()
            return
        with suppress(GenICamError):
            configuration.stop_acquisition(self._device)
        with suppress(GenICamError):
            self._device.close()

    def _start_streaming(self) -> None:
        """Start acquisition with the largest packet size at which a frame arrives."""
        packet_sizes = configuration.get_packet_sizes(self._device) if self._is_gige else [0]
        for packet_size in packet_sizes:
            try_set_feature(self._device, "GevSCPSPacketSize", packet_size)
            configuration.set_frame_rate(self._device)
            configuration.start_acquisition(self._device)
            try:
                self._receive_newest_frame(f"sends no frames. {self._get_no_frames_hint()}")
                return
            except SourceError:
                if packet_size == packet_sizes[-1]:
                    raise
                configuration.stop_acquisition(self._device)

    def _receive_newest_frame(self, timeout_message: str) -> Image:
        """Return the newest complete frame as flat uint8, valid until the next call."""
        if self._current_buffer is not None:
            previous_buffer, self._current_buffer = self._current_buffer, None
            previous_buffer.release()
        data, incomplete_count = None, 0
        deadline_s = time.monotonic() + FRAME_TIMEOUT_S
        while data is not None or time.monotonic() < deadline_s:
            wait_s = max(deadline_s - time.monotonic(), 0) if data is None else 0
            stream_buffer = self._device.receive_buffer(wait_s)
            if stream_buffer is None:
                break
            if stream_buffer.data is None or stream_buffer.data.size < self._mode.frame_bytes:
                incomplete_count += 1
                stream_buffer.release()
                continue
            if self._current_buffer is not None:
                self._current_buffer.release()
            self._current_buffer, data = stream_buffer, stream_buffer.data
        if data is not None:
            self._count_incomplete(incomplete_count)
            return data
        if incomplete_count > 2:  # a disconnect also truncates a frame
            raise SourceError(f"{self.name} sends incomplete frames. {self._get_bandwidth_hint()}")
        raise SourceError(f"{self.name} {timeout_message}")

    def _count_incomplete(self, count: int) -> None:
        """Log one warning when `DROP_WARNING_FRAME_COUNT` is reached. Streaming continues."""
        if self._incomplete_count < DROP_WARNING_FRAME_COUNT <= self._incomplete_count + count:
            log.warning("%s loses frames. %s", self.name, self._get_bandwidth_hint())
        self._incomplete_count += count

    def _get_no_frames_hint(self) -> str:
        if self._is_gige:
            return "Let PDPrior Cam through the firewall, or switch the camera off and on."
        return "Plug it straight into a USB 3 port, with no hub."

    def _get_bandwidth_hint(self) -> str:
        if not self._is_gige:
            return "Give it a USB 3 port of its own and a short cable."
        if sys.platform == "linux":
            return "Give it a gigabit port of its own, and run `pdprior-cam doctor --fix`."
        return "Give it a gigabit port of its own."

    @contextmanager
    def _translate_errors(self, failure_text: str) -> Iterator[None]:
        try:
            yield
        except DeviceBusyError as error:
            message = f"{self.name} is in use by another program: close it there."
            raise SourceError(message) from error
        except GenICamError as error:
            message = f"{self.name} {failure_text} ({error}): unplug it and plug it in again."
            raise SourceError(message) from error


def _connect_with_retry(discovered: DiscoveredCamera) -> GenICamDevice:
    deadline_s = time.monotonic() + BUSY_TIMEOUT_S
    while time.monotonic() < deadline_s:
        with suppress(DeviceBusyError):
            return discovered.connect()
        time.sleep(0.2)
    return discovered.connect()


def _convert_to_rgb(raw: Image, colours: Colours | None) -> Image:
    """Convert a Bayer or mono frame without polarizers to (rows, columns, 3) linear RGB."""
    import cv2

    conversion = getattr(cv2, f"COLOR_Bayer{colours}2RGB") if colours else cv2.COLOR_GRAY2RGB
    return cv2.cvtColor(raw, conversion)
