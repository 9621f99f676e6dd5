"""Each storage format gives the same result as a reference PNG, or an error with the fix."""

import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms

from capture.frame import Sensor
from tests.capture.files.samples import (
    process_without_removal,
    render_angle_images,
    render_frames,
    render_photo,
    run_command,
    run_failing_command,
    save_pixels,
    split_mosaic,
)


def process_reference_png(tmp_path, pixels):
    return process_without_removal(save_pixels(tmp_path / "clean" / "clean.png", pixels))[0]


def add_alpha(rgb):
    return np.dstack([rgb, np.full_like(rgb[..., 0], np.iinfo(rgb.dtype).max)])


@pytest.mark.parametrize(
    ("name", "store"),
    [
        ("FRAME.PNG", np.asarray),
        ("a b/кадр 眼鏡 %d.tif", np.asarray),
        ("frame.bmp", np.asarray),
        ("frame.pgm", np.asarray),
        ("three.png", lambda mosaic: np.dstack([mosaic] * 3)),
        ("alpha.png", lambda mosaic: add_alpha(np.dstack([mosaic] * 3))),
        ("frame.NPY", np.asarray),
        ("stack.npy", lambda mosaic: mosaic[None]),
        ("channel.npy", lambda mosaic: mosaic[None, ..., None]),
        ("matlab.npy", lambda mosaic: np.asfortranarray(mosaic[None])),
    ],
)
def test_8_bit_mosaic_formats_match_reference(tmp_path, name, store):
    mosaic = render_frames()[0]
    frames, output = process_without_removal(save_pixels(tmp_path / name, store(mosaic)))
    assert "1 frame: colour mosaic, 640x360, 8-bit linear" in output
    assert frames.shape == (1, 180, 320, 3)
    assert np.array_equal(frames, process_reference_png(tmp_path, mosaic))


@pytest.mark.parametrize(
    ("name", "store", "bits"),
    [
        ("left.png", np.asarray, 12),
        ("right.png", lambda left: left >> 4, 12),
        ("right.tiff", lambda left: left >> 4, 12),
        ("three.tif", lambda left: np.dstack([left >> 4] * 3), 12),
        ("big-endian.npy", lambda left: left.astype(">u2"), 12),
        ("floats.npy", lambda left: left / 65520, 16),
    ],
)
def test_12_bit_mosaic_formats_match_reference(tmp_path, name, store, bits):
    left = render_frames(bits=12)[0]
    frames, output = process_without_removal(save_pixels(tmp_path / name, store(left)))
    assert f"colour mosaic, 640x360, {bits}-bit linear" in output
    full_range = np.rint(left / 65520 * 65535).astype(np.uint16)
    assert np.abs(frames.astype(int) - process_reference_png(tmp_path, full_range)).max() <= 1


def test_left_alignment_of_dark_frame_is_detected_from_low_bits(tmp_path):
    dark = render_frames(bits=12)[0] >> 8
    left, right = (save_pixels(tmp_path / f"{n}.png", dark << n) for n in (4, 0))
    assert np.array_equal(
        process_without_removal(left, "--plain")[0], process_without_removal(right, "--plain")[0]
    )


@pytest.mark.parametrize("shift", [0, 4])
@pytest.mark.parametrize("order", ["<u2", ">u2"])
def test_raw_is_read_in_either_byte_order(tmp_path, order, shift):
    mosaic = render_frames(bits=12)[0] >> shift
    mosaic.astype(order).tofile(path := tmp_path / "640x360.raw")
    assert np.array_equal(process_without_removal(path)[0], process_reference_png(tmp_path, mosaic))


def test_two_8_bit_raw_frames_require_bits_option(tmp_path):
    render_frames()[:2].tofile(path := tmp_path / "640x360.raw")
    assert "--bits 8" in run_failing_command("process", path, tmp_path / "out.npy")


