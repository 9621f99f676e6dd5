"""A failed check's cause and fix, with its Copy button and, for the system setup, Fix."""

from concurrent.futures import Future

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from capture.frame import InputError
from ui import fix_text
from ui.background import run_in_background
from ui.dialogs import ask_confirmation
from ui.notices import create_copy_button
from ui.services import SystemRepair
from ui.widgets import STRETCH, Paragraph, create_button, create_column, create_row


class FixPanel(QWidget):
    repaired = Signal()

    def __init__(self, repair: SystemRepair | None) -> None:
        super().__init__()
        self._repair = repair
        self._message = self._error_message = self._text = ""
        self._paragraph = Paragraph()
        self._fix_button = create_button("Fix", self._confirm_repair, "primary")
        buttons = create_row(self._fix_button, create_copy_button(self._get_copy_text), STRETCH)
        self.setLayout(create_column(self._paragraph, buttons, spacing_px=8))
        self.hide()

    def set_message(self, message: str) -> None:
        """Show `message`, as the engine or `doctor` words it. An empty one hides the panel."""
        if message != self._message:
            self._message, self._error_message = message, ""
            self._update_widgets()

    def _get_copy_text(self) -> str:
        """Prefer the visible commands to the one that the Fix button replaces."""
        return self._text if fix_text.find_commands(self._text) else self._message

    def _update_widgets(self) -> None:
        can_repair = self._repair is not None and fix_text.needs_repair(self._message)
        text = fix_text.reword_guide_message(self._message, can_repair)
        self._text = f"{text}\n\n{self._error_message}".strip()
        self._paragraph.set_text(self._text)
        self._fix_button.setVisible(can_repair)
        self.setHidden(not self._message)

    def _confirm_repair(self) -> None:
        assert self._repair
        steps = "".join(f"\n• {step}" for step in self._repair.describe_steps())
        text = f"After asking for your password, this will:\n{steps}"
        ask_confirmation(self, text, "Continue", self._start_repair)

    def _start_repair(self) -> None:
        assert self._repair
        self._fix_button.setEnabled(False)
        run_in_background(self, self._repair.apply, self._finish_repair)

    def _finish_repair(self, outcome: Future[None]) -> None:
        self._fix_button.setEnabled(True)
        try:
            outcome.result()
        except (InputError, OSError) as error:
            self._error_message = str(error)
        else:
            self._error_message = ""
            self.repaired.emit()
        self._update_widgets()
