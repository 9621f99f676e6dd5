"""An output never overwrites an input, and appears only when it is complete."""

import errno
import signal
import sys
import time

import numpy as np
import PIL.Image
import pytest

from tests.capture.files.samples import (
    NO_REMOVAL_OPTIONS,
    load_image,
    process_without_removal,
    render_frames,
    render_photo,
    run_command,
    run_failing_command,
    save_pixels,
    snapshot_directory,
    spawn_command,
)

posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="needs POSIX links, signals and limits"
)


@pytest.fixture
def npy_path(tmp_path):
    return save_pixels(tmp_path / "in.npy", render_frames())


@pytest.mark.parametrize("name", ["empty", "new/deep", "strength-0.5", "take.one/", "вывод 1"])
def test_directory_output_has_one_png_per_frame(tmp_path, npy_path, name):
    (tmp_path / "empty").mkdir()
    run_command("process", npy_path, f"{tmp_path}/{name}", *NO_REMOVAL_OPTIONS)
    paths = sorted((tmp_path / name).iterdir())
    assert [path.name for path in paths] == [f"00000{index}.png" for index in range(4)]
    assert np.array_equal(
        [load_image(path) for path in paths], process_without_removal(npy_path)[0]
    )


def test_directory_output_keeps_and_reports_existing_files(tmp_path, npy_path):
    existing_path = save_pixels(tmp_path / "out" / "000009.png", render_photo())
    assert "also holds 1 older numbered picture" in run_command(
        "process", npy_path, existing_path.parent
    )
    assert np.array_equal(load_image(existing_path), render_photo())


@pytest.mark.parametrize("suffix", [".PNG", ".jpg", ".tif", ".bmp", ".webp"])
def test_image_output_round_trips(tmp_path, suffix):
    run_command(
        "process",
        save_pixels(tmp_path / "in.png", render_photo()),
        tmp_path / f"出{suffix}",
        *NO_REMOVAL_OPTIONS,
    )
    assert np.abs(load_image(tmp_path / f"出{suffix}").astype(int) - render_photo()).mean() < 3


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("out.png", "holds one image"),
        ("out.gif", "Cannot write .gif"),
        ("in.npy", "is an input"),
        ("in.npy/", "is a file"),
        ("in.npy/out.npy", "Cannot write"),
    ],
)
def test_invalid_output_path_is_rejected_without_writing(tmp_path, npy_path, name, expected_text):
    before = snapshot_directory(tmp_path)
    assert expected_text in run_failing_command("process", npy_path, f"{tmp_path}/{name}")
    assert snapshot_directory(tmp_path) == before


def test_npy_output_of_mixed_sizes_requires_size_option(tmp_path):
    save_pixels(tmp_path / "in" / "a.png", render_photo())
    save_pixels(tmp_path / "in" / "b.png", render_photo()[:100])
    assert "give --size" in run_failing_command("process", tmp_path / "in", tmp_path / "out.npy")
    run_command("process", tmp_path / "in", tmp_path / "out.npy", "--size", "64x48")
    assert np.load(tmp_path / "out.npy").shape == (2, 48, 64, 3)


@posix_only
def test_input_is_not_overwritten_through_links(tmp_path):
    first = save_pixels(tmp_path / "in" / "000000.png", render_photo())
    (tmp_path / "soft.png").symlink_to(first)
    (tmp_path / "hard.png").hardlink_to(first)
    before = snapshot_directory(tmp_path)
    for output in ("soft.png", "hard.png", "in/../in/000000.png", "in"):
        assert "input" in run_failing_command("process", first, tmp_path / output)
        assert "input" in run_failing_command("process", first.parent, tmp_path / output)
    assert snapshot_directory(tmp_path) == before


@posix_only
def test_replaced_file_keeps_its_mode(tmp_path, npy_path):
    (output := tmp_path / "out.npy").touch(0o600)
    run_command("process", npy_path, output)
    assert (len(np.load(output)), output.stat().st_mode & 0o777) == (4, 0o600)


@posix_only
@pytest.mark.parametrize("name", ["out.npy", "out.mp4", "out"])
def test_full_disk_preserves_existing_output(tmp_path, npy_path, name):
    import resource

    if name == "out.mp4":
        pytest.importorskip("av")
    if name != "out":
        (tmp_path / name).write_text("older")
    before = snapshot_directory(tmp_path)
    child = spawn_command(
        *("process", npy_path, tmp_path / name, *NO_REMOVAL_OPTIONS),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    (line,) = child.communicate(timeout=120)[1].splitlines()
    assert f"Cannot write {tmp_path / name} (File too large): make room" in line
    assert (child.returncode, snapshot_directory(tmp_path)) == (1, before)


def test_layer_write_error_names_layers_directory(tmp_path, npy_path, monkeypatch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", raise_no_space)
    message = run_failing_command(
        "process", npy_path, tmp_path / "out.npy", "--layers", tmp_path / "layers"
    )
    assert f"Cannot write {tmp_path / 'layers'} (No space" in message


@posix_only
@pytest.mark.parametrize(("signal_name", "name"), [("SIGINT", "out"), ("SIGTERM", "out.npy")])
def test_interruption_leaves_no_files(tmp_path, signal_name, name):
    source = tmp_path / "long.npy"
    np.lib.format.open_memmap(source, "w+", np.uint8, (20_000, 64, 64)).flush()
    child = spawn_command(
        *("process", source, tmp_path / name),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    )
    while child.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*/*")):
        time.sleep(0.02)
    child.send_signal(getattr(signal, signal_name))
    assert child.communicate(timeout=120)[1].strip() == "Aborted!"
    assert (child.returncode, list(tmp_path.iterdir())) == (1, [source])


def test_photos_keep_name_and_format_across_runs(tmp_path):
    formats = {"a.JPG": "JPEG", "b.jfif": "JPEG", "c.tif": "TIFF", "d.pgm": "PPM", "e.webp": "WEBP"}
    for name, image_format in formats.items():
        image = PIL.Image.fromarray(render_photo()).convert("L" if name == "d.pgm" else "RGB")
        image.save(tmp_path / name, image_format)
        run_command("process", tmp_path / name, tmp_path / "out", *NO_REMOVAL_OPTIONS)
    for path in (tmp_path / "out").iterdir():
        with PIL.Image.open(path) as image:
            assert image.format == formats.pop(path.name)
    assert not formats


def test_photos_with_equal_stems_get_distinct_names(tmp_path):
    save_pixels(tmp_path / "in" / "a.bmp", render_frames()[0])  # a mosaic, so its output is PNG
    for name in ("a.jpg", "a.png", "a.bmp.png"):
        save_pixels(tmp_path / "in" / name, render_photo())
    options = ("--photos", "--layers", tmp_path / "layers", *NO_REMOVAL_OPTIONS)
    run_command("process", tmp_path / "in", tmp_path / "out", *options)
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"a.jpg", "a.png", "a.bmp.png", "a.bmp-2.png"}
    assert np.array_equal(load_image(tmp_path / "out" / "a.png"), render_photo())
    assert len(list((tmp_path / "layers" / "mask").iterdir())) == 4
