"""Reads the screen lock from Remote Desktop Services, which also covers the local session."""

import ctypes
import struct
import time
from typing import Any

WTS_CURRENT_SESSION = -1
WTS_SESSION_INFO_EX = 25
WTS_SESSIONSTATE_LOCK = 0
# WTSINFOEXW up to SessionFlags: Level, padding to 8 bytes, SessionId and SessionState precede it.
SESSION_FLAGS_LAYOUT = struct.Struct("<16xi")


def read_sleep_clock_s() -> float:
    """Modern Standby freezes this process and stops no clock, so any freeze counts as sleep."""
    return time.monotonic()


def is_screen_locked() -> bool:
    wtsapi32: Any = ctypes.windll.wtsapi32  # type: ignore[attr-defined, unused-ignore]
    buffer, byte_count = ctypes.c_void_p(), ctypes.c_uint32()
    if not wtsapi32.WTSQuerySessionInformationW(
        None,
        WTS_CURRENT_SESSION,
        WTS_SESSION_INFO_EX,
        ctypes.byref(buffer),
        ctypes.byref(byte_count),
    ):
        return False
    (flags,) = SESSION_FLAGS_LAYOUT.unpack_from(ctypes.string_at(buffer, byte_count.value))
    wtsapi32.WTSFreeMemory(buffer)
    return bool(flags == WTS_SESSIONSTATE_LOCK)
