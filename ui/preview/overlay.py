"""Overlays for the preview. They are white on black in both themes."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from ui.theme import DARK, get_palette

CORNER_RADIUS_PX = 12
INSET_PX = 12
BACKGROUND_COLOUR = QColor("#07090b")
OVERLAY_BACKGROUND_COLOUR = QColor(0, 0, 0, 150)
WHITE = QColor("white")


def draw_caption(painter: QPainter, area: QRectF, text: str, align_right: bool = False) -> None:
    """Draw `text` in the upper left corner of `area`, or the upper right if `align_right`."""
    area, metrics = area & QRectF(painter.window()), painter.fontMetrics()
    box = QRectF(0, area.top() + INSET_PX, metrics.horizontalAdvance(text) + 20, 0)
    box.setHeight(metrics.height() + 8)
    box.moveLeft(area.right() - INSET_PX - box.width() if align_right else area.left() + INSET_PX)
    _draw_capsule(painter, box, OVERLAY_BACKGROUND_COLOUR)
    painter.setPen(WHITE)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def draw_split_divider(painter: QPainter, area: QRectF, x: float, has_focus: bool) -> None:
    """Draw the before/after divider at `x`. Its handle is low so that it clears the eyes."""
    handle_centre = QPointF(x, area.top() + 0.78 * area.height())
    painter.fillRect(QRectF(round(x) - 1, area.top(), 2, area.height()), QColor(255, 255, 255, 220))
    painter.setPen(QPen(QColor(DARK.accent), 3) if has_focus else QPen(QColor(0, 0, 0, 50)))
    painter.setBrush(WHITE)
    painter.drawEllipse(handle_centre, 15, 15)
    painter.setPen(QPen(QColor(DARK.surface), 1.6, c=Qt.PenCapStyle.RoundCap))
    for direction in (-1, 1):
        arrow = [(4 * direction, -4), (8 * direction, 0), (4 * direction, 4)]
        painter.drawPolyline([handle_centre + QPointF(*point) for point in arrow])


def draw_level_meter(painter: QPainter, area: QRectF, level: float) -> None:
    """Draw a bar in the upper right corner of `area`, filled to `level` in 0..1."""
    width = area.width() / 3
    box = QRectF(area.right() - INSET_PX - width, area.top() + INSET_PX, width, 24)
    bar = box.adjusted(12, 9, -12, -9)
    _draw_capsule(painter, box, OVERLAY_BACKGROUND_COLOUR)
    _draw_capsule(painter, bar, QColor(255, 255, 255, 70))
    bar.setWidth(bar.width() * level)
    _draw_capsule(painter, bar, QColor(DARK.accent))


def draw_rounded_corners(painter: QPainter, area: QRectF) -> None:
    """Paint over the corners of `area`, which is much faster than clipping the image."""
    corners = QPainterPath()
    corners.addRect(area.adjusted(-1, -1, 1, 1))
    corners.addRoundedRect(area, CORNER_RADIUS_PX, CORNER_RADIUS_PX)
    painter.fillPath(corners, QColor(get_palette().window))


def _draw_capsule(painter: QPainter, box: QRectF, colour: QColor) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(box, box.height() / 2, box.height() / 2)
