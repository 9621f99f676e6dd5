import gc
import threading
import time
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QListView,
    QMessageBox,
    QScrollBar,
    QSystemTrayIcon,
    QWidget,
)

from app.file_job import FileConverter
from app.live.engine import LiveEngine
from pipeline.options import Preset
from tests.support.fake_virtual_camera import FakeVirtualCamera
from tests.support.waiting import wait_until
from ui.contract import Settings
from ui.controller import DesktopController
from ui.engine_model import EngineModel
from ui.services import PlatformServices, SetupDiagnostics
from ui.tray import TrayIcon
from ui.window import Window

DEFAULT_SETTINGS = Settings(source="demo", size="640x360", step_down=False, welcomed=True)


class StubbedEngine(LiveEngine):
    """The real engine, with discovery and profiling stubbed and overridable status fields."""

    def __init__(self, device):
        super().__init__(asdict(DEFAULT_SETTINGS), open_device=device)
        self.device = device
        self.status_overrides = {}
        self.discovery_requested = threading.Event()
        self.profiling_requested = False

    @property
    def status(self):
        return replace(super().status, **self.status_overrides)

    def find_cameras(self):
        self.discovery_requested.set()

    def measure_presets(self):
        self.profiling_requested = True


@pytest.fixture(scope="package")
def running_engine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDPRIOR_CAM_HOME", str(tmp_path_factory.mktemp("home")))
        with StubbedEngine(FakeVirtualCamera(tmp_path_factory.mktemp("device"))) as engine:
            yield engine


@pytest.fixture
def engine(running_engine):
    running_engine.status_overrides = {}
    running_engine.device.set_reading(False)
    running_engine.device.set_detects_readers(True)
    running_engine.set_camera_started(False)
    running_engine.set_demo_sensor(None)
    running_engine.profiling_requested = False
    running_engine.discovery_requested.clear()
    running_engine.update_settings(**asdict(DEFAULT_SETTINGS))
    wait_until(
        lambda: (
            running_engine.status.reading is False
            and running_engine.status.size == DEFAULT_SETTINGS.size
        )
    )
    return running_engine


@pytest.fixture
def platform_services(tmp_path):
    diagnostics = SetupDiagnostics(
        camera="Install Lucid's Arena SDK.", driverless_camera="A FLIR has no driver."
    )
    return PlatformServices(
        tuple(Preset),
        SimpleNamespace(enabled=False),
        tmp_path,
        lambda: diagnostics,
        FileConverter(),
    )


@pytest.fixture
def model(qapp, engine, platform_services):
    # Destroy earlier tests' windows now: each stops the shared engine's preview when destroyed.
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    qapp.processEvents()
    model = EngineModel(engine, platform_services)
    yield model
    model.deleteLater()


@pytest.fixture
def override_status(model):
    """Return a function that overrides `Status` fields that are slow or hard to trigger."""

    def override_status(**status):
        model.engine.status_overrides |= status
        model.poll_engine()

    return override_status


