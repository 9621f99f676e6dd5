"""A polarization camera followed by the Stokes measurement, with the errors that both leave."""

import torch
from torch import Tensor

from training.synthesis.operations import (
    average_channels,
    blur_binomial,
    blur_box,
    compute_coverage,
    interpolate_linearly,
)
from training.synthesis.parameters import ParameterReader
from training.synthesis.webcam import Capture


def demosaic_bayer(clip: Tensor) -> Tensor:
    """Keep one colour of each pixel, and interpolate the others bilinearly."""
    rows, columns = (torch.arange(size, device=clip.device) % 2 for size in clip.shape[-2:])
    colour_index = torch.arange(3, device=clip.device)[:, None, None, None]
    is_sampled = (rows[:, None] + columns == colour_index)[None]
    interpolated = blur_binomial(clip * is_sampled) * torch.where(colour_index == 1, 2, 4)
    return torch.where(is_sampled, clip, interpolated)


def capture_polarization(
    parameters: Tensor,
    transmission: Tensor,
    reflection: Tensor,
    q: Tensor,
    u: Tensor,
    is_mono: Tensor,
) -> Capture:
    """Approximates `pipeline.pdprior.polarization`, in a form that needs no skin mask."""
    random = ParameterReader(parameters)
    radiance = transmission + reflection
    noise_scale = random.draw_log_uniform(0.005, 0.05)
    misregistration = random.draw_uniform(-0.04, 0.06)
    repaired_fraction = random.draw_uniform(0.5, 1.4).clamp(max=1)
    dx, dy = (radiance.roll(1, axis) - radiance.roll(-1, axis) for axis in (-1, -2))
    angles = []
    for polarized, sign_x, sign_y in ((q, 1, 1), (u, 1, -1), (-q, -1, -1), (-u, -1, 1)):
        reading = (radiance + polarized + misregistration * (sign_x * dx + sign_y * dy)).clamp(
            min=0
        )
        noise = interpolate_linearly(
            torch.randn_like(reading), torch.randn_like(reading[:, :1]), is_mono
        )
        angles.append(reading + noise * noise_scale * (reading + 0.003).sqrt())
    i0, i45, i90, i135 = angles
    second_brightest = torch.minimum(torch.maximum(i0, i90), torch.maximum(i45, i135))
    clipped = compute_coverage((second_brightest.amax(1, keepdim=True) - 0.95) / 0.08)
    darkest = torch.minimum(torch.minimum(i0, i90), torch.minimum(i45, i135))
    hidden = compute_coverage((darkest.amin(1, keepdim=True) - 1) / 0.1)
    # One clipped angle is repaired exactly; with more, the repair is partial.
    recovered = (1 - clipped * (1 - repaired_fraction)) * (darkest < 1)
    i0, i45, i90, i135 = (
        interpolate_linearly(angle.clamp(max=1), angle.clamp(max=3.9), recovered)
        for angle in angles
    )
    mean, q, u = (i0 + i45 + i90 + i135) / 4, (i0 - i90) / 2, (i45 - i135) / 2

    vector = blur_box(torch.cat([average_channels(q), average_channels(u)], 1), 5)
    amplitude = torch.hypot(vector[:, :1], vector[:, 1:])
    threshold = random.draw_log_uniform(0.02, 0.15) * blur_box(average_channels(transmission), 7)
    is_glare = blur_box(compute_coverage(2 * amplitude / (threshold + 0.004) - 2.5), 5)
    direction = vector * is_glare / (0.96 * amplitude + 1e-6)
    skin_error = random.draw_uniform(-0.04, 0.04) * is_glare * transmission
    polarized = (q * direction[:, :1] + u * direction[:, 1:] + skin_error).clamp(min=0)

    softness = random.draw_uniform(0.2, 1)

    def resample_image(clip: Tensor) -> Tensor:
        clip = interpolate_linearly(clip, demosaic_bayer(clip), (1 - is_mono) * softness)
        grey = average_channels(clip)
        return (grey + blur_binomial(blur_binomial(clip - grey))).clamp(min=0)

    clean = interpolate_linearly(transmission, blur_binomial(transmission), 0.4 * softness)
    observed = resample_image(mean - polarized)
    return Capture(observed, clean, reflection, blur_binomial(polarized), clipped, hidden)