def test_10_bit_depth_is_detected_from_clipping_or_option(tmp_path):
    ten = render_frames(bits=10)[0] >> 6
    assert (
        "10-bit"
        in process_without_removal(save_pixels(tmp_path / "told.png", ten // 2), "--bits", "10")[1]
    )
    assert (
        "10-bit"
        in process_without_removal(
            save_pixels(tmp_path / "clipped.png", np.minimum(3 * ten, 1023))
        )[1]
    )


def test_frame_exceeding_detected_depth_requires_bits_option(tmp_path):
    stack = render_frames(bits=12) >> 4
    stack[2] *= 15
    path = save_pixels(tmp_path / "stack.npy", stack)
    assert "--bits 16" in run_failing_command("process", path, tmp_path / "out.npy")
    assert len(process_without_removal(path, "--bits", "16")[0]) == 4


@pytest.mark.parametrize("bits", [8, 12])
def test_raw_requires_size_from_option_or_name(tmp_path, bits):
    mosaic = render_frames(bits=bits)[0]
    mosaic.tofile(path := tmp_path / "frame.RAW")
    assert "--raw-size" in run_failing_command("process", path, tmp_path / "out.png")
    assert "not a whole number" in run_failing_command(
        "process", path, tmp_path / "o.png", "--raw-size", "644x360"
    )
    assert np.array_equal(
        process_without_removal(path, "--raw-size", "640x360")[0],
        process_reference_png(tmp_path, mosaic),
    )
    assert "640x360" in process_without_removal(path.rename(tmp_path / "frame_640x360.raw"))[1]


def test_multi_frame_raw_requires_bits_option(tmp_path):
    render_frames().tofile(path := tmp_path / "640x360.raw")
    assert "4 frames of 8 bits or 2 of more" in run_failing_command(
        "process", path, tmp_path / "out.npy"
    )
    stack = save_pixels(tmp_path / "stack.npy", render_frames())
    assert np.array_equal(
        process_without_removal(path, "--bits", "8")[0], process_without_removal(stack)[0]
    )


def test_tiff_pages_are_read_as_frames(tmp_path):
    first, *rest = map(PIL.Image.fromarray, render_frames())
    first.save(path := tmp_path / "pages.tif", save_all=True, append_images=rest)
    assert np.array_equal(
        process_without_removal(path)[0],
        process_without_removal(save_pixels(tmp_path / "stack.npy", render_frames()))[0],
    )


@pytest.mark.parametrize(
    "cells", [render_angle_images, lambda: split_mosaic(render_frames()[0])], ids=["rgb", "raw"]
)
def test_quadrant_image_requires_angle_order(tmp_path, cells):
    images_by_angle = cells()
    for angle, image in images_by_angle.items():
        save_pixels(tmp_path / "set" / f"{angle}.png", image)
    rows = (
        np.hstack([images_by_angle[90], images_by_angle[45]]),
        np.hstack([images_by_angle[135], images_by_angle[0]]),
    )
    path = save_pixels(tmp_path / "quadrants.png", np.vstack(rows))
    assert "--quadrants" in run_failing_command("process", path, tmp_path / "out.png")
    layers = []
    for source in ([path, "--quadrants", "90,45,135,0"], [tmp_path / "set"]):
        process_without_removal(
            *source, "--strength", "1", "--region", "frame", "--layers", tmp_path / "layers"
        )
        layers.append((tmp_path / "layers" / "aolp.png").read_bytes())
    assert layers[0] == layers[1]


@pytest.mark.parametrize("sensor", [Sensor.COLOUR, Sensor.MONO])
def test_grey_angle_images_are_mono_unless_they_carry_colour_filters(tmp_path, sensor):
    mosaic = render_frames(sensor)[0]
    for angle, image in split_mosaic(mosaic).items():
        save_pixels(tmp_path / "set" / f"{angle}.png", image)
    frames, output = process_without_removal(tmp_path / "set", "--encoding", "linear")
    assert ("colour mosaic" if sensor is Sensor.COLOUR else "four mono angles") in output
    assert np.abs(frames.astype(int) - process_reference_png(tmp_path, mosaic)).mean() < 1


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_photo_with_alpha_keeps_pixels_and_odd_size(tmp_path, suffix):
    odd = render_photo()[:179, :317]
    assert np.array_equal(
        process_without_removal(save_pixels(tmp_path / f"photo{suffix}", add_alpha(odd)))[0][0], odd
    )


def test_exif_orientation_is_applied(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # the camera was turned clockwise
    PIL.Image.fromarray(np.rot90(render_photo())).save(
        path := tmp_path / "a.JPG", exif=exif, quality=98
    )
    assert np.abs(process_without_removal(path)[0][0].astype(int) - render_photo()).mean() < 3


def create_swapped_profile():
    """Return an sRGB profile with the red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    renamed = profile.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    return renamed.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")


def test_icc_profile_is_applied(tmp_path):
    PIL.Image.fromarray(render_photo()[..., ::-1]).save(
        path := tmp_path / "a.png", icc_profile=create_swapped_profile()
    )
    assert np.abs(process_without_removal(path)[0][0].astype(int) - render_photo()).max() <= 1


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
def test_16_bit_photo_is_srgb_unless_overridden(tmp_path, suffix):
    path = save_pixels(tmp_path / f"deep{suffix}", render_photo().astype(np.uint16) * 257)
    frames, output = process_without_removal(path)
    assert "ordinary picture, 320x180, 16-bit sRGB" in output
    assert np.abs(frames[0].astype(int) - render_photo()).max() <= 1
    assert "16-bit linear" in process_without_removal(path, "--encoding", "linear")[1]


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_right_aligned_ordinary_image_that_clips_is_linear(tmp_path, bits):
    pixels = np.uint16(render_photo() / render_photo().max() * (2**bits - 1))
    path = save_pixels(tmp_path / "deep.png", pixels)
    assert f"ordinary picture, 320x180, {bits}-bit linear" in process_without_removal(path)[1]


def test_dark_16_bit_photo_keeps_its_values(tmp_path):
    pixels = render_photo().astype(np.uint16) * 15 + 7
    path = save_pixels(tmp_path / "dark.png", pixels)
    output = run_command("process", path, tmp_path / "out.png", "--strength", 0)
    assert "give --encoding linear" in output
    assert np.array_equal(cv2.imread(tmp_path / "out.png", -1)[..., ::-1], pixels)
    assert "12-bit linear" in process_without_removal(path, "--encoding", "linear")[1]


def test_icc_profile_of_16_bit_photo_is_applied(tmp_path):
    path = save_pixels(tmp_path / "a.png", render_photo()[..., ::-1].astype(np.uint16) * 257)
    chunk = b"iCCPswap\0\0" + zlib.compress(create_swapped_profile())
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    data, header_bytes = path.read_bytes(), 33
    path.write_bytes(data[:header_bytes] + chunk + data[header_bytes:])
    assert np.abs(process_without_removal(path)[0][0].astype(int) - render_photo()).max() <= 1


def test_avif_is_read_with_orientation_and_profile(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(render_photo()[..., ::-1])).save(
        path := tmp_path / "a.avif", exif=exif, quality=95, icc_profile=create_swapped_profile()
    )
    assert np.abs(process_without_removal(path)[0][0].astype(int) - render_photo()).mean() < 3


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_photo_without_profile_is_read(tmp_path, suffix):
    PIL.Image.fromarray(render_photo()).convert("CMYK").save(path := tmp_path / f"a{suffix}")
    assert np.abs(process_without_removal(path)[0][0].astype(int) - render_photo()).mean() < 3


def test_cmyk_profile_is_applied(shared_data):
    pixels = process_without_removal(shared_data / "as-saved" / "cmyk.jpg")[0][0]
    with PIL.Image.open(shared_data / "as-saved" / "base.png") as expected:
        assert np.abs(pixels.astype(int) - np.asarray(expected.convert("RGB"))).mean() < 8


def test_layout_option_overrides_default(tmp_path):
    rotated = save_pixels(tmp_path / "turned.png", render_frames()[0][::-1, ::-1])
    frames, _ = process_without_removal(rotated, "--layout", "0,135,45,90 BGGR")
    assert (
        np.abs(
            frames[:, ::-1, ::-1].astype(int) - process_reference_png(tmp_path, render_frames()[0])
        ).mean()
        < 1
    )
