"""`GenICamDevice` on the system's libaravis 0.8, for Linux and macOS without a GenTL producer."""

import ctypes
import threading
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_void_p
from functools import cache, partial
from typing import Any

import numpy as np

from capture.cameras.genicam.device import (
    BUFFER_COUNT,
    DeviceBusyError,
    DiscoveredCamera,
    FeatureLimits,
    GenICamError,
    StreamBuffer,
)
from capture.frame import Image

LIBRARY_NAMES = ("libaravis-0.8.so.0", "/opt/homebrew/lib/libaravis-0.8.0.dylib")
SOCKET_BUFFER_BYTES = 16 << 20  # with the default size, a non-root user loses most frames
USB_MODE_ASYNC = 1  # the default from 0.8.28; synchronous transfers lose frames
FLOAT_NODES = (b"Float", b"FloatReg", b"Converter", b"SwissKnife")

RESULT_TYPES = {
    "arv_buffer_new": c_void_p,
    "arv_device_create_stream": c_void_p,
    "arv_device_dup_available_enumeration_feature_values_as_strings": POINTER(c_char_p),
    "arv_device_get_feature": c_void_p,
    "arv_device_get_integer_feature_increment": c_int64,
    "arv_dom_node_get_node_name": c_char_p,
    "arv_gc_feature_node_get_value_as_string": c_char_p,
    "arv_gc_float_get_unit": c_char_p,
    "arv_gc_integer_get_unit": c_char_p,
    "arv_get_device_id": c_char_p,
    "arv_get_device_model": c_char_p,
    "arv_get_device_protocol": c_char_p,
    "arv_get_device_serial_nbr": c_char_p,
    "arv_get_device_vendor": c_char_p,
    "arv_open_device": c_void_p,
    "arv_stream_timeout_pop_buffer": c_void_p,
}
"""The ctypes `restype` of each used function that does not return int."""


