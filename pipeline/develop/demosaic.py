"""Converts raw readings to one RGB image, or to one image per polarizer angle."""

import cv2
import numpy as np

from capture.frame import ANGLES_DEG, Encoding, Frame, Image, InputError, Sensor
from pipeline.develop.framing import BAND_ROWS
from pipeline.develop.noise import Denoiser
from pipeline.imaging import affine, curves
from pipeline.imaging.affine import Matrix
from pipeline.imaging.image import DemosaicedImage, Roi

NOISE_SAMPLE_STRIDE_PX = 54  # even, to keep the angle; not a multiple of 4, to visit every colour
# Accepted values, in multiples of the white level. The margins admit noise below black and
# overshoot above white, and exclude other scales, such as -1 to 1 or 0 to 255.
VALUE_RANGE = (-0.25, 2.0)
BAYER_CONVERSIONS = {
    "RGGB": cv2.COLOR_BayerRGGB2RGB,
    "BGGR": cv2.COLOR_BayerBGGR2RGB,
    "GRBG": cv2.COLOR_BayerGRBG2RGB,
    "GBRG": cv2.COLOR_BayerGBRG2RGB,
}


def demosaic_frame(frame: Frame, roi: Roi, denoiser: Denoiser | None = None) -> DemosaicedImage:
    """Return `roi` of `frame` as RGB, averaged over the polarizer angles."""
    if frame.sensor is Sensor.ORDINARY:
        pixels = frame.pixels[roi.slices]
        is_srgb_uint8 = pixels.dtype == np.uint8 and frame.encoding is Encoding.SRGB
        return DemosaicedImage(
            pixels.copy() if is_srgb_uint8 else _linearize_pixels(pixels, frame), roi
        )
    if frame.pixels.ndim == 4:
        mean = (read_angles(frame, roi).sum(0, dtype=np.uint32) + 2) // 4
        return DemosaicedImage(convert_to_rgb(mean.astype(np.uint16), frame), roi)
    raw = _slice_mosaic(frame, roi)
    cells = _average_cells(raw, frame)
    if denoiser:
        cells = denoiser.denoise_cells(cells, lambda: _sample_angles(raw, frame))
    return DemosaicedImage(convert_to_rgb(cells, frame), roi)


def read_angles(frame: Frame, roi: Roi) -> Image:
    """Return `roi` as (4, rows, columns[, channels]) uint16 linear, in `ANGLES_DEG` order."""
    if frame.pixels.ndim == 4:
        return np.array([_linearize_pixels(image[roi.slices], frame) for image in frame.pixels])
    raw = _linearize_pixels(_slice_mosaic(frame, roi), frame)
    return np.array([raw[row::2, column::2] for row, column in _get_cell_offsets(frame)])


def normalize_angles(angles: Image, white_level: float | None = None) -> Image:
    """Validate a caller's (4, rows, columns[, 1 or 3]) `angles`, and scale white to 1.

    The result is a new array: float64 for float64 input, and otherwise float32.
    """
    shape = angles.shape
    if len(shape) < 3 or shape[0] != 4 or shape[3:] not in ((), (1,), (3,)) or not angles.size:
        raise InputError(
            f"angles has the shape {shape}: pass (4, rows, columns) or (4, rows, columns, 3), "
            "with the images at 0, 45, 90 and 135 degrees along the first axis."
        )
    white_level = resolve_white_level(angles, "angles", white_level)
    dtype = np.float64 if angles.dtype.type is np.float64 else np.float32
    return np.divide(angles, white_level, dtype=dtype, order="C")


