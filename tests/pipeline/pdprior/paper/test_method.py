"""Fidelity to the authors' code."""

import cv2
import numpy as np
import pytest
import scipy.signal
import torch
from diffusers import DDPMScheduler

from capture import srgb
from capture.frame import ANGLES_DEG
from pipeline.options import PaperOptions
from pipeline.pdprior.paper.method import (
    Diffusion,
    Losses,
    Measurement,
    compute_dolp,
    create_initial_latents,
)
from pipeline.pdprior.paper.postprocess import apply_wiener_filter, postprocess_latents
from pipeline.pdprior.paper.schedule import create_schedule
from pipeline.pdprior.paper.separator import PaperSeparator


def test_mean_of_16_seeds_matches_authors_outputs(shared_data):
    def read_image(name):
        return cv2.imread(shared_data / "paper-reference" / f"{name}.png", cv2.IMREAD_COLOR_RGB)

    def read_tensor(name):
        return torch.from_numpy(read_image(name)).permute(2, 0, 1) / 255

    angles = torch.stack([read_tensor(f"face_{angle_deg:03}") for angle_deg in ANGLES_DEG])
    measurement = Measurement(read_tensor("s0"), angles[3], compute_dolp(angles))
    start, losses = create_initial_latents(measurement, False), Losses(measurement, False)
    runs = [
        postprocess_latents(Diffusion(None, seed).run(start, create_schedule(6), losses))
        for seed in range(16)
    ]
    for layer, min_psnr_db in (("transmission", 47), ("reflection", 45)):
        mean = np.mean([getattr(run, layer) for run in runs], axis=0)
        assert cv2.PSNR(mean, read_image(f"{layer}-mean16").astype(float)) >= min_psnr_db


def compute_reference_layers(linear, options):
    """Run the method in NumPy and SciPy with analytic gradients. Only the noise is torch's."""
    generator = torch.Generator().manual_seed(options.seed)

    def draw_noise():
        return torch.randn((3, *linear.shape[1:3]), generator=generator).permute(1, 2, 0).numpy()

    a, intensity = (np.rint(255 * srgb.encode_gamma(x)) / 255 for x in (linear, linear.mean(0)))
    best = a[ANGLES_DEG.index(options.start_angle_deg)]
    d = np.clip(np.hypot(a[0] - a[2], a[1] - a[3]) / (a.sum(0) / 2), 0, 1)
    is_pale_blue = ((1 - best < (0.5, 0.3, 0.1)).all(-1) & (best[..., 0] < 1))[..., None]
    c = np.tanh(2 * np.exp(-5 * d)) * np.where(is_pale_blue, 0.7, 1)
    gain, s = (1.5, 3) if options.weak_light else (1, 1)
    beta = np.linspace(1e-4, 0.02, 1000)
    alpha_bar = np.append(np.cumprod(1 - beta), 1)  # so that alpha_bar[-1] is 1
    initial_alpha_bar = alpha_bar[options.steps - 1]
    r = (
        np.sqrt(initial_alpha_bar) * gain * (2 * intensity - 1)
        + np.sqrt(1 - initial_alpha_bar) * draw_noise()
    )
    x = np.sqrt(initial_alpha_bar) * (2 * best - 1) + np.sqrt(1 - initial_alpha_bar) * draw_noise()
    for t in reversed(range(options.steps)):
        r0 = np.clip(r / np.sqrt(alpha_bar[t]), 0, 1)
        x = x - 17500 / 196608 * np.sign((x + 1) / 2 - intensity + (1 - c) * (r + 1) / 2 / s)
        r = (
            np.sqrt(alpha_bar[t - 1]) * beta[t] * r0
            + np.sqrt(1 - beta[t]) * (1 - alpha_bar[t - 1]) * r
        ) / (1 - alpha_bar[t])
        r -= 500 / 196608 * np.exp(5 * (1 - d)) * np.sign((r0 + 1) / 2 - intensity)
        if t:
            step_noise = (
                beta[t] ** 2 * (1 - alpha_bar[t - 1]) / (1 - alpha_bar[t])
            ) ** 0.25 * draw_noise()
            r, x = r + step_noise, x + step_noise
    filtered = np.dstack(
        [scipy.signal.wiener(p, 3) for p in np.clip((x + 1) / 2, 0, 1).transpose(2, 0, 1)]
    )
    return np.floor(255 * np.clip((r + 1) / 2, 0, 1)), np.floor(255 * np.clip(filtered, 0, 1))


# SciPy warns on constant areas.
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("exposure", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        PaperOptions(start_angle_deg=0),
        PaperOptions(start_angle_deg=90, seed=7, weak_light=True),
        PaperOptions(start_angle_deg=135, steps=1),
        PaperOptions(start_angle_deg=45, steps=11),
    ],
)
def test_separator_matches_published_equations(eye_angles, options, exposure):
    angles = np.minimum(exposure * eye_angles, 1)
    layers = PaperSeparator(options).separate(angles)
    for actual, expected in zip(
        (layers.reflection, layers.transmission),
        compute_reference_layers(angles, options),
        strict=True,
    ):
        # Rounding errors flip a few gradient signs and 8-bit truncations.
        assert np.mean(np.rint(255 * srgb.encode_gamma(actual)) == expected) > 0.98


def test_unclipped_step_matches_diffusers_scheduler():
    ddpm = DDPMScheduler(variance_type="learned_range", clip_sample=False)
    x, noise, position = torch.rand(3, 1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    step = create_schedule(6)[0]
    expected = ddpm.step(torch.cat([noise, position], 1), 5, x, torch.Generator().manual_seed(1))
    step_noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(1))
    actual = (
        step.compute_posterior_mean(x, step.predict_x0(x, noise))
        + step.compute_noise_sigma(position) * step_noise
    )
    torch.testing.assert_close(actual, expected.prev_sample, atol=2e-4, rtol=0)


def test_wiener_filter_matches_scipy_and_is_finite_on_black():
    plane = np.random.default_rng(0).random((20, 30), np.float32)
    assert apply_wiener_filter(plane) == pytest.approx(scipy.signal.wiener(plane, 3), abs=1e-5)
    assert not apply_wiener_filter(0 * plane).any()
