"""Reads the screen lock from Core Graphics, and exempts a process from App Nap."""

import ctypes
import functools
import sys
import time
from ctypes import c_bool, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any

FRAMEWORK_PATH = "/System/Library/Frameworks/{0}.framework/{0}"
OBJC_PATH = "/usr/lib/libobjc.A.dylib"
CF_STRING_ENCODING_UTF8 = 0x08000100
ACTIVITY_USER_INITIATED_ALLOWING_IDLE_SYSTEM_SLEEP = 0x00EFFFFF


def read_sleep_clock_s() -> float:
    """`CLOCK_MONOTONIC` advances during sleep on macOS, and `time.monotonic` does not."""
    return time.clock_gettime(time.CLOCK_MONOTONIC) - time.monotonic()


def is_screen_locked() -> bool:
    if not (session := _call_function("CoreGraphics", "CGSessionCopyCurrentDictionary", c_void_p)):
        return False  # there is no graphical session, as over SSH
    call = functools.partial(_call_function, "CoreFoundation")
    key = _create_string("CGSSessionScreenIsLocked")  # absent while unlocked
    value = call("CFDictionaryGetValue", c_void_p, c_void_p(session), key)
    is_locked = bool(value and call("CFBooleanGetValue", c_bool, c_void_p(value)))
    call("CFRelease", None, c_void_p(session))
    return is_locked


def prevent_app_nap() -> None:
    """Begin an activity that lasts until this process exits. The computer can still sleep.

    App Nap throttles a process that has no visible window, which would make a call stutter. On
    other systems this does nothing.
    """
    if sys.platform != "darwin":
        return
    _load_library("Foundation")  # it registers NSProcessInfo
    process_info_class = _call_function(
        "objc", "objc_getClass", c_void_p, c_char_p(b"NSProcessInfo")
    )
    activity = _send_message(
        _send_message(process_info_class, "processInfo"),
        "beginActivityWithOptions:reason:",
        c_uint64(ACTIVITY_USER_INITIATED_ALLOWING_IDLE_SYSTEM_SLEEP),
        _create_string("Live video for a virtual camera"),
    )
    _send_message(activity, "retain")  # the activity ends when this autoreleased object is freed


def _send_message(receiver: int, selector_name: str, *arguments: Any) -> Any:
    selector = _call_function(
        "objc", "sel_registerName", c_void_p, c_char_p(selector_name.encode())
    )
    return _call_function(
        "objc", "objc_msgSend", c_void_p, c_void_p(receiver), c_void_p(selector), *arguments
    )


@functools.cache
def _create_string(text: str) -> c_void_p:
    """Return a CFString, which is also an NSString. It is never released."""
    arguments = c_void_p(), c_char_p(text.encode()), c_uint32(CF_STRING_ENCODING_UTF8)
    return c_void_p(
        _call_function("CoreFoundation", "CFStringCreateWithCString", c_void_p, *arguments)
    )


def _call_function(library_name: str, name: str, result_type: Any, *arguments: Any) -> Any:
    """Call with the prototype of the ctypes `arguments`, which `objc_msgSend` needs on ARM64."""
    function = _load_library(library_name)[name]  # indexing returns a new, unshared object
    function.restype, function.argtypes = result_type, [type(value) for value in arguments]
    return function(*arguments)


@functools.cache
def _load_library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(OBJC_PATH if name == "objc" else FRAMEWORK_PATH.format(name))
