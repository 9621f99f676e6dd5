"""The controls under a `Viewer`: its view modes, and the button that shows the original."""

from typing import override

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from ui.preview.viewer import Viewer
from ui.preview.views import ViewMode
from ui.widgets import STRETCH, create_button, create_row, create_segmented_control

ORIGINAL_KEY = Qt.Key.Key_O


class ViewBar(QWidget):
    """`extra_widgets` are placed at the right end."""

    def __init__(self, viewer: Viewer, *extra_widgets: QWidget) -> None:
        super().__init__()
        self._viewer = viewer
        self._view_selector = create_segmented_control(
            "View", {view: view.value for view in ViewMode}
        )
        self._view_selector.selected.connect(viewer.set_view_mode)
        self._original_button = button = create_button("Hold for original")
        button.setToolTip("Or hold the O key. It changes only this preview.")
        button.pressed.connect(lambda: viewer.set_showing_original(True))
        button.released.connect(lambda: viewer.set_showing_original(False))
        self.setLayout(create_row(self._view_selector, button, STRETCH, *extra_widgets))
        self.set_focus_view_available(False)

    def set_focus_view_available(self, is_available: bool) -> None:
        self._view_selector.set_available(ViewMode.FOCUS, is_available)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.window().installEventFilter(self)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Follow ORIGINAL_KEY, whose release is lost if the window is deactivated first."""
        if event.type() == QEvent.Type.WindowDeactivate:
            self._set_original_held(False)
        elif isinstance(event, QKeyEvent) and event.key() == ORIGINAL_KEY:
            if event.type() == QEvent.Type.KeyPress and not event.modifiers():
                self._set_original_held(True)
            elif event.type() == QEvent.Type.KeyRelease and not event.isAutoRepeat():
                self._set_original_held(False)
        return False

    def _set_original_held(self, is_held: bool) -> None:
        self._original_button.setDown(is_held)
        self._viewer.set_showing_original(is_held)
