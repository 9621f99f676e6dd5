"""Reads the screen lock over D-Bus. GNOME and KDE report it to logind; other desktops do not."""

import functools
import time
from typing import Any

QUERY_TIMEOUT_S = 0.5
SCREEN_SAVER_NAMES = tuple(
    f"org.{desktop}.ScreenSaver" for desktop in ("freedesktop", "cinnamon", "mate", "xfce")
)


def read_sleep_clock_s() -> float:
    """`CLOCK_BOOTTIME` advances during sleep, and `time.monotonic` does not."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()


def is_screen_locked() -> bool:
    from jeepney import DBusAddress, Properties, new_method_call

    # `auto` is the caller's session or, for a systemd user service, the user's graphical one.
    session = DBusAddress(
        "/org/freedesktop/login1/session/auto",
        "org.freedesktop.login1",
        "org.freedesktop.login1.Session",
    )
    screen_savers = (DBusAddress(f"/{n.replace('.', '/')}", n, n) for n in SCREEN_SAVER_NAMES)
    return _call_method("SYSTEM", Properties(session).get("LockedHint")) == (("b", True),) or any(
        _call_method("SESSION", new_method_call(address, "GetActive")) == (True,)
        for address in screen_savers
    )


def _call_method(bus: str, message: Any) -> object:
    """Return the body of the reply, which may be an error's, or None if there is no reply."""
    from jeepney import MessageFlag

    message.header.flags |= MessageFlag.no_auto_start
    if (connection := _connect_to_bus(bus)) is None:
        return None
    try:
        return connection.send_and_get_reply(message, timeout=QUERY_TIMEOUT_S).body
    except TimeoutError:
        return None
    except OSError:  # the bus has been restarted
        connection.close()
        _connect_to_bus.cache_clear()
        return None


@functools.cache
def _connect_to_bus(bus: str) -> Any:
    """Return None if there is no such bus, as on a server or in a container."""
    from jeepney.io.blocking import open_dbus_connection

    try:
        return open_dbus_connection(bus)
    except OSError, KeyError, RuntimeError, ValueError:
        return None
