"""An output image keeps the alpha, metadata and JPEG tables of its input photo."""

import io

import numpy as np
import PIL.Image
import pytest
from PIL import JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from tests.capture.files.samples import (
    NO_REMOVAL_OPTIONS,
    render_frames,
    render_photo,
    run_command,
    run_failing_command,
    save_pixels,
)

EXIF_SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]


def process_image(source, suffix, *options):
    output = source.with_name(f"out{suffix}")
    run_command("process", source, output, *NO_REMOVAL_OPTIONS, *options)
    return PIL.Image.open(output)


def save_tagged_photo(path, pixels=None):
    """Save `pixels` rotated, with the orientation tag that makes them upright."""
    exif = PIL.Image.Exif()
    exif.update({Base.Orientation: 6, Base.Copyright: "(c) Test"})
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2026:01:02 03:04:05", Base.MakerNote: b"preview"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (1.0, 2.0, 3.0)}
    image = PIL.Image.fromarray(np.rot90(render_photo() if pixels is None else pixels))
    image.save(path, exif=exif.tobytes(), dpi=(300, 300), lossless=True, exact=True)
    return path


@pytest.mark.parametrize(
    ("input_suffix", "suffix"),
    [
        *((suffix, ".jpg") for suffix in EXIF_SUFFIXES),
        *((".jpg", suffix) for suffix in EXIF_SUFFIXES[1:]),
    ],
)
def test_exif_and_dpi_are_kept_and_orientation_is_reset(tmp_path, input_suffix, suffix):
    with process_image(save_tagged_photo(tmp_path / f"in{input_suffix}"), suffix) as image:
        exif = image.getexif()
        assert (exif[Base.Copyright], exif.get(Base.Orientation, 1)) == ("(c) Test", 1)
        assert exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2026:01:02 03:04:05"
        assert Base.MakerNote not in exif.get_ifd(IFD.Exif)
        assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (1, 2, 3)
        if not {".webp", ".avif"} & {input_suffix, suffix}:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert np.abs(np.asarray(image, int) - render_photo()).mean() < 4


@pytest.mark.parametrize("suffix", EXIF_SUFFIXES)
def test_strip_metadata_removes_exif_and_dpi(tmp_path, suffix):
    with process_image(save_tagged_photo(tmp_path / "in.jpg"), suffix, "--strip-metadata") as image:
        assert not {Base.Copyright, IFD.Exif, IFD.GPSInfo} & set(image.getexif())
        assert image.info.get("dpi", (1, 1)) == (1, 1)


def test_corrupt_exif_is_dropped(tmp_path):
    PIL.Image.fromarray(render_photo()).save(tmp_path / "in.jpg", exif=b"Exif\0\0corrupt data")
    with process_image(tmp_path / "in.jpg", ".jpg") as image:
        assert (image.size, "exif" in image.info) == ((320, 180), False)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_alpha_and_colours_under_it_are_kept(tmp_path, suffix):
    alpha = np.random.default_rng(0).integers(256, size=(180, 320), dtype=np.uint8)
    rgba = np.dstack([render_photo(), alpha])
    source = save_tagged_photo(tmp_path / f"in{suffix}", rgba)
    with process_image(source, suffix) as image:
        assert np.array_equal(image, rgba)
    with process_image(source, suffix, "--size", "180x180") as image:
        assert np.array_equal(image, rgba[:, 70:250])
    with process_image(source, ".jpg") as image:
        assert image.mode == "RGB"


def test_palette_transparency_is_kept(tmp_path):
    palette_image = PIL.Image.fromarray(render_photo()).quantize(16)
    palette_image.save(tmp_path / "in.png", transparency=3)
    with process_image(tmp_path / "in.png", ".png") as image:
        assert np.array_equal(np.asarray(image)[..., 3] == 0, np.asarray(palette_image) == 3)


@pytest.mark.parametrize(("mode", "subsampling"), [("RGB", 0), ("RGB", 1), ("RGB", 2), ("L", 0)])
def test_jpeg_keeps_quantization_tables_and_size(tmp_path, mode, subsampling):
    source = tmp_path / "in.jpg"
    photo = PIL.Image.fromarray(render_photo()).convert(mode)
    photo.save(source, quality=60, subsampling=subsampling)
    with PIL.Image.open(source) as expected, process_image(source, ".jpg") as image:
        assert (image.mode, image.quantization) == (mode, expected.quantization)
        assert JpegImagePlugin.get_sampling(image) == JpegImagePlugin.get_sampling(expected)
    assert (tmp_path / "out.jpg").stat().st_size < 1.02 * source.stat().st_size


@pytest.mark.parametrize("name", ["in.png", "in.npy"])
def test_jpeg_from_other_format_has_quality_95_without_subsampling(tmp_path, name):
    PIL.Image.fromarray(render_photo()).save(tmp_path / "expected.jpg", quality=95, subsampling=0)
    process_image(save_pixels(tmp_path / name, render_photo()), ".jpg").close()
    assert (tmp_path / "out.jpg").read_bytes() == (tmp_path / "expected.jpg").read_bytes()


def test_image_wider_than_format_limit_is_rejected(tmp_path):
    source = save_pixels(tmp_path / "in.png", np.full((4, 17_000, 3), (9, 99, 199), np.uint8))
    assert "use .png" in run_failing_command("process", source, tmp_path / "out.webp")


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}])
def test_two_pass_jpeg_does_not_grow(tmp_path, options):
    PIL.Image.fromarray(render_photo()).save(source := tmp_path / "in.jpg", quality=60, **options)
    with process_image(source, ".jpg") as image:
        assert ("progressive" in image.info) == ("progressive" in options)
    assert (tmp_path / "out.jpg").stat().st_size < 1.02 * source.stat().st_size


def test_noisy_optimized_jpeg_is_written(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    with monkeypatch.context() as patch:
        patch.setattr("PIL.ImageFile.MAXBLOCK", 10**6)
        options = {"quality": 100, "subsampling": 0, "optimize": True}
        PIL.Image.fromarray(noise).save(source := tmp_path / "in.jpg", **options)
    with process_image(source, ".jpg") as image:
        assert np.abs(np.asarray(image, int) - noise).mean() < 2


def test_png_text_after_pixel_data_and_exif_in_text_are_kept(tmp_path):
    (exif := PIL.Image.Exif())[Base.Copyright] = "(c) Test"
    profile = f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}\n"
    data = save_pixels(source := tmp_path / "in.png", render_photo()).read_bytes()
    chunks = io.BytesIO()
    PngImagePlugin.putchunk(chunks, b"tEXt", b"Title\0Portrait")
    PngImagePlugin.putchunk(chunks, b"tEXt", b"Raw profile type exif\0" + profile.encode())
    source.write_bytes(data[:-12] + chunks.getvalue() + data[-12:])
    with process_image(source, ".png") as image:
        assert (image.info["Title"], image.getexif()[Base.Copyright]) == ("Portrait", "(c) Test")


def test_separate_runs_on_files_with_one_stem_do_not_share_an_output(tmp_path):
    sources = {"a.png": render_photo(), "a.tif": render_frames()[0], "a.bmp": render_frames()[1]}
    for path in [save_pixels(tmp_path / name, pixels) for name, pixels in sources.items()]:
        run_command("process", path, tmp_path / "out", *NO_REMOVAL_OPTIONS)
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"a.png", "a.tif.png", "a.bmp.png"}
