"""Detect an input's sensor, encoding and bit depth from its pixels, and convert them to frames.

Pixels are uint8 or uint16: one image (rows, columns, 1 or 3), or four stacked angle images.

Filters modulate the scene, so a mosaic's spectrum has sharp peaks: at a period of 2 pixels for
polarizers and 4 for colour filters. A photo's spectrum is smooth there, however noisy it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from pathlib import Path

import cv2
import numpy as np

from capture.files.clip import InputOverrides
from capture.files.colour import SRGB, ColourSpace
from capture.frame import ANGLES_DEG, Encoding, Frame, Image, InputError, Layout, Sensor

GREY_TOLERANCE = 2  # levels by which a compressed grey image's channels may differ
UINT16_MAX = 65535
PHOTO_SUFFIXES_16_BIT = (".png", ".tif", ".tiff", ".ppm", ".pgm", ".heic", ".heif", ".hif")
MAX_FLOAT_VALUE = 4.0  # highlights may exceed 1; larger values imply a different scale

TILE_PX = 32
HANN_WINDOW = np.outer(*2 * [np.hanning(TILE_PX + 1)[:-1]]).astype(np.float32)
MAX_TILES_PER_SIDE = 40  # larger images are subsampled
POLARIZER_BINS = ((0, 16), (16, 0), (16, 16))
COLOUR_BINS = ((0, 8), (8, 0), (8, 8), (8, -8))
NEIGHBOUR_BIN_OFFSETS = (3, 4)  # just outside the window function's main lobe
MIN_PEAK_RATIO = 4.0  # minimum amplitude of a peak, relative to the neighbouring bins
# Minimum peak, relative to the tile's mean.
MIN_POLARIZER_MODULATION, MIN_COLOUR_MODULATION = 0.004, 0.01
# Fractions of the tiles that must have a peak. Possibly only the glare is polarized.
MIN_POLARIZED_FRACTION, MIN_COLOURED_FRACTION = 0.004, 0.1
MAX_IMBALANCE = 0.05  # real polarizers keep I0 + I90 within 1 to 2% of I45 + I135

QUADRANT_SIZE_PX = 64
MIN_QUADRANT_CORRELATION = 0.7


@dataclass(frozen=True)
class InputFormat:
    """The storage format of one input's frames."""

    sensor: Sensor
    encoding: Encoding
    layout: Layout
    white_level: int  # the stored value of a clipped pixel
    quadrants_deg: tuple[int, ...] | None
    is_mosaic: bool
    colour_space: ColourSpace  # of the stored pixels

    def make_frame(self, pixels: Image, path: Path, time_s: float = 0.0) -> Frame:
        if pixels.dtype == np.uint16 and self.white_level != UINT16_MAX:
            pixels = self._scale_to_uint16(pixels, path)
        pixels = self.colour_space.convert_to_srgb(pixels)
        if self.quadrants_deg:
            pixels = split_quadrants(pixels, self.quadrants_deg)
        if self.is_mosaic:
            pixels = interleave_angles(pixels, self.layout) if pixels.ndim == 4 else pixels[..., 0]
            check_mosaic_size(path, pixels.shape, self.sensor)
        elif self.sensor is Sensor.MONO and pixels.shape[-1] == 3:
            pixels = pixels.mean(-1, keepdims=True).round().astype(pixels.dtype)
        elif self.sensor is Sensor.ORDINARY and pixels.shape[-1] == 1:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        return Frame(np.ascontiguousarray(pixels), self.sensor, self.encoding, self.layout, time_s)

    def describe_pixels(self, pixels: Image, path: Path) -> str:
        unconverted = replace(self, colour_space=SRGB).make_frame(pixels, path)
        return describe_frame(unconverted, self.white_level.bit_count())

    def _scale_to_uint16(self, pixels: Image, path: Path) -> Image:
        if pixels.max() >> self.white_level.bit_length():
            raise InputError(
                f"{path} holds values that exceed {self.white_level.bit_length()} bits: "
                "give its bit depth, such as --bits 16."
            )
        flat = pixels.reshape(len(pixels), -1)
        scale = UINT16_MAX / self.white_level
        return cv2.addWeighted(flat, scale, flat, 0, 0).reshape(pixels.shape)


