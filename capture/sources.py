"""Open the requested `Source`: the demo, a file or a camera.

Each implementation is imported on demand, so that the capture process starts quickly.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capture.frame import ANGLES_DEG, CameraInfo, Encoding, InputError, Layout, Sensor, Source

# A suffix such as .mp4 or .MOV, but not a camera name's "2.0" or "Co.Ltd"; or a path separator.
PATH_ENDING_PATTERN = re.compile(r"(\.[a-z]\w{1,4}|\.[A-Z][A-Z\d]{2,4}|[/\\])$")


@dataclass(frozen=True)
class SourceSpec:
    """The source to open. A field that is None takes the camera's or the file's own value."""

    source: str = "auto"  # auto, demo, a camera's name or id, or a file or directory to loop
    sensor: Sensor | None = None
    encoding: Encoding | None = None
    layout: Layout | None = None
    mains_hz: int = 0  # anti-flicker: 50, 60, or 0 for automatic
    output_name: str = ""  # the output virtual camera, which is excluded from the sources


def open_source(spec: SourceSpec) -> Source:
    """Open a source, or raise `SourceError`. `auto` is a polarization camera, else a webcam."""
    if spec.source == "demo":
        from capture.simulator.demo import DemoSource

        return DemoSource(spec.sensor or Sensor.COLOUR)
    if is_file_source(spec.source):
        from capture.files.source import FileSource

        return FileSource(Path(spec.source), spec.sensor, spec.encoding, spec.layout)
    from capture.cameras.selection import open_camera

    return open_camera(spec.source, spec.sensor, spec.layout, spec.mains_hz, spec.output_name)


def has_manual_lens(source: Source) -> bool:
    """Return whether `source` is a machine vision camera, whose lens is focused by hand."""
    from capture.cameras.genicam.camera import GenICamCamera

    return isinstance(source, GenICamCamera)


def is_file_source(source: str) -> bool:
    """Return whether `source` is an existing path, or has the syntax of a path."""
    if source in ("auto", "demo", "") or source.startswith("/dev/video"):
        return False
    has_path_syntax = Path(source).is_absolute() or PATH_ENDING_PATTERN.search(source)
    return bool(has_path_syntax) or os.access(source, os.F_OK)


def check_source_exists(source: str) -> None:
    """Raise `InputError` if `source` is a missing file. A missing camera is waited for."""
    if is_file_source(source) and not os.access(source, os.F_OK):
        raise InputError(f"There is no file or directory {source}: check the name.")


def list_cameras(output_name: str = "") -> list[CameraInfo]:
    """Return all usable cameras, polarization cameras first. Takes about a second."""
    from capture.cameras.selection import find_cameras

    return find_cameras(output_name)


def parse_layout(text: str) -> Layout:
    """Parse a mosaic layout such as "90,45,135,0 RGGB". Angles or colours may be omitted."""
    words = re.findall(r"[^\s,]+", text.upper())
    fields: dict[str, Any] = {}
    if words and words[-1] in ("RGGB", "BGGR", "GRBG", "GBRG"):
        fields["colours"] = words.pop()
    if sorted(words) == sorted(map(str, ANGLES_DEG)):
        fields["angles_deg"] = tuple(map(int, words))
    elif words or not fields:
        raise InputError(
            f"{text!r} is not a layout: give the four angles of a cell row by row, then the "
            'colours (RGGB, BGGR, GRBG or GBRG), such as "90,45,135,0 RGGB".'
        )
    return Layout(**fields)
