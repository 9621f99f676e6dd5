"""The sRGB transfer curve (IEC 61966-2-1), on floats in [0, 1]."""

import numpy as np

from capture.frame import Image


def decode_gamma(encoded: Image) -> Image:
    """Convert sRGB values in [0, 1], of any shape, to linear."""
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def encode_gamma(linear: Image) -> Image:
    """Convert linear values, of any shape, to sRGB, after clipping them to [0, 1]."""
    x = np.clip(linear, 0, 1)
    encoded: Image = np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
    return encoded
