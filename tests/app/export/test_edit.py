"""A photo keeps its own values outside the lenses, at its depth and in its colour space."""

import io
import os
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms, PngImagePlugin
from PIL.ExifTags import IFD, Base

from capture.files.icc import parse_profile
from capture.frame import Sensor
from pdprior import remove_glare
from tests.capture.files.profiles import (
    P3_COLORANTS,
    PROPHOTO_COLORANTS,
    SRGB_COLORANTS,
    convert_from_srgb,
    create_profile,
)
from tests.capture.files.samples import (
    NO_REMOVAL_OPTIONS,
    load_image,
    process_without_removal,
    render_frames,
    render_photo,
    run_command,
    save_pixels,
    spawn_command,
)

DATA_DIRECTORY = Path(__file__).parents[2] / "capture" / "files" / "data"
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="1" xmp:Rating="5">'
    b"<xmp:Thumbnails><rdf:Alt>preview</rdf:Alt></xmp:Thumbnails></rdf:Description></x:xmpmeta>"
)


@cache
def render_glare_photo():
    """Return a photo with glare, and the result of the Python API."""
    photo = render_frames(Sensor.ORDINARY, count=1, size_wh=(640, 360))[0]
    return photo, remove_glare(photo)


def save_png(path, pixels, profile, exif=b""):
    """Write grey, RGB or RGBA at any depth, through OpenCV."""
    stored = pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    metadata = {cv2.IMAGE_METADATA_ICCP: profile, cv2.IMAGE_METADATA_EXIF: exif}
    arrays = {key: np.frombuffer(value, np.uint8) for key, value in metadata.items() if value}
    path.write_bytes(cv2.imencodeWithMetadata(".png", stored, [*arrays], [*arrays.values()])[1])
    return path


def load_stored_pixels(path):
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


@pytest.mark.parametrize(
    ("colorants", "gamma", "dtype", "suffix"),
    [
        (P3_COLORANTS, None, np.uint8, ".png"),
        (P3_COLORANTS, None, np.uint8, ".webp"),
        (PROPHOTO_COLORANTS, 1.8, np.uint16, ".tif"),
        (SRGB_COLORANTS, 1, np.uint16, ".png"),
    ],
)
def test_only_glare_changes_in_photo_with_profile(tmp_path, colorants, gamma, dtype, suffix):
    photo, clean = render_glare_photo()
    pixels, expected = (convert_from_srgb(x, colorants, gamma, dtype) for x in (photo, clean))
    pixels[:8, :8] = expected[:8, :8] = (0, np.iinfo(dtype).max, 1)  # outside sRGB, if wider
    source = save_png(tmp_path / "in.png", pixels, profile := create_profile(colorants, gamma))
    output = run_command("process", source, path := tmp_path / f"out{suffix}")
    assert "Found glare in 1 of 1 photo." in output
    assert "Not written" not in output
    with PIL.Image.open(path) as image:
        assert image.info["icc_profile"] == profile
    actual, is_glare = load_stored_pixels(path), (photo != clean).any(2)
    is_far = cv2.dilate(is_glare.view(np.uint8), np.ones((15, 15))) == 0
    assert actual.dtype == dtype
    assert np.array_equal(actual[is_far], pixels[is_far])
    error, change = (np.abs(x.astype(int) - expected)[is_glare].mean() for x in (actual, pixels))
    assert error < 0.15 * change


def test_srgb_photo_matches_python_api(tmp_path):
    photo, clean = render_glare_photo()
    run_command("process", save_pixels(tmp_path / "in.png", photo), tmp_path / "out.png")
    assert np.array_equal(load_image(tmp_path / "out.png"), clean)


@pytest.mark.parametrize(("colorants", "gamma"), [(P3_COLORANTS, None), (PROPHOTO_COLORANTS, 1.8)])
def test_parsed_profile_matches_littlecms(colorants, gamma):
    profile = create_profile(colorants, gamma)
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    expected = ImageCms.profileToProfile(
        PIL.Image.fromarray(pixels), io.BytesIO(profile), ImageCms.createProfile("sRGB")
    )
    assert np.abs(parse_profile(profile).convert_to_srgb(pixels) - np.int16(expected)).mean() < 0.3


@pytest.mark.parametrize("length", [0, 100, 140, 250])
def test_truncated_profile_is_not_parsed(length):
    assert parse_profile(create_profile(P3_COLORANTS, None)[:length]) is None


@pytest.mark.parametrize(("gamma", "dtype"), [(1.8, np.uint8), (1, np.uint16)])
def test_grey_profile_is_kept_or_applied(tmp_path, gamma, dtype):
    grey = render_photo()[..., 1]
    pixels, profile = convert_from_srgb(grey, None, gamma, dtype), create_profile(None, gamma)
    source = save_png(tmp_path / "in.png", pixels, profile)
    assert np.abs(process_without_removal(source)[0][0, ..., 1] - np.int16(grey)).max() <= 2
    run_command("process", source, tmp_path / "out.png", *NO_REMOVAL_OPTIONS)
    assert np.array_equal(load_stored_pixels(tmp_path / "out.png"), pixels)
    with PIL.Image.open(tmp_path / "out.png") as image:
        assert image.info["icc_profile"] == profile


