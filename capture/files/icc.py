"""ICC profiles. Pillow's LittleCMS binding has only 8-bit RGB, so matrix profiles are read here."""

import io
import struct
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageCms

from capture.files.colour import LEVELS, MAX_LEVEL, ColourSpace
from capture.frame import Image

SRGB_PROFILE = ImageCms.createProfile("sRGB")
PARAMETER_COUNTS = (1, 3, 4, 5, 7)  # by the function type of a parametric curve


@lru_cache(maxsize=4)
def parse_profile(profile: bytes) -> ColourSpace | None:
    """Return the space of a grey profile, or of an RGB profile with one curve and a matrix.

    Return None for a profile of look-up tables or of three different curves, or a corrupt one.
    """
    try:
        header = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
        (tag_count,) = struct.unpack_from(">I", profile, 128)
        entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * tag_count])
        tags = {name: profile[offset : offset + size] for name, offset, size in entries}
        if header.xcolor_space == "GRAY":
            return ColourSpace(_parse_curve(tags[b"kTRC"]), profile=profile)
        if b"A2B0" in tags or not tags[b"rTRC"] == tags[b"gTRC"] == tags[b"bTRC"]:
            return None
        matrix = np.linalg.solve(_get_colorants(SRGB_PROFILE), _get_colorants(header))
        if not np.linalg.det(matrix):
            return None
        return ColourSpace(_parse_curve(tags[b"gTRC"]), matrix, profile)
    except OSError, LookupError, ValueError, struct.error:
        return None


def _get_colorants(profile: Any) -> Image:
    """Return the matrix from linear RGB to XYZ."""
    colorants = profile.red_colorant, profile.green_colorant, profile.blue_colorant
    return np.array([colorant[0] for colorant in colorants if colorant]).reshape(3, 3).T


def _parse_curve(tag: bytes) -> Image:
    """Evaluate a curveType or parametricCurveType (ICC.1:2022, 10.6 and 10.18) at `LEVELS`."""
    if tag.startswith(b"curv"):
        table = np.frombuffer(tag, ">u2", struct.unpack_from(">I", tag, 8)[0], 12)
        if len(table) < 2:
            return np.asarray(LEVELS ** (table[0] / 256 if len(table) else 1))
        return np.asarray(np.interp(LEVELS, np.linspace(0, 1, len(table)), table / MAX_LEVEL))
    (function_type,) = struct.unpack_from(">H", tag, 8)
    stored = np.frombuffer(tag, ">i4", PARAMETER_COUNTS[function_type], 12) / 65536
    g, a, b, c, d, e, f = np.append(stored, (1, 1, 0, 0, 0, 0, 0)[len(stored) :])
    power = (a * LEVELS + b).clip(0) ** g
    curve = power + c if function_type == 2 else np.where(d <= LEVELS, power + e, c * LEVELS + f)
    return np.asarray(curve.clip(0, 1))


def convert_with_littlecms(image: PIL.Image.Image, profile: bytes | None) -> Image:
    """Convert an RGB or CMYK `image` from any `profile` to (rows, columns, 3) uint8 sRGB."""
    if profile:
        with suppress(ImageCms.PyCMSError):  # ignore a corrupt profile, as image viewers do
            source = io.BytesIO(profile)
            return np.array(
                ImageCms.profileToProfile(image, source, SRGB_PROFILE, outputMode="RGB")
            )
    return np.array(image.convert("RGB"))
