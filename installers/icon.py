"""Renders the app's SVG icon in the Windows and macOS formats."""

import io
from importlib import import_module
from pathlib import Path

from PIL import Image

from installers.project import ROOT

SVG_PATH = ROOT / "ui/icons/app.svg"


def write_icon(path: Path) -> Path:
    """Write `path`, an .ico or .icns file, at every size of that format, and return it."""
    resvg = import_module("resvg_py")  # installed only in the build environment
    png = resvg.svg_to_bytes(svg_path=str(SVG_PATH), width=1024, height=1024)
    Image.open(io.BytesIO(png)).save(path)
    return path
