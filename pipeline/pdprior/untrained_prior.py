"""The untrained prior: the transmission is smooth in space and steady in time."""

import numpy as np

from capture.frame import Image
from pipeline.imaging.filters import (
    apply_linear_step,
    apply_normalized_convolution,
    average_channels,
    blur_planes,
    clip_negative,
    dilate,
    downsample_2x,
    erode,
    interpolate_linearly,
    resize_planes,
)
from pipeline.pdprior.background_model import BackgroundModel
from pipeline.pdprior.guidance import fit_gain
from pipeline.pdprior.observation import Observation, compute_opacity
from pipeline.pdprior.sampler import Latents
from pipeline.pdprior.temporal_filter import SpatiotemporalFilter
from pipeline.timing import compute_smoothing_rate

BAND_SIGMAS_MM = (1.0, 3.0)  # the band in which edges of the residual and the glare are compared
GAIN_SIGMA_MM, GAIN_EPSILON = 6.0, 2e-5
GREY_REJECTION = 0.9  # below 1, so that a mono sensor keeps its only signal
RIM_RANGE = (0.35, 0.6)  # of the residual: darker pixels are left out of the fit
GAIN_TIME_CONSTANT_S = 0.2
MIN_GAIN_RANGE = (0.3, 0.7)  # a smaller 1 / rho - 1 is a chance correlation with the face
CLIPPED_SIGMA_MM = 8.0
MAX_REMOVED_FRACTION = 0.85  # of the residual


class UntrainedPrior:
    """A `LivePrior` for polarization input, on any grid. It uses no trained weights."""

    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._background: BackgroundModel | None = None
        self._gain: Image | None = None
        self._filter = SpatiotemporalFilter()
        self.opacity: Image = np.zeros(())

    def observe_frame(self, observation: Observation) -> None:
        residual = observation.coarse_residual
        if self._background is None:
            self._background, self._reflection = BackgroundModel(residual), np.zeros_like(residual)
        self._observation = observation
        self._temporal = self._background.update_background(observation, self._reflection)
        self._reflection = np.maximum(self._temporal.glare, self._extrapolate_polarized())
        if observation.clipped.any():
            self._reflection = residual - _smooth_clipped(residual - self._reflection, observation)
        self.opacity = compute_opacity(average_channels(self._reflection), observation.masks)

    def estimate_layers(self, x: Latents[Image], step: int) -> Latents[Image]:
        """The estimate has a closed form, so it does not depend on `x`."""
        residual = self._observation.residual
        reflection = resize_planes(self._reflection, residual.shape)
        return Latents(reflection, residual - reflection)

    def filter_transmission(self, x: Latents[Image]) -> Image:
        inferred = average_channels(downsample_2x(x.reflection))
        return self._filter.filter_frame(
            x.transmission, inferred, self._observation, self._temporal
        )

    def _extrapolate_polarized(self) -> Image:
        """The unpolarized part of partly polarized glare.

        A smooth transmission does not share the measured glare's edges, so whatever the residual
        has of them belongs to the reflection. Their ratio is 1 / rho - 1.
        """
        observation, masks = self._observation, self._observation.masks
        assert observation.polarized is not None
        colour = observation.polarized.sum((1, 2), keepdims=True) + 1e-3
        colour /= colour.mean()
        # The face's own edges are nearly grey, so the fit mostly uses the rest of `colour`.
        projection = colour - GREY_REJECTION
        projection /= (projection * colour).sum()
        polarized = average_channels(observation.polarized)
        planes = np.array([(projection * observation.coarse_residual).sum(0), polarized])
        # A dark rim ends both the glare and the skin, which would pass for a shared edge.
        darkest = erode(average_channels(observation.coarse_residual), 1)
        weight = apply_linear_step(darkest, *RIM_RANGE) * (masks.lenses - masks.eyes * 0.7)
        fine, coarse = (
            apply_normalized_convolution(planes, weight, mm / masks.mm_per_px, 1e-3)
            for mm in BAND_SIGMAS_MM
        )
        edges = (fine - coarse) * weight
        gain = fit_gain(edges[0], edges[1], GAIN_SIGMA_MM / masks.mm_per_px, GAIN_EPSILON)
        if self._gain is not None:
            rate = compute_smoothing_rate(observation.interval_s, GAIN_TIME_CONSTANT_S)
            gain = self._gain + rate * (gain - self._gain)
        self._gain = gain
        smooth = blur_planes(polarized, BAND_SIGMAS_MM[0] / masks.mm_per_px)
        level = gain * apply_linear_step(gain, *MIN_GAIN_RANGE) * smooth
        limit = MAX_REMOVED_FRACTION * clip_negative(observation.coarse_residual)
        reflection: Image = np.minimum(colour * level, limit)
        return reflection


def _smooth_clipped(transmission: Image, observation: Observation) -> Image:
    """Where clipping spoiled the measurement, take the level and the colour from nearby."""
    weight = dilate(observation.clipped, 1)
    mm_per_px = observation.masks.mm_per_px
    nearby = 1 + apply_normalized_convolution(
        transmission - 1, 1 - weight, CLIPPED_SIGMA_MM / mm_per_px
    )
    level, nearby_level = average_channels(transmission), average_channels(nearby) + 1e-3
    on_skin = weight * (1 - observation.masks.eyes)  # a blink must not count as glare
    excess = clip_negative(
        apply_normalized_convolution(level - nearby_level, on_skin, 4 / mm_per_px)
    )
    smooth = clip_negative(level - excess) * nearby / nearby_level
    return interpolate_linearly(transmission, smooth, blur_planes(weight, 1))
