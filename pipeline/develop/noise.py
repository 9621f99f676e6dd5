"""Estimates a polarization sensor's noise, and denoises its frames in low light."""

from collections.abc import Callable

import cv2
import numpy as np

from capture.frame import Image
from pipeline.imaging.curves import WHITE
from pipeline.imaging.filters import apply_linear_step, compute_quantile, interpolate_linearly
from pipeline.timing import schedule_every

LOW_LIGHT_SNR_RANGE = (25.0, 45.0)  # at the median radiance; strength falls from 1 to 0 over it
READ_NOISE_RADIANCE = 0.005  # fraction of white at which shot noise equals read noise
NOISE_ESTIMATE_INTERVAL_FRAMES = 5
NOISE_UPDATE_RATE = 0.4  # per measurement
BLOCK_PX = 8
# Frame difference energy in noise variances. The temporal weight falls to 0 over this range, which
# prevents motion blur.
MOTION_ENERGY_RANGE = (1.5, 3.0)
MAX_TEMPORAL_WEIGHT = 0.75  # weight of the previous frame in static blocks
SPATIAL_WEIGHT = 0.6
SAME_COLOUR_KERNEL = np.array([1, 0, 2, 0, 1], np.float32) / 4


def estimate_noise_gain(angles: Image) -> float:
    """Return a reading's variance per unit radiance, from (4, samples) linear `angles` in [0, 1].

    The signal cancels in I0 + I90 - I45 - I135, which leaves noise and the angles' gain imbalance.
    """
    i0, i45, i90, i135 = angles
    radiance = (i0 + i45 + i90 + i135) / 4 + READ_NOISE_RADIANCE
    residual = i0 + i90 - i45 - i135
    residual -= radiance * compute_quantile(residual / radiance, 0.5)
    # 0.455 is the median of a chi-squared variable with one degree of freedom.
    return compute_quantile(residual**2 / radiance, 0.5) / (4 * 0.455)


class Denoiser:
    """A motion-adaptive recursive filter, after spatial smoothing limited to one noise sigma."""

    def __init__(self) -> None:
        self._previous_cells: Image | None = None
        self._noise_gain = self._strength = 0.0
        self._estimate_schedule = schedule_every(NOISE_ESTIMATE_INTERVAL_FRAMES)

    def denoise_cells(self, cells: Image, sample_angles: Callable[[], Image]) -> Image:
        """Return denoised `cells`: (rows, columns) uint16 linear, each the mean of four angles.

        `sample_angles()` returns (4, samples) readings in [0, 1] for the noise estimate.
        """
        if next(self._estimate_schedule):
            self._update_noise_estimate(sample_angles())
        strength = self._strength
        if strength == 0 or min(cells.shape) < BLOCK_PX:
            self._previous_cells = None
            return cells

        radiance = cells.astype(np.float32)
        smoothed = cv2.sepFilter2D(radiance, -1, SAME_COLOUR_KERNEL, SAME_COLOUR_KERNEL)
        sigma = cv2.sqrt((smoothed + READ_NOISE_RADIANCE * WHITE) * (self._noise_gain * WHITE))
        correction = cv2.max(cv2.min(smoothed - radiance, sigma), -sigma)
        denoised = cv2.scaleAdd(correction, strength * SPATIAL_WEIGHT, radiance)
        if self._previous_cells is not None and self._previous_cells.shape == denoised.shape:
            denoised = interpolate_linearly(
                denoised,
                self._previous_cells,
                _compute_temporal_weight(
                    (denoised - self._previous_cells) / sigma, strength * MAX_TEMPORAL_WEIGHT
                ),
            )
        self._previous_cells = denoised
        return cv2.add(denoised, 0, dtype=cv2.CV_16U)

    def _update_noise_estimate(self, angles: Image) -> None:
        if not (noise_gain := estimate_noise_gain(angles) / 4):  # a blank frame gives no estimate
            return
        rate = NOISE_UPDATE_RATE if self._noise_gain else 1
        self._noise_gain += (noise_gain - self._noise_gain) * rate
        snr = np.sqrt(compute_quantile(angles[0], 0.5) / self._noise_gain)
        self._strength = float(np.interp(snr, LOW_LIGHT_SNR_RANGE, (1, 0)))


def _compute_temporal_weight(change: Image, max_weight: float) -> Image:
    """Return the previous frame's weight per pixel, from 0 (motion) to `max_weight` (static).

    `change` is the (rows, columns) frame difference in noise sigmas.
    """
    half_size = cv2.resize(change, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    energy = cv2.blur(half_size * half_size, (BLOCK_PX // 2 + 1,) * 2) * 4
    weight: Image = cv2.resize(
        max_weight * (1 - apply_linear_step(energy, *MOTION_ENERGY_RANGE)), change.shape[::-1]
    )
    return weight
