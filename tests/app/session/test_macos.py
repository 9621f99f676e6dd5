"""The lock query and the App Nap activity, against fake frameworks with 64-bit object addresses."""

import ctypes
from types import SimpleNamespace

import pytest

from app.session import macos

NS_ACTIVITY_USER_INITIATED, NS_ACTIVITY_IDLE_SYSTEM_SLEEP_DISABLED = 0x00FFFFFF, 1 << 20


class FakeFrameworks:
    """Passes each call through ctypes' real conversions, which truncate an undeclared pointer."""

    def __init__(self):
        self.session, self.released, self.messages = None, [], []
        self._objects = {}
        self._functions = {
            "CGSessionCopyCurrentDictionary": lambda: self._store_object(self.session),
            "CFStringCreateWithCString": lambda _, text, encoding: self._store_object(
                text.decode()
            ),
            "CFDictionaryGetValue": lambda dictionary, key: self._store_object(
                self._objects[dictionary].get(self._objects[key])
            ),
            "CFBooleanGetValue": self._objects.__getitem__,
            "CFRelease": lambda address: self.released.append(self._objects[address]),
            "objc_getClass": lambda name: self._store_object(name.decode()),
            "sel_registerName": lambda name: self._store_object(name.decode()),
            "objc_msgSend": self._send_message,
        }

    def __getitem__(self, name):
        def call_function(*arguments):
            prototype = ctypes.CFUNCTYPE(call_function.restype, *call_function.argtypes)
            return prototype(self._functions[name])(*arguments)

        return call_function

    def _store_object(self, value):
        if value is None:
            return None
        self._objects[address := (1 << 40) + len(self._objects)] = value
        return address

    def _send_message(self, *arguments):
        self.messages.append([self._objects.get(argument, argument) for argument in arguments])
        return self._store_object(f"result of {self.messages[-1][1]}")


@pytest.fixture
def frameworks(monkeypatch):
    frameworks = FakeFrameworks()
    monkeypatch.setattr(macos, "_load_library", lambda name: frameworks)
    monkeypatch.setattr(macos, "sys", SimpleNamespace(platform="darwin"))
    macos._create_string.cache_clear()
    return frameworks


@pytest.mark.parametrize(
    "session, expected",
    [
        (None, False),
        ({"kCGSSessionOnConsoleKey": True}, False),
        ({"CGSSessionScreenIsLocked": False}, False),
        ({"CGSSessionScreenIsLocked": True}, True),
    ],
)
def test_lock_is_read_from_session_dictionary(frameworks, session, expected):
    frameworks.session = session
    assert macos.is_screen_locked() is expected
    assert frameworks.released == ([session] if session else [])


def test_activity_is_retained_and_allows_system_sleep(frameworks):
    macos.prevent_app_nap()
    get_process_info, (receiver, selector, options, reason), retain = frameworks.messages
    assert get_process_info == ["NSProcessInfo", "processInfo"]
    assert (receiver, selector) == ("result of processInfo", "beginActivityWithOptions:reason:")
    assert options == NS_ACTIVITY_USER_INITIATED & ~NS_ACTIVITY_IDLE_SYSTEM_SLEEP_DISABLED
    assert "video" in reason
    assert retain == [f"result of {selector}", "retain"]
