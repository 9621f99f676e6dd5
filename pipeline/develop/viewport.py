"""Renders the part of an image that the output shows, at sub-pixel precision."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from capture.frame import Image
from pipeline.develop.render import render_srgb
from pipeline.imaging import affine
from pipeline.imaging.affine import Matrix
from pipeline.imaging.image import DemosaicedImage, Roi
from pipeline.options import Options

MAX_BILINEAR_SCALE = 1.9  # image pixels for each output pixel; more would alias


@dataclass(frozen=True)
class Viewport:
    """A rectangle in image pixels. Where it is wider than the frame, the output is black."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def from_roi(cls, roi: Roi) -> Self:
        return cls(roi.x, roi.y, roi.width, roi.height)

    def get_output_transform(self, size_wh: tuple[int, int]) -> Matrix:
        """Return the transform from the frame's pixels to those of an output of `size_wh`."""
        scale_x, scale_y = size_wh[0] / self.width, size_wh[1] / self.height
        x, y = scale_x * (0.5 - self.x) - 0.5, scale_y * (0.5 - self.y) - 0.5
        return np.array([[scale_x, 0, x], [0, scale_y, y], [0, 0, 1]])

    def get_covering_roi(self, bounds: Roi, step_px: int = 1) -> Roi:
        """Return the part of `bounds` under this viewport, in whole blocks of `step_px`."""
        start = np.subtract((self.x, self.y), (bounds.x, bounds.y)) / step_px
        end = start + np.divide((self.width, self.height), step_px)
        low = step_px * np.floor(start).clip(0).astype(int)
        high = step_px * np.minimum(np.ceil(end).astype(int), np.array(bounds.size_wh) // step_px)
        return Roi(*(low + np.array([bounds.x, bounds.y])).tolist(), *(high - low).tolist())


def render_viewport(
    image: DemosaicedImage, viewport: Viewport, colour_matrix: Image | None, options: Options
) -> Image:
    """Like `render_srgb`, for the `viewport` of `image`."""
    if viewport == Viewport.from_roi(image.roi):
        return render_srgb(image.pixels, colour_matrix, options)
    size_wh = options.size_wh or image.roi.size_wh
    scale = min(viewport.width / size_wh[0], min(image.roi.size_wh) / 2)
    step_px = 2 ** max(0, math.ceil(math.log2(scale / MAX_BILINEAR_SCALE)))
    roi = viewport.get_covering_roi(image.roi, step_px)
    rendered = render_srgb(
        image.pixels[roi.relative_to(image.roi).slices],
        colour_matrix,
        replace(options, size_wh=(roi.width // step_px, roi.height // step_px)),
    )
    to_rendered = Viewport.from_roi(roi).get_output_transform(rendered.shape[1::-1])
    to_frame = affine.invert_matrix(viewport.get_output_transform(size_wh))
    output = affine.resample_image(rendered, to_rendered @ to_frame, size_wh)
    margins_px = (
        image.roi.x - viewport.x,
        viewport.x + viewport.width - image.roi.x - image.roi.width,
    )
    left, right = (max(0, round(margin * size_wh[0] / viewport.width)) for margin in margins_px)
    output[:, :left] = output[:, size_wh[0] - right :] = 0
    return output
