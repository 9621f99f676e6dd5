"""ICC profiles built from their primaries and curve, and an independent conversion to them."""

import struct

import numpy as np

from capture import srgb

# The D50 XYZ of red, green and blue, as in the published profiles.
SRGB_COLORANTS = [[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]]
P3_COLORANTS = [[0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]]
PROPHOTO_COLORANTS = [[0.7977, 0.2880, 0], [0.1352, 0.7119, 0], [0.0313, 0.0001, 0.8249]]
D50_XYZ = (0.9642, 1, 0.8249)


def encode_fixed(values):
    return np.rint(np.multiply(values, 65536)).astype(">i4").tobytes()


def create_profile(colorants, gamma):
    """`colorants` of None gives a grey profile, and `gamma` of None the sRGB curve."""
    if gamma is None:
        parameters = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
        curve = struct.pack(">4s4xH2x", b"para", 3) + encode_fixed(parameters)
    else:
        curve = struct.pack(">4s4xIH2x", b"curv", 1, round(256 * gamma))
    tags = {b"wtpt": b"XYZ \0\0\0\0" + encode_fixed(D50_XYZ)}
    if colorants is None:
        tags[b"kTRC"] = curve
    for channel, xyz in zip((b"r", b"g", b"b"), colorants or (), strict=False):
        tags |= {channel + b"XYZ": b"XYZ \0\0\0\0" + encode_fixed(xyz), channel + b"TRC": curve}
    table, data = struct.pack(">I", len(tags)), b""
    for name, value in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(data), len(value))
        data += value
    space = b"RGB " if colorants else b"GRAY"
    size = 128 + len(table) + len(data)
    header = struct.pack(">I4xI4s4s4s12x4s28x", size, 4 << 24, b"mntr", space, b"XYZ ", b"acsp")
    return (header + encode_fixed(D50_XYZ)).ljust(128, b"\0") + table + data


def convert_from_srgb(pixels, colorants, gamma, dtype):
    """Return uint8 sRGB `pixels` in the space of `create_profile(colorants, gamma)`."""
    linear = srgb.decode_gamma(pixels / 255)
    if colorants:
        linear = (linear @ SRGB_COLORANTS @ np.linalg.inv(colorants)).clip(0, 1)
    encoded = srgb.encode_gamma(linear) if gamma is None else linear ** (1 / gamma)
    return np.rint(encoded * np.iinfo(dtype).max).astype(dtype)