def detect_format(
    samples: Sequence[Image],
    overrides: InputOverrides,
    path: Path,
    colour_space: ColourSpace = SRGB,
) -> InputFormat:
    """Detect the format from several sample frames, since a single frame may be blank."""
    white_level = detect_white_level(samples, overrides.bits, path)
    layout = overrides.layout or Layout()
    if overrides.quadrants_deg:
        samples = [split_quadrants(pixels, overrides.quadrants_deg) for pixels in samples]
    grey = all(map(is_grey, samples))
    if samples[0].ndim == 4:
        sensor = _detect_angle_set_sensor(samples, grey, overrides.sensor, layout, path)
        is_mosaic = grey and sensor is Sensor.COLOUR and _has_colour_filter_array(samples, layout)
    else:
        sensor = _detect_image_sensor(samples, grey, overrides.sensor, layout, path)
        is_mosaic = sensor is not Sensor.ORDINARY
    is_photo = sensor is Sensor.ORDINARY and path.suffix.lower() in PHOTO_SUFFIXES_16_BIT
    is_16_bit = samples[0].dtype == np.uint16
    if is_16_bit and is_photo and not overrides.bits:
        # Values that clip at a right-aligned white level are sensor data. Without clipping, they
        # cannot be told from a dark photo.
        is_clipped = white_level.bit_length() < 16 and any(x.max() == white_level for x in samples)
        is_photo = not is_clipped or colour_space is not SRGB
        white_level = UINT16_MAX if is_photo and not overrides.encoding else white_level
    is_linear = is_mosaic or (is_16_bit and (not is_photo or overrides.bits in (10, 12, 14)))
    encoding = overrides.encoding or (Encoding.LINEAR if is_linear else Encoding.SRGB)
    if encoding is Encoding.LINEAR or (is_16_bit and (overrides.encoding or overrides.bits)):
        colour_space = SRGB  # no conversion
    return InputFormat(
        sensor, encoding, layout, white_level, overrides.quadrants_deg, is_mosaic, colour_space
    )


def describe_frame(frame: Frame, bits: int) -> str:
    """Return a description such as "colour mosaic, 2448x2048, 12-bit linear"."""
    shape = frame.pixels.shape
    kinds = {2: f"{frame.sensor} mosaic", 3: "ordinary picture", 4: f"four {frame.sensor} angles"}
    width, height = get_size_wh(shape)
    encoding = "sRGB" if frame.encoding is Encoding.SRGB else "linear"
    return f"{kinds[len(shape)]}, {width}x{height}, {bits}-bit {encoding}"


def get_size_wh(shape: tuple[int, ...]) -> tuple[int, int]:
    """Return (width, height) for any valid shape of `Frame.pixels`."""
    rows, columns = shape[1:3] if len(shape) == 4 else shape[:2]
    return columns, rows


def check_mosaic_size(path: Path, shape: tuple[int, ...], sensor: Sensor) -> None:
    block = 4 if sensor is Sensor.COLOUR else 2
    if shape[0] % block or shape[1] % block:
        raise InputError(
            f"{path} is {shape[1]}x{shape[0]}, but a {sensor} mosaic's sides are multiples of "
            f"{block}: save it uncropped, or give --sensor ordinary if it is not a mosaic."
        )


def _detect_image_sensor(
    samples: Sequence[Image], grey: bool, requested: Sensor | None, layout: Layout, path: Path
) -> Sensor:
    if requested in (Sensor.COLOUR, Sensor.MONO) and not grey:
        raise InputError(
            f"{path} is a colour picture, and a raw mosaic is grey: "
            "save the camera's raw frame, or leave out --sensor."
        )
    if requested:
        return requested
    grey_images = [pixels[..., 0] for pixels in samples] if grey else []
    filter_array = _detect_strongest_filter_array(grey_images, layout)
    if filter_array is FilterArray.COLOUR:
        return Sensor.COLOUR
    # Tested before mono: quadrants with colour filters can be detected as mono.
    if any(map(has_repeated_quadrants, samples)):
        is_16_bit_raw = path.suffix.lower() == ".raw" and samples[0].dtype == np.uint16
        alternative = "--bits 8 if it holds two frames" if is_16_bit_raw else "--sensor ordinary"
        raise InputError(
            f"{path} shows one scene four times: give the angle in each quadrant, row by row, "
            f"such as --quadrants 0,45,90,135, or give {alternative}."
        )
    if filter_array is FilterArray.UNCLEAR:
        raise InputError(
            f"{path} has a fine pattern that may or may not be a polarization mosaic: "
            "give --sensor colour, mono or ordinary."
        )
    return Sensor.MONO if filter_array is FilterArray.MONO else Sensor.ORDINARY


def _detect_angle_set_sensor(
    samples: Sequence[Image], grey: bool, requested: Sensor | None, layout: Layout, path: Path
) -> Sensor:
    if requested is Sensor.ORDINARY:
        raise InputError(f"{path} is read as four angles: leave out --sensor ordinary.")
    if requested is Sensor.MONO or (grey and not _has_colour_filter_array(samples, layout)):
        return Sensor.MONO
    return Sensor.COLOUR


