"""An ordinary camera: noise, tone curve, sharpening and compression."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.pdprior.learned_prior_grid import PRIOR_SIZE_WH
from training.synthesis.operations import (
    average_channels,
    blur_binomial,
    compute_coverage,
    decode_srgb,
    encode_srgb,
    interpolate_linearly,
    raise_to_power,
)
from training.synthesis.parameters import ParameterReader

TARGET_NOISE_FRACTION = 0.6  # a target with no noise would leave dull patches in a grainy image


class Capture(NamedTuple):
    """What the prior receives and what it should return, in linear RGB with white at 1."""

    observed: Tensor  # after the measured polarized glare has been subtracted
    clean: Tensor  # the same camera's image of the face without glare
    glare: Tensor  # the noise-free difference that glare makes
    polarized: Tensor  # the measured polarized glare
    clipped: Tensor  # one channel in [0, 1]: the cue that readings are saturated
    hidden: Tensor  # one channel in [0, 1]: every reading is saturated, so the face is unseen


class DctTables(NamedTuple):
    rows: Tensor
    columns: Tensor
    steps: Tensor


def create_dct_tables(device: torch.device) -> DctTables:
    """Block-diagonal 8 x 8 DCT matrices for the crop, and each coefficient's quantization step."""
    index = torch.arange(8.0, device=device)
    basis = 0.5 * torch.cos((2 * index + 1) * index[:, None] * math.pi / 16)
    basis[0] /= math.sqrt(2)
    column_blocks, row_blocks = (size // 8 for size in PRIOR_SIZE_WH)
    steps = (1 + 0.35 * (index + index[:, None])) / 255
    rows, columns = (
        torch.kron(torch.eye(n, device=device), basis) for n in (row_blocks, column_blocks)
    )
    return DctTables(rows, columns, steps.tile(row_blocks, column_blocks))


def compress_srgb(srgb: Tensor, step_scale: Tensor, tables: DctTables) -> Tensor:
    """Chroma subsampling and DCT quantization, as in MJPEG."""
    luma = 0.299 * srgb[:, :1] + 0.587 * srgb[:, 1:2] + 0.114 * srgb[:, 2:]
    chroma = blur_binomial(srgb[:, ::2] - luma) * 0.6
    planes = torch.cat([luma, chroma], 1).roll((3, 3), (-2, -1))  # off the network's own grid
    steps = step_scale * tables.steps
    coefficients = (tables.rows @ planes @ tables.columns.T / steps).round() * steps
    planes = (tables.rows.T @ coefficients @ tables.columns).roll((-3, -3), (-2, -1))
    luma, red, blue = planes[:, :1], planes[:, 1:2] / 0.6, planes[:, 2:] / 0.6
    return luma + torch.cat([red, -(0.299 * red + 0.114 * blue) / 0.587, blue], 1)


def capture_webcam(
    parameters: Tensor, transmission: Tensor, reflection: Tensor, is_mono: Tensor, tables: DctTables
) -> Capture:
    random = ParameterReader(parameters)
    shoulder = random.draw_uniform(-0.6, 0.9).clamp(min=0)
    gamma, saturation = random.draw_uniform(0.9, 1.2), random.draw_uniform(0.75, 1.25)
    black = random.draw_uniform(-0.35, 0.33).clamp(min=0) ** 2
    sharpening = random.draw_uniform(-0.6, 1.2).clamp(min=0)

    def apply_tone_curve(linear: Tensor) -> Tensor:
        linear = interpolate_linearly(average_channels(linear), linear, saturation).clamp(min=0)
        linear = (linear * (1 + shoulder) / (1 + shoulder * linear)).clamp(1e-5, 1)
        return black + (1 - black) * raise_to_power(encode_srgb(linear), gamma)

    def develop_image(linear: Tensor, noise: Tensor) -> Tensor:
        srgb = apply_tone_curve(linear + noise * (linear + 0.01).sqrt())
        return srgb + sharpening * (srgb - blur_binomial(srgb))

    radiance = transmission + reflection
    correlation = torch.maximum(is_mono, random.draw_uniform(0.3, 0.9))
    noise = interpolate_linearly(
        torch.randn_like(radiance), torch.randn_like(radiance[:, :1]), correlation
    )
    noise = interpolate_linearly(noise, 2 * blur_binomial(noise), random.draw_uniform())
    noise = noise * random.draw_log_uniform(0.002, 0.035)
    observed = develop_image(radiance, noise)
    compressed = compress_srgb(observed, random.draw_log_uniform(0.7, 8), tables)
    observed = interpolate_linearly(
        observed, compressed, random.draw_uniform(-0.6, 1.6).clamp(0, 1)
    )
    observed = decode_srgb(observed.clamp(0, 1))
    clean = decode_srgb(develop_image(transmission, TARGET_NOISE_FRACTION * noise).clamp(0, 1))
    glare = decode_srgb(apply_tone_curve(radiance)) - decode_srgb(apply_tone_curve(transmission))
    clipped = average_channels(compute_coverage((observed - 0.95) / 0.06))
    hidden = compute_coverage((radiance.amin(1, keepdim=True) - 1) / 0.1)
    return Capture(observed, clean, glare, 0 * glare, clipped, hidden)
