"""Renders linear RGB to the sRGB output: colour matrix, tone curve and resize."""

import cv2
import numpy as np

from capture.frame import Image
from pipeline.develop.framing import BAND_ROWS
from pipeline.imaging import affine, curves
from pipeline.options import Options

WARMTH_STOPS = np.array([0.25, 0, -0.35])


def render_srgb(pixels: Image, colour_matrix: Image | None, options: Options) -> Image:
    """Render a `DemosaicedImage`'s `pixels` to a new (rows, columns, 3) sRGB array of `bit_depth`.

    `colour_matrix` is 3 x 3, from linear sensor RGB to linear sRGB. None, as for a webcam or
    `Options.plain`, also skips the tone curve.
    """
    adjustments, size_wh = options.adjustments, options.size_wh or pixels.shape[1::-1]
    user_gains = np.diag(2 ** (adjustments.brightness + adjustments.warmth * WARMTH_STOPS))
    while pixels.shape[1] > 1.9 * size_wh[0]:  # 2x area downsampling is fast and prevents aliasing
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    is_srgb_uint8 = pixels.dtype == np.uint8
    if colour_matrix is not None:
        pixels = _apply_colour_and_tone(
            pixels, user_gains @ colour_matrix / curves.HEADROOM, options.bit_depth
        )
    elif adjustments.brightness or adjustments.warmth:
        pixels = curves.encode_srgb(
            cv2.transform(curves.decode_srgb(pixels) if is_srgb_uint8 else pixels, user_gains),
            options.bit_depth,
        )
    elif not is_srgb_uint8:
        pixels = curves.encode_srgb(pixels, options.bit_depth)
    elif options.bit_depth == 16:
        pixels = pixels * np.uint16(257)
    return _resize_image(pixels, size_wh)


def _apply_colour_and_tone(radiance: Image, matrix: Image, bit_depth: int) -> Image:
    output = np.empty(radiance.shape, f"uint{bit_depth}")
    for top in range(0, len(radiance), BAND_ROWS):
        band = slice(top, top + BAND_ROWS)
        curves.apply_tone_curve(cv2.transform(radiance[band], matrix), output[band], bit_depth)
    return output


def _resize_image(pixels: Image, size_wh: tuple[int, int]) -> Image:
    """Return a resized copy. On uint8, `warpAffine` takes half the time of `cv2.resize`."""
    if pixels.shape[1::-1] == size_wh:
        return pixels.copy()
    scale_x, scale_y = pixels.shape[1] / size_wh[0], pixels.shape[0] / size_wh[1]
    return affine.resample_image(
        pixels,
        np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2]]),
        size_wh,
    )