def _has_colour_filter_array(sets: Sequence[Image], layout: Layout) -> bool:
    """Return whether grey angle images still contain the colour filter pattern."""
    mosaics = [interleave_angles(angle_images, layout) for angle_images in sets]
    return _detect_strongest_filter_array(mosaics, layout) is FilterArray.COLOUR


def _detect_strongest_filter_array(grey_images: Sequence[Image], layout: Layout) -> FilterArray:
    found = FilterArray.NONE
    for grey in grey_images:
        if (found := max(found, detect_filter_array(grey, layout))) is FilterArray.COLOUR:
            break
    return found


def is_grey(pixels: Image) -> bool:
    if pixels.shape[-1] == 1:
        return True
    # The coarse pass rejects most colour images at a hundredth of the cost.
    samples = (pixels[..., ::step, ::step, :].astype(np.int32) for step in (30, 3))
    return all(np.abs(sparse - sparse[..., :1]).max() <= GREY_TOLERANCE for sparse in samples)


def convert_to_unsigned(pixels: Image, path: Path) -> Image:
    """Convert `pixels` to native uint8 or uint16. Floats in [0, 1] become uint16."""
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    if pixels.dtype.kind == "f" and np.all(np.abs(pixels) <= MAX_FLOAT_VALUE):
        levels: Image = np.rint(np.clip(pixels, 0, 1, dtype=np.float32) * UINT16_MAX)
        return levels.astype(np.uint16)
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:  # non-native byte order
        return pixels.astype(np.uint16)
    raise InputError(
        f"{path} holds {pixels.dtype.name} values whose white level is unknown: "
        "save them as uint8, uint16, or floats from 0 to 1."
    )


def detect_white_level(samples: Sequence[Image], bits: int | None, path: Path) -> int:
    """Return the stored value of a clipped pixel, such as 4095 or 65520 for 12 bits in 16."""
    if samples[0].dtype == np.uint8:
        if bits not in (None, 8):
            raise InputError(f"{path} has 8 bits a value, not {bits}: leave out --bits.")
        return 255
    max_value = max(int(pixels.max()) for pixels in samples)
    used_bits = int(
        np.bitwise_or.reduce([np.bitwise_or.reduce(pixels, None) for pixels in samples])
    )
    white_levels = {depth: (1 << depth) - 1 for depth in ([bits] if bits else (8, 10, 12, 14))}
    for depth, white_level in white_levels.items():
        # A dark frame of greater depth also fits in 8, 10 or 14 bits, so those depths are accepted
        # only if a value clips at their white level.
        fits = max_value == white_level or (max_value < white_level and (depth == 12 or bits))
        # If the low bits are always zero, the data is dark and left-aligned instead.
        if fits and (used_bits % (1 << 16 - depth) or not used_bits):
            return white_level
    for depth, white_level in white_levels.items():
        left_aligned = white_level << (16 - depth)
        if used_bits | left_aligned == left_aligned:
            return left_aligned
    return white_levels[bits] if bits else UINT16_MAX


class FilterArray(IntEnum):
    """The detected filter array. Across frames, the highest value wins."""

    NONE = auto()
    UNCLEAR = auto()
    MONO = auto()
    COLOUR = auto()


def detect_filter_array(grey: Image, layout: Layout) -> FilterArray:
    """Detect the filter array in `grey`: (rows, columns), of any dtype and scale."""
    if min(grey.shape) < TILE_PX:
        return FilterArray.NONE
    tiles = _extract_tiles(grey)
    if not np.any((tiles > tiles.min()) & (tiles < tiles.max())):  # blank or bilevel
        return FilterArray.NONE
    # Append the mean tile, which reveals a uniform pattern below the noise level.
    tiles = np.vstack([tiles, [tiles.mean(0)]])
    spectra = np.abs(np.fft.fft2(tiles * HANN_WINDOW))
    # An upscaled or quantized gradient is a staircase, which also causes small peaks.
    staircase_amplitude = 2 * np.hypot(
        *(np.sum(tiles * slope, (1, 2)) for slope in np.gradient(HANN_WINDOW))
    )
    level = spectra[:, 0, 0]

    colour = [
        _find_peaks(spectra, bin_yx, staircase_amplitude + MIN_COLOUR_MODULATION * level)
        for bin_yx in COLOUR_BINS
    ]
    polarizer = [
        _find_peaks(spectra, bin_yx, staircase_amplitude + MIN_POLARIZER_MODULATION * level)
        for bin_yx in POLARIZER_BINS
    ]
    colour_peaks = sum(_has_enough_peaks(peaks, MIN_COLOURED_FRACTION) for peaks in colour)
    polarizer_peaks = sum(_has_enough_peaks(peaks, MIN_POLARIZED_FRACTION) for peaks in polarizer)
    if not colour_peaks and not polarizer_peaks:
        return FilterArray.NONE
    if _compute_imbalance(tiles, layout) > MAX_IMBALANCE:  # dithering, or a Bayer raw frame
        return FilterArray.UNCLEAR
    if colour_peaks >= 2:
        return FilterArray.COLOUR
    # A single polarizer peak may come from stripes or interlacing.
    return FilterArray.MONO if polarizer_peaks >= 2 else FilterArray.UNCLEAR


