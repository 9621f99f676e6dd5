"""Look-up tables for the sRGB transfer function and the tone curve."""

from functools import cache

import cv2
import numpy as np

from capture import srgb
from capture.frame import Image

WHITE = 65535
HEADROOM = 2.0  # the tone curve's maximum input, in multiples of display white
KNEE = 0.55  # radiance above which the tone curve compresses highlights
TOE = 0.012  # radiance below which the tone curve darkens shadows, which hides their noise


@cache
def _create_decoding_table(level_count: int) -> Image:
    table: Image = np.rint(WHITE * srgb.decode_gamma(np.linspace(0, 1, level_count))).astype(
        np.uint16
    )
    return table


@cache
def _create_encoding_table(with_tone_curve: bool, bit_depth: int) -> Image:
    radiance = np.linspace(0, 1, WHITE + 1)
    if with_tone_curve:
        radiance *= HEADROOM
        radiance *= (radiance + 0.6 * TOE) / (radiance + TOE)
        shoulder = np.tanh((radiance - KNEE) / (1 - KNEE))
        radiance = np.where(radiance > KNEE, KNEE + (1 - KNEE) * shoulder / shoulder[-1], radiance)
    table: Image = np.rint((2**bit_depth - 1) * srgb.encode_gamma(radiance))
    return table.astype(f"uint{bit_depth}")


def decode_srgb(encoded: Image) -> Image:
    """Convert uint8 or uint16 sRGB to uint16 linear."""
    return cv2.LUT(encoded, _create_decoding_table(np.iinfo(encoded.dtype).max + 1))


def encode_srgb(linear: Image, bit_depth: int = 8) -> Image:
    """Convert uint16 linear to uint8 or uint16 sRGB."""
    return cv2.LUT(linear, _create_encoding_table(with_tone_curve=False, bit_depth=bit_depth))


def apply_tone_curve(linear: Image, out: Image | None = None, bit_depth: int = 8) -> Image:
    """Tone-map uint16 linear, with display white at `WHITE / HEADROOM`, to uint8 or uint16 sRGB."""
    return cv2.LUT(linear, _create_encoding_table(with_tone_curve=True, bit_depth=bit_depth), out)


def quantise_radiance(radiance: Image) -> Image:
    """Convert float `radiance` in [0, 1] to uint16, saturating values outside that range."""
    return cv2.addWeighted(radiance, WHITE, radiance, 0, 0, dtype=cv2.CV_16U)
