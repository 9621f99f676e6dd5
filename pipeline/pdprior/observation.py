"""One frame's input to the sampler, and the contract of the priors that it is given to.

Radiance is linear and skin-normalized: the wearer's bare skin is (1, 1, 1), whatever its tone, the
exposure or the colour of the light. The coarse grid has half the crop's resolution.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from capture.frame import Image
from pipeline.face.masks import FaceMasks
from pipeline.imaging.filters import apply_linear_step, blur_planes, dilate
from pipeline.pdprior.sampler import Latents

VISIBLE_RANGE = (0.04, 0.15)  # of glare, over which the opacity rises from 0 to 1
VISIBLE_AREA_MM2 = (40.0, 80.0)  # likewise; a smaller patch may be a highlight on the skin


@dataclass(frozen=True)
class Observation:
    residual: Image  # (3, rows, columns): the crop less the measured polarized glare
    coarse_residual: Image  # the same on the coarse grid
    polarized: Image | None  # (3, rows, columns), coarse: that glare; None from a webcam
    clipped: Image  # coarse, in [0, 1]: where readings are saturated
    noise: Image | float  # coarse: the variance of one angle's reading
    occlusion: Image | float  # coarse, in [0, 1]: where something may hide the face
    white: Image | None  # (3, 1, 1): the colour of white light; None from a mono sensor
    skin: Image  # (3, 1, 1): the skin's linear RGB after white balance and exposure
    masks: FaceMasks
    interval_s: float  # since the last frame


class LivePrior(Protocol):
    """Infers the glare that polarization does not measure. Latents are on the crop's grid."""

    opacity: Image  # coarse, in [0, 1]: where the last estimate found glare

    def observe_frame(self, observation: Observation) -> None:
        """Called once for each frame, before its sampler steps."""

    def estimate_layers(self, x: Latents[Image], step: int) -> Latents[Image]:
        """The clean layers of the observed frame, starting from the latents `x`."""

    def filter_transmission(self, x: Latents[Image]) -> Image:
        """The transmission to show, from the sampler's result."""


def compute_opacity(glare: Image, masks: FaceMasks) -> Image:
    """In [0, 1], for coarse (rows, columns) `glare`: 0 where there is too little to remove."""
    opacity = apply_linear_step(blur_planes(dilate(glare, 1), 1), *VISIBLE_RANGE)
    return opacity * float(
        np.interp(masks.measure_lens_area_mm2(opacity), VISIBLE_AREA_MM2, (0, 1))
    )
