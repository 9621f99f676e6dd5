"""Banners for warnings, hints and confirmations, and the button that copies a fix."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPushButton, QWidget

from ui.fix_text import find_commands
from ui.status_text import Notice
from ui.widgets import (
    STRETCH,
    IconWidget,
    Paragraph,
    create_button,
    create_column,
    create_frame,
    create_label,
    create_row,
)

COPIED_LABEL_DURATION_MS = 1500


class NoticeList(QWidget):
    """A banner for each notice. `severity` ("warning", "hint" or "done") selects their style."""

    def __init__(self, parent: QWidget, severity: str) -> None:
        super().__init__(parent)
        self._severity = severity
        self._banners: dict[Notice, QWidget] = {}
        self._layout = create_column(spacing_px=8)
        self.setLayout(self._layout)
        self.hide()

    def set_notices(self, notices: list[Notice]) -> None:
        for expired_notice in self._banners.keys() - notices:
            banner = self._banners.pop(expired_notice)
            banner.hide()
            banner.deleteLater()
        for notice in notices:
            if notice not in self._banners:
                self._banners[notice] = self._create_banner(notice)
                self._layout.addWidget(self._banners[notice])
        self.setHidden(not notices)

    def _create_banner(self, notice: Notice) -> QWidget:
        text = create_column(
            create_label(notice.title, "heading"), Paragraph(notice.text, role=""), spacing_px=2
        )
        layout = create_row(
            create_column(IconWidget(self._severity), STRETCH), text, spacing_px=12, margin_px=10
        )
        layout.setStretch(1, 1)
        if find_commands(notice.text):
            layout.addWidget(create_copy_button(lambda: notice.text))
        return create_frame(self._severity, layout)


def create_copy_button(get_text: Callable[[], str]) -> QPushButton:
    """Return a button that copies the commands in `get_text()`, or all of it if it has none."""

    def copy_text() -> None:
        QGuiApplication.clipboard().setText("\n".join(find_commands(get_text())) or get_text())
        button.setText("Copied")
        QTimer.singleShot(COPIED_LABEL_DURATION_MS, button, lambda: button.setText("Copy"))

    button = create_button("Copy", copy_text)
    return button
