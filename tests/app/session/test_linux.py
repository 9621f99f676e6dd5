"""The lock query, against a private `dbus-daemon` with a fake logind and a fake screen saver."""

import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

jeepney = pytest.importorskip("jeepney")

from jeepney.io.blocking import open_dbus_connection  # noqa: E402

from app.session import linux  # noqa: E402

BUS_CONFIGURATION = """<busconfig><listen>{}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""
LOCKED_HINT_CALL = (
    "/org/freedesktop/login1/session/auto",
    "org.freedesktop.DBus.Properties",
    "Get",
    ("org.freedesktop.login1.Session", "LockedHint"),
)


@pytest.fixture
def run_bus(tmp_path_factory, monkeypatch):
    """Returns a context manager that runs one daemon as both the system and the session bus."""
    if not shutil.which("dbus-daemon"):
        pytest.skip("needs dbus-daemon")
    directory = tmp_path_factory.mktemp("bus")
    address = f"unix:path={directory}/socket"
    (directory / "bus.conf").write_text(BUS_CONFIGURATION.format(address))
    for bus in ("SYSTEM", "SESSION"):
        monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", address)
    monkeypatch.setattr(linux, "QUERY_TIMEOUT_S", 30)

    @contextmanager
    def run_bus():
        command = ["dbus-daemon", f"--config-file={directory}/bus.conf", "--print-address"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
            daemon.stdout.readline()
            try:
                yield
            finally:
                daemon.terminate()

    linux._connect_to_bus.cache_clear()
    yield run_bus
    linux._connect_to_bus.cache_clear()


def start_service(name, replies):
    """Own `name`. `replies` maps (path, interface, member, body) to (signature, body)."""
    connection = open_dbus_connection()
    connection.send_and_get_reply(jeepney.message_bus.RequestName(name))

    def serve_calls():
        with connection, suppress(OSError):
            while message := connection.receive():
                if message.header.message_type is jeepney.MessageType.method_call:
                    call = (*(message.header.fields[code] for code in (1, 2, 3)), message.body)
                    connection.send(
                        jeepney.new_method_return(message, *replies[call])
                        if call in replies
                        else jeepney.new_error(message, "org.freedesktop.DBus.Error.NotSupported")
                    )

    threading.Thread(target=serve_calls, daemon=True).start()


def test_gnome_reports_lock_through_logind_alone(run_bus):
    with run_bus():
        replies = {LOCKED_HINT_CALL: ("v", (("b", False),))}
        start_service("org.freedesktop.login1", replies)
        start_service("org.freedesktop.ScreenSaver", {})  # GNOME does not implement GetActive
        assert not linux.is_screen_locked()
        replies[LOCKED_HINT_CALL] = "v", (("b", True),)
        assert linux.is_screen_locked()


@pytest.mark.parametrize("desktop", ["freedesktop", "cinnamon", "mate", "xfce"])
def test_screen_saver_reports_lock_without_logind(run_bus, desktop):
    name = f"org.{desktop}.ScreenSaver"
    call = f"/org/{desktop}/ScreenSaver", name, "GetActive", ()
    with run_bus():
        start_service(name, replies := {call: ("b", (False,))})
        assert not linux.is_screen_locked()
        replies[call] = "b", (True,)
        assert linux.is_screen_locked()


def test_query_reconnects_after_bus_restart(run_bus):
    with run_bus():
        assert not linux.is_screen_locked()
    with run_bus():
        start_service("org.freedesktop.login1", {LOCKED_HINT_CALL: ("v", (("b", True),))})
        linux.is_screen_locked()  # this query finds the old connection closed
        assert linux.is_screen_locked()


def test_screen_is_unlocked_without_bus(run_bus, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS")
    assert not linux.is_screen_locked()
