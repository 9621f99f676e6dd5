"""Manages the lifecycle of the QApplication, the windows and the tray icon."""

import logging
import sys
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from ui import status_text
from ui.contract import Request
from ui.dialogs import ask_confirmation
from ui.engine_model import EngineModel
from ui.file_window import FileWindow
from ui.icons import load_icon
from ui.tray import TrayIcon
from ui.window import Window

TRAY_POLL_INTERVAL_MS = 1000
TRAY_TIMEOUT_MS = 5000  # at login, the system tray may start after this app

log = logging.getLogger(__name__)


class DesktopController(QObject):
    requested = Signal(Request)  # any thread may emit it
    finished = Signal()

    def __init__(self, model: EngineModel, background: bool) -> None:
        super().__init__()
        self._model = model
        self._reported_messages: set[str] = set()
        self.tray: TrayIcon | None = None
        self.window = Window(model)
        self.window.closed.connect(self._on_window_closed)
        self.window.quit_requested.connect(self._request_quit)
        self.window.file_chosen.connect(self._open_file)
        self.file_windows: list[FileWindow] = []
        self.requested.connect(self._handle_request, Qt.ConnectionType.QueuedConnection)
        self._tray_timer = QTimer(self, interval=TRAY_POLL_INTERVAL_MS)
        self._tray_timer.timeout.connect(self._create_tray_if_available)
        self._tray_timer.start()
        self._create_tray_if_available()
        model.changed.connect(self._report_warnings)
        if background:
            QTimer.singleShot(TRAY_TIMEOUT_MS, self, self._show_window_if_no_tray)
        else:
            self.window.show_and_activate()

    @property
    def has_open_files(self) -> bool:
        return bool(self.file_windows)

    def hide_ui(self) -> None:
        """Hide the windows and the tray icon immediately, since the engine is slow to stop."""
        self.window.hide()
        for file_window in tuple(self.file_windows):
            file_window.cancel_and_close()
        if self.tray is not None:
            self.tray.hide()

    def _open_file(self, path: Path) -> None:
        file_window = FileWindow(self._model.platform_services.files, path)
        file_window.closed.connect(lambda: self.file_windows.remove(file_window))
        file_window.quit_requested.connect(self._request_quit)
        file_window.file_chosen.connect(self._open_file)
        self.file_windows.append(file_window)
        file_window.show_and_activate()

    def _request_quit(self) -> None:
        if saving_window := next((item for item in self.file_windows if item.is_saving), None):
            saving_window.show_and_activate()
            text = "A file is still being saved."
            ask_confirmation(saving_window, text, "Stop and quit", self.finished.emit)
        else:
            self.finished.emit()

    def _handle_request(self, request: Request) -> None:
        if request == Request.QUIT:
            self.finished.emit()
        else:
            self.window.show_and_activate()

    def _create_tray_if_available(self) -> None:
        if QSystemTrayIcon.isSystemTrayAvailable():
            self._tray_timer.stop()  # Qt itself handles later restarts of the system tray
            self.tray = TrayIcon(self._model)
            self.tray.open_requested.connect(self.window.show_and_activate)
            self.tray.quit_requested.connect(self._request_quit)
            self.tray.show()

    def _show_window_if_no_tray(self) -> None:
        """Without a system tray, the window is the only access to the settings."""
        if not QSystemTrayIcon.isSystemTrayAvailable() and not self.window.isVisible():
            self.window.show_minimized_paused()

    def _on_window_closed(self) -> None:
        if QSystemTrayIcon.isSystemTrayAvailable():
            return
        status = self._model.status
        if status.reading or status.camera_started or self.has_open_files:  # quitting ends those
            QTimer.singleShot(0, self, self._show_window_if_no_tray)
        else:
            self.finished.emit()

    def _report_warnings(self) -> None:
        """Report each warning once: in the window if it is visible, otherwise from the tray."""
        is_window_visible = self.window.isVisible() and not self.window.isMinimized()
        messages = [notice.text for notice in status_text.get_warnings(self._model.status)]
        for text in filter(None, [*messages, self._model.autostart_error_message]):
            if is_window_visible:
                self._reported_messages.add(text)
            elif self.tray is not None and text not in self._reported_messages:
                self._reported_messages.add(text)
                self.tray.showMessage(
                    status_text.APP_NAME, text, QSystemTrayIcon.MessageIcon.Warning
                )


def create_application() -> QApplication:
    """Create the QApplication, with the name and icon by which the desktop identifies it."""
    qt_application = QApplication(["pdprior-cam"])
    qt_application.setApplicationName(status_text.APP_NAME)
    qt_application.setDesktopFileName("pdprior-cam")
    qt_application.setWindowIcon(load_icon("app"))
    qt_application.setQuitOnLastWindowClosed(False)
    qt_application.setStyle("Fusion")  # the only style that renders QSS identically on every OS
    sys.excepthook = lambda *exc_info: log.error("Uncaught exception in the UI", exc_info=exc_info)
    return qt_application
