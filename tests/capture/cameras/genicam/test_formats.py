import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.cameras.genicam.formats import PixelFormat
from tests.support.fake_camera import sensor
from tests.support.fake_camera.features import FORMATS


@pytest.mark.parametrize(
    ("name", "wire", "pixels"),
    [
        ("Mono8", "00 01 80 ff", [0, 1, 0x80, 0xFF]),
        ("Mono10", "0100 0002 ff03 0000", [0x0040, 0x8000, 0xFFC0, 0]),
        ("Mono12", "bc0a 2301 ff0f 0000", [0xABC0, 0x1230, 0xFFF0, 0]),
        ("Mono16", "c0ab 3012 ffff 0100", [0xABC0, 0x1230, 0xFFFF, 1]),
        ("Mono12p", "bc 3a 12 ff 0f 00", [0xABC0, 0x1230, 0xFFF0, 0]),
        ("Mono12Packed", "ab 3c 12 ff 0f 00", [0xABC0, 0x1230, 0xFFF0, 0]),
        ("Mono10p", "01 08 30 c0 ff", [1 << 6, 2 << 6, 3 << 6, 1023 << 6]),
    ],
)
def test_unpack_matches_examples_from_the_standards(name, wire, pixels):
    data = np.frombuffer(bytes.fromhex(wire), np.uint8)
    assert PixelFormat.from_name(name).unpack_pixels(data, 1, 4).tolist() == [pixels]


@pytest.mark.parametrize("name", FORMATS)
def test_parsed_name_matches_pixel_size_in_format_code(name):
    pixel_format = PixelFormat.from_name(name)
    assert pixel_format.bytes_per_pixel * 8 == FORMATS[name] >> 16 & 255
    assert pixel_format.colours == ("RGGB" if "Bayer" in name else None)


@pytest.mark.parametrize(
    "name",
    ["", "RGB8", "Mono8s", "Mono10Packed", "PolarizedADIMono8", "PolarizedDolp_BayerRG8", "Mono14"],
)
def test_processed_and_unknown_formats_are_not_raw(name):
    assert PixelFormat.from_name(name) is None


def test_plain_bayer_name_determines_colour_order():
    assert PixelFormat.from_name("BayerGB12").colours == "GBRG"


@pytest.mark.parametrize("depth", ["8", "10", "10p", "12", "12p", "12Packed", "16"])
@given(
    rows=st.integers(1, 5),
    blocks=st.integers(1, 5),
    padding_bytes=st.integers(0, 7),
    draw=st.data(),
)
def test_unpack_and_pack_round_trip(depth, rows, blocks, padding_bytes, draw):
    pixel_format = PixelFormat.from_name(f"Mono{depth}")
    size = int(rows * 4 * blocks * pixel_format.bytes_per_pixel)
    wire = draw.draw(st.binary(min_size=size + padding_bytes, max_size=size + padding_bytes))
    pixels = pixel_format.unpack_pixels(np.frombuffer(wire, np.uint8), rows, 4 * blocks)

    assert pixels.shape == (rows, 4 * blocks)
    if depth == "8":
        pixels = pixels.astype(np.uint16) << 8
    assert not (pixels % 2 ** (16 - pixel_format.bits)).any()
    expected = wire[:size]
    if depth in ("10", "12"):  # the unused high bits are dropped
        expected = (np.frombuffer(expected, "<u2") % 2**pixel_format.bits).tobytes()
    assert sensor.pack_pixels(pixels, pixel_format.name) == expected
