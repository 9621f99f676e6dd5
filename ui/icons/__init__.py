"""The SVG icons. Each has its own background shape, for contrast on light and dark themes."""

from functools import cache
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon, QPainter

ICON_DIRECTORY = Path(__file__).parent
TRAY_SIZES_PX = (16, 20, 22, 24, 32, 44, 48, 64, 128)


@cache
def load_icon(name: str) -> QIcon:
    """Return the icon in the file `name`.svg, which Qt renders for each size and pixel ratio."""
    return QIcon(str(ICON_DIRECTORY / f"{name}.svg"))


@cache
def load_tray_icon(name: str, is_camera_on: bool) -> QIcon:
    """Return the icon `name`, with a red dot if `is_camera_on`."""
    if not is_camera_on:
        return load_icon(name)
    icon = QIcon()
    for size_px in TRAY_SIZES_PX:
        pixmap = load_icon(name).pixmap(QSize(size_px, size_px), 1.0)
        with QPainter(pixmap) as painter:
            load_icon("camera-on").paint(painter, pixmap.rect())
        icon.addPixmap(pixmap)
    return icon
