"""The colour palettes and the style sheet, which follow the system's light or dark theme."""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from ui import icons


@dataclass(frozen=True)
class Palette:
    window: str
    surface: str
    field_background: str  # the background of input fields and segmented controls
    selected_segment: str
    border: str
    track: str  # of a slider or a switch
    text: str
    muted: str
    accent: str
    on_accent: str
    selection: str  # the background of the selected option or list item
    warning_background: str


LIGHT = Palette(
    window="#f1f3f6",
    surface="#ffffff",
    field_background="#e6e9ee",
    selected_segment="#ffffff",
    border="#dde1e7",
    track="#bcc4ce",
    text="#171c23",
    muted="#5a6472",
    accent="#087a6f",
    on_accent="#ffffff",
    selection="#e7f5f3",
    warning_background="#fdf1da",
)
DARK = Palette(
    window="#121519",
    surface="#1c2026",
    field_background="#272c34",
    selected_segment="#414955",
    border="#2f353e",
    track="#48505c",
    text="#eceff3",
    muted="#9ca6b3",
    accent="#2cc7b4",
    on_accent="#04221f",
    selection="#1a3132",
    warning_background="#2b261b",
)


def get_palette() -> Palette:
    scheme = QGuiApplication.styleHints().colorScheme()
    if scheme == Qt.ColorScheme.Unknown:  # some Linux desktops provide only a QPalette
        return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT
    return DARK if scheme == Qt.ColorScheme.Dark else LIGHT


def build_style_sheet() -> str:
    """Render theme.qss with the current palette and font sizes relative to the system font."""
    size_pt = QGuiApplication.font().pointSizeF()
    return Template(Path(__file__).with_suffix(".qss").read_text(encoding="utf-8")).substitute(
        asdict(get_palette()),
        icons=icons.ICON_DIRECTORY.as_posix(),
        small=f"{size_pt * 0.92:.1f}pt",
        large=f"{size_pt * 1.25:.1f}pt",
    )
