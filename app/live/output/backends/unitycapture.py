"""The UnityCapture DirectShow filter, which the Windows installer registers under our name."""

import ctypes
import math
import struct
import sys
import time
import winreg
from contextlib import suppress
from ctypes import wintypes
from multiprocessing.shared_memory import SharedMemory

from app.live.output.backends import BLANKING_TIMEOUT_MS, VirtualCameraError, open_pyvirtualcam
from capture.cameras.virtual import CAMERA_NAME, UNITY_CAPTURE_SLOTS, get_filter_class_id
from capture.frame import Image

assert sys.platform == "win32"

SYNCHRONIZE = 0x100000
READER_TIMEOUT_S = 0.6  # a streaming filter requests a frame at least every 0.2 s
TIMEOUT_OFFSET_BYTES = 28  # of the int32 SharedMemHeader.timeout, in ms
NO_TIMEOUT_MS = 2**31 - 1 - 200  # pyvirtualcam's value: the filter adds 200 without overflow
FIX_HINT = "run `pdprior-cam doctor`"

_kernel32 = ctypes.WinDLL("kernel32")
_kernel32.OpenEventW.restype = wintypes.HANDLE
_kernel32.WaitForSingleObject.argtypes = [wintypes.HANDLE, wintypes.DWORD]
_kernel32.CloseHandle.argtypes = [wintypes.HANDLE]


def find_filter_slot() -> int | None:
    """Return the first 64-bit slot registered as `CAMERA_NAME`, as pyvirtualcam selects it."""
    for slot in UNITY_CAPTURE_SLOTS:
        key = rf"CLSID\{get_filter_class_id(64, slot)}"
        with suppress(OSError):
            if winreg.QueryValue(winreg.HKEY_CLASSES_ROOT, key).rstrip() == CAMERA_NAME:
                return slot
    return None


class UnityCaptureCamera:
    name = CAMERA_NAME
    buffer_count = 1
    # The first reader is detected only after two sends, which cost nothing until it connects.
    idle_interval_s = 0.1

    def __init__(self, size_wh: tuple[int, int]) -> None:
        if (slot := find_filter_slot()) is None:
            raise VirtualCameraError(f'The camera "{CAMERA_NAME}" is not installed: {FIX_HINT}.')
        self.size_wh = size_wh
        self._camera = open_pyvirtualcam("unitycapture", CAMERA_NAME, size_wh, FIX_HINT)
        suffix = chr(ord("0") + slot) if slot else ""
        self._request_event_name = f"UnityCapture_Want{suffix}"
        self._mapping_name = f"UnityCapture_Data{suffix}"
        self._mapping: SharedMemory | None = None  # the first reader creates it
        self._last_request_s = -math.inf

    def has_reader(self) -> bool:
        self._poll_request_event()
        return time.monotonic() - self._last_request_s < READER_TIMEOUT_S

    def send_frame(self, image: Image) -> None:
        self._poll_request_event()  # first, because sending resets the event
        self._camera.send(image)
        # Each send disables the timeout, so a killed process would leave its last frame on screen.
        self._set_filter_timeout(BLANKING_TIMEOUT_MS)

    def close(self) -> None:
        self._set_filter_timeout(NO_TIMEOUT_MS)  # the last frame is the placeholder
        if self._mapping:
            self._mapping.close()
        self._camera.close()

    def _set_filter_timeout(self, timeout_ms: int) -> None:
        """Set how long the filter repeats the last frame before it shows its own notice."""
        with suppress(FileNotFoundError):
            self._mapping = self._mapping or SharedMemory(self._mapping_name)
            assert self._mapping.buf is not None
            struct.pack_into("<i", self._mapping.buf, TIMEOUT_OFFSET_BYTES, timeout_ms)

    def _poll_request_event(self) -> None:
        if handle := _kernel32.OpenEventW(SYNCHRONIZE, False, self._request_event_name):
            if _kernel32.WaitForSingleObject(handle, 0) == 0:
                self._last_request_s, self.idle_interval_s = time.monotonic(), 1.0
            _kernel32.CloseHandle(handle)
