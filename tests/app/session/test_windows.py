"""The lock query, against a fake `wtsapi32` with the structures of the SDK's `WtsApi32.h`."""

import ctypes
from ctypes import c_int32, c_int64, c_uint16, c_uint32
from types import SimpleNamespace

import pytest

from app.session import windows


class WtsInfoExLevel1(ctypes.Structure):
    _fields_ = (
        ("SessionId", c_uint32),
        ("SessionState", c_int32),
        ("SessionFlags", c_int32),
        ("Names", c_uint16 * (33 + 21 + 18)),
        ("Times", c_int64 * 5),
        ("Counters", c_uint32 * 6),
    )


class WtsInfoEx(ctypes.Structure):
    _fields_ = (("Level", c_uint32), ("Data", WtsInfoExLevel1))


@pytest.mark.parametrize(
    "flags, succeeds, expected",
    [(0, True, True), (1, True, False), (-1, True, False), (0, False, False)],
    ids=["locked", "unlocked", "unknown", "failed"],
)
def test_lock_is_read_from_session_flags(flags, succeeds, expected, monkeypatch):
    info, freed_addresses = WtsInfoEx(1, WtsInfoExLevel1(SessionId=1, SessionFlags=flags)), []

    def query_session(server, session_id, info_class, buffer, byte_count):
        assert (server, c_uint32(session_id).value, info_class) == (None, 0xFFFFFFFF, 25)
        if succeeds:
            buffer._obj.value, byte_count._obj.value = ctypes.addressof(info), ctypes.sizeof(info)
        return succeeds

    wtsapi32 = SimpleNamespace(
        WTSQuerySessionInformationW=query_session,
        WTSFreeMemory=lambda buffer: freed_addresses.append(buffer.value),
    )
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(wtsapi32=wtsapi32), raising=False)
    assert windows.is_screen_locked() is expected
    assert freed_addresses == [ctypes.addressof(info)] * succeeds
