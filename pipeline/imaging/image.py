"""A frame's region of interest and its RGB pixels, in image pixels: a mosaic's 2 x 2 cells."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from capture.frame import Image
from pipeline.imaging import affine, curves
from pipeline.imaging.affine import Matrix

MARGIN_PX = 2  # support radius of the demosaicking and resampling kernels


@dataclass(frozen=True)
class Roi:
    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return np.s_[self.y : self.y + self.height, self.x : self.x + self.width]

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.width, self.height

    def clip_to_grid(self, to_frame: Matrix, size_wh: tuple[int, int]) -> Self | None:
        """Return the part of this ROI under a grid of `size_wh`, or None if a side is under 4 px.

        `to_frame` maps the grid to the frame. The result keeps this ROI's Bayer phase.
        """
        corners = [(x, y) for x in (0, size_wh[0]) for y in (0, size_wh[1])]
        xs, ys = ([a * x + b * y + c for x, y in corners] for a, b, c in to_frame[:2].tolist())
        (x, width), (y, height) = (
            _compute_span(xs, self.x, self.width),
            _compute_span(ys, self.y, self.height),
        )
        return type(self)(x, y, width, height) if min(width, height) >= 4 else None

    def relative_to(self, outer: Self) -> Self:
        """Return this ROI with the top left corner of `outer` as its origin."""
        return type(self)(self.x - outer.x, self.y - outer.y, self.width, self.height)


@dataclass(frozen=True)
class DemosaicedImage:
    """An ROI's (rows, columns, 3) RGB pixels: uint16 linear, or a webcam's uint8 sRGB."""

    pixels: Image
    roi: Roi
    illuminant: Image = field(default_factory=lambda: np.ones(3))  # (3,) linear RGB of white

    def warp_patch(self, to_frame: Matrix, size_wh: tuple[int, int]) -> Image:
        """Resample to (rows, columns, 3) uint16 linear. `to_frame` maps the patch to the frame."""
        to_roi = affine.create_translation(-self.roi.x, -self.roi.y) @ to_frame
        patch = affine.resample_image(self.pixels, to_roi, size_wh)
        return curves.decode_srgb(patch) if patch.dtype == np.uint8 else patch


def _compute_span(coordinates: list[float], start: int, length: int) -> tuple[int, int]:
    """Return the (start, length) that covers `coordinates`, at an even offset from `start`."""
    low = int(max(min(coordinates) - start - MARGIN_PX, 0)) // 2 * 2
    return start + low, int(min(max(coordinates) - start + MARGIN_PX + 1, length)) - low
