"""Checks that Qt can open a window, before Qt tries: it aborts the process if it cannot."""

import ctypes
import os
import sys

QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
"""Each library that Qt's wheels leave to the system, and its package on Debian and Ubuntu."""

X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
WAYLAND_LIBRARIES = {
    "libwayland-client.so.0": "libwayland-client0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
}


def check_display() -> str:
    """Return why no window can open, with the fix, or "" if one can."""
    if sys.platform != "linux":
        return ""
    error_messages = [_check_platform(platform) for platform in _list_platforms()]
    if not error_messages:
        return "There is no display, so no window can open."
    return error_messages[0] if all(error_messages) else ""


def find_missing_packages(libraries: dict[str, str]) -> list[str]:
    return [package for library, package in libraries.items() if not _can_load_library(library)]


def _list_platforms() -> list[str]:
    """Return the platform plug-ins that Qt will try, in order."""
    if requested := os.environ.get("QT_QPA_PLATFORM"):
        return [platform.partition(":")[0] for platform in requested.split(";")]
    display_variables = {"wayland": "WAYLAND_DISPLAY", "xcb": "DISPLAY"}
    return [
        platform for platform, variable in display_variables.items() if os.environ.get(variable)
    ]


def _check_platform(platform: str) -> str:
    platform_libraries = {"xcb": X11_LIBRARIES, "wayland": WAYLAND_LIBRARIES}.get(platform, {})
    if packages := find_missing_packages(QT_LIBRARIES | platform_libraries):
        return (
            "The window needs libraries that are not installed. On Debian or Ubuntu, run: "
            f"sudo apt install {' '.join(packages)}"
        )
    if platform == "xcb" and not _can_connect_to_x11():
        return f"The display {os.environ.get('DISPLAY', '')!r} does not answer, so no window opens."
    if platform == "wayland" and not _can_connect_to_wayland():
        return "The Wayland display does not answer, so no window opens."
    return ""


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _can_connect_to_x11() -> bool:
    """The connection is left open: a bare X server resets when its last client leaves."""
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None)))


def _can_connect_to_wayland() -> bool:
    wayland = ctypes.CDLL("libwayland-client.so.0")
    wayland.wl_display_connect.restype = ctypes.c_void_p
    return wayland.wl_display_connect(None) is not None
