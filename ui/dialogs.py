"""Window-modal dialogs. Each returns at once, and calls its callback only if it is accepted."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QWidget


def get_pictures_directory() -> Path:
    """Return the user's pictures directory, or the home directory if there is none."""
    path = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.PicturesLocation))
    return path if path.is_dir() else Path.home()


def ask_confirmation(
    parent: QWidget, text: str, accept_title: str, on_accept: Callable[[], object]
) -> None:
    box = QMessageBox(parent, text=text, textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle(parent.window().windowTitle())
    box.addButton(accept_title, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton("Go back", QMessageBox.ButtonRole.RejectRole))
    box.accepted.connect(on_accept)
    _open_dialog(box)


def ask_input_path(
    parent: QWidget, suffixes: Sequence[str], on_accept: Callable[[Path], object]
) -> None:
    dialog = QFileDialog(parent, "Open a photo or video", str(get_pictures_directory()))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilters([_format_name_filter("Photos and videos", suffixes), "All files (*)"])
    dialog.fileSelected.connect(lambda name: on_accept(Path(name)))
    _open_dialog(dialog)


def ask_output_path(
    parent: QWidget,
    default_path: Path,
    suffixes: Sequence[str],
    on_accept: Callable[[Path], object],
) -> None:
    """A name without one of `suffixes` gets that of `default_path`. Replacing is confirmed."""

    def complete_path(name: str) -> None:
        if Path(name).suffix.lower() in suffixes:
            on_accept(Path(name))  # the dialog has confirmed this exact name
        elif (path := Path(name + default_path.suffix)).exists():
            ask_confirmation(
                parent, f"{path.name} already exists.", "Replace", lambda: on_accept(path)
            )
        else:
            on_accept(path)

    dialog = QFileDialog(parent, "Save as", str(default_path.parent))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilter(_format_name_filter("Supported formats", suffixes))
    dialog.selectFile(default_path.name)
    dialog.fileSelected.connect(complete_path)
    _open_dialog(dialog)


def _format_name_filter(title: str, suffixes: Sequence[str]) -> str:
    return f"{title} ({' '.join(f'*{suffix}' for suffix in suffixes)})"


def _open_dialog(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()
