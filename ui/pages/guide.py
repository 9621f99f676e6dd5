"""The first-run guide: three checks with their fixes, updated as the engine's state changes."""

import sys
from concurrent.futures import Future

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from ui import status_text
from ui.background import run_in_background
from ui.contract import CameraState, Output
from ui.engine_model import EngineModel
from ui.pages.controls import create_autostart_switch
from ui.pages.fix_panel import FixPanel
from ui.services import SetupDiagnostics
from ui.widgets import (
    MARGIN_PX,
    STRETCH,
    IconWidget,
    LayoutItem,
    Paragraph,
    ScrollPage,
    create_button,
    create_column,
    create_frame,
    create_label,
    create_row,
)

LAYOUT_DELAY_MS = 50  # lets the layout resize the page before it is scrolled
MEETING_APP_MENU_PATHS = (
    "Zoom: Settings → Video → Camera\n"
    "Teams: Settings → Devices → Camera\n"
    "Meet: Settings → Video → Camera"
)
RESTART_WORKAROUND = (
    "Quit the meeting app fully and open it again: many list cameras only as they start."
)
BROWSER_WORKAROUND = (
    "Or join the meeting in Chrome or Edge, which list cameras that some apps pass over."
)
OBS_WORKAROUNDS = {
    "win32": "If the app allows only cameras that it knows, install OBS Studio, send the picture "
    "to its camera, and choose “OBS Virtual Camera”. An app that lists no DirectShow cameras, such "
    "as Windows Camera, lists neither.",
    "darwin": "On a Mac the picture goes out through OBS's camera. Install OBS 30 or later, start "
    "its virtual camera once, approve it in System Settings, and quit OBS.",
    "linux": "If the app lists only OBS's camera, add PDPrior Cam to an OBS scene as a video "
    "capture device, and start OBS's virtual camera.",
}
FIREFOX_WORKAROUND = (
    "Firefox on Fedora may not list it. In about:config, set "
    "`media.webrtc.camera.allow-pipewire` to false, and restart Firefox."
)
MANUAL_START_INSTRUCTION = "Press Start camera before each call, here or in the tray."


class GuideStep(QWidget):
    """One check: a state icon, a title, a detail line, and `extra_items` such as buttons."""

    def __init__(self, *extra_items: LayoutItem) -> None:
        super().__init__()
        self._icon, self._title = IconWidget("waiting"), Paragraph(role="heading")
        self._detail = Paragraph()
        text = create_column(self._title, self._detail, *extra_items, spacing_px=6)
        text.setContentsMargins(0, 2, 0, 0)
        layout = create_row(create_column(self._icon, STRETCH), text, spacing_px=12)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def set_state(self, icon_name: str, title: str, detail: str = "") -> None:
        self._icon.set_icon(icon_name)
        self._title.set_text(title)
        self._detail.set_text(detail)
        self._detail.setHidden(not detail)


