"""The polarized part of the glare, which the four angles measure directly."""

from dataclasses import dataclass

import cv2
import numpy as np

from capture.frame import Image
from pipeline.develop.noise import estimate_noise_gain
from pipeline.face.masks import FaceMasks
from pipeline.imaging.clipping import CLIPPING_THRESHOLD
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    blur_planes,
    clip_negative,
    compute_quantile,
    dilate,
    downsample_2x,
    erode,
    interpolate_linearly,
    resize_planes,
)
from pipeline.pdprior.stokes import Stokes
from pipeline.timing import compute_smoothing_rate

SCREEN_DOLP = 0.96  # a screen's reflection as these sensors read it; no glare is more polarized
FACELESS_DOLP = 0.03  # without skin as a reference, this much is attributed to sensor error
CONFIDENT_RANGE = (2.0, 2.8)  # polarization is glare at these multiples of the skin's own
LIKELY_RANGE = (0.6, 1.1)  # and at these, within `LIKELY_RADIUS_MM` of that
LIKELY_RADIUS_MM = 10.0
MAX_SKIN_LEVEL = 2.0  # relative to the skin's radiance
SKIN_FIELD_MM = 14.0  # the skin's own polarization turns this slowly across a face
BASELINE_INTERVAL_S = 0.13
SKIN_FIELD_TIME_CONSTANT_S = 0.15


@dataclass(frozen=True)
class PolarizedSplit:
    """Linear radiance: RGB on the coarse grid, and the channel mean on the crop's."""

    glare: Image  # (3, rows, columns), coarse: the polarized glare
    residual: Image  # the same for the mean of the angles less `glare`
    fine_residual: Image  # (rows, columns)
    clipped: Image  # (rows, columns), coarse, in [0, 1]: where two or more angles are clipped
    noise: Image  # (rows, columns), coarse: the variance of one angle's reading


@dataclass(frozen=True)
class Baseline:
    """The polarization and the noise of the skin without glare."""

    dolp: float  # the 90th percentile on bare skin
    field: Image  # (2, rows, columns), coarse: its q and u for each unit of radiance
    noise: float  # a reading's variance for each unit of radiance


class PolarizedGlareEstimator:
    """Separates the glare's polarization from that of the skin and from sensor noise."""

    def __init__(self) -> None:
        self._baseline: Baseline | None = None
        self._baseline_age_s = 0.0

    def measure_glare(
        self, angles: Image, masks: FaceMasks, skin_level: float, interval_s: float
    ) -> PolarizedSplit:
        coarse_angles = np.array([downsample_2x(angle) for angle in angles])
        coarse = Stokes.from_angles(coarse_angles)
        radiance, vector = (
            average_channels(coarse.mean),
            np.array([average_channels(coarse.q), average_channels(coarse.u)]),
        )
        level, unpolarized = (
            blur_planes(radiance, 1.2),
            clip_negative(radiance - cv2.magnitude(*vector)),
        )
        self._baseline_age_s += interval_s
        if self._baseline is None or self._baseline_age_s >= BASELINE_INTERVAL_S:
            dolp = cv2.magnitude(*blur_planes(vector, 1.2)) / (level + 0.3 * skin_level)
            self._baseline = self._measure_baseline(angles, vector, unpolarized, dolp, masks)
            self._baseline_age_s = 0.0
        field = unpolarized * self._baseline.field
        vector -= field

        expected = self._baseline.dolp * level.clip(0.6 * skin_level, MAX_SKIN_LEVEL * skin_level)
        excess = blur_planes(cv2.magnitude(*blur_planes(vector, 1.2)) / expected, 1)
        confident = apply_linear_step(excess, *CONFIDENT_RANGE)
        near = blur_planes(dilate(erode(confident, 1), LIKELY_RADIUS_MM / masks.mm_per_px), 2)
        is_glare = dilate(np.maximum(confident, near * apply_linear_step(excess, *LIKELY_RANGE)), 1)

        # Projecting on the neighbourhood's direction halves the noise, and leaves it unbiased.
        direction = blur_planes(vector, 0.6)
        direction *= is_glare / (SCREEN_DOLP * cv2.magnitude(*direction) + 1e-6)
        offset = (field * direction).sum(0)
        glare = clip_negative(coarse.q * direction[0] + coarse.u * direction[1] - offset)
        fine = Stokes.from_angles(np.array([average_channels(angle) for angle in angles]))
        cos, sin, offset = resize_planes(np.array([*direction, offset]), angles.shape)
        fine_residual = fine.mean - clip_negative(fine.q * cos + fine.u * sin - offset)
        clipped = _detect_clipping(coarse_angles)
        return PolarizedSplit(
            glare, coarse.mean - glare, fine_residual, clipped, self._baseline.noise * level
        )

    def _measure_baseline(
        self, angles: Image, vector: Image, unpolarized: Image, dolp: Image, masks: FaceMasks
    ) -> Baseline:
        """Under glare, the skin's field is interpolated from the skin around it."""
        own_dolp = (
            compute_quantile(masks.sample_reference_skin(dolp), 0.9) + 1e-3
            if masks.face.any()
            else FACELESS_DOLP
        )
        clean_skin = masks.skin * (1 - apply_linear_step(dilate(dolp / own_dolp, 2), 1.1, 1.7))
        sums = downsample_2x(np.array([*vector, unpolarized]) * clean_skin)
        sums = blur_planes(sums, SKIN_FIELD_MM / 2 / masks.mm_per_px)
        field = resize_planes(sums[:2] / (sums[2] + 0.02 * sums[2].max() + 1e-9), vector.shape)
        if self._baseline:
            rate = compute_smoothing_rate(self._baseline_age_s, SKIN_FIELD_TIME_CONSTANT_S)
            field = interpolate_linearly(self._baseline.field, field, rate)
        return Baseline(
            own_dolp,
            field,
            estimate_noise_gain(masks.sample_reference_skin(angles[:, 1, ::2, ::2])),
        )


def _detect_clipping(angles: Image) -> Image:
    """In [0, 1]: where a second angle is clipped, so that the repair is only an estimate."""
    second_brightest = np.maximum(angles[:2], angles[2:]).min(0).max(0)
    return apply_linear_step(second_brightest, 0.9, CLIPPING_THRESHOLD)
