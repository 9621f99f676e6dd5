"""Reads the inputs of `pdprior-cam process` as arrays."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.files.clip import TONE_MAPPING_NOTE, ClipFrame, InputOverrides
from capture.files.reader import open_clip
from capture.frame import ANGLES_DEG, Encoding, Frame, Image, InputError, Sensor
from capture.sources import parse_layout
from pdprior.arguments import parse_choice
from pipeline.develop.demosaic import convert_to_rgb, get_angle_offsets, read_angles
from pipeline.develop.framing import get_full_roi
from pipeline.imaging import curves
from pipeline.imaging.image import DemosaicedImage


@dataclass(frozen=True, eq=False)
class InputFrame:
    """One photo or frame. The caller owns `pixels`.

    With `has_angles`, `pixels` is (4, rows, columns[, 3]) float32 linear in [0, 1], for
    `separate_layers`. Otherwise it is (rows, columns, 3) uint8 or uint16 RGB, for `remove_glare`.
    """

    pixels: NDArray[Any]
    has_angles: bool
    encoding: Encoding  # of `pixels`
    time_s: float  # since the start of the input
    is_scene_cut: bool  # unrelated to the previous frame: call `GlareRemover.reset`
    name: str  # the file's stem, in a directory of photos


def read_frames(
    path: str | PathLike[str],
    *,
    sensor: str | None = None,
    encoding: str | None = None,
    layout: str | None = None,
    bits: int | None = None,
    raw_size_wh: tuple[int, int] | None = None,
    quadrants_deg: tuple[int, int, int, int] | None = None,
    sequence: bool | None = None,
    fps: float = InputOverrides.fps,
) -> Iterator[InputFrame]:
    """Open any input of `pdprior-cam process`, and decode its frames on demand.

    The keywords are that command's options, and None detects the value. A mosaic is demosaicked
    to half its width and height. Bad input raises `InputError`, here or at the affected frame.
    """
    if bits is not None and bits not in range(8, 17, 2):
        raise InputError(f"bits is {bits}: pass 8, 10, 12, 14 or 16.")
    if raw_size_wh is not None and (len(raw_size_wh) != 2 or min(raw_size_wh) < 1):
        raise InputError(f"raw_size_wh is {raw_size_wh}: pass a positive (width, height).")
    if quadrants_deg is not None and sorted(quadrants_deg) != list(ANGLES_DEG):
        raise InputError(f"quadrants_deg is {quadrants_deg}: pass a permutation of {ANGLES_DEG}.")
    if not 0 < fps < math.inf:
        raise InputError(f"fps is {fps}: pass a positive, finite number.")
    overrides = InputOverrides(
        sensor=None if sensor is None else parse_choice(Sensor, sensor),
        encoding=None if encoding is None else parse_choice(Encoding, encoding),
        layout=None if layout is None else parse_layout(layout),
        bits=bits,
        raw_size_wh=raw_size_wh,
        quadrants_deg=quadrants_deg,
        sequence=sequence,
        fps=fps,
    )
    clip = open_clip(Path(path), overrides)
    for note in (*clip.notes, *[TONE_MAPPING_NOTE] * clip.is_hdr_video):
        warnings.warn(note, stacklevel=2)
    return map(_convert_frame, clip.read_frames())


def _convert_frame(clip_frame: ClipFrame) -> InputFrame:
    frame = clip_frame.frame
    has_angles = frame.sensor is not Sensor.ORDINARY
    return InputFrame(
        _demosaic_angles(frame) if has_angles else np.array(frame.pixels),
        has_angles,
        Encoding.LINEAR if has_angles else frame.encoding,
        frame.time_s,
        clip_frame.is_scene_cut,
        clip_frame.photo.stem if clip_frame.photo else "",
    )


def _demosaic_angles(frame: Frame) -> Image:
    """Return (4, rows, columns[, 3]) float32 linear angles, registered to the cell centres."""
    roi = get_full_roi(frame)
    angles = np.array(
        [
            DemosaicedImage(convert_to_rgb(readings, frame), roi).warp_patch(offset, roi.size_wh)
            for readings, offset in zip(
                read_angles(frame, roi), get_angle_offsets(frame), strict=True
            )
        ]
    )
    angles = angles[..., 0] if frame.sensor is Sensor.MONO else angles
    return np.divide(angles, curves.WHITE, dtype=np.float32)
