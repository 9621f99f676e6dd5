"""Progress, cancellation, the summary, and output for researchers."""

import cv2
import numpy as np
import pytest

from app.export.conversion import ConversionCancelledError, convert_file
from capture import srgb
from capture.frame import Sensor
from pipeline.options import Options
from tests.capture.files.samples import (
    load_image,
    render_frames,
    run_command,
    run_failing_command,
    save_pixels,
    snapshot_directory,
)

NO_REMOVAL = Options(strength=0, size_wh=None)


def test_progress_counts_each_frame(tmp_path):
    source, calls = save_pixels(tmp_path / "in.npy", render_frames(Sensor.ORDINARY)), []
    convert_file(source, tmp_path / "o.npy", NO_REMOVAL, report_progress=lambda *x: calls.append(x))
    assert calls == [(count, 4) for count in range(5)]


@pytest.mark.parametrize("name", ["out.npy", "frames/"])
def test_cancellation_leaves_no_output(tmp_path, name):
    source = save_pixels(tmp_path / "in.npy", render_frames(Sensor.ORDINARY))
    with pytest.raises(ConversionCancelledError):
        convert_file(source, tmp_path / name, NO_REMOVAL, is_cancelled=lambda: True)
    assert list(snapshot_directory(tmp_path)) == [source]


def test_summary_counts_photos_with_glare_and_untreated_faces(tmp_path):
    for name in ("screen", "no-glare"):
        save_pixels(tmp_path / "in" / f"{name}.png", render_frames(scene=name, count=1)[0])
    output = run_command("process", tmp_path / "in", tmp_path / "out", "--prior", "untrained")
    assert "Found glare in 1 of 2 photos." in output
    assert "A face was left untreated in 1 of 2 photos" in output


def test_float_layers_are_linear_and_add_up_to_input(tmp_path):
    source = save_pixels(tmp_path / "in.png", render_frames()[0])
    run_command("process", source, tmp_path / "before.png", "--plain", "--strength", 0)
    command = ("process", source, tmp_path / "out.png", "--plain", "--layers")
    run_command(*command, tmp_path / "layers.npz")
    run_command(*command, tmp_path / "layers", "--layer-format", "tiff")
    with np.load(tmp_path / "layers.npz") as archive:
        layers = dict(archive)
    assert sorted(layers) == ["aolp", "dolp", "mask", "reflection", "transmission"]
    for name, data in layers.items():
        stored = cv2.imread(str(tmp_path / "layers" / f"{name}.tif"), cv2.IMREAD_UNCHANGED)
        assert data.dtype == np.float32
        assert np.array_equal(stored[..., ::-1] if data.ndim == 3 else stored, data)
    radiance = srgb.decode_gamma(load_image(tmp_path / "before.png") / 255)
    assert np.abs(layers["reflection"] + layers["transmission"] - radiance).max() < 0.01
    assert layers["reflection"].max() > 0.05
    assert "needs --layers" in run_failing_command(*command[:-1], "--layer-format", "tiff")


def test_npz_layers_of_clip_have_one_key_per_frame(tmp_path):
    source = save_pixels(tmp_path / "in.npy", render_frames()[:2])
    run_command("process", source, tmp_path / "o.npy", "--plain", "--layers", tmp_path / "l.npz")
    with np.load(tmp_path / "l.npz") as archive:
        assert [key for key in archive if "dolp" in key] == ["dolp/000000", "dolp/000001"]


@pytest.mark.parametrize("options", [(), ("--plain",)])
def test_16_bit_output_refines_8_bit_output(tmp_path, options):
    source = save_pixels(tmp_path / "in.png", render_frames(bits=12)[0])
    run_command("process", source, tmp_path / "8.png", "--strength", 0, *options)
    run_command("process", source, tmp_path / "16.tif", "--strength", 0, "--16-bit", *options)
    pixels = cv2.imread(str(tmp_path / "16.tif"), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert np.abs(pixels / 257 - load_image(tmp_path / "8.png")).max() < 1.5
    assert len(np.unique(pixels)) > 1000
    assert "--16-bit" in run_failing_command("process", source, tmp_path / "o.mp4", "--16-bit")


def test_conversion_between_photo_and_video_names_what_is_left_out(tmp_path):
    photo = save_pixels(tmp_path / "in.png", render_frames(Sensor.ORDINARY)[0])
    assert "any profile, alpha and metadata" in run_command("process", photo, tmp_path / "a.mp4")
    assert "any audio" in run_command("process", tmp_path / "a.mp4", tmp_path / "frames")
    assert "Not written" not in run_command("process", photo, tmp_path / "out.png")