@pytest.mark.parametrize("suffix", [".jpg", ".bmp"])
def test_linear_16_bit_photo_becomes_srgb_in_8_bit_format(tmp_path, suffix):
    dark = render_photo() // 4
    pixels = convert_from_srgb(dark, SRGB_COLORANTS, 1, np.uint16)
    source = save_png(tmp_path / "in.png", pixels, create_profile(SRGB_COLORANTS, 1))
    output = run_command("process", source, path := tmp_path / f"o{suffix}", *NO_REMOVAL_OPTIONS)
    assert f"Not written to {path}: ICC profile, bit depth.\n" in output
    assert np.abs(load_image(path) - np.int16(dark)).mean() < (1 if suffix == ".jpg" else 0.01)


def test_png_gamma_is_applied(tmp_path):
    (chunks := PngImagePlugin.PngInfo()).add(b"gAMA", (100_000).to_bytes(4))
    PIL.Image.new("RGB", (8, 8), (55, 128, 255)).save(tmp_path / "in.png", pnginfo=chunks)
    assert process_without_removal(tmp_path / "in.png")[0][0, 0, 0].tolist() == [128, 188, 255]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_alpha_and_exif_are_kept(tmp_path, suffix):
    rgba = np.random.default_rng(0).integers(65536, size=(24, 32, 4), dtype=np.uint16)
    exif = PIL.Image.Exif()
    exif.update({Base.Orientation: 6, IFD.Exif: {Base.DateTimeOriginal: "2026:01:02 03:04:05"}})
    path = save_png(tmp_path / "in.png", np.rot90(rgba), None, exif.tobytes()[6:])
    for name in ("first", "second"):  # the second pass reads the output format
        source, path = path, tmp_path / f"{name}{suffix}"
        run_command("process", source, path, *NO_REMOVAL_OPTIONS)
    assert np.array_equal(load_stored_pixels(path), rgba)
    with PIL.Image.open(path) as image:
        assert image.getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2026:01:02 03:04:05"


def test_left_aligned_16_bit_photo_is_srgb(tmp_path):
    pixels = render_photo().astype(np.uint16) * 257 & 0xFFF0
    source = save_pixels(tmp_path / "in.png", pixels)
    assert "16-bit sRGB" in run_command("process", source, tmp_path / "o.png", "--strength", 0)
    assert np.array_equal(load_stored_pixels(tmp_path / "o.png"), pixels)


def test_heic_becomes_upright_jpeg_with_profile_and_exif(tmp_path):
    source = DATA_DIRECTORY / "photo.heic"
    run_command("process", source, tmp_path)
    with PIL.Image.open(tmp_path / "photo.jpg") as image:
        assert (image.size, image.getexif()[Base.Copyright]) == ((64, 48), "(c) Test")
        assert image.info["icc_profile"] == create_profile(P3_COLORANTS, None)
    expected = [[[200, 50, 50], [50, 160, 80]], [[40, 60, 200], [224, 172, 140]]]
    for path in (source, tmp_path / "photo.jpg"):
        actual = process_without_removal(path)[0][0, 12::24, 16::32]
        assert np.abs(actual.astype(int) - expected).max() <= 4


def test_10_bit_heic_keeps_its_depth(tmp_path):
    run_command("process", DATA_DIRECTORY / "10-bit.heic", tmp_path / "out.png")
    row = load_stored_pixels(tmp_path / "out.png")[8, :, 1]
    assert np.abs(row - np.linspace(0, 16383, 256)).max() < 200
    assert len(np.unique(row)) > 128


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_xmp_is_kept_without_thumbnail_unless_stripped(tmp_path, suffix):
    PIL.Image.fromarray(render_photo()).save(source := tmp_path / "in.jpg", xmp=XMP)
    run_command("process", source, path := tmp_path / f"out{suffix}", *NO_REMOVAL_OPTIONS)
    with PIL.Image.open(path) as image:
        assert b'<rdf:Description xmp:Rating="5"></rdf:Description>' in image.info["xmp"]
    run_command("process", source, path, *NO_REMOVAL_OPTIONS, "--strip-metadata")
    assert b"Rating" not in path.read_bytes()


def test_iptc_comment_and_text_chunks_are_kept_or_named(tmp_path):
    image, caption = PIL.Image.fromarray(render_photo()), b"\x1c\x02\x78\0\x02Hi"
    segment = b"\xff\xed\0\x24Photoshop 3.0\x008BIM\4\4\0\0\0\0\0\7" + caption + b"\0"
    image.save(tmp_path / "a.jpg", comment=b"Note", extra=segment)
    (chunks := PngImagePlugin.PngInfo()).add_text("Title", "Été")
    image.save(tmp_path / "b.png", pnginfo=chunks)
    assert "Not written" not in run_command("process", tmp_path, tmp_path / "out", "--strength", 0)
    with (
        PIL.Image.open(tmp_path / "out/a.jpg") as jpeg,
        PIL.Image.open(tmp_path / "out/b.png") as png,
    ):
        assert (jpeg.info["comment"], jpeg.info["photoshop"][0x404]) == (b"Note", caption)
        assert png.info["Title"] == "Été"
    output = run_command("process", tmp_path / "a.jpg", tmp_path / "a.bmp", *NO_REMOVAL_OPTIONS)
    assert "a.bmp: IPTC, comment.\n" in output


def test_heic_pixels_are_not_read_from_freed_memory(tmp_path):
    """With MALLOC_PERTURB_, glibc overwrites each block that is freed."""
    source, path = DATA_DIRECTORY / "photo.heic", tmp_path / "out.npy"
    environment = os.environ | {"MALLOC_PERTURB_": "85"}
    process = spawn_command("process", source, path, *NO_REMOVAL_OPTIONS, env=environment)
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert np.abs(np.load(path)[0, 12, 16].astype(int) - (200, 50, 50)).max() <= 4
