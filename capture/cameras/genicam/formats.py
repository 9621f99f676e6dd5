"""Raw pixel formats: parsing, unpacking, and the sensor type that format and model imply.

Formats are identified by name, because vendors' private codes collide: 0x810C0047 has three
meanings.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from capture.cameras.genicam.device import GenICamDevice
from capture.frame import Colours, Image, Sensor

BAYER_PATTERNS: dict[str, Colours] = {"RG": "RGGB", "BG": "BGGR", "GR": "GRBG", "GB": "GBRG"}
FORMAT_NAME_PATTERN = re.compile(
    r"(?:(?:Polarized?)?(?:Mono|Bayer(?P<order>RG|BG|GR|GB))(?:Polarized)?|Polarized)"
    r"(?P<depth>8|10|10p|12|12p|12Packed|16)"
)


POLARIZATION_MODELS = re.compile(
    r"""
      \b(PHX|TRI|TRT|ATL|ATP)\d{3}S\d?-[PQ]   # Lucid
    | \bBFS-\w+-\d+S\dP                      # FLIR
    | \bD[YZ]K\ ?\d                          # Imaging Source
    | \bVCX[GU](\.2)?-\d+MP                  # Baumer
    | POL\b                                  # Basler, Daheng, Allied Vision
    | (?i:polari[sz])
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class PixelFormat:
    name: str
    colours: Colours | None  # None for mono
    bits: int
    packing: str  # "" for whole bytes, "p" for the PFNC's bit stream, "Packed" for GigE Vision's

    @classmethod
    def from_name(cls, name: str) -> Self | None:
        """Parse a PixelFormat name. Return None unless it has one raw sample per pixel."""
        match = FORMAT_NAME_PATTERN.fullmatch(name)
        if match is None:
            return None
        # Imaging Source labels as BG the same sensor and angles that other vendors label RG.
        order = "RG" if name.startswith("PolarizedBayer") else match["order"]
        depth = match["depth"]
        return cls(name, BAYER_PATTERNS.get(order), int(depth[:2]), depth[2:])

    @property
    def polarized(self) -> bool:
        """Whether the name indicates polarization. Many polarization cameras use plain names."""
        return "Polarize" in self.name

    @property
    def bytes_per_pixel(self) -> float:
        return self.bits / 8 if self.packing or self.bits == 8 else 2

    def unpack_pixels(self, data: Image, rows: int, columns: int) -> Image:
        """Flat uint8 to (rows, columns): uint8 for 8 bits, otherwise left-aligned uint16.

        `columns` is a multiple of 4. The result may be a view of `data`.
        """
        data = data[: int(rows * columns * self.bytes_per_pixel)]
        if self.bits == 8:
            pixels = data
        elif self.packing == "p":
            pixels = _unpack_bit_stream(data, self.bits)
        elif self.packing == "Packed":
            pixels = _unpack_pairs(data)
        elif self.bits == 16:
            pixels = data.view("<u2")
        else:
            pixels = data.view("<u2") << (16 - self.bits)
        return pixels.reshape(rows, columns)


def _view_words(data: Image, offset: int, group_bytes: int) -> Image:
    """Return a strided uint16 view of the two bytes at `offset` in each `group_bytes` bytes."""
    return np.ndarray(data.size // group_bytes, "<u2", data, offset, (group_bytes,))


def _unpack_bit_stream(data: Image, bits: int) -> Image:
    """Unpack PFNC's LSB-first stream: four 10-bit pixels in 5 bytes, or two 12-bit in 3."""
    group_pixels, group_bytes = (4, 5) if bits == 10 else (2, 3)
    pixels = np.empty((data.size // group_bytes, group_pixels), np.uint16)
    for index in range(group_pixels):
        offset, low_bit = divmod(index * bits, 8)
        np.left_shift(
            _view_words(data, offset, group_bytes), 16 - bits - low_bit, out=pixels[:, index]
        )
    pixels &= 0xFFFF << (16 - bits) & 0xFFFF
    return pixels


def _unpack_pairs(data: Image) -> Image:
    """Unpack GigE Vision's 12Packed: bytes a[11:4], b[3:0] above a[3:0], and b[11:4]."""
    pixels = np.empty((data.size // 3, 2), np.uint16)
    first = _view_words(data, 0, 3).copy()
    pixels[:, 0] = first << 8 | first >> 4 & 0x00F0
    np.bitwise_and(_view_words(data, 1, 3), 0xFFF0, out=pixels[:, 1])
    return pixels


def is_polarization_model(model: str) -> bool:
    return POLARIZATION_MODELS.search(model) is not None


def list_raw_formats(device: GenICamDevice) -> list[PixelFormat]:
    """Return the available formats that carry unprocessed sensor samples.

    A camera with polarized formats processes its plain ones, and a colour camera its Mono ones.
    """
    formats = [
        pixel_format
        for name in device.get_enum_entries("PixelFormat")
        if (pixel_format := PixelFormat.from_name(name))
    ]
    formats = [pixel_format for pixel_format in formats if pixel_format.colours] or formats
    return [pixel_format for pixel_format in formats if pixel_format.polarized] or formats


def detect_sensor(model: str, pixel_format: PixelFormat) -> Sensor:
    if not (pixel_format.polarized or is_polarization_model(model)):
        return Sensor.ORDINARY
    return Sensor.COLOUR if pixel_format.colours else Sensor.MONO
