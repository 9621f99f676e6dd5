"""The camera's viewer. While it is hidden, the engine renders no preview frames."""

from typing import override

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent, QWindow

from ui import status_text
from ui.engine_model import EngineModel
from ui.notices import NoticeList
from ui.preview.viewer import Viewer
from ui.widgets import STRETCH, create_button, create_row

POLL_INTERVAL_MS = 10  # a third of the frame interval, so that no frame is skipped
EXPOSURE_TIMEOUT_MS = 3000  # from showing the window to its first exposure
EXPOSURE_EVENTS = (QEvent.Type.Expose, QEvent.Type.WindowStateChange)
HIDDEN_VISIBILITIES = (QWindow.Visibility.Hidden, QWindow.Visibility.Minimized)


class LiveViewer(Viewer):
    def __init__(self, model: EngineModel) -> None:
        super().__init__()
        self._model = model
        self._is_exposed = self._is_paused = False
        self._timer = QTimer(self, interval=POLL_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(lambda: self.set_frame(model.engine.preview))
        self._resume_button = create_button(
            "Show the preview", lambda: self.set_paused(False), "primary"
        )
        self._enable_button = create_button(
            "Turn the camera on", lambda: model.update_settings(camera_enabled=True), "primary"
        )
        self.overlay_layout.insertLayout(
            self.overlay_layout.indexOf(self.placeholder) + 1,
            create_row(STRETCH, self._resume_button, self._enable_button, STRETCH),
        )
        # Hints overlay the image, so that showing one does not resize it.
        self._hint_list = NoticeList(self, "hint")
        self.overlay_layout.addWidget(self._hint_list)
        # After Stop camera, a running preview would keep sending video to the call.
        model.camera_start_toggled.connect(self._follow_camera_start)
        model.subscribe(self._update_state)

    def set_paused(self, paused: bool) -> None:
        """While paused, the widget requests no frames and so does not open the camera."""
        self._is_paused = paused
        if self._is_exposed:
            self._set_exposed(True)
        self._update_state()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.window().windowHandle().installEventFilter(self)
        QTimer.singleShot(EXPOSURE_TIMEOUT_MS, self, self._stop_preview_if_unexposed)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self._set_exposed(False)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Track exposure, since a minimized window is `isVisible` and Wayland hides its state."""
        if isinstance(watched, QWindow) and event.type() in EXPOSURE_EVENTS:
            self._set_exposed(
                watched.isExposed() and watched.visibility() not in HIDDEN_VISIBILITIES
            )
        return False

    def _stop_preview_if_unexposed(self) -> None:
        """A launch starts the preview early, and a window on another workspace gets no event."""
        if self.isVisible() and not self._is_exposed:
            self._set_exposed(False)

    def _follow_camera_start(self, is_started: bool) -> None:
        self.set_paused(not is_started)

    def _set_exposed(self, exposed: bool) -> None:
        self._is_exposed, is_active = exposed, exposed and not self._is_paused
        self._model.engine.set_preview_visible(is_active)
        if not is_active:
            self._timer.stop()
            self.set_frame(None)
        elif not self._timer.isActive():
            self._timer.start()

    def _update_state(self) -> None:
        settings, status = self._model.settings, self._model.status
        self.set_mirrored(settings.mirror)
        self.placeholder.setText(
            "" if self._is_paused else status_text.format_placeholder(settings, status)
        )
        self._resume_button.setVisible(self._is_paused)
        self._enable_button.setVisible(not self._is_paused and not settings.camera_enabled)
        self._hint_list.set_notices(status_text.get_hints(settings, status)[:1])
