"""Sensor exposure and pixel packing, implemented from the standards without the app's code."""

import re

import numpy as np

REFERENCE_US = 10_000
"""The exposure time at which, at 0 dB, the output equals the played frames."""


def parse_bit_depth(pixel_format):
    """Return (bits per sample, packing), where packing is "", "p" or "Packed"."""
    bits, packing = re.search(r"(\d+)(p|Packed)?$", pixel_format).groups("")
    return int(bits), packing


def expose_mosaic(mosaic, settings, brightness=1.0):
    """Return the ROI of `mosaic` as exposed with `settings`, as left-aligned uint16."""
    s = settings
    mosaic = mosaic[:: -1 if s["ReverseY"] else 1, :: -1 if s["ReverseX"] else 1]
    roi = mosaic[s["OffsetY"] :, s["OffsetX"] :][: s["Height"], : s["Width"]]
    levels = np.arange(65536) / 65535
    levels *= brightness * s["ExposureTime"] / REFERENCE_US * 10 ** (s["Gain"] / 20)
    levels = (levels + s["BlackLevel"] / 100) ** (s["Gamma"] if s["GammaEnable"] else 1)
    mask = 0xFFFF << (16 - parse_bit_depth(s["PixelFormat"])[0]) & 0xFFFF
    return (np.round(np.clip(levels, 0, 1) * 65535).astype(np.uint16) & mask).take(roi)


def make_noise(rows, columns, pixel_format):
    """Return seeded (rows, columns) left-aligned uint16 that uses every bit of the format."""
    bits, _ = parse_bit_depth(pixel_format)
    return np.random.default_rng(bits).integers(0, 2**bits, (rows, columns), np.uint16) << 16 - bits


def pack_pixels(pixels, pixel_format):
    """Pack left-aligned uint16 `pixels` into the format's wire bytes."""
    bits, packing = parse_bit_depth(pixel_format)
    values = pixels.ravel() >> (16 - bits)
    if packing == "p":  # PFNC: a stream of bits, the lowest first
        stream = values[:, None] >> np.arange(bits, dtype=np.uint16) & 1
        return np.packbits(stream, bitorder="little").tobytes()
    if packing == "Packed":  # GigE Vision: a[11:4], then b[3:0] above a[3:0], then b[11:4]
        a, b = values[0::2], values[1::2]
        return np.stack([a >> 4, (b & 15) << 4 | a & 15, b >> 4], 1).astype(np.uint8).tobytes()
    return values.astype(np.uint8 if bits == 8 else "<u2").tobytes()
