"""The untrained prior's denoiser: an adaptive recursive filter in time, then Wiener shrinkage.

Subtracting glare leaves its noise and a trace of its edges. A change since the last frame that
those errors explain is averaged away, and any larger change shows at once.
"""

from dataclasses import dataclass

import numpy as np

from capture.frame import Image
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    blur_planes,
    clip_negative,
    dilate,
    downsample_2x,
    erode,
    interpolate_linearly,
    resize_planes,
)
from pipeline.pdprior.background_model import TemporalEstimate
from pipeline.pdprior.observation import Observation
from pipeline.timing import compute_smoothing_rate

# Standard errors, skin-normalized: a constant, and one for each unit of glare that was subtracted.
BASE_ERROR, PER_POLARIZED, PER_INFERRED = 0.02, 0.02, 0.33
DETAIL_ERROR, PER_POLARIZED_EDGE, PER_INFERRED_EDGE = 0.01, 0.045, 0.25
PER_INFERRED_SKIN = 0.08  # fine detail on skin under inferred glare is mostly the glare's own
BASE_NOISE, DETAIL_NOISE = 0.15, 0.5  # the fractions of a reading's variance in each layer
BASE_SIGMA_PX = 0.5  # on the coarse grid
SHARPENING = 1.3  # compensates for resampling to the crop and back
WIENER_STRENGTH = 0.7
PREDICTED_EYE_FRACTION = 0.65  # of a moving eye under inferred glare; the rest is the new frame
MAX_TIME_CONSTANT_S = 0.4


@dataclass(frozen=True)
class BaseDetailLayers:
    base: Image  # (3, rows, columns) on the coarse grid, as the sensor's colour is
    detail: Image  # (rows, columns) on the crop's grid: the brightness that `base` lacks


class SpatiotemporalFilter:
    def __init__(self) -> None:
        self._last: BaseDetailLayers | None = None
        self._noise_fraction: Image | float = 1.0  # the variance that averaging has left

    def filter_frame(
        self,
        transmission: Image,
        inferred: Image,
        observation: Observation,
        temporal: TemporalEstimate,
    ) -> Image:
        """Denoise (3, rows, columns) `transmission`. `inferred` is the coarse, inferred glare."""
        assert observation.polarized is not None
        shape, measured = transmission.shape, average_channels(observation.polarized)
        base = blur_planes(downsample_2x(transmission), BASE_SIGMA_PX)
        detail = average_channels(transmission) - resize_planes(average_channels(base), shape)
        max_measured, max_inferred = dilate(measured, 1), dilate(inferred, 1)
        detail_variance = (
            DETAIL_NOISE * observation.noise
            + DETAIL_ERROR**2
            + np.square(
                PER_POLARIZED_EDGE * (max_measured - erode(measured, 1))
                + PER_INFERRED_EDGE * (max_inferred - erode(inferred, 1))
                + PER_INFERRED_SKIN * inferred * (1 - observation.masks.eyes)
            )
        )
        if self._last:
            min_rate = compute_smoothing_rate(observation.interval_s, MAX_TIME_CONSTANT_S)
            max_inferred = blur_planes(dilate(max_inferred, 1), 1)
            variance = np.square(
                BASE_ERROR + PER_POLARIZED * max_measured + PER_INFERRED * max_inferred
            )
            predicted = self._last.base + temporal.face_change
            change = blur_planes(np.square(average_channels(base - predicted)), 1)
            rate = change / (change + variance + BASE_NOISE * observation.noise)
            new_eye_fraction = 1 - PREDICTED_EYE_FRACTION * apply_linear_step(max_inferred, 0, 0.5)
            rate = np.maximum(rate, temporal.eye_motion * new_eye_fraction)
            base = interpolate_linearly(predicted, base, rate.clip(min_rate, 1))

            innovation = 1 - detail_variance / (_compute_energy(detail - self._last.detail) + 1e-9)
            rate = np.maximum(np.maximum(innovation, rate), temporal.eye_motion).clip(min_rate, 1)
            detail = interpolate_linearly(self._last.detail, detail, resize_planes(rate, shape))
            self._noise_fraction = np.square(1 - rate) * self._noise_fraction + np.square(rate)
        self._last = BaseDetailLayers(base, detail)

        energy = _compute_energy(detail)
        gain = (
            SHARPENING
            * energy
            / (energy + WIENER_STRENGTH * detail_variance * self._noise_fraction)
        )
        base = clip_negative(base)
        colour = (base + 0.05) / (
            average_channels(base) + 0.05
        )  # detail takes the colour around it
        return clip_negative(
            resize_planes(base, shape) + resize_planes(colour * gain, shape) * detail
        )


def _compute_energy(detail: Image) -> Image:
    return blur_planes(downsample_2x(np.square(detail)), 1)
