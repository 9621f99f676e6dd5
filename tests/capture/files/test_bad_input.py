"""Bad input causes a one-line error and a non-zero exit code, and creates no files."""

import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from app.export.npy import build_npy_header
from tests.capture.files.samples import (
    render_frames,
    render_photo,
    run_failing_command,
    save_pixels,
    snapshot_directory,
    spawn_command,
)


@pytest.fixture
def get_rejection_message(tmp_path, capfd):
    def run_and_check(source, *options):
        before = snapshot_directory(tmp_path)
        line = run_failing_command("process", source, tmp_path / "new" / "out", *options)
        assert snapshot_directory(tmp_path) == before
        assert capfd.readouterr().err == ""  # C libraries write to the file descriptor
        assert source.name in line
        return line

    return run_and_check


def test_missing_file_and_empty_directory_are_rejected(tmp_path, get_rejection_message):
    assert "no file or folder" in get_rejection_message(tmp_path / "missing.png")
    assert "holds no pictures" in get_rejection_message(tmp_path)


@pytest.mark.parametrize("suffix", [".png", ".npy", ".raw", ".pdrec", ".mp4"])
def test_empty_file_is_rejected(tmp_path, get_rejection_message, suffix):
    (path := tmp_path / f"empty{suffix}").touch()
    assert "it is empty" in get_rejection_message(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp", ".pgm", ".webp", ".npy"])
@pytest.mark.parametrize("fraction", [0.0001, 0.5, 0.95])
def test_truncated_file_is_rejected(tmp_path, get_rejection_message, suffix, fraction):
    path = save_pixels(tmp_path / f"cut{suffix}", render_frames()[0])
    data = path.read_bytes()
    path.write_bytes(data[: 1 + int(fraction * len(data))])
    assert "cut short" in get_rejection_message(path)


@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.95])
def test_truncated_avif_is_rejected(tmp_path, get_rejection_message, fraction):
    PIL.Image.fromarray(render_photo()).save(path := tmp_path / "cut.avif")
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    assert "cut short" in get_rejection_message(path)


def test_truncated_frame_in_directory_is_rejected(tmp_path, get_rejection_message):
    paths = [
        save_pixels(tmp_path / "in" / f"{index}.png", render_frames()[0]) for index in range(9)
    ]
    paths[6].write_bytes(paths[6].read_bytes()[:5000])
    assert "6.png is damaged" in get_rejection_message(tmp_path / "in")


@pytest.mark.parametrize("crop", [np.s_[:359], np.s_[:, 1:], np.s_[:358]])
def test_mosaic_with_invalid_size_is_rejected(tmp_path, get_rejection_message, crop):
    assert "multiples of 4" in get_rejection_message(
        save_pixels(tmp_path / "odd.png", render_frames()[0][crop])
    )


def test_colour_photo_with_mosaic_override_is_rejected(tmp_path, get_rejection_message):
    assert "a raw mosaic is grey" in get_rejection_message(
        save_pixels(tmp_path / "a.png", render_photo()), "--sensor", "mono"
    )


@pytest.mark.parametrize(
    ("array", "expected_message"),
    [
        (np.zeros((0, 64, 64), np.uint8), "shape (0, 64, 64)"),
        (np.zeros(64, np.uint8), "shape (64,)"),
        (np.zeros((2, 2, 64, 64), np.uint8), "shape (2, 2, 64, 64)"),
        (np.zeros((2, 2), np.uint8), "is 2x2"),
        (np.zeros((64, 64), np.int64), "int64"),
        (np.full((64, 64), 255.0), "floats from 0 to 1"),
        (np.full((64, 64), np.nan), "floats from 0 to 1"),
        (np.zeros((64, 64), object), "object"),
    ],
)
def test_array_with_invalid_shape_or_dtype_is_rejected(
    tmp_path, get_rejection_message, array, expected_message
):
    assert expected_message in get_rejection_message(save_pixels(tmp_path / "array.npy", array))


def test_text_file_is_rejected_regardless_of_suffix(tmp_path, get_rejection_message):
    for name in ("notes.txt", "notes.png", "notes.mp4"):
        (tmp_path / name).write_text("no picture at all\n" * 100)
        assert "save it again" in get_rejection_message(tmp_path / name)


def make_huge_png(side):
    def make_chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(make_chunk, (header, b"IDAT", b"IEND")))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("huge.png", make_huge_png(9000)),
        ("huger.png", make_huge_png(1_000_000)),
        ("huge.npy", build_npy_header(1, np.broadcast_to(np.uint8(0), (50_000, 50_000)))),
        ("50000x50000.raw", b"0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_size_limit_is_checked_from_header(tmp_path, get_rejection_message, name, data):
    (tmp_path / name).write_bytes(data)
    assert "80 megapixels" in get_rejection_message(tmp_path / name)


def test_size_limit_is_enforced_under_memory_limit(tmp_path):
    resource = pytest.importorskip("resource")
    (path := tmp_path / "huge.png").write_bytes(make_huge_png(29_000))
    cap = (1 << 29, 1 << 29)
    child = spawn_command(
        *("process", path, tmp_path / "out.png"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, cap),
    )
    (line,) = child.communicate(timeout=120)[1].splitlines()
    assert "80 megapixels" in line
    assert child.returncode == 1
