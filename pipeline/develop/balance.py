"""Automatic white balance and digital gain, which a polarization camera must have disabled."""

import numpy as np

from capture.frame import Image, Sensor
from pipeline.imaging import affine, curves
from pipeline.imaging.affine import Points
from pipeline.imaging.image import DemosaicedImage

# A mild, generic correction for the crosstalk between colour filters, which desaturates colours.
# It is not calibrated on a colour chart. Each row sums to 1, which preserves grey.
SENSOR_TO_SRGB = np.array([[1.28, -0.22, -0.06], [-0.1, 1.22, -0.12], [-0.02, -0.24, 1.26]])
LUMA = np.array([0.2126, 0.7152, 0.0722])
SKIN_LANDMARK_INDICES = [10, 151, 108, 337, 205, 425, 187, 411, 207, 427, 206, 426, 199, 200]
# Skin's log chroma, log(RGB / G), lies near the segment from pale to ruddy skin.
SKIN_LOCUS_START, SKIN_LOCUS_END = np.log([[1.35, 1, 0.82], [2.6, 1, 0.6]])
TYPICAL_SKIN_CHROMA = np.log([1.9, 1, 0.7])
PRIOR_SAMPLE_COUNT = 10  # weight of the initial illuminant estimate, in grey samples
SKIN_WEIGHT = 0.5  # weight of the skin colour in the white balance, relative to the scene's greys
# An illuminant's coordinates are its warmth, log(R / B), and its tint, log(G / sqrt(R * B)).
CHROMA_TO_WARMTH_TINT = np.array([[1, -0.5], [0, 0], [-1, -0.5]])
WARMTH_TINT_TO_CHROMA = np.linalg.pinv(CHROMA_TO_WARMTH_TINT)
# Rows are minima and maxima. The tint spans balanced data (0) and a raw sensor's green cast.
PLAUSIBLE_ILLUMINANT_BOUNDS = np.array([[-0.55, -0.1], [1.15, 0.85]])  # shade to incandescent
DAYLIGHT_BOUNDS = np.array([[-0.2, 0.0], [0.3, 0.65]])
IMPLAUSIBLE_SIGMA = 0.1  # a sample's weight falls off this fast outside the plausible bounds
DAYLIGHT_HALF_WEIGHT_DISTANCE = 0.2  # and is halved at this distance from the daylight bounds
MID_GREY = 0.3
NOMINAL_GAIN = 1.2  # without a reference, the camera's exposure is kept, less some of its headroom
HEAD_SCALE = 1.3  # the head's bounding box, relative to that of the landmarks
WALL_QUANTILE, HIGHLIGHT_QUANTILE = 0.7, 0.95  # of the background's luminance
MAX_HIGHLIGHT_LUMINANCE = 0.9
# The background becomes an exposure reference over these ranges.
BACKGROUND_FRACTION_RANGE = (0.25, 0.5)  # of the image
WALL_TO_SKIN_RANGE = (0.7, 1.1)  # luminance ratio
SKIN_LUMINANCE_RANGE = (0.08, 0.38)  # a range and not one target, because skin tones differ
MAX_FACE_GAIN_RATIO = 2.2  # limit on face gain / scene gain; more would clip the background
GAIN_RANGE = (0.7, 16.0)
TIME_CONSTANT_FRAMES = 25
DEAD_BAND = 0.04  # in log gain; smaller errors are ignored, which prevents flicker
# The first interval is metered on every frame, because a camera's first frames may be black.
METERING_INTERVAL_FRAMES = 11


