"""OBS's virtual camera on Windows, where the handles to its shared memory show its readers."""

import ctypes
import math
import sys
import time
from ctypes import wintypes
from typing import override

from app.live.output.backends.obs import ObsVirtualCamera

MAPPING_NAME = "OBSVirtualCamVideo"
OWN_HANDLE_COUNT = 2  # pyvirtualcam's, and the one that is queried
READER_TIMEOUT_S = 0.6  # after ten repeated frames, the filter closes its handle for one frame
FILE_MAP_READ = 4
OBJECT_BASIC_INFORMATION = 0
BasicInformation = wintypes.ULONG * 14  # PUBLIC_OBJECT_BASIC_INFORMATION
HANDLE_COUNT_INDEX = 2


def count_mapping_handles() -> int | None:
    """Return the number of handles to `MAPPING_NAME` in all processes, or None on failure."""
    if sys.platform != "win32":
        return None
    kernel32, ntdll = ctypes.windll.kernel32, ctypes.windll.ntdll
    kernel32.OpenFileMappingW.restype = wintypes.HANDLE
    handle = wintypes.HANDLE(kernel32.OpenFileMappingW(FILE_MAP_READ, False, MAPPING_NAME))
    if not handle:
        return None
    information = BasicInformation()
    status = ntdll.NtQueryObject(
        handle, OBJECT_BASIC_INFORMATION, information, ctypes.sizeof(information), None
    )
    kernel32.CloseHandle(handle)
    return None if status else information[HANDLE_COUNT_INDEX]


class WindowsObsCamera(ObsVirtualCamera):
    """OBS's filter holds a handle from its first frame until the app releases the filter."""

    _last_reader_s = -math.inf

    @override
    def has_reader(self) -> bool | None:
        if (handle_count := count_mapping_handles()) is None:
            return None
        if handle_count > OWN_HANDLE_COUNT:
            self._last_reader_s = time.monotonic()
        return time.monotonic() - self._last_reader_s < READER_TIMEOUT_S
