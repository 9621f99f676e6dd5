"""Extracts the part of a frame that PDPrior works on, and composites its result into the image."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from capture.frame import FPS, Frame, Image, Sensor
from pipeline.develop.demosaic import convert_to_rgb, get_angle_offsets, read_angles
from pipeline.imaging import affine, clipping, curves
from pipeline.imaging.affine import Matrix
from pipeline.imaging.filters import apply_linear_step, average_channels, blur_planes
from pipeline.imaging.image import DemosaicedImage

REPAIR_HEADROOM = 4  # repaired readings are divided by this, to fit the demosaic's 16 bits
BLACK_OFFSET = 0.004  # added before a division, so that noise in black does not become a gain
MAX_OVERSAMPLING = 8
FLAT_CONTRAST = 0.015  # relative contrast below which a neighbourhood counts as flat


@dataclass(frozen=True)
class Crop:
    """Linear float32 radiance with the sensor's white at 1, channels first."""

    radiance: Image  # (3, rows, columns), as the image shows it
    angles: Image | None  # (4, 3, rows, columns) on the same grid; None from an ordinary camera
    is_colour: bool
    illuminant: Image  # (3,): what the sensor reads of white light
    to_frame: Matrix
    interval_s: float  # since the last frame

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.radiance.shape[2], self.radiance.shape[1]


def extract_crop(
    frame: Frame,
    image: DemosaicedImage,
    to_frame: Matrix,
    size_wh: tuple[int, int],
    interval_s: float = 1 / FPS,
    is_antialiased: bool = False,
) -> Crop:
    """Resample the frame onto a grid. Only here is each angle demosaicked on its own."""
    factor = (
        min(max(round(affine.get_scale(to_frame)), 1), MAX_OVERSAMPLING) if is_antialiased else 1
    )
    offset = (1 / factor - 1) / 2
    oversampled = to_frame @ affine.create_similarity(1 / factor, 0, offset, offset)
    patch = image.warp_patch(oversampled, (factor * size_wh[0], factor * size_wh[1]))
    radiance = _split_planes([cv2.resize(patch, size_wh, interpolation=cv2.INTER_AREA)], 1)[0]
    angles = (
        None
        if frame.sensor is Sensor.ORDINARY
        else _extract_angles(frame, image, to_frame, size_wh, is_antialiased)
    )
    is_colour = frame.sensor is not Sensor.MONO
    return Crop(radiance, angles, is_colour, image.illuminant, to_frame, interval_s)


def _extract_angles(
    frame: Frame,
    image: DemosaicedImage,
    to_frame: Matrix,
    size_wh: tuple[int, int],
    is_antialiased: bool,
) -> Image | None:
    """None if the grid lies outside the image."""
    roi = image.roi.clip_to_grid(to_frame, size_wh)
    if roi is None:
        return None
    readings, full_scale = read_angles(frame, roi), 1
    if readings.max() >= clipping.CLIPPING_THRESHOLD * curves.WHITE:
        repaired = clipping.repair_clipped_angles(readings * np.float32(1 / curves.WHITE))
        readings = (repaired * (curves.WHITE / REPAIR_HEADROOM)).astype(np.uint16)
        full_scale = REPAIR_HEADROOM
    factor = max(int(affine.get_scale(to_frame)), 1) if is_antialiased else 1
    factor = min(factor, *roi.size_wh)
    centre = (1 / factor - 1) / 2
    to_reduced = affine.create_similarity(1 / factor, 0, centre, centre)
    to_reduced = to_reduced @ affine.create_translation(-roi.x, -roi.y)
    angles = []
    for reading, offset in zip(readings, get_angle_offsets(frame), strict=True):
        rgb = convert_to_rgb(reading, frame)
        if factor > 1:
            rgb = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        angles.append(affine.resample_image(rgb, to_reduced @ offset @ to_frame, size_wh))
    return _split_planes(angles, full_scale)


