"""RGB colour spaces that consist of one transfer curve and a matrix."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import cv2
import numpy as np

from capture import srgb
from capture.frame import Image

MAX_LEVEL = 65535
LEVELS = np.linspace(0, 1, MAX_LEVEL + 1)
SRGB_DISPLAY_CURVE = srgb.encode_gamma(LEVELS)
BAND_ROWS = 64  # rows converted per pass, which bounds the temporary arrays
SRGB_TOLERANCE = 0.002  # of the curve and the matrix; sRGB profiles differ by rounding

# Transfer and primaries codes are those of ITU-T H.273.
LINEAR_TRANSFER_CODE, PQ_TRANSFER_CODE, HLG_TRANSFER_CODE = 8, 16, 18
HDR_TRANSFER_CODES = (PQ_TRANSFER_CODE, HLG_TRANSFER_CODE)
HDR_WHITE_NITS, HDR_PEAK_NITS = 203, 1000  # reference white and nominal peak, from ITU-R BT.2408
TONE_KNEE = 0.5  # the fraction of reference white above which highlights are compressed
SDR_GAMMA, HLG_SYSTEM_GAMMA = 2.4, 1.2
BT709_PRIMARIES_CODE, BT2020_PRIMARIES_CODE = 1, 9
P3_MATRIX = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
# From linear RGB to linear BT.709. The primaries of SD video are taken as BT.709, as in players.
MATRICES_BY_PRIMARIES_CODE = {
    BT709_PRIMARIES_CODE: np.eye(3),
    BT2020_PRIMARIES_CODE: np.array(
        [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    ),
    **dict.fromkeys((11, 12), np.array(P3_MATRIX)),
}


@dataclass(frozen=True, eq=False)
class ColourSpace:
    """How stored values map to the sRGB image that the pipeline processes."""

    curve: Image  # the linear light in [0, 1] at each of `LEVELS`; it does not decrease
    matrix: Image = field(default_factory=lambda: np.eye(3))  # linear RGB to linear sRGB
    profile: bytes | None = None  # the ICC profile that defines it
    # The sRGB value for each of `LEVELS` of linear light. For HDR it includes the tone mapping.
    display_curve: Image = field(default_factory=lambda: SRGB_DISPLAY_CURVE)

    @property
    def is_grey(self) -> bool:
        return self.profile is not None and self.profile[16:20] == b"GRAY"

    @cached_property
    def is_srgb(self) -> bool:
        values = np.interp(self.curve[::257], LEVELS, self.display_curve)
        curve_error = np.abs(srgb.decode_gamma(values) - srgb.decode_gamma(LEVELS[::257])).max()
        return bool(max(curve_error, np.abs(self.matrix - np.eye(3)).max()) < SRGB_TOLERANCE)

    def convert_to_srgb(self, pixels: Image, is_8_bit: bool = False) -> Image:
        """Convert (..., columns, 1 or 3) uint8 or uint16. Colours outside sRGB are clipped.

        The result has the dtype of `pixels`, or uint8 if it is converted and `is_8_bit`.
        """
        if self.is_srgb:
            return pixels
        to_linear, _ = self._conversion_tables[pixels.dtype.name]
        _, to_srgb = self._conversion_tables["uint8" if is_8_bit else pixels.dtype.name]
        rows = pixels.reshape(-1, *pixels.shape[-2:])
        output = np.empty(rows.shape, to_srgb.dtype)
        for top in range(0, len(rows), BAND_ROWS):
            linear = cv2.LUT(rows[top : top + BAND_ROWS], to_linear)
            if pixels.shape[-1] == 3:
                linear = cv2.transform(linear, self.matrix)
            cv2.LUT(linear, to_srgb, output[top : top + BAND_ROWS])
        return output.reshape(pixels.shape)

    def decode_srgb(self, pixels: Image) -> Image:
        """Return the float32 linear light of uint8 `pixels` from `convert_to_srgb`."""
        return cv2.LUT(
            pixels, np.interp(LEVELS[::257], self.display_curve, LEVELS).astype(np.float32)
        )

    def subtract_radiance(self, values: Image, removed_radiance: Image) -> Image:
        """Return `values` less `removed_radiance`, which is linear with sRGB's primaries.

        All three are (rows, columns, 3) floats with white at 1, or all are (rows, columns).
        Where `removed_radiance` is 0, the result is exactly `values`.
        """
        if values.ndim == 3:
            removed_radiance = cv2.transform(removed_radiance, np.linalg.inv(self.matrix))
        linear = cv2.LUT(_quantise_values(values), self._decoding_table) - removed_radiance
        encoded = cv2.LUT(_quantise_values(np.sqrt(linear.clip(0))), self._encoding_table)
        return np.where(removed_radiance != 0, encoded, values)

    @cached_property
    def _decoding_table(self) -> Image:
        return self.curve.astype(np.float32)

    @cached_property
    def _encoding_table(self) -> Image:
        """Indexed by the square root of linear light, which keeps the shadows precise."""
        linear, indices = np.unique(self.curve, return_index=True)
        return np.interp(LEVELS**2, linear, LEVELS[indices]).astype(np.float32)

    @cached_property
    def _conversion_tables(self) -> dict[str, tuple[Image, Image]]:
        """By dtype: the tables from stored values to uint16 linear, and from that to sRGB."""
        linear = np.rint(MAX_LEVEL * self.curve).astype(np.uint16)
        return {
            "uint8": (linear[::257].copy(), np.rint(255 * self.display_curve).astype(np.uint8)),
            "uint16": (linear, np.rint(MAX_LEVEL * self.display_curve).astype(np.uint16)),
        }


SRGB = ColourSpace(srgb.decode_gamma(LEVELS))
LINEAR_SRGB = ColourSpace(LEVELS)


@cache
def create_tagged_space(primaries_code: int, transfer_code: int, is_video: bool) -> ColourSpace:
    """Return the space of H.273 tags. SDR video has a gamma of 2.4, and its values pass as sRGB."""
    is_hdr = transfer_code in HDR_TRANSFER_CODES
    if is_hdr:
        curve = np.minimum(_decode_hdr_nits(transfer_code) / HDR_PEAK_NITS, 1)
    elif transfer_code == LINEAR_TRANSFER_CODE:
        curve = LEVELS
    else:
        curve = LEVELS**SDR_GAMMA if is_video else SRGB.curve
    if primaries_code not in MATRICES_BY_PRIMARIES_CODE:
        primaries_code = BT2020_PRIMARIES_CODE if is_hdr else BT709_PRIMARIES_CODE
    displayed = _compress_highlights(LEVELS * HDR_PEAK_NITS / HDR_WHITE_NITS) if is_hdr else LEVELS
    display_curve = displayed ** (1 / SDR_GAMMA) if is_video else srgb.encode_gamma(displayed)
    return ColourSpace(curve, MATRICES_BY_PRIMARIES_CODE[primaries_code], None, display_curve)


def _decode_hdr_nits(transfer_code: int) -> Image:
    """Return the luminance at each of `LEVELS`, by ITU-R BT.2100.

    HLG's system gamma is applied per channel instead of to luminance, which a curve cannot do.
    """
    if transfer_code == PQ_TRANSFER_CODE:
        power = LEVELS ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        return np.asarray(10_000 * ratio ** (1 / 0.1593017578125))
    highlights = (np.exp((LEVELS - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return HDR_PEAK_NITS * np.where(LEVELS <= 0.5, LEVELS**2 / 3, highlights) ** HLG_SYSTEM_GAMMA


def _compress_highlights(linear: Image) -> Image:
    """Apply extended Reinhard above the knee: slope 1 at the knee, and white at the peak."""
    excess = (linear - TONE_KNEE).clip(0) / (1 - TONE_KNEE)
    compressed = excess * (1 + excess / excess[-1] ** 2) / (1 + excess)
    return np.asarray(np.minimum(linear, TONE_KNEE) + (1 - TONE_KNEE) * compressed)


def _quantise_values(values: Image) -> Image:
    return cv2.addWeighted(values, MAX_LEVEL, values, 0, 0, dtype=cv2.CV_16U)
