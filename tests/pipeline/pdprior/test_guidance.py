import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.face.masks import FaceMasks
from pipeline.imaging.filters import resize_planes
from pipeline.pdprior.guidance import StokesGuidance, fit_gain
from pipeline.pdprior.observation import Observation
from pipeline.pdprior.sampler import Latents, run_sampler
from pipeline.timing import compute_smoothing_rate

COARSE_SHAPE, SHAPE = (24, 48), (3, 48, 96)


def create_observation(polarized):
    residual, zeros = np.ones(SHAPE, np.float32), np.zeros(COARSE_SHAPE, np.float32)
    masks = FaceMasks.create_faceless(COARSE_SHAPE)
    return Observation(
        residual,
        residual[:, ::2, ::2],
        polarized,
        zeros,
        0,
        0,
        None,
        np.ones((3, 1, 1)),
        masks,
        1 / 30,
    )


def guide_estimate(observation, reflection):
    x0 = Latents(reflection, 3 - reflection)
    return run_sampler(x0, range(1), lambda x, _: x, StokesGuidance(observation))


@given(gain=st.floats(0, 10), seed=st.integers(0, 100))
def test_fit_gain_recovers_a_constant_gain(gain, seed):
    polarized = np.random.default_rng(seed).uniform(0.1, 1, COARSE_SHAPE).astype(np.float32)
    assert fit_gain(gain * polarized, polarized, 4, 1e-6) == pytest.approx(gain, abs=1e-3)


def test_guidance_keeps_the_estimate_without_polarization():
    reflection = np.full(SHAPE, 0.5, np.float32)
    assert np.array_equal(
        guide_estimate(create_observation(None), reflection).reflection, reflection
    )


def test_guidance_gives_a_flat_estimate_the_measured_shape():
    stripes = 0.3 + 0.15 * np.sin(np.arange(COARSE_SHAPE[1], dtype=np.float32))
    polarized = np.tile(stripes, (3, COARSE_SHAPE[0], 1))
    expected, flat = resize_planes(3 * polarized, SHAPE), np.full(SHAPE, 0.9, np.float32)
    x = guide_estimate(create_observation(polarized), flat)
    assert np.std(x.reflection - expected) < 0.95 * np.std(flat - expected)
    assert x.reflection + x.transmission == pytest.approx(3)


@given(interval_s=st.floats(0.001, 0.25), time_constant_s=st.floats(0.01, 5))
def test_smoothing_does_not_depend_on_the_frame_rate(interval_s, time_constant_s):
    once, twice = (1 - compute_smoothing_rate(interval_s / n, time_constant_s) for n in (1, 2))
    assert once == pytest.approx(twice**2, abs=1e-9)
