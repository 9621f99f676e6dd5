"""Converts the final latents to the two 8-bit images that the authors' code saves."""

import cv2
import numpy as np
from torch import Tensor

from capture.frame import Image
from pipeline.pdprior.paper.method import to_unit_range
from pipeline.pdprior.sampler import Latents


def postprocess_latents(x: Latents[Tensor]) -> Latents[Image]:
    """Return both layers as (rows, columns, 3) uint8 sRGB, the transmission Wiener-filtered."""

    def convert_to_planes(latent: Tensor) -> list[Image]:
        return list(to_unit_range(latent).clamp(0, 1).cpu().numpy())

    def truncate_to_uint8(channels: list[Image]) -> Image:
        image: Image = 255 * cv2.merge(channels).clip(0, 1)
        return image.astype(np.uint8)

    filtered_planes = [apply_wiener_filter(plane) for plane in convert_to_planes(x.transmission)]
    return Latents(
        truncate_to_uint8(convert_to_planes(x.reflection)), truncate_to_uint8(filtered_planes)
    )


def apply_wiener_filter(plane: Image) -> Image:
    """Return `scipy.signal.wiener(plane, 3)`, but finite for a constant `plane`."""
    mean = cv2.blur(plane, (3, 3), borderType=cv2.BORDER_CONSTANT)
    variance = cv2.blur(plane * plane, (3, 3), borderType=cv2.BORDER_CONSTANT) - mean * mean
    noise_variance = max(float(variance.mean()), 1e-12)
    filtered: Image = mean + (1 - noise_variance / np.maximum(variance, noise_variance)) * (
        plane - mean
    )
    return filtered
