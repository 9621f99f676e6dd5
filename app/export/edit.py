"""Applies the pipeline's change to the input's own pixels, so that no other value changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from capture.files.clip import StoredPhoto
from capture.files.colour import BAND_ROWS
from capture.frame import Frame, Image
from pipeline.develop.framing import get_full_roi
from pipeline.develop.viewport import Viewport
from pipeline.imaging import affine
from pipeline.imaging.image import Roi
from pipeline.options import Options
from pipeline.patches import Patch
from pipeline.result import Result


@dataclass(frozen=True)
class Edit:
    """How an output frame differs from `ClipFrame.stored`."""

    patches: tuple[Patch, ...]
    viewport: Viewport
    size_wh: tuple[int, int]
    min_bit_depth: int


def is_editable(options: Options) -> bool:
    """Return whether `options` change an ordinary frame by no more than an `Edit` describes."""
    is_adjusted = options.adjustments.brightness or options.adjustments.warmth
    return not (is_adjusted or options.rotation_deg)


def create_edit(frame: Frame, result: Result, options: Options) -> Edit:
    assert result.viewport
    size_wh = options.size_wh or get_full_roi(frame).size_wh
    return Edit(result.removed_radiance, result.viewport, size_wh, options.bit_depth)


def edit_photo(photo: StoredPhoto, edit: Edit) -> Image:
    """Return the output's (rows, columns, 1 or 3) pixels. This changes `photo.pixels` in place."""
    white_level = np.iinfo(photo.pixels.dtype).max
    for band in _split_patches(edit.patches):
        pixels, removed = photo.pixels[band.roi.slices], band.compute_removed_radiance()
        if pixels.shape[2] == 1:
            pixels, removed = pixels[..., 0], removed.mean(2)
        values = np.divide(pixels, white_level, dtype=np.float32)
        pixels[:] = np.rint(white_level * photo.colour_space.subtract_radiance(values, removed))
    return np.atleast_3d(crop_pixels(photo.pixels, edit.viewport, edit.size_wh))


def crop_pixels(
    pixels: Image, viewport: Viewport, size_wh: tuple[int, int], border_value: int = 0
) -> Image:
    """Resample `viewport` to `size_wh`. Columns beyond the sides of `pixels` get `border_value`."""
    whole = Viewport(0, 0, *pixels.shape[1::-1])
    if viewport == whole:
        return resize_pixels(pixels, size_wh)
    scale = size_wh[0] / viewport.width
    width, height = (max(round(side * min(scale, 1)), 1) for side in pixels.shape[1::-1])
    to_frame = affine.invert_matrix(viewport.get_output_transform(size_wh))
    to_reduced = whole.get_output_transform((width, height)) @ to_frame
    output = affine.resample_image(resize_pixels(pixels, (width, height)), to_reduced, size_wh)
    left, right = (max(round((x - viewport.x) * scale), 0) for x in (0, whole.width))
    output[:, :left] = output[:, right:] = border_value
    return output


def resize_pixels(pixels: Image, size_wh: tuple[int, int]) -> Image:
    if pixels.shape[1::-1] == size_wh:
        return pixels
    interpolation = cv2.INTER_AREA if size_wh[0] < pixels.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(pixels, size_wh, interpolation=interpolation)


def _split_patches(patches: tuple[Patch, ...]) -> Iterator[Patch]:
    """Yield horizontal bands, which bounds the float arrays for a large face."""
    for patch in patches:
        for top in range(0, patch.roi.height, BAND_ROWS):
            before, after = patch.before[top : top + BAND_ROWS], patch.after[top : top + BAND_ROWS]
            yield Patch(Roi(patch.roi.x, patch.roi.y + top, *before.shape[1::-1]), before, after)