class SetupGuide(QWidget):
    finished = Signal()

    def __init__(self, model: EngineModel) -> None:
        super().__init__()
        self._model = model
        self._diagnostics = SetupDiagnostics()
        self._search_button = create_button("Look again", self._repeat_checks, "link")
        self._demo_button = create_button(
            "Use the demo in calls", lambda: model.update_settings(source="demo"), "link"
        )
        self._camera_fix, self._output_fix = self._create_fix_panel(), self._create_fix_panel()
        self._camera_step = GuideStep(
            self._camera_fix,
            create_row(self._search_button, self._demo_button, STRETCH, spacing_px=16),
        )
        self._output_step = GuideStep(self._output_fix)
        self._meeting_step = GuideStep(self._create_workaround_section())
        heading = create_column(
            create_label("Set up in three steps", "title"),
            Paragraph("Your picture never leaves this computer, except in your own calls."),
            margin_px=MARGIN_PX,
        )
        self._step_page = step_page = ScrollPage(
            self._camera_step,
            create_frame("separator"),
            self._output_step,
            create_frame("separator"),
            self._meeting_step,
        )
        step_page.shown.connect(self._start_diagnostics)
        done_button = create_button("Done", self.finished.emit, "primary")
        footer = create_column(
            create_autostart_switch(model), done_button, spacing_px=10, margin_px=MARGIN_PX
        )
        self.setLayout(create_column(heading, step_page, footer, spacing_px=0))
        model.subscribe(self._update_steps)

    def _create_fix_panel(self) -> FixPanel:
        panel = FixPanel(self._model.platform_services.repair)
        panel.repaired.connect(self._repeat_checks)
        return panel

    def _create_workaround_section(self) -> QWidget:
        obs_workaround = OBS_WORKAROUNDS.get(sys.platform, OBS_WORKAROUNDS["linux"])
        paragraphs = map(Paragraph, (RESTART_WORKAROUND, BROWSER_WORKAROUND, obs_workaround))
        layout = create_column(*paragraphs, spacing_px=8)
        self._workarounds = create_frame("", layout)
        if sys.platform == "win32":
            obs_button = create_button(
                "Send to OBS's camera", lambda: self._model.update_settings(output=Output.OBS)
            )
            layout.addLayout(create_row(obs_button, STRETCH))
        elif sys.platform == "linux":
            layout.addWidget(firefox_fix := self._create_fix_panel())
            firefox_fix.set_message(FIREFOX_WORKAROUND)
        self._workarounds.hide()
        toggle_button = create_button("I can't see it", self._toggle_workarounds, "link")
        return create_frame(
            "", create_column(create_row(toggle_button, STRETCH), self._workarounds, spacing_px=6)
        )

    def _toggle_workarounds(self) -> None:
        self._workarounds.setHidden(self._workarounds.isVisible())
        QTimer.singleShot(
            LAYOUT_DELAY_MS, self, lambda: self._step_page.ensureWidgetVisible(self._workarounds)
        )

    def _repeat_checks(self) -> None:
        self._model.engine.find_cameras()
        self._start_diagnostics()

    def _start_diagnostics(self) -> None:
        run_in_background(self, self._model.platform_services.diagnose, self._on_diagnosed)

    def _on_diagnosed(self, outcome: Future[SetupDiagnostics]) -> None:
        self._diagnostics = outcome.result()
        self._update_steps()

    def _update_steps(self) -> None:
        self._update_camera_step()
        self._update_output_step()
        status = self._model.status
        title = f"Now choose “{status.device or status_text.APP_NAME}” in Zoom or Teams"
        detail = MEETING_APP_MENU_PATHS
        if status_text.needs_manual_start(self._model.settings, status):
            detail += f"\n{MANUAL_START_INSTRUCTION}"
        self._meeting_step.set_state("done" if status.reading else "waiting", title, detail)

    def _update_camera_step(self) -> None:
        status, step = self._model.status, self._camera_step
        if status.source_problem:
            step.set_state("warning", "Connect a camera")
        elif not self._model.settings.camera_enabled:
            step.set_state("hint", "The camera is off", "Use the Camera on switch to check it.")
        elif status.camera != CameraState.ON:
            step.set_state("hint", "The camera is off", "Press Show the preview to check it.")
        elif not status.source:
            step.set_state("waiting", "Looking for a camera…")
        elif status_text.is_demo(self._model.settings, status):
            step.set_state("hint", "Using the demo", "Calls see it until you choose a camera.")
        elif status.polarization:
            step.set_state("done", "Camera found", f"{status.source}, a polarization camera.")
        else:
            detail = status.prior_note or status_text.WEBCAM_DESCRIPTION
            step.set_state("done", "Camera found", f"{status.source}, an ordinary webcam. {detail}")
        driver_text = self._diagnostics.camera if status.demo_standing_in else ""
        # While a webcam is in use, still report a polarization camera that lacks a driver.
        if status.source and not status.polarization:
            driver_text = self._diagnostics.driverless_camera
        self._camera_fix.set_message(f"{status.source_problem}\n{driver_text}".strip())
        self._search_button.setHidden(not status.source_problem)
        self._demo_button.setHidden(not status.source_problem)

    def _update_output_step(self) -> None:
        status = self._model.status
        fix = status.output_problem and (self._diagnostics.virtual_camera or status.output_problem)
        self._output_fix.set_message(fix)
        if status.output_problem:
            self._output_step.set_state("warning", "Add the virtual camera")
        elif status.device:
            self._output_step.set_state(
                "done", "Virtual camera ready", f"Apps see it as “{status.device}”."
            )
        elif self._model.settings.output == Output.NONE:
            self._output_step.set_state(
                "hint", "Virtual camera switched off", "The output is set to none."
            )
        else:
            self._output_step.set_state("waiting", "Opening the virtual camera…")
