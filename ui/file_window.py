"""The window of one photo or video: compare it with the result, and save the result."""

from pathlib import Path
from typing import override

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QLayout, QProgressBar

from ui import status_text
from ui.base_window import SPACING_PX, BaseWindow
from ui.dialogs import ask_confirmation, ask_output_path
from ui.fix_text import capitalize_first, escape_backticks, reword_file_message
from ui.notices import NoticeList
from ui.preview.view_bar import ViewBar
from ui.preview.viewer import Viewer
from ui.services import FileJob, FileJobStatus, FileService
from ui.status_text import Notice
from ui.widgets import (
    MARGIN_PX,
    STRETCH,
    Paragraph,
    Slider,
    create_button,
    create_column,
    create_label,
    create_row,
    create_shrinking_label,
)

POLL_INTERVAL_MS = 15
STRENGTH_DEBOUNCE_MS = 300  # each change of the strength starts a process
WINDOW_WH = (932, 678)


class FileWindow(BaseWindow):
    """It is deleted when closed. It neither reads nor changes the settings of the call."""

    def __init__(self, files: FileService, path: Path) -> None:
        super().__init__(f"{path.name} \N{EN DASH} {status_text.APP_NAME}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._files, self._path = files, path
        self._preview_job = files.start_job(path, None, strength=1.0)
        self._is_paused = False
        self._save_job: FileJob | None = None
        self._output_path = path
        self._output_suffixes: tuple[str, ...] = ()
        self._timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._timer.timeout.connect(self._update_widgets)

        self.viewer = Viewer()
        self._description_label = create_shrinking_label("value")
        name_label = create_shrinking_label("title")
        name_label.setText(path.name)
        self._notes = Paragraph(role="")
        self._play_button = create_button("Pause", self._toggle_playback)
        self._warning_list, self._done_list = NoticeList(self, "warning"), NoticeList(self, "done")
        layout = create_column(
            create_column(name_label, self._description_label, spacing_px=0),
            self.viewer,
            ViewBar(self.viewer, self._play_button),
            self._notes,
            self._warning_list,
            self._done_list,
            self._create_footer(),
            spacing_px=SPACING_PX,
            margin_px=MARGIN_PX,
        )
        layout.setStretchFactor(self.viewer, 1)
        self.setLayout(layout)
        QShortcut(QKeySequence("Ctrl+S"), self).activated.connect(self._save_button.click)
        self.resize_within_screen(*WINDOW_WH)
        self._update_widgets()

    @property
    def is_saving(self) -> bool:
        return self._save_job is not None and not self._save_job.status.is_finished

    def cancel_and_close(self) -> None:
        self._cancel_save()
        self._save_job = None
        self.close()

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        if self.is_saving:
            event.ignore()
            text = f"{self._output_path.name} is still being saved."
            ask_confirmation(self, text, "Stop and close", self.cancel_and_close)
        else:
            self._preview_job.cancel()
            super().closeEvent(event)

    def _create_footer(self) -> QLayout:
        self._strength_slider = slider = Slider("Strength")
        slider.setRange(0, 100)
        slider.setValue(100)
        slider.setSingleStep(5)
        slider.setFixedWidth(160)
        self._strength_label = create_label(role="value")
        debounce_timer = QTimer(self, interval=STRENGTH_DEBOUNCE_MS, singleShot=True)
        debounce_timer.timeout.connect(self._restart_preview)
        slider.valueChanged.connect(lambda: debounce_timer.start())
        slider.valueChanged.connect(self._update_widgets)
        self._progress_label = create_label(role="value")
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Saving")
        self._cancel_button = create_button("Cancel", self._cancel_save)
        self._save_button = create_button("Save as…", self._ask_output_path, "primary")
        return create_row(
            create_label("Strength"),
            slider,
            self._strength_label,
            STRETCH,
            self._progress_label,
            self._progress_bar,
            self._cancel_button,
            self._save_button,
            spacing_px=SPACING_PX,
        )

    def _get_strength(self) -> float:
        return self._strength_slider.value() / self._strength_slider.maximum()

    def _restart_preview(self) -> None:
        self._preview_job.cancel()
        self._preview_job = self._files.start_job(self._path, None, self._get_strength())
        self._set_paused(False)

    def _toggle_playback(self) -> None:
        if self._preview_job.status.is_finished:
            self._restart_preview()
        else:
            self._set_paused(not self._is_paused)

    def _set_paused(self, is_paused: bool) -> None:
        self._is_paused = is_paused
        self._preview_job.set_paused(is_paused)
        self._update_widgets()

    def _ask_output_path(self) -> None:
        name = f"{self._path.stem} (no glare){self._output_suffixes[0]}"
        ask_output_path(self, self._path.with_name(name), self._output_suffixes, self._start_save)

    def _start_save(self, output_path: Path) -> None:
        self._output_path = output_path
        self._save_job = self._files.start_job(self._path, output_path, self._get_strength())
        self._set_paused(True)

    def _cancel_save(self) -> None:
        if self._save_job:
            self._save_job.cancel()

    def _update_widgets(self) -> None:
        playback = self._preview_job.status
        save = self._save_job.status if self._save_job else FileJobStatus(is_finished=True)
        self._show_playback(playback)
        self._show_progress(save)
        errors = {
            "This file cannot be processed": playback.error_message,
            "Nothing was saved": save.error_message,
        }
        self._warning_list.set_notices(
            [Notice(title, self._reword_message(text)) for title, text in errors.items() if text]
        )
        notes = self._reword_message(" ".join(save.notes or playback.notes))
        self._notes.set_text(notes)
        self._notes.setHidden(not notes)
        saved_notice = Notice("Saved", escape_backticks(str(self._output_path)))
        self._done_list.set_notices([saved_notice] if save.is_complete else [])
        if playback.is_finished and save.is_finished:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()

    def _reword_message(self, message: str) -> str:
        message = message.replace(str(self._path), escape_backticks(self._path.name))
        output_name = str(self._output_path)
        return reword_file_message(message.replace(output_name, escape_backticks(output_name)))

    def _show_playback(self, playback: FileJobStatus) -> None:
        if playback.preview:  # a restarted job leaves the last frame until it has its own
            self.viewer.set_frame(playback.preview)
            self._description_label.setText(capitalize_first(playback.description))
            self._output_suffixes = playback.output_suffixes
            self._play_button.setHidden(playback.total_count == 1)
        elif not self.viewer.frame:
            self._play_button.hide()
        self.viewer.placeholder.setText("No picture" if playback.is_finished else "Opening…")
        self._play_button.setText("Play" if self._is_paused or playback.is_finished else "Pause")
        self._strength_label.setText(status_text.format_percent(self._get_strength()))

    def _show_progress(self, save: FileJobStatus) -> None:
        for widget in (self._progress_label, self._progress_bar, self._cancel_button):
            widget.setHidden(save.is_finished)
        total_count = save.total_count or 0  # a maximum of 0 makes the bar indeterminate
        self._progress_bar.setMaximum(total_count if total_count > 1 else 0)
        self._progress_bar.setValue(save.done_count)
        self._progress_label.setText(
            f"Frame {save.done_count} of {total_count}" if total_count > 1 else "Saving…"
        )
        can_start = save.is_finished and bool(self._output_suffixes)
        self._save_button.setEnabled(can_start)
        self._strength_slider.setEnabled(can_start)
