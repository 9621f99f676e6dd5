"""The `learned` prior for polarization input: a mean of the untrained prior and the network.

The measurement is near the sensor's limit on screens, where the network would mostly add error. The
network is better where much unpolarized glare is left, as from a window or a ring light.
"""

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
from pipeline.pdprior.learned_prior import LearnedPrior
from pipeline.pdprior.observation import Observation
from pipeline.pdprior.sampler import Latents
from pipeline.pdprior.untrained_prior import UntrainedPrior

# The network's weight rises from MIN_WEIGHT to 1 over this range of further glare that it finds.
CHANGE_RANGE, CHANGE_SIGMA_PX, MIN_WEIGHT = (0.05, 0.2), 2.0, 0.4


class CombinedPrior:
    """A `LivePrior` for faces, on the grid of `learned_prior_grid`."""

    def __init__(self, learned: LearnedPrior) -> None:
        self._untrained, self._learned = UntrainedPrior(), learned
        self.opacity: Image = np.zeros(())

    def observe_frame(self, observation: Observation) -> None:
        self._untrained.observe_frame(observation)
        self._learned.observe_frame(observation)
        self._residual = observation.residual

    def estimate_layers(self, x: Latents[Image], step: int) -> Latents[Image]:
        measured = clip_negative(self._untrained.estimate_layers(x, step).transmission)
        estimate = self._learned.filter_transmission(self._learned.estimate_layers(x, step))
        self.opacity = np.maximum(self._untrained.opacity, self._learned.opacity)
        change = measured - estimate
        level = blur_planes(downsample_2x(average_channels(change)), CHANGE_SIGMA_PX)
        weight = MIN_WEIGHT + (1 - MIN_WEIGHT) * apply_linear_step(level, *CHANGE_RANGE)
        transmission = measured - change * resize_planes(weight, change.shape)
        return Latents(clip_negative(self._residual - transmission), transmission)

    def filter_transmission(self, x: Latents[Image]) -> Image:
        return self._untrained.filter_transmission(x)