type Upsampler = Callable[[list[Image]], Image]
type Compositor = Callable[[Crop, Image, Image, Image, Upsampler], Image]


def composite_crop(
    image: DemosaicedImage,
    crop: Crop,
    transmission: Image,
    opacity: Image,
    compute_change: Compositor,
    is_cubic: bool,
) -> None:
    """Change `image`, in place, to show `transmission`. Where `opacity` is 0 no bit changes."""
    x, y, width, height = cv2.boundingRect((opacity > 0).view(np.uint8))
    bounds = crop.to_frame @ affine.create_translation(x - 2, y - 2)
    roi = image.roi.clip_to_grid(bounds, (width + 4, height + 4))
    if roi is None or not width:
        return
    to_crop = affine.invert_matrix(crop.to_frame) @ affine.create_translation(roi.x, roi.y)
    interpolation = cv2.INTER_CUBIC if is_cubic else cv2.INTER_LINEAR

    def upsample_planes(planes: list[Image]) -> Image:
        merged = cv2.merge(planes)
        return affine.resample_image(
            merged, to_crop, roi.size_wh, cv2.BORDER_CONSTANT, interpolation
        )

    pixels = image.pixels[roi.relative_to(image.roi).slices]
    is_srgb = pixels.dtype == np.uint8
    radiance = curves.decode_srgb(pixels) if is_srgb else pixels
    change = compute_change(crop, transmission, opacity, radiance, upsample_planes)
    result = cv2.subtract(radiance, change, dtype=cv2.CV_16U)
    pixels[:] = curves.encode_srgb(result) if is_srgb else result


def compute_gain_change(
    crop: Crop, transmission: Image, opacity: Image, radiance: Image, upsample_planes: Upsampler
) -> Image:
    """What to subtract from uint16 `radiance` to apply the result as a gain, as `paper` does."""
    attenuation = opacity * (crop.radiance - transmission) / (crop.radiance + BLACK_OFFSET)
    change: Image = upsample_planes(list(attenuation)) * (
        radiance + np.float32(BLACK_OFFSET * curves.WHITE)
    )
    return change


def compute_guided_change(
    crop: Crop, transmission: Image, opacity: Image, radiance: Image, upsample_planes: Upsampler
) -> Image:
    """What to subtract from uint16 `radiance`: the reflection, and the fine detail that is its own.

    Detail finer than the crop is kept in the proportion in which the transmission kept the crop's
    finest detail, as in a guided filter (He et al. 2010). So lashes stay sharp under smooth glare,
    and a reflection's sharp outline goes with it. In flat areas the noise scales with the radiance.
    """
    levels = np.array([average_channels(crop.radiance), average_channels(transmission)])
    means = blur_planes(levels, 0.6)
    details = levels - means
    variance, covariance = blur_planes(details * details[0], 1)
    observed, remaining = means + BLACK_OFFSET
    epsilon = np.square(FLAT_CONTRAST * observed)
    kept = (covariance + epsilon * remaining / observed) / (variance + epsilon)
    removed = opacity * apply_linear_step(1 - kept, 0, 1)
    offset = opacity * (crop.radiance - transmission) - removed * crop.radiance
    # One warp carries both coefficients of the filter: change = offset + removed * radiance.
    coefficients = upsample_planes([*(curves.WHITE * offset), removed])
    gain = cv2.cvtColor(cv2.extractChannel(coefficients, 3), cv2.COLOR_GRAY2RGB)
    change = cv2.cvtColor(coefficients, cv2.COLOR_RGBA2RGB)
    return cv2.accumulateProduct(gain, radiance.astype(np.float32), change)


def _split_planes(images: list[Image], full_scale: float) -> Image:
    planes = np.empty((len(images), 3, *images[0].shape[:2]), np.uint16)
    for image, channels in zip(images, planes, strict=True):
        cv2.split(image, list(channels))
    scaled: Image = np.multiply(planes, full_scale / curves.WHITE, dtype=np.float32)
    return scaled
