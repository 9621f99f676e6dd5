"""The single-instance lock, and the control channel from other commands to the running app.

Each instance holds the file lock of one slot. Slot 0 is that of the user's one primary instance,
which may feed the virtual camera; those with `--output none` take the others. An instance listens
on a Unix socket (a named pipe on Windows), and writes the address and a random key to its slot's
file, which only its user can read. Both ends authenticate with the key before the request, one JSON
message, is read.
"""

import itertools
import json
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import (
    Client,
    Listener,
    answer_challenge,
    deliver_challenge,
)
from pathlib import Path
from typing import Any, Self

from app import paths
from capture.frame import InputError
from ui.contract import Engine, Request, Settings, Status

RESPONSE_TIMEOUT_S = 10.0
MAX_REQUEST_BYTES = 65536
EXIT_POLL_INTERVAL_S = 0.05


class NotRunningError(InputError):
    def __init__(self) -> None:
        super().__init__("PDPrior Cam is not running: start it with `pdprior-cam`.")


class SingleInstanceServer:
    """Holds a slot inside a `with` block, unless it `has_output` and another process is primary."""

    def __init__(self, has_output: bool = True) -> None:
        self.has_slot = False
        self._has_output = has_output
        self._auth_key = secrets.token_hex().encode()
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        slot_indices = [0] if self._has_output else itertools.count(1)
        try:
            _get_control_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
            slot_index = next(filter(self._acquire_slot, slot_indices), None)
        except OSError as error:
            raise InputError(
                f"Cannot write to {paths.get_state_directory()} ({error.strerror}): "
                "set PDPRIOR_CAM_HOME to a writable directory."
            ) from None
        if slot_index is None:
            return self
        self.has_slot = True
        address_path = _get_control_directory() / f"address{slot_index or ''}.json"
        self._listener = self._resources.enter_context(Listener(backlog=16))
        address_path.unlink(missing_ok=True)
        address_path.touch(mode=0o600)
        address_path.write_text(json.dumps([self._listener.address, self._auth_key.decode()]))
        self._resources.callback(address_path.unlink, missing_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _acquire_slot(self, slot_index: int) -> bool:
        from filelock import FileLock, Timeout  # slow to import, and clients do not need it

        lock = FileLock(_get_control_directory() / f"lock{slot_index or ''}", timeout=0)
        try:
            self._resources.enter_context(lock)
        except Timeout:
            return False
        return True

    def start_serving(self, engine: Engine, on_request: Callable[[Request], None]) -> None:
        """Handle requests on background threads. This instance must have a slot."""

        def handle_connection(connection: Any) -> None:
            with connection, suppress(OSError, EOFError, ValueError, AuthenticationError):
                deliver_challenge(connection, self._auth_key)
                answer_challenge(connection, self._auth_key)
                request = json.loads(connection.recv_bytes(MAX_REQUEST_BYTES))
                try:
                    _handle_request(request, engine, on_request)
                    reply = _build_report(engine.settings, engine.status)
                except InputError as error:
                    reply = {"error": str(error)}
                connection.send_bytes(json.dumps(reply).encode())
                if request == [Request.QUIT]:  # after the reply, so that it is not lost
                    on_request(Request.QUIT)

        def accept_connections() -> None:
            with suppress(OSError):  # the listener has closed
                while connection := self._listener.accept():
                    threading.Thread(
                        target=handle_connection, args=[connection], daemon=True
                    ).start()

        threading.Thread(target=accept_connections, name="control", daemon=True).start()


def send_request(*request: str) -> dict[str, Any]:
    """Send `status`, `set KEY VALUE`, `toggle`, `show` or `quit`; return the status report.

    It goes to the primary instance or, except for `show`, to another if there is none.
    """
    return _send_to_first_instance(request)[1]


def quit_instance() -> None:
    """Quit the instance that `send_request` reaches, and wait until it has released the camera."""
    address_json, _ = _send_to_first_instance((Request.QUIT,))
    with suppress(NotRunningError):
        while _send_to_address(address_json, ("status",)):
            time.sleep(EXIT_POLL_INTERVAL_S)


def _send_to_first_instance(request: tuple[str, ...]) -> tuple[bytes, dict[str, Any]]:
    """Return the content of the address file of the first instance that replies, and its reply."""
    pattern = "address.json" if request == (Request.SHOW,) else "address*.json"
    for address_path in sorted(_get_control_directory().glob(pattern)):
        with suppress(OSError, NotRunningError):  # a killed instance leaves its file behind
            address_json = address_path.read_bytes()
            return address_json, _send_to_address(address_json, request)
    raise NotRunningError


def _send_to_address(address_json: bytes, request: tuple[str, ...]) -> dict[str, Any]:
    try:
        address, key = json.loads(address_json)
        with Client(address) as connection:
            if not connection.poll(RESPONSE_TIMEOUT_S):
                raise InputError("PDPrior Cam does not respond: end its process and restart it.")
            answer_challenge(connection, key.encode())
            deliver_challenge(connection, key.encode())
            connection.send_bytes(json.dumps(request).encode())
            reply: dict[str, Any] = json.loads(connection.recv_bytes())
    except OSError, EOFError, ValueError, AuthenticationError:
        raise NotRunningError from None
    if "error" in reply:
        raise InputError(reply["error"])
    return reply


def _get_control_directory() -> Path:
    return paths.get_state_directory() / "control"


def _handle_request(request: object, engine: Engine, on_request: Callable[[Request], None]) -> None:
    match request:
        case ["status" | Request.QUIT]:
            pass
        case ["set", str(key), str(value)]:
            engine.update_settings(**{key: value})
        case ["toggle"]:
            engine.update_settings(enabled=not engine.settings.enabled)
        case [Request.SHOW]:
            on_request(Request.SHOW)
        case _:
            raise InputError("The running app does not support this request: restart it.")


def _build_report(settings: Settings, status: Status) -> dict[str, Any]:
    """Return the object that `status --json` prints. Its keys are a public interface."""
    return {
        "enabled": settings.enabled,
        "strength": settings.strength,
        "preset": settings.preset,
        "prior": settings.prior,
        "source": settings.source,
        "output": settings.output,
        "size": settings.size,
        "always_on": settings.always_on,
        "step_down": settings.step_down,
        "brightness": settings.brightness,
        "warmth": settings.warmth,
        "zoom": settings.zoom,
        "pan_x": settings.pan_x,
        "pan_y": settings.pan_y,
        "mains_hz": settings.mains_hz,
        "sensor": settings.sensor,
        "layout": settings.layout,
        "mirror": settings.mirror,
        "welcomed": settings.welcomed,
        "camera_enabled": settings.camera_enabled,
        "follow_face": settings.follow_face,
        "rotation": settings.rotation,
        "state": status.state,
        "source_in_use": status.source,
        "polarization": status.polarization,
        "preset_in_use": status.preset,
        "preset_note": status.preset_note,
        "prior_note": status.prior_note,
        "removing": status.removing,
        "strength_in_use": status.strength,
        "size_in_use": status.size,
        "fps": status.fps,
        "delay_ms": status.delay_ms,
        "frames": status.frames,
        "lost": status.lost,
        "device": status.device,
        "reading": status.reading,
        "faces": status.faces,
        "stubborn_glare": status.stubborn_glare,
        "source_problem": status.source_problem,
        "output_problem": status.output_problem,
        "settings_problem": status.settings_problem,
        "demo_standing_in": status.demo_standing_in,
        "cameras": [
            {"id": camera.id, "name": camera.name, "polarization": camera.polarization}
            for camera in status.cameras
        ],
        "cost_ms": status.cost_ms,
        "camera": status.camera,
    }