def resolve_white_level(values: Image, name: str, white_level: float | None = None) -> float:
    """Return the value of white in the caller's non-empty array `name`, or raise `InputError`.

    The default is 1 for floats, and the maximum of uint8 and uint16. Other integer types are taken
    as 8-bit data if no value exceeds 255, and otherwise as 16-bit data.
    """
    if values.dtype.kind not in "uif":
        raise InputError(f"{name} has the dtype {values.dtype}: pass integers or floats.")
    minimum, maximum = float(values.min()), float(values.max())
    if not np.isfinite([minimum, maximum]).all():
        raise InputError(f"{name} contains NaN or infinity: replace those values.")
    if white_level is None and values.dtype.kind == "f":
        white_level = 1
    elif white_level is None:
        white_level = curves.WHITE if values.dtype.type is np.uint16 or maximum > 255 else 255
    elif not 0 < white_level < np.inf:
        raise InputError(f"white_level is {white_level}: pass a positive, finite number.")
    if minimum < VALUE_RANGE[0] * white_level or maximum > VALUE_RANGE[1] * white_level:
        raise InputError(
            f"{name} has values from {minimum:g} to {maximum:g}, but the expected scale is 0 to "
            f"{white_level:g}: rescale it, or pass the value of white as white_level."
        )
    return float(white_level)


def get_angle_offsets(frame: Frame) -> list[Matrix]:
    """Return the translation from the image grid to each angle's grid, in `ANGLES_DEG` order.

    A mosaic's angles are sampled half an image pixel apart.
    """
    if frame.pixels.ndim == 4:
        return [affine.create_translation(0, 0)] * 4
    return [
        affine.create_translation(0.25 - column / 2, 0.25 - row / 2)
        for row, column in _get_cell_offsets(frame)
    ]


def convert_to_rgb(readings: Image, frame: Frame) -> Image:
    """Convert uint16 Bayer, mono or RGB `readings` to (rows, columns, 3) uint16 RGB."""
    if readings.ndim == 3 and readings.shape[2] == 3:
        return readings
    is_bayer = frame.sensor is Sensor.COLOUR and min(readings.shape[:2]) > 2
    return cv2.cvtColor(
        readings, BAYER_CONVERSIONS[frame.layout.colours] if is_bayer else cv2.COLOR_GRAY2RGB
    )


def _get_cell_offsets(frame: Frame) -> list[tuple[int, int]]:
    """Return each angle's (row, column) in a 2 x 2 cell, in `ANGLES_DEG` order."""
    return [divmod(frame.layout.angles_deg.index(angle), 2) for angle in ANGLES_DEG]


def _slice_mosaic(frame: Frame, roi: Roi) -> Image:
    return frame.pixels[Roi(*(2 * n for n in (roi.x, roi.y, *roi.size_wh))).slices]


def _linearize_pixels(pixels: Image, frame: Frame) -> Image:
    """Convert uint8 or uint16 `pixels` in the frame's encoding to uint16 linear."""
    if frame.encoding is Encoding.SRGB:
        return curves.decode_srgb(pixels)
    return np.multiply(pixels, curves.WHITE // np.iinfo(pixels.dtype).max, dtype=np.uint16)


def _sample_angles(raw: Image, frame: Frame) -> Image:
    """Return (4, samples) linear readings in [0, 1], from a sparse grid of cells."""
    samples = [
        raw[row::NOISE_SAMPLE_STRIDE_PX, column::NOISE_SAMPLE_STRIDE_PX]
        for row, column in _get_cell_offsets(frame)
    ]
    return _linearize_pixels(np.array(samples), frame).reshape(4, -1) / curves.WHITE


def _average_cells(raw: Image, frame: Frame) -> Image:
    """Return the mean of each 2 x 2 cell of `raw`, as (rows, columns) uint16 linear.

    The mean of four 8-bit readings has 10 bits, which the shadows need.
    """
    means = np.empty((len(raw) // 2, raw.shape[1] // 2), np.uint16)
    for top in range(0, len(means), BAND_ROWS):
        band, readings = means[top:][:BAND_ROWS], raw[2 * top :][: 2 * BAND_ROWS]
        cv2.resize(
            _linearize_pixels(readings, frame), band.shape[::-1], band, interpolation=cv2.INTER_AREA
        )
    return means
