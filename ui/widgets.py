"""Generic widgets and layout helpers. A widget's `role` property selects a style in theme.qss."""

import html
from collections.abc import Callable, Mapping
from typing import override

from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QFrame,
    QLabel,
    QLayout,
    QPushButton,
    QRadioButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QStyle,
    QStyledItemDelegate,
    QWidget,
)

from ui.fix_text import COMMAND_PATTERN
from ui.icons import load_icon
from ui.theme import get_palette

type LayoutItem = QWidget | QLayout | None

STRETCH = None  # a LayoutItem that expands to fill the remaining space
MARGIN_PX = 18
SLIDER_HANDLE_PX = 16  # must match the handle's width in theme.qss, including its border


def create_label(text: str = "", role: str = "") -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText)  # a camera's name is not markup
    widget.setProperty("role", role)
    return widget


def create_shrinking_label(role: str) -> QLabel:
    """Return a label that is cut off when its text is long, instead of widening the window."""
    widget = create_label(role=role)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def create_button(
    text: str, callback: Callable[[], object] | None = None, role: str = ""
) -> QPushButton:
    widget = QPushButton(text, autoDefault=True)  # Enter activates it, as well as Space
    widget.setProperty("role", role)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setCursor(Qt.CursorShape.PointingHandCursor)
    if callback:
        widget.clicked.connect(lambda: callback())
    return widget


def create_frame(role: str, layout: QLayout | None = None) -> QFrame:
    widget = QFrame()
    widget.setProperty("role", role)
    if layout is not None:
        widget.setLayout(layout)
    return widget


def create_row(*items: LayoutItem, spacing_px: int = 8, margin_px: int = 0) -> QBoxLayout:
    return _create_box_layout(QBoxLayout.Direction.LeftToRight, items, spacing_px, margin_px)


def create_column(*items: LayoutItem, spacing_px: int = 4, margin_px: int = 0) -> QBoxLayout:
    return _create_box_layout(QBoxLayout.Direction.TopToBottom, items, spacing_px, margin_px)


def _create_box_layout(
    direction: QBoxLayout.Direction, items: tuple[LayoutItem, ...], spacing_px: int, margin_px: int
) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setSpacing(spacing_px)
    box.setContentsMargins(margin_px, margin_px, margin_px, margin_px)
    for item in items:
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item)
    return box


class Paragraph(QLabel):
    """A wrapping label whose text can be selected, because it may contain a command.

    Text in backticks is rendered in a fixed-width font. Everything else is HTML-escaped.
    """

    def __init__(self, text: str = "", role: str = "caption") -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.setProperty("role", role)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumWidth(1)  # a long path must not widen the window
        self.set_text(text)

    def set_text(self, text: str) -> None:
        family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        replacement = rf"""<span style="font-family: '{family}'">\1</span>"""
        self.setText(COMMAND_PATTERN.sub(replacement, html.escape(text)).replace("\n", "<br>"))
        self.setAccessibleName(text)


class IconWidget(QWidget):
    """An icon that, unlike a QLabel's pixmap, is re-rendered when the pixel ratio changes."""

    def __init__(self, name: str, size_px: int = 20) -> None:
        super().__init__()
        self.name = name
        self.setFixedSize(size_px, size_px)

    def set_icon(self, name: str) -> None:
        if name != self.name:
            self.name = name
            self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            load_icon(self.name).paint(painter, self.rect())


class ToggleSwitch(QCheckBox):
    """An on/off switch that behaves as a check box for the keyboard and screen readers."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFixedSize(QSize(44, 26))

    @override
    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        palette, is_checked = get_palette(), self.isChecked()
        track = QRectF(self.rect()).adjusted(3, 3, -3, -3)
        radius = track.height() / 2
        knob = QPointF(
            track.right() - radius if is_checked else track.left() + radius, track.center().y()
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.hasFocus():
                painter.setPen(QPen(QColor(palette.text), 1.5))
                painter.drawRoundedRect(track.adjusted(-2, -2, 2, 2), radius + 2, radius + 2)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(palette.accent if is_checked else palette.track))
            painter.drawRoundedRect(track, radius, radius)
            painter.setBrush(QColor("white"))
            painter.drawEllipse(knob, radius - 2.5, radius - 2.5)


class Slider(QSlider):
    """A horizontal slider that passes wheel events to the enclosing ScrollPage."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName(name)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Move the handle to the pointer, so that the same press starts a drag."""
        position_px, span_px = (
            round(event.position().x()) - SLIDER_HANDLE_PX // 2,
            self.width() - SLIDER_HANDLE_PX,
        )
        if event.button() == Qt.MouseButton.LeftButton:
            low, high = self.minimum(), self.maximum()
            self.setValue(QStyle.sliderValueFromPosition(low, high, position_px, span_px))
        super().mousePressEvent(event)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class DropDown(QComboBox):
    """A combo box that passes wheel events to the enclosing ScrollPage."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setItemDelegate(QStyledItemDelegate(self))  # the default one ignores style sheets
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class ChoiceButton(QRadioButton):
    """A radio button that displays the layout `content` instead of an indicator and text."""

    def __init__(self, name: str, content: QLayout, role: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setProperty("role", role)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setLayout(content)
        self._content = content

    @override
    def sizeHint(self) -> QSize:
        return self._content.totalSizeHint()

    @override
    def minimumSizeHint(self) -> QSize:
        return self._content.totalMinimumSize()

    @override
    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)


class ChoiceGroup(QFrame):
    """Exclusive buttons, navigable by arrow keys. `selected` emits the clicked button's value."""

    selected = Signal(object)

    def __init__(self, name: str, buttons: Mapping[object, ChoiceButton], layout: QLayout) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setLayout(layout)
        self._buttons = buttons
        self._group = QButtonGroup(self)
        for index, button in enumerate(buttons.values()):
            layout.addWidget(button)
            self._group.addButton(button, index)
        self._group.idClicked.connect(self._on_button_clicked)

    def set_value(self, value: object) -> None:
        if value in self._buttons:
            self._buttons[value].setChecked(True)

    def set_available(self, value: object, is_available: bool) -> None:
        """Show or hide the button of `value`. Hiding the selected one selects the first."""
        button = self._buttons[value]
        if button.isChecked() and not is_available:
            self._group.button(0).click()
        button.setVisible(is_available)

    def _on_button_clicked(self, index: int) -> None:
        self.selected.emit(list(self._buttons)[index])


def create_segmented_control(name: str, titles: Mapping[object, str]) -> ChoiceGroup:
    """Return a horizontal ChoiceGroup of `titles`, keyed by value, with the first selected."""
    buttons = {value: _create_segment(title) for value, title in titles.items()}
    choices = ChoiceGroup(name, buttons, create_row(spacing_px=0, margin_px=2))
    choices.setProperty("role", "segments")
    choices.set_value(next(iter(titles)))
    return choices


def _create_segment(title: str) -> ChoiceButton:
    text = create_label(title)
    text.setAlignment(Qt.AlignmentFlag.AlignCenter)
    content = create_row(text)
    content.setContentsMargins(14, 6, 14, 6)
    return ChoiceButton(title, content, "segment")


class ScrollPage(QScrollArea):
    """A column of controls that scrolls vertically on a small screen."""

    shown = Signal()

    def __init__(self, *items: LayoutItem) -> None:
        super().__init__(widgetResizable=True)
        layout = create_column(*items, STRETCH, spacing_px=14)
        layout.setContentsMargins(MARGIN_PX, 0, MARGIN_PX, 0)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(create_frame("", layout))

    @override
    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.shown.emit()
