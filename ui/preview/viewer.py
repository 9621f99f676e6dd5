"""The widget that paints a `Preview` in each view mode, for the camera and for files."""

from typing import override

import cv2
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractSlider, QSizePolicy

from capture.frame import Image
from ui.contract import Preview
from ui.preview import overlay
from ui.preview.views import ViewMode, render_eyes, render_focus_peaking, render_removed_glare
from ui.widgets import STRETCH, create_column, create_label

SPLIT_STEPS = 1000
CROP_TO_FILL_FRACTION = 0.975  # above this coverage, crop the image instead of letterboxing
PEAK_DECAY_PER_FRAME = 0.999  # the focus meter's peak decays to 17% in a minute at 30 fps
EYES_GAP_PX = 2  # between the two rows of the Eyes view


class Viewer(QAbstractSlider):
    """Shows `frame`. It is a slider whose value is the before/after split position.

    Deriving from QAbstractSlider gives the split keyboard control and screen reader support.
    """

    frame_available = Signal(bool)

    def __init__(self) -> None:
        super().__init__(orientation=Qt.Orientation.Horizontal)
        self.frame: Preview | None = None
        self._view_mode = ViewMode.COMPARE
        self._bgra: Image | None = None
        self._peak_sharpness = 0.0
        self._is_mirrored = self._is_showing_original = False
        self.placeholder = create_label(role="placeholder")  # visible while there is no frame
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.overlay_layout = create_column(
            STRETCH, self.placeholder, STRETCH, spacing_px=12, margin_px=overlay.INSET_PX
        )
        self.setLayout(self.overlay_layout)
        self.setAccessibleName("Preview")
        self.setAccessibleDescription("The arrow keys move the line between before and after")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(400, 180)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setRange(0, SPLIT_STEPS)
        self.setSingleStep(SPLIT_STEPS // 50)
        self.setPageStep(SPLIT_STEPS // 10)
        self.setValue(SPLIT_STEPS // 2)
        self.set_view_mode(ViewMode.COMPARE)

    def set_frame(self, frame: Preview | None) -> None:
        if frame is not self.frame:
            self.frame = frame
            self.placeholder.setHidden(frame is not None)
            if frame is None:
                self._bgra = None  # it holds the pixels of the last frame
            self.frame_available.emit(frame is not None)
            self.update()

    def set_view_mode(self, view_mode: ViewMode) -> None:
        self._view_mode, self._peak_sharpness = view_mode, 0.0
        is_split = view_mode == ViewMode.COMPARE
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if is_split else Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.SplitHCursor if is_split else Qt.CursorShape.ArrowCursor)
        self.update()

    def set_mirrored(self, is_mirrored: bool) -> None:
        if is_mirrored != self._is_mirrored:
            self._is_mirrored = is_mirrored
            self.update()

    def set_showing_original(self, is_showing_original: bool) -> None:
        """Paint `Preview.before` in place of the result."""
        self._is_showing_original = is_showing_original
        self.update()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.frame and self._view_mode == ViewMode.COMPARE:
            area = self._get_image_rect(self.frame)
            self.setValue(round((event.position().x() - area.left()) / area.width() * SPLIT_STEPS))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), overlay.BACKGROUND_COLOUR)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.frame:
                self._paint_frame(painter, self._get_image_rect(self.frame), self.frame)
            overlay.draw_rounded_corners(painter, QRectF(self.rect()))

    def _get_image_rect(self, frame: Preview) -> QRectF:
        """Return the largest centred rectangle that has the image's aspect ratio."""
        rows, columns = frame.after.shape[:2]
        size = QSize(columns, rows).scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        if size.width() * size.height() > CROP_TO_FILL_FRACTION * self.width() * self.height():
            size.scale(self.size(), Qt.AspectRatioMode.KeepAspectRatioByExpanding)
        size = size.expandedTo(QSize(1, 1))
        left, top = (self.width() - size.width()) // 2, (self.height() - size.height()) // 2
        return QRectF(left, top, size.width(), size.height())

    def _paint_frame(self, painter: QPainter, area: QRectF, frame: Preview) -> None:
        match self._view_mode:
            case ViewMode.EYES if frame.head_to_image is not None:
                self._paint_eyes(painter, frame, frame.head_to_image)
            case _ if self._is_showing_original:
                self._paint_image(painter, area, frame.before, "Original")
            case ViewMode.EYES:
                self._paint_image(painter, area, frame.after, "No face in view")
            case ViewMode.COMPARE:
                self._paint_split(painter, area, frame)
            case ViewMode.RESULT:
                self._paint_image(painter, area, frame.after)
            case ViewMode.REMOVED:
                removed = render_removed_glare(frame.before, frame.after)
                self._paint_image(painter, area, removed, "Glare that is being removed")
            case ViewMode.FOCUS:
                peaking_image, sharpness = render_focus_peaking(frame.before, frame.head_to_image)
                self._peak_sharpness = max(
                    sharpness, self._peak_sharpness * PEAK_DECAY_PER_FRAME, 1e-6
                )
                self._paint_image(painter, area, peaking_image, "Turn the lens to fill the bar")
                overlay.draw_level_meter(painter, area, sharpness / self._peak_sharpness)

    def _paint_eyes(self, painter: QPainter, frame: Preview, head_to_image: Image) -> None:
        lower = (frame.before, "Original") if self._is_showing_original else (frame.after, "After")
        row_size = QSizeF(self.width(), (self.height() - EYES_GAP_PX) // 2)
        for index, (image, caption) in enumerate([(frame.before, "Before"), lower]):
            eyes = render_eyes(image, head_to_image, row_size.width() / row_size.height())
            size = QSizeF(*eyes.shape[1::-1]).scaled(row_size, Qt.AspectRatioMode.KeepAspectRatio)
            top = self.height() / 2 + (
                EYES_GAP_PX / 2 if index else -size.height() - EYES_GAP_PX / 2
            )
            area = QRectF(QPointF((self.width() - size.width()) / 2, top), size)
            self._paint_image(painter, area, eyes, caption)

    def _paint_split(self, painter: QPainter, area: QRectF, frame: Preview) -> None:
        split_fraction = self.value() / SPLIT_STEPS
        x = round(area.left() + split_fraction * area.width())
        painter.setClipRect(0, 0, x, self.height())
        self._paint_image(painter, area, frame.before)
        painter.setClipRect(x, 0, self.width() - x, self.height())
        self._paint_image(painter, area, frame.after)
        painter.setClipping(False)
        overlay.draw_split_divider(painter, area, x, self.hasFocus())
        if split_fraction > 0.15:
            overlay.draw_caption(painter, area, "Before")
        if split_fraction < 0.85:
            overlay.draw_caption(painter, area, "After", align_right=True)

    def _paint_image(
        self, painter: QPainter, area: QRectF, image: Image, caption: str = ""
    ) -> None:
        """Draw `image`, (rows, columns, 3) uint8 sRGB, scaled to `area`.

        Qt scales BGRA fastest, and reusing one BGRA buffer avoids page faults on each frame.
        """
        self._bgra = cv2.cvtColor(image, cv2.COLOR_RGB2BGRA, dst=self._bgra)
        rows, columns = image.shape[:2]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        if self._is_mirrored:
            painter.translate(area.left() + area.right(), 0)
            painter.scale(-1, 1)
        painter.drawImage(area, QImage(self._bgra.data, columns, rows, QImage.Format.Format_RGB32))
        painter.restore()
        if caption:
            overlay.draw_caption(painter, area, caption)
