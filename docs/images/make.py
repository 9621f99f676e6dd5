"""Renders the images in this directory from the demo, with the real pipeline and widgets.

    python docs/images/make.py [NAME ...]

NAME is a key of `IMAGE_WRITERS`; the default is all. The preset times in `window.png` are measured,
and are higher on a busy computer. The text is set in Inter (Debian's fonts-inter), if installed.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEventLoop, QRect, Qt, QTimer
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPalette

from app.live.engine import LiveEngine
from app.live.processing.preset_controller import LIVE_PRESETS
from app.platform_services import create_platform_services
from capture.frame import FPS, Sensor
from capture.simulator.demo import DemoSource
from pipeline.options import ImageAdjustments, Options
from pipeline.pipeline import Pipeline
from ui import theme
from ui.base_window import BaseWindow
from ui.contract import Preview, State, Status
from ui.controller import create_application
from ui.engine_model import EngineModel
from ui.icons import load_tray_icon
from ui.preview.viewer import Viewer
from ui.preview.views import ViewMode
from ui.widgets import MARGIN_PX, create_column, create_label, create_row
from ui.window import Window

OUTPUT_DIRECTORY = Path(__file__).parent
FRAME_INDEX = 60  # the eyes are open, and there is glare on both lenses


def render_demo_frame(options: Options, sensor: Sensor = Sensor.COLOUR) -> Preview:
    """Return frame `FRAME_INDEX`. The timestamps are fixed, so that load does not change it."""
    demo, pipeline = DemoSource(sensor), Pipeline()
    for index in range(FRAME_INDEX + 1):
        frame = replace(demo.read(), time_s=index / FPS)
        result = pipeline.process(frame, replace(options, before=True))
    return Preview(FRAME_INDEX, result.before, result.image, result.head_to_image)


def save_eyes_views(path: Path) -> None:
    """Save the Eyes view of the demo as each type of camera sees it."""
    window, row = BaseWindow(""), create_row(spacing_px=MARGIN_PX, margin_px=MARGIN_PX)
    for sensor, title in ((Sensor.ORDINARY, "Webcam"), (Sensor.COLOUR, "Polarization camera")):
        viewer = Viewer()
        viewer.setFixedSize(500, 356)
        viewer.set_view_mode(ViewMode.EYES)
        heading = create_label(f"{title} (simulated)", "title")
        row.addLayout(create_column(heading, viewer, spacing_px=10))
        viewer.set_frame(render_demo_frame(Options(), sensor))
    window.setLayout(row)
    window.grab().save(str(path))


def save_window_screenshot(path: Path) -> None:
    class FrozenPreviewEngine(LiveEngine):
        """Always previews the same frame, and omits the frame rate, which depends on the load."""

        preview = render_demo_frame(Options(adjustments=ImageAdjustments(zoom=1.15, pan_y=-0.6)))

        @property
        def status(self) -> Status:
            return replace(super().status, fps=0.0)

    settings = {"source": "demo", "output": "none", "welcomed": True, "step_down": False}
    with FrozenPreviewEngine(settings) as engine:
        window = Window(EngineModel(engine, create_platform_services(engine)))
        window.resize(1216, 596)  # the offscreen platform's own screen is smaller
        window.show()
        while len(engine.status.cost_ms) < len(LIVE_PRESETS):
            run_event_loop(1)
        run_event_loop(1)
        window.grab().save(str(path))


def save_tray_icons(path: Path) -> None:
    """Save the four state icons on a light and a dark background."""
    strip = QImage(2 * 224, 64, QImage.Format.Format_RGB32)
    with QPainter(strip) as painter:
        for left, colours in ((0, theme.LIGHT), (224, theme.DARK)):
            painter.fillRect(left, 0, 224, 64, QColor(colours.field_background))
            for index, state in enumerate(State):
                icon = load_tray_icon(state, is_camera_on=state in (State.LIVE, State.OFF))
                icon.paint(painter, QRect(left + 24 + 48 * index, 16, 32, 32))
    strip.save(str(path))


def run_event_loop(seconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(1000 * seconds, loop.quit)
    loop.exec()


IMAGE_WRITERS = {
    "eyes.png": save_eyes_views,
    "tray.png": save_tray_icons,
    "window.png": save_window_screenshot,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            PDPRIOR_CAM_HOME=home, QT_QPA_PLATFORM="offscreen", QT_SCALE_FACTOR="1.25"
        )
        application = create_application()
        application.setFont(QFont("Inter", 10))
        application.setPalette(QPalette(QColor(Qt.GlobalColor.black)))
        for name in sys.argv[1:] or IMAGE_WRITERS:
            IMAGE_WRITERS[name](OUTPUT_DIRECTORY / name)
