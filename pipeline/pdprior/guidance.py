"""The Stokes forward model, for the residual that is left once the polarized glare is subtracted:

    residual = transmission + reflection        reflection = polarized * (1 / rho - 1)

`rho` is the reflection's own degree of polarization: near 1 for a screen, 0.1 to 0.5 for a
window, 0 for a ring light. It varies slowly across a lens, so it is fitted to the prior's estimate,
and the measurement then corrects that estimate's shape.
"""

from dataclasses import dataclass

import numpy as np

from capture.frame import Image
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    blur_planes,
    clip_negative,
    downsample_2x,
    resize_planes,
)
from pipeline.pdprior.observation import Observation
from pipeline.pdprior.sampler import Latents

POLARIZED_RANGE = (0.025, 0.06)  # the measurement counts from this amplitude, and fully from that
PARTIAL_GAIN_RANGE = (0.4, 1.0)  # of 1 / rho - 1: less is a screen, which leaves no residual
RHO_SIGMA_MM = 4.0
HALF_WEIGHT_GAIN = 4.0  # at this 1 / rho - 1, amplified noise halves the measurement's weight
MEASUREMENT_WEIGHT = 0.12  # against the prior's estimate, in each step


def fit_gain(values: Image, polarized: Image, sigma_px: float, epsilon: float) -> Image:
    """The local least-squares gain from `polarized` to `values`, on their grid.

    It tends to 0 where the local mean square of `polarized` is below `epsilon`.
    """
    products = downsample_2x(np.array([values * polarized, polarized * polarized]))
    covariance, variance = blur_planes(products, sigma_px / 2)
    return resize_planes(clip_negative(covariance / (variance + epsilon)), values.shape)


@dataclass(frozen=True)
class StokesGuidance:
    """The sampler's guidance. With a webcam, the prior's estimate is left unchanged."""

    observation: Observation

    def reflection(self, x: Latents[Image], x0: Latents[Image], step: int) -> Image:
        if self.observation.polarized is None:
            return x0.reflection
        polarized = blur_planes(average_channels(self.observation.polarized), 0.6)
        estimate = downsample_2x(x0.reflection)
        level = average_channels(estimate)
        gain = fit_gain(level, polarized, RHO_SIGMA_MM / self.observation.masks.mm_per_px, 1e-4)
        weight = apply_linear_step(gain, *PARTIAL_GAIN_RANGE)
        weight *= apply_linear_step(polarized, *POLARIZED_RANGE) * (1 - self.observation.clipped)
        if not weight.any():
            return x0.reflection
        weight *= MEASUREMENT_WEIGHT / (1 + np.square(gain / HALF_WEIGHT_GAIN))
        correction = estimate * (weight * (gain * polarized - level) / (level + 0.1))
        return clip_negative(x0.reflection + resize_planes(correction, x0.reflection.shape))

    def transmission(
        self, x: Latents[Image], x0: Latents[Image], reflection: Image, step: int
    ) -> Image:
        if reflection is x0.reflection:
            return x0.transmission
        return clip_negative(x0.transmission + x0.reflection - reflection)
