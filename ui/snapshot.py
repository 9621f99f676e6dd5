"""The button that saves the viewer's current frame, as a call would receive it."""

from concurrent.futures import Future
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from capture.frame import Image, InputError
from ui import status_text
from ui.background import run_in_background
from ui.dialogs import ask_confirmation, ask_output_path, get_pictures_directory
from ui.fix_text import escape_backticks
from ui.notices import NoticeList
from ui.preview.viewer import Viewer
from ui.services import FileService
from ui.status_text import Notice
from ui.widgets import create_button

SUFFIXES = (".png", ".jpg", ".jpeg")
NOTICE_DURATION_MS = 6000


class SnapshotSaver(QObject):
    """Owns `button`, and reports each outcome over the image of `viewer`."""

    def __init__(self, files: FileService, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._files, self._viewer = files, viewer
        self.button = create_button("Snapshot", self._take_snapshot)
        self.button.setToolTip("Save the current frame as a photo (Ctrl+S)")
        self.button.setEnabled(False)
        viewer.frame_available.connect(self.button.setEnabled)
        self._notice_list = NoticeList(viewer, "hint")
        viewer.overlay_layout.addWidget(self._notice_list)
        self._notice_timer = QTimer(self, interval=NOTICE_DURATION_MS, singleShot=True)
        self._notice_timer.timeout.connect(lambda: self._notice_list.set_notices([]))

    def _take_snapshot(self) -> None:
        assert self._viewer.frame
        image = self._viewer.frame.after
        name = f"{status_text.APP_NAME} {datetime.now():%Y-%m-%d %H.%M.%S}{SUFFIXES[0]}"
        self._ask_path(image, get_pictures_directory() / name)

    def _ask_path(self, image: Image, default_path: Path) -> None:
        ask_output_path(
            self._viewer.window(),
            default_path,
            SUFFIXES,
            lambda path: self._save_image(image, path),
        )

    def _save_image(self, image: Image, path: Path) -> None:
        def report_outcome(outcome: Future[None]) -> None:
            try:
                outcome.result()
            except InputError as error:  # the frame cannot be taken again, so offer another path
                ask_confirmation(
                    self._viewer.window(),
                    str(error),
                    "Save as…",
                    lambda: self._ask_path(image, path),
                )
            else:
                notice = Notice("Snapshot saved", escape_backticks(str(path)))
                self._notice_list.set_notices([notice])
                self._notice_timer.start()

        run_in_background(self, lambda: self._files.save_image(image, path), report_outcome)
