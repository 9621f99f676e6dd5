"""What the app's top-level windows share: the theme, closing, and accepting a dropped file."""

from pathlib import Path
from typing import override

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeySequence,
    QShortcut,
)
from PySide6.QtWidgets import QFrame

from ui.icons import load_icon
from ui.theme import build_style_sheet

SPACING_PX = 12
MAX_SCREEN_FRACTION = 0.94


class BaseWindow(QFrame):
    closed = Signal()
    quit_requested = Signal()
    file_chosen = Signal(Path)

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setWindowTitle(title)
        self.setWindowIcon(load_icon("app"))
        self.setAcceptDrops(True)
        self._apply_style_sheet()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_style_sheet)
        QShortcut(QKeySequence("Ctrl+W"), self).activated.connect(self.close)
        QShortcut(QKeySequence("Ctrl+Q"), self).activated.connect(self.quit_requested)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()  # no control shows a focus ring until Tab is pressed

    def show_and_activate(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def resize_within_screen(self, width_px: int, height_px: int) -> None:
        max_size = self.screen().availableSize() * MAX_SCREEN_FRACTION
        self.resize(QSize(width_px, height_px).boundedTo(max_size))

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_dropped_file(event):
            _accept_as_copy(event)

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        if path := _get_dropped_file(event):
            _accept_as_copy(event)
            self.file_chosen.emit(path)

    def _apply_style_sheet(self) -> None:
        self.setStyleSheet(build_style_sheet())


def _get_dropped_file(event: QDropEvent) -> Path | None:
    """Return the dragged path, if there is exactly one and it is a local file."""
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls()]
    return paths[0] if len(paths) == 1 and paths[0].is_file() else None


def _accept_as_copy(event: QDropEvent) -> None:
    """After an accepted move, the drag's source would delete the file."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
