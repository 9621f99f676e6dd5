"""The window: the preview on the left, and the settings or the first-run guide on the right."""

from typing import override

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLayout, QStackedWidget

from ui import status_text
from ui.base_window import SPACING_PX, BaseWindow
from ui.dialogs import ask_input_path
from ui.engine_model import EngineModel
from ui.notices import NoticeList
from ui.pages import controls
from ui.pages.guide import SetupGuide
from ui.pages.settings import create_settings_panel
from ui.preview.live import LiveViewer
from ui.preview.view_bar import ViewBar
from ui.snapshot import SnapshotSaver
from ui.status_text import Notice
from ui.widgets import (
    MARGIN_PX,
    IconWidget,
    create_button,
    create_column,
    create_frame,
    create_label,
    create_row,
    create_shrinking_label,
)

SIDEBAR_WIDTH_LINES = 21  # in line heights, so that the width scales with the system font
PREVIEW_WH = (896, 504)
MIN_VIEW_BAR_WIDTH_PX = 570  # its buttons give up their padding, to fit a screen 960 pixels wide


class Window(BaseWindow):
    def __init__(self, model: EngineModel) -> None:
        super().__init__(status_text.APP_NAME)
        self._model = model
        self.preview = LiveViewer(model)
        self._warning_list = NoticeList(self, "warning")
        self._guide = SetupGuide(model)
        self._guide.finished.connect(self._finish_guide)
        self._sidebar_stack = QStackedWidget()
        self._sidebar_stack.addWidget(
            create_settings_panel(
                model, lambda: self._set_guide_visible(True), self.quit_requested.emit
            )
        )
        self._sidebar_stack.addWidget(self._guide)
        sidebar = create_frame("panel", create_column(self._sidebar_stack))
        sidebar.setFixedWidth(max(330, SIDEBAR_WIDTH_LINES * self.fontMetrics().height()))
        header, view_bar = self._create_header(), self._create_view_bar()
        preview_column = create_column(
            header, self.preview, view_bar, self._warning_list, spacing_px=SPACING_PX
        )
        preview_column.setStretchFactor(self.preview, 1)
        self.setLayout(
            create_row(preview_column, sidebar, spacing_px=MARGIN_PX, margin_px=MARGIN_PX)
        )
        self._set_guide_visible(not model.settings.welcomed)
        model.subscribe(self._update_warnings)
        bars_height_px = header.sizeHint().height() + view_bar.sizeHint().height() + 2 * SPACING_PX
        self.resize_within_screen(
            PREVIEW_WH[0] + sidebar.width() + 3 * MARGIN_PX,
            PREVIEW_WH[1] + bars_height_px + 2 * MARGIN_PX,
        )

    @override
    def show_and_activate(self) -> None:
        self.preview.set_paused(False)
        super().show_and_activate()

    def show_minimized_paused(self) -> None:
        """Show the window without opening the camera. Wayland may ignore the minimized state."""
        self.preview.set_paused(True)
        self.showMinimized()

    def _create_header(self) -> QLayout:
        model = self._model
        source_label, status_label = create_shrinking_label("value"), create_label(role="value")
        status_label.setMinimumWidth(1)  # a long status must not widen the window
        start_button = create_button("", model.toggle_camera_started, "primary")

        def update_header() -> None:
            source_label.setText(status_text.format_source_line(model.settings, model.status))
            status_label.setText(status_text.format_status_line(model.status))
            start_button.setText(status_text.format_start_action(model.status))
            start_button.setHidden(not status_text.needs_manual_start(model.settings, model.status))

        header = create_row(
            IconWidget("app", 32),
            create_label(status_text.APP_NAME, "title"),
            source_label,
            status_label,
            create_frame("divider"),
            create_label("Camera on"),
            controls.create_switch(model, "camera_enabled", "Camera on"),
            start_button,
            spacing_px=10,
        )
        header.setStretchFactor(source_label, 1)
        start_button.setParent(self)  # showing a widget without a parent would open a window
        model.subscribe(update_header)
        return header

    def _create_view_bar(self) -> ViewBar:
        snapshot_button = SnapshotSaver(self._model.platform_services.files, self.preview).button
        open_button = create_button("Open file…", self._ask_input_path)
        open_button.setToolTip("Remove glare from a photo or video (Ctrl+O). Or drop one here.")
        QShortcut(QKeySequence("Ctrl+S"), self).activated.connect(snapshot_button.click)
        QShortcut(QKeySequence("Ctrl+O"), self).activated.connect(open_button.click)
        view_bar = ViewBar(self.preview, snapshot_button, open_button)
        view_bar.setMinimumWidth(MIN_VIEW_BAR_WIDTH_PX)
        self._model.subscribe(
            lambda: view_bar.set_focus_view_available(self._model.status.manual_lens)
        )
        return view_bar

    def _ask_input_path(self) -> None:
        suffixes = self._model.platform_services.files.list_input_suffixes()
        ask_input_path(self, suffixes, self.file_chosen.emit)

    def _set_guide_visible(self, is_visible: bool) -> None:
        self._sidebar_stack.setCurrentIndex(int(is_visible))
        self._update_warnings()

    def _update_warnings(self) -> None:
        # The guide shows the engine's warnings in its own steps.
        is_guide_visible = self._sidebar_stack.currentWidget() is self._guide
        warnings = [] if is_guide_visible else status_text.get_warnings(self._model.status)
        if self._model.autostart_error_message:
            warnings.append(
                Notice("Start at login is unchanged", self._model.autostart_error_message)
            )
        self._warning_list.set_notices(warnings)

    def _finish_guide(self) -> None:
        self._model.update_settings(welcomed=True)
        self._set_guide_visible(False)