class GError(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


@cache
def load_library() -> Any:
    """Load libaravis, which also exposes GLib's symbols. Return None if it is not installed."""
    for name in LIBRARY_NAMES:
        try:
            loaded = ctypes.CDLL(name)
        except OSError:
            continue
        for function, result_type in RESULT_TYPES.items():
            getattr(loaded, function).restype = result_type
        # Variadic function: Apple silicon passes fixed and variadic arguments differently.
        loaded.g_object_set.argtypes = (c_void_p, c_char_p)
        return loaded
    return None


def discover_cameras() -> list[DiscoveredCamera]:
    """Return the cameras on USB and on every network interface. Takes about a second."""
    arv = load_library()
    if arv is None:
        return []
    arv.arv_update_device_list()
    return [_describe_camera(arv, index) for index in range(arv.arv_get_n_devices())]


def _describe_camera(arv: Any, index: int) -> DiscoveredCamera:
    is_gige = arv.arv_get_device_protocol(index) == b"GigEVision"
    return DiscoveredCamera(
        vendor=_decode_string(arv.arv_get_device_vendor(index)),
        model=_decode_string(arv.arv_get_device_model(index)),
        serial=_decode_string(arv.arv_get_device_serial_nbr(index)),
        is_gige=is_gige,
        connect=partial(AravisDevice, arv.arv_get_device_id(index), is_gige),
    )


def _decode_string(string: bytes | None) -> str:
    return (string or b"").decode(errors="replace").strip()


def _call_checked(function: str, *arguments: object) -> Any:
    """Call `function` with a trailing `GError **` argument, and raise the error that it sets."""
    error = POINTER(GError)()
    result = getattr(load_library(), function)(*arguments, byref(error))
    if error:
        message = _decode_string(error.contents.message)
        load_library().g_error_free(error)
        raise (DeviceBusyError if "LIBUSB_ERROR_BUSY" in message else GenICamError)(message)
    return result


class AravisDevice:
    def __init__(self, device_id: bytes, is_gige: bool) -> None:
        self._arv = load_library()
        self._is_gige = is_gige
        self._device = c_void_p(_call_checked("arv_open_device", device_id))
        self._stream = c_void_p()
        self._memory: dict[int, Image] = {}  # keyed by the ArvBuffer's address
        self._dequeued_buffers: set[int] = set()
        if is_gige and not self._arv.arv_gv_device_is_controller(self._device):
            self.close()
            raise DeviceBusyError("control was refused")

    def has_feature(self, feature: str) -> bool:
        node = self._arv.arv_device_get_feature(self._device, feature.encode())
        # Unlike GenApi, Aravis's availability ignores pIsImplemented.
        return node is not None and all(
            _call_checked(f"arv_gc_feature_node_is_{state}", c_void_p(node))
            for state in ("implemented", "available")
        )

    def get_feature(self, feature: str) -> str:
        return _decode_string(
            _call_checked("arv_gc_feature_node_get_value_as_string", self._get_node(feature))
        )

    def set_feature(self, feature: str, value: str) -> None:
        _call_checked(
            "arv_gc_feature_node_set_value_from_string", self._get_node(feature), value.encode()
        )

    def get_limits(self, feature: str) -> FeatureLimits:
        name = feature.encode()
        if self._is_float(feature):
            low, high = c_double(), c_double()
            _call_checked(
                "arv_device_get_float_feature_bounds", self._device, name, byref(low), byref(high)
            )
            return FeatureLimits(low.value, high.value, 0)
        first, last = c_int64(), c_int64()
        _call_checked(
            "arv_device_get_integer_feature_bounds", self._device, name, byref(first), byref(last)
        )
        step = _call_checked("arv_device_get_integer_feature_increment", self._device, name)
        return FeatureLimits(first.value, last.value, step)

    def get_unit(self, feature: str) -> str:
        function = f"arv_gc_{'float' if self._is_float(feature) else 'integer'}_get_unit"
        return _decode_string(getattr(self._arv, function)(self._get_node(feature)))

    def get_enum_entries(self, feature: str) -> list[str]:
        count = c_uint()
        function = "arv_device_dup_available_enumeration_feature_values_as_strings"
        strings = _call_checked(function, self._device, feature.encode(), byref(count))
        choices = [_decode_string(strings[index]) for index in range(count.value)]
        self._arv.g_free(strings)
        return choices

    def execute_command(self, feature: str) -> None:
        _call_checked("arv_device_execute_command", self._device, feature.encode())

    def open_stream(self) -> None:
        size = int(self.get_feature("PayloadSize"))
        if self._is_gige:  # disable automatic adjustment: the packet size is already configured
            self._arv.arv_gv_device_set_packet_size_adjustment(self._device, 0)
        else:
            self._arv.arv_uv_device_set_usb_mode(self._device, USB_MODE_ASYNC)
        self._stream = c_void_p(_call_checked("arv_device_create_stream", self._device, None, None))
        if self._is_gige:
            self._arv.g_object_set(self._stream, b"socket-buffer", 0, None)  # fixed size
            self._arv.g_object_set(self._stream, b"socket-buffer-size", SOCKET_BUFFER_BYTES, None)
        for _ in range(BUFFER_COUNT):
            memory = np.empty(size, np.uint8)  # owned by NumPy, so frames outlive the stream
            buffer = self._arv.arv_buffer_new(c_size_t(size), c_void_p(memory.ctypes.data))
            self._memory[buffer] = memory
            self._queue_buffer(buffer)

    def receive_buffer(self, timeout_s: float) -> StreamBuffer | None:
        timeout_us = ctypes.c_uint64(round(timeout_s * 1e6))
        buffer = self._arv.arv_stream_timeout_pop_buffer(self._stream, timeout_us)
        if buffer is None:
            return None
        self._dequeued_buffers.add(buffer)
        is_complete = self._arv.arv_buffer_get_status(c_void_p(buffer)) == 0
        return StreamBuffer(
            self._memory[buffer] if is_complete else None, partial(self._queue_buffer, buffer)
        )

    def close_stream(self) -> None:
        if self._stream:
            for buffer in list(self._dequeued_buffers):  # the stream frees only queued buffers
                self._queue_buffer(buffer)
            self._arv.g_object_unref(self._stream)
            self._stream = c_void_p()
            self._memory.clear()

    def close(self) -> None:
        self.close_stream()
        self._arv.g_object_unref(self._device)

    def close_without_waiting(self) -> None:
        close_thread = threading.Thread(target=self.close, name="close camera", daemon=True)
        close_thread.start()
        close_thread.join(0.1)  # long enough for a camera that still responds

    def _get_node(self, feature: str) -> c_void_p:
        node = self._arv.arv_device_get_feature(self._device, feature.encode())
        if node is None:
            raise GenICamError(f"the camera has no {feature}")
        return c_void_p(node)

    def _is_float(self, feature: str) -> bool:
        return self._arv.arv_dom_node_get_node_name(self._get_node(feature)) in FLOAT_NODES

    def _queue_buffer(self, buffer: int) -> None:
        self._dequeued_buffers.discard(buffer)
        self._arv.arv_stream_push_buffer(self._stream, c_void_p(buffer))