def _extract_tiles(grey: Image) -> Image:
    """Return (tiles, 32, 32) float32 from across the image, aligned to 4 x 4 blocks."""
    row_step, column_step = (
        max(TILE_PX, side // MAX_TILES_PER_SIDE // 4 * 4) for side in grey.shape
    )
    windows = np.lib.stride_tricks.sliding_window_view(grey, (TILE_PX, TILE_PX))
    return windows[::row_step, ::column_step].astype(np.float32).reshape(-1, TILE_PX, TILE_PX)


def _find_peaks(spectra: Image, bin_yx: tuple[int, int], min_amplitude: Image) -> Image:
    """Return a bool per spectrum: whether `bin_yx` is a peak, rather than an edge's ridge."""
    y, x = bin_yx
    offsets = [
        offset for n in NEIGHBOUR_BIN_OFFSETS for offset in ((0, n), (n, 0), (n, n), (n, -n))
    ]
    ridges = [
        np.hypot(spectra[:, y + dy, x + dx], spectra[:, y - dy, x - dx]) for dy, dx in offsets
    ]
    neighbour_amplitude = np.max(ridges, axis=0) / np.sqrt(2)
    threshold = np.maximum(MIN_PEAK_RATIO * neighbour_amplitude, min_amplitude)
    peaks: Image = spectra[:, y, x] > threshold
    return peaks


def _has_enough_peaks(peaks: Image, min_fraction: float) -> bool:
    """Return whether the mean tile, which is last, or `min_fraction` of the tiles have a peak."""
    return bool(peaks[-1] or peaks[:-1].sum() >= max(2, min_fraction * len(peaks)))


def _compute_imbalance(tiles: Image, layout: Layout) -> float:
    """Return |I0 + I90 - I45 - I135| as a fraction of the total intensity, in [0, 1]."""
    cells = tiles.reshape(len(tiles), TILE_PX // 2, 2, TILE_PX // 2, 2).mean((1, 3)).reshape(-1, 4)
    signs = np.where(np.array(layout.angles_deg) % 90, -1, 1)
    return float(np.abs(cells @ signs).sum() / cells.sum())


def interleave_angles(angle_images: Image, layout: Layout) -> Image:
    """Interleave grey angle images (4, rows, columns, 1) into a (2 rows, 2 columns) mosaic."""
    _, rows, columns, _ = angle_images.shape
    cells = angle_images[[ANGLES_DEG.index(angle) for angle in layout.angles_deg], ..., 0]
    return cells.reshape(2, 2, rows, columns).transpose(2, 0, 3, 1).reshape(2 * rows, 2 * columns)


def split_quadrants(image: Image, quadrants_deg: tuple[int, ...]) -> Image:
    """Split an image with one angle per quadrant into (4, rows / 2, columns / 2, channels)."""
    rows, columns = image.shape[-3] // 2, image.shape[-2] // 2
    quadrants = [image[y : y + rows, x : x + columns] for y in (0, rows) for x in (0, columns)]
    return np.stack([quadrants[quadrants_deg.index(angle)] for angle in ANGLES_DEG])


def has_repeated_quadrants(image: Image) -> bool:
    """Return whether the four quadrants of (rows, columns, channels) show the same scene."""
    step = min(image.shape[:2]) // (16 * QUADRANT_SIZE_PX) | 1  # odd, to sample all mosaic filters
    green = np.ascontiguousarray(image[::step, ::step, image.shape[-1] // 2])
    small = cv2.resize(
        green, (2 * QUADRANT_SIZE_PX, 2 * QUADRANT_SIZE_PX), interpolation=cv2.INTER_AREA
    )
    quadrants = split_quadrants(small[..., None].astype(np.float32), ANGLES_DEG)[..., 0]
    # Correlate the mixed second derivative: unlike gradients and edges, corners do not align by
    # chance.
    corners = np.diff(np.diff(quadrants, axis=1), axis=2).reshape(4, -1)
    if min(image.shape[:2]) < 2 * QUADRANT_SIZE_PX or not corners.std(axis=1).all():
        return False
    return bool(np.corrcoef(corners).min() > MIN_QUADRANT_CORRELATION)
