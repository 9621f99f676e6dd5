from dataclasses import fields, replace

import numpy as np
import pytest

from pipeline.face.masks import FaceMasks
from pipeline.pdprior.observation import Observation
from pipeline.pdprior.sampler import Latents
from pipeline.pdprior.untrained_prior import UntrainedPrior

SHAPE, GLARE = (48, 64), np.s_[:, 12:36, 20:44]


@pytest.mark.parametrize("colour", [(1, 1, 1), (0.6, 1.1, 1.3)], ids=["mono", "colour"])
@pytest.mark.parametrize("gain", [0, 2], ids=["screen", "window"])
def test_unpolarized_part_is_estimated_beside_a_dark_rim(colour, gain):
    polarized = np.zeros((3, *SHAPE), np.float32)
    polarized[GLARE] = 0.4 * np.reshape(colour, (3, 1, 1))
    residual = 1 + gain * polarized
    residual[..., 44:48] = 0.05  # the rim, at which the glare ends
    zeros = np.zeros(SHAPE, np.float32)
    observation = replace(
        Observation(*[0.0] * len(fields(Observation))),
        residual=residual,
        coarse_residual=residual,
        polarized=polarized,
        clipped=zeros,
        white=None,
        masks=FaceMasks.create_faceless(SHAPE),
        interval_s=1 / 30,
    )
    prior = UntrainedPrior()
    prior.observe_frame(observation)
    reflection = prior.estimate_layers(Latents(residual, residual), 0).reflection
    inside = np.s_[:, 16:32, 24:41]
    np.testing.assert_allclose(reflection[inside], gain * polarized[inside], atol=0.02, rtol=0.2)