class AutoGainWhiteBalance:
    """Per-channel digital gains, low-pass filtered over time."""

    def __init__(self) -> None:
        self._log_gains = self._target_log_gains = np.zeros(3)
        self._frame_count = 0

    def get_colour_matrix(self, sensor: Sensor) -> Image:
        """Return the 3 x 3 matrix from linear sensor RGB to linear sRGB, including the gains."""
        gains = np.exp(self._log_gains)
        return SENSOR_TO_SRGB * gains if sensor is Sensor.COLOUR else np.diag(gains)

    def update_gains(
        self, image: DemosaicedImage, landmarks: Points | None, sensor: Sensor
    ) -> Image:
        """Update the gains towards neutral greys and a well-exposed face.

        `landmarks` are the largest face's, or None. Returns the (3,) linear sensor RGB of white.
        """
        is_colour = sensor is Sensor.COLOUR
        if (
            self._frame_count < METERING_INTERVAL_FRAMES
            or self._frame_count % METERING_INTERVAL_FRAMES == 0
        ):
            self._target_log_gains = np.log(_compute_target_gains(image, landmarks, is_colour))
        self._frame_count += 1
        if self._frame_count == 1:
            self._log_gains = self._target_log_gains
        error = self._target_log_gains - self._log_gains
        excess_fraction = max(0, 1 - DEAD_BAND / (np.abs(error).max() + 1e-9))
        time_constant_frames = min(self._frame_count, TIME_CONSTANT_FRAMES)
        self._log_gains = self._log_gains + error * excess_fraction / time_constant_frames
        return np.exp(-self._log_gains)


