"""Image operations on (batch, channel, time, row, column) clips."""

import torch
from torch import Tensor
from torch.nn import functional


def compute_coverage(distance: Tensor) -> Tensor:
    """An antialiased edge: 0 up to a `distance` of -0.5, and 1 from 0.5."""
    return (distance + 0.5).clamp(0, 1)


def average_channels(clip: Tensor) -> Tensor:
    return (clip[:, :1] + clip[:, 1:2] + clip[:, 2:]) / 3


def interpolate_linearly(start: Tensor, end: Tensor | float, fraction: Tensor) -> Tensor:
    return start + fraction * (end - start)


def convolve_separably(clip: Tensor, taps: tuple[float, ...]) -> Tensor:
    """Filter rows and columns with an odd number of `taps`, and replicated borders.

    Compiled, sums of slices are several times as fast on a CPU as `avg_pool2d`.
    """
    for axis in (-2, -1):
        length, margin = clip.shape[axis], len(taps) // 2
        first, last = clip.narrow(axis, 0, 1), clip.narrow(axis, length - 1, 1)
        padded = torch.cat([first] * margin + [clip] + [last] * margin, axis)
        clip = taps[0] * padded.narrow(axis, 0, length)
        for offset in range(1, len(taps)):
            clip = clip + taps[offset] * padded.narrow(axis, offset, length)
    return clip


def blur_box(clip: Tensor, size: int = 3) -> Tensor:
    """The mean of `size` x `size` pixels; `size` is odd."""
    return convolve_separably(clip, (1 / size,) * size)


def blur_binomial(clip: Tensor) -> Tensor:
    return convolve_separably(clip, (0.25, 0.5, 0.25))


def sample_images(images: Tensor, u: Tensor, v: Tensor, padding_mode: str) -> Tensor:
    """Sample (batch, channel, rows, columns) `images` at clip-shaped coordinates in [-1, 1]."""
    grid = torch.stack([u + 0 * v, v + 0 * u], -1)
    samples = functional.grid_sample(
        images, grid.flatten(1, 3), padding_mode=padding_mode, align_corners=False
    )
    return torch.unflatten(samples, 2, grid.shape[2:4])


def raise_to_power(base: Tensor, exponent: Tensor | float) -> Tensor:
    """For a positive `base`. On a CPU this is faster than `pow`, which is exact to the last bit."""
    return torch.exp(exponent * torch.log(base))


def decode_srgb(srgb: Tensor) -> Tensor:
    curve = raise_to_power((srgb.clamp(min=0.04) + 0.055) / 1.055, 2.4)
    return torch.where(srgb < 0.04045, srgb / 12.92, curve)


def encode_srgb(linear: Tensor) -> Tensor:
    curve = 1.055 * raise_to_power(linear.clamp(min=0.003), 1 / 2.4) - 0.055
    return torch.where(linear < 0.0031308, linear * 12.92, curve)
