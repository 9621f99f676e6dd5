"""Exposes the engine's state as a Qt signal, from which every control is updated."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal

from ui.contract import Engine
from ui.services import PlatformServices

POLL_INTERVAL_MS = 250


class EngineModel(QObject):
    """A polled snapshot of the engine's settings and status. Emits `changed` on a change."""

    changed = Signal()
    camera_start_toggled = Signal(bool)  # by the user, before the engine is told

    def __init__(self, engine: Engine, platform_services: PlatformServices) -> None:
        super().__init__()
        self.engine = engine
        self.platform_services = platform_services
        self.settings = engine.settings
        self.status = engine.status
        self.autostart_enabled = platform_services.autostart.enabled
        self.autostart_error_message = ""
        self._timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._timer.timeout.connect(self.poll_engine)
        self._timer.start()

    def subscribe(self, callback: Callable[[], None]) -> None:
        """Call `callback` immediately, and after every change."""
        self.changed.connect(callback)
        callback()

    def poll_engine(self) -> None:
        state = (self.engine.settings, self.engine.status)
        if state != (self.settings, self.status):
            self.settings, self.status = state
            self.changed.emit()

    def update_settings(self, **changes: object) -> None:
        self.engine.update_settings(**changes)
        self.poll_engine()

    def toggle_camera_started(self) -> None:
        is_started = not self.status.camera_started
        self.camera_start_toggled.emit(is_started)
        self.engine.set_camera_started(is_started)

    def set_autostart(self, enabled: bool) -> None:
        self.autostart_error_message = ""
        try:
            self.platform_services.autostart.enabled = enabled
        except OSError as error:
            self.autostart_error_message = (
                f"{error}. Make sure that you may write there, and try again."
            )
        self.autostart_enabled = self.platform_services.autostart.enabled
        self.changed.emit()