def _compute_target_gains(
    image: DemosaicedImage, landmarks: Points | None, is_colour: bool
) -> Image:
    """Return the (3,) linear RGB gains that white-balance and expose `image`."""
    stride = max(1, min(image.roi.size_wh) // 24)
    scene = image.pixels[stride // 2 :: stride, stride // 2 :: stride].reshape(-1, 3) / curves.WHITE
    skin = None if landmarks is None else _sample_skin_colour(image, landmarks)
    white = _estimate_illuminant(scene, skin) if is_colour else np.ones(3)
    luminance = scene @ (LUMA / white)
    gain = MID_GREY / (np.mean(np.sqrt(luminance)) ** 2 + 1e-4)
    if landmarks is not None and skin is not None:
        is_background = _compute_background_mask(image, landmarks, stride).ravel()
        gain = _compute_face_gain(gain, skin @ (LUMA / white), luminance, is_background)
    gains: Image = np.clip(gain, *GAIN_RANGE) / white
    return gains


def _compute_background_mask(image: DemosaicedImage, landmarks: Points, stride: int) -> Image:
    """Return a (rows, columns) bool mask of the scene's samples that lie outside the head."""
    roi, low, high = image.roi, landmarks[:, :2].min(0), landmarks[:, :2].max(0)
    (x, y), (half_width, half_height) = (low + high) / 2, HEAD_SCALE * (high - low) / 2
    rows, columns = np.ogrid[stride // 2 : roi.height : stride, stride // 2 : roi.width : stride]
    mask: Image = (abs(roi.x + columns - x) > half_width) | (abs(roi.y + rows - y) > half_height)
    return mask


def _compute_face_gain(
    scene_gain: float, skin_luminance: float, luminance: Image, is_background: Image
) -> float:
    """Return the gain for a scene with a face, from its samples' `luminance`.

    `scene_gain` brings the scene's mean to `MID_GREY`, which would turn dark skin light if the face
    fills the image or the wall is dark. It therefore counts only as far as there is a background
    about as bright as the skin or brighter, whose highlights must stay below white.
    """
    gain = NOMINAL_GAIN
    if is_background.any():
        quantiles = np.quantile(luminance[is_background], (WALL_QUANTILE, HIGHLIGHT_QUANTILE))
        wall, highlight = (quantiles + 1e-4).tolist()
        confidence = np.interp(is_background.mean(), BACKGROUND_FRACTION_RANGE, (0, 1))
        confidence *= np.interp(wall / skin_luminance, WALL_TO_SKIN_RANGE, (0, 1))
        metered_gain = min(scene_gain, max(MAX_HIGHLIGHT_LUMINANCE / highlight, NOMINAL_GAIN))
        gain *= float((metered_gain / NOMINAL_GAIN) ** confidence)
    skin_gain = float(np.clip(gain * skin_luminance, *SKIN_LUMINANCE_RANGE)) / skin_luminance
    return min(skin_gain, MAX_FACE_GAIN_RATIO * scene_gain)


def _sample_skin_colour(image: DemosaicedImage, landmarks: Points) -> Image:
    """Return the (3,) median linear RGB in [0, 1] at landmarks on the cheeks, brow and chin."""
    roi = image.roi
    points = affine.transform_points(
        affine.create_translation(-roi.x, -roi.y), landmarks[SKIN_LANDMARK_INDICES, :2]
    )
    columns, rows = np.clip(points, 0, np.subtract(roi.size_wh, 1)).astype(int).T
    skin: Image = np.median(image.pixels[rows, columns], axis=0) / curves.WHITE + 1e-4
    return skin


def _estimate_illuminant(scene: Image, skin: Image | None) -> Image:
    """Return the illuminant's (3,) linear RGB, with green at 1.

    It is the weighted mean of the near-grey pixels of the (samples, 3) `scene`, corrected so that
    `skin` moves towards the skin locus. Without skin, it is limited to plausible illuminants.
    """
    usable = scene[(scene.max(1) < 0.97) & (scene.min(1) > 0.004)]
    if not len(usable):
        return np.ones(3)
    chromas, weights = np.log(usable / usable[:, 1:2]), usable[:, 1] / usable[:, 1].mean()
    if skin is None:
        weights = weights * _compute_illuminant_likelihood(chromas)
        weights *= len(weights) / (weights.sum() + 1)  # near 0 only if no sample is plausible
        prior_chroma = weights @ chromas / len(weights)
    else:  # exclude skin-coloured samples (skin, hair, wood) from the greys
        skin_chroma = np.log(skin / skin[1])
        prior_chroma = skin_chroma - TYPICAL_SKIN_CHROMA
        weights = weights * (1 - _compute_chroma_similarity(chromas, skin_chroma, 0.25))
    white = prior_chroma
    for sigma in (0.4, 0.3, 0.2):
        grey_weights = weights * _compute_chroma_similarity(chromas, white, sigma)
        white = (grey_weights @ chromas + PRIOR_SAMPLE_COUNT * prior_chroma) / (
            grey_weights.sum() + PRIOR_SAMPLE_COUNT
        )
    if skin is None:
        white -= _compute_bounds_offset(white, PLAUSIBLE_ILLUMINANT_BOUNDS) @ WARMTH_TINT_TO_CHROMA
    else:
        white += np.clip(SKIN_WEIGHT * _compute_skin_locus_offset(skin_chroma - white), -0.08, 0.08)
    illuminant: Image = np.exp(np.clip(white, -1.2, 0.8))
    return illuminant


def _compute_illuminant_likelihood(chromas: Image) -> Image:
    """Return the weight in [0, 1] of each of the (samples, 3) log `chromas` as a grey surface.

    Daylight is preferred, so that a small grey surface outweighs a large beige or orange one.
    """
    implausibility, daylight_distance = (
        np.linalg.norm(_compute_bounds_offset(chromas, bounds), axis=1)
        for bounds in (PLAUSIBLE_ILLUMINANT_BOUNDS, DAYLIGHT_BOUNDS)
    )
    likelihood: Image = np.exp(-0.5 * (implausibility / IMPLAUSIBLE_SIGMA) ** 2) / (
        1 + (daylight_distance / DAYLIGHT_HALF_WEIGHT_DISTANCE) ** 2
    )
    return likelihood


def _compute_bounds_offset(chromas: Image, bounds: Image) -> Image:
    """Return the (..., 2) warmth and tint by which the (..., 3) log `chromas` exceed `bounds`."""
    coordinates = chromas @ CHROMA_TO_WARMTH_TINT
    offset: Image = coordinates - np.clip(coordinates, *bounds)
    return offset


def _compute_chroma_similarity(chromas: Image, chroma: Image, sigma: float) -> Image:
    """Return the Gaussian weight of each of the (samples, 3) log `chromas` around `chroma`."""
    similarity: Image = np.exp(-np.square(chromas - chroma) @ np.full(3, 0.5 / sigma**2))
    return similarity


def _compute_skin_locus_offset(chroma: Image) -> Image:
    """Return the (3,) vector from the nearest point of the skin locus to the log `chroma`."""
    direction = SKIN_LOCUS_END - SKIN_LOCUS_START
    fraction = np.clip((chroma - SKIN_LOCUS_START) @ direction / (direction @ direction), 0, 1)
    nearest = SKIN_LOCUS_START + direction * fraction
    offset: Image = chroma - nearest
    return offset