class WindowDriver:
    """Operates the window by mouse and keyboard, finding controls by accessible name."""

    def __init__(self, qtbot, window, engine):
        self.qtbot, self.window, self.engine = qtbot, window, engine

    def find_controls(self, name):
        return [
            widget
            for widget in self.window.findChildren(QWidget)
            if widget.isVisible() and name == self.get_control_name(widget)
        ]

    @staticmethod
    def get_control_name(widget):
        return widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text())

    def find_control(self, name):
        """Return the control called `name`, preferring a drop-down list to a tab of that name."""
        return max(
            self.find_controls(name), key=lambda widget: not isinstance(widget, QAbstractButton)
        )

    def click_buttons(self, *names):
        for name in names:
            (button,) = (
                widget for widget in self.find_controls(name) if isinstance(widget, QAbstractButton)
            )
            self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    def press_key(self, name, key):
        self.qtbot.keyClick(self.find_control(name), key)

    def select_item(self, name, title):
        menu = self.find_control(name)
        while (index := menu.findText(title)) != menu.currentIndex():
            assert index >= 0
            is_below = index > menu.currentIndex()
            self.qtbot.keyClick(menu, Qt.Key.Key_Down if is_below else Qt.Key.Key_Up)

    def find_dialog(self, dialog_type):
        dialogs = self.window.findChildren(dialog_type)
        return next((dialog for dialog in dialogs if dialog.isVisible()), None)

    def enter_path(self, path, answer=None):
        """Accept `path` in the file dialog. `answer` is the button for its overwrite prompt."""
        dialog = self.find_dialog(QFileDialog)
        dialog.findChild(QListView, "listView").clearSelection()  # it overrides the typed name
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        if answer:  # the prompt runs its own event loop
            QTimer.singleShot(0, lambda: self.find_dialog(QMessageBox).button(answer).click())
        dialog.accept()

    def check_keyboard_access(self):
        """Assert that every usable control is in the tab order and has an accessible name."""
        self.wait_until(self.window.isActiveWindow)
        focused_widgets = set()
        for _ in range(40):
            self.qtbot.keyClick(QApplication.focusWidget() or self.window, Qt.Key.Key_Tab)
            focused_widgets.add(QApplication.focusWidget())
        for control in self.window.findChildren(QWidget):
            is_interactive = isinstance(control, QAbstractButton | QAbstractSlider | QComboBox)
            if (
                is_interactive
                and control.isVisible()
                and control.isEnabled()
                and not isinstance(control, QScrollBar)
            ):
                group = isinstance(control, QAbstractButton) and control.group()
                assert self.get_control_name(control)
                assert focused_widgets & set(group.buttons() if group else [control]), (
                    self.get_control_name(control)
                )

    def get_visible_text(self):
        labels = [widget for widget in self.window.findChildren(QLabel) if widget.isVisible()]
        return "\n".join(widget.accessibleName() or widget.text() for widget in labels)

    def wait_until(self, condition):
        """Poll `condition` while processing Qt events, and return its first true value."""
        return wait_until(condition, sleep=lambda seconds: self.qtbot.wait(round(1000 * seconds)))

    def wait_for_preview(self, condition=lambda preview: True):
        """Return the first preview that is produced after this call and satisfies `condition`."""
        current_preview = self.wait_until(lambda: self.engine.preview)
        first_index = current_preview.frame_index + 2

        def get_matching_preview():
            preview = self.engine.preview
            return preview and preview.frame_index >= first_index and condition(preview) and preview

        return self.wait_until(get_matching_preview)

    def attach_reader(self):
        self.engine.device.set_reading()
        self.wait_until(lambda: self.engine.status.reading)

    def wait_for_sent_frame(self, condition=lambda sent: True, kind="video"):
        """Return the first output frame that is sent after this call and satisfies `condition`."""
        since_s = time.monotonic()

        def get_matching_frames():
            frames = self.engine.device.get_sent_frames(since_s)
            return [sent for sent in frames if sent.kind == kind and condition(sent)]

        return self.wait_until(get_matching_frames)[0]


@pytest.fixture
def open_window(qtbot, model):
    def open_window(window=None):
        if window is None:
            window = Window(model)
            window.show_and_activate()
        qtbot.addWidget(window)
        return WindowDriver(qtbot, window, model.engine)

    return open_window


@pytest.fixture
def driver(open_window):
    return open_window()


@pytest.fixture
def system_tray(monkeypatch):
    """Qt's offscreen platform has no tray. The system tests use a real one."""
    system_tray = SimpleNamespace(is_available=False, messages=[])
    monkeypatch.setattr(QSystemTrayIcon, "isSystemTrayAvailable", lambda: system_tray.is_available)
    monkeypatch.setattr(
        TrayIcon, "showMessage", lambda _, title, text, icon: system_tray.messages.append(text)
    )
    monkeypatch.setattr("ui.controller.TRAY_POLL_INTERVAL_MS", 10)
    monkeypatch.setattr("ui.controller.TRAY_TIMEOUT_MS", 10)
    return system_tray


@pytest.fixture
def start_controller(model, system_tray, open_window):
    controllers = []

    def start_controller(background):
        controllers.append(DesktopController(model, background))
        return controllers[-1], open_window(controllers[-1].window)

    yield start_controller
    for controller in controllers:
        controller.hide_ui()
        controller.deleteLater()
