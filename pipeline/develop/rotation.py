"""Rotates a frame by quarter turns, for a camera that is mounted on its side or upside down."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from capture.frame import Box, Frame, Image, Layout

ROTATE_CODES = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


def rotate_frame(frame: Frame, rotation_deg: int) -> Frame:
    """Return `frame` turned clockwise, with its polarizer angles relative to the new axes."""
    if not rotation_deg:
        return frame
    code, shape = ROTATE_CODES[rotation_deg], frame.pixels.shape
    angles_deg = frame.layout.angles_deg
    if len(shape) == 4:
        # A quarter turn swaps 0 with 90 degrees, and 45 with 135.
        order = np.roll(range(4), rotation_deg // 45)
        pixels = np.array([np.atleast_3d(cv2.rotate(frame.pixels[i], code)) for i in order])
    else:
        pixels = cv2.rotate(frame.pixels, code)
        cell = _rotate_pattern(angles_deg, shape[:2], rotation_deg)
        angles_deg = tuple((angle_deg + rotation_deg) % 180 for angle_deg in cell)
    bayer_shape = shape[1:3] if len(shape) == 4 else (shape[0] // 2, shape[1] // 2)
    colours: Any = "".join(_rotate_pattern(tuple(frame.layout.colours), bayer_shape, rotation_deg))
    return replace(frame, pixels=pixels, layout=Layout(angles_deg, colours))


def unrotate_box(box: Box, rotation_deg: int) -> Box:
    """Return `box`, given in the rotated frame, in the frame before `rotate_frame`."""
    for _ in range(rotation_deg // 90):
        box = Box(box.top, 1 - box.right, box.bottom, 1 - box.left)
    return box


def _rotate_pattern[Item](
    pattern: tuple[Item, ...], shape: tuple[int, ...], rotation_deg: int
) -> list[Item]:
    """Return the top left 2 x 2 block, row by row, of a rotated grid that `pattern` tiles."""
    rows, columns = (2 + side % 2 for side in shape)  # only the parity of `shape` matters
    tiled: Image = np.tile(np.reshape(range(4), (2, 2)), (2, 2))[:rows, :columns]
    return [pattern[index] for index in np.rot90(tiled, -rotation_deg // 90)[:2, :2].ravel()]
