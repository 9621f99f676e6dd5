import errno
import subprocess
import sys
from unittest.mock import Mock

import cv2
import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from app.cli import main
from capture.frame import Sensor
from pipeline.options import PaperOptions, Prior
from pipeline.regions import GlareRemover
from tests.capture.files.samples import (
    load_image,
    process_without_removal,
    render_frames,
    render_photo,
    run_command,
    run_failing_command,
    save_pixels,
)

LAYERS = ["aolp", "dolp", "mask", "reflection", "transmission"]


@pytest.fixture
def mosaic(tmp_path):
    return save_pixels(tmp_path / "mosaic.png", render_frames()[0])


def test_glare_is_removed_from_every_frame(tmp_path):
    source = save_pixels(tmp_path / "in.npy", render_frames(size_wh=(640, 360)))
    before, _ = process_without_removal(source)
    after, output_text = process_without_removal(source, "--strength", "1")
    assert "Wrote 4 frames" in output_text
    assert "No face" not in output_text
    darkened = (before.astype(int) - after).max(-1) > 20
    assert all(300 < count < 10_000 for count in darkened.sum((1, 2)))


@pytest.mark.parametrize(
    ("sensor", "options", "size_wh"),
    [
        (Sensor.COLOUR, [], (1280, 720)),
        (Sensor.MONO, [], (1280, 720)),
        (Sensor.COLOUR, ["--plain"], (320, 180)),
        (Sensor.COLOUR, ["--region", "frame"], (320, 180)),
        (Sensor.COLOUR, ["--size", "200X200"], (200, 200)),
        (Sensor.ORDINARY, [], (320, 180)),
        (Sensor.ORDINARY, ["--size", "160x120"], (160, 120)),
    ],
)
def test_output_size_depends_on_sensor_and_options(tmp_path, sensor, options, size_wh):
    run_command(
        "process",
        save_pixels(tmp_path / "in.png", render_frames(sensor)[0]),
        tmp_path / "out.png",
        *options,
    )
    assert load_image(tmp_path / "out.png").shape[1::-1] == size_wh


def test_layers_are_written_for_still_and_clip(tmp_path, mosaic):
    run_command("process", mosaic, tmp_path / "out.png", "--layers", tmp_path / "still")
    assert sorted(path.name for path in (tmp_path / "still").iterdir()) == [
        f"{layer}.png" for layer in LAYERS
    ]
    process_without_removal(
        save_pixels(tmp_path / "in.npy", render_frames()),
        "--strength",
        "1",
        "--layers",
        tmp_path / "clip",
    )
    assert [len(list((tmp_path / "clip" / layer).iterdir())) for layer in LAYERS] == [4] * 5


def test_no_face_warning_suggests_frame_region(tmp_path):
    no_face_path, output = (
        save_pixels(tmp_path / "wall.png", render_frames()[0, :120, :120]),
        tmp_path / "out.png",
    )
    command = ("process", no_face_path, output, "--sensor", "colour")
    assert "no glare was taken off there. --region frame" in run_command(*command)
    assert "No face" not in run_command(*command, "--region", "frame")


def test_frame_region_is_not_suggested_for_ordinary_input(tmp_path):
    no_face_path, output = (
        save_pixels(tmp_path / "wall.png", render_photo()[:60, :60]),
        tmp_path / "out.png",
    )
    output_text = run_command("process", no_face_path, output)
    assert "No face was found" in output_text
    assert "--region" not in output_text
    assert "needs a polarization camera" in run_failing_command(
        "process", no_face_path, output, "--region", "frame"
    )


def test_portrait_polarization_input_is_not_cropped(tmp_path):
    portrait_path = save_pixels(tmp_path / "upright.png", render_frames()[0, :, 200:440])
    output_text = run_command("process", portrait_path, tmp_path / "out.png")
    assert load_image(tmp_path / "out.png").shape == (180, 120, 3)
    assert "No face" not in output_text
    assert "cropped" not in output_text


def test_default_crop_is_reported(tmp_path, mosaic):
    square, output = (
        save_pixels(tmp_path / "square.png", render_frames()[0, :, 140:500]),
        tmp_path / "out.png",
    )
    assert "--size 180x180 keeps all" in run_command("process", square, output)
    assert "cropped" not in run_command("process", square, output, "--size", "320x180")
    assert "cropped" not in run_command("process", mosaic, output)


def test_16_bit_array_warning_suggests_srgb_encoding(tmp_path):
    array_path = save_pixels(tmp_path / "deep.npy", render_photo().astype(np.uint16) * 257)
    assert "--encoding srgb" in process_without_removal(array_path)[1]
    frames, output_text = process_without_removal(array_path, "--encoding", "srgb")
    assert "--encoding" not in output_text
    assert np.abs(frames[0].astype(int) - render_photo()).max() <= 1


@pytest.mark.parametrize("name", ["moving.png", "moving.webp"])
def test_animated_image_is_rejected(tmp_path, name):
    first, *later = map(PIL.Image.fromarray, render_frames(Sensor.ORDINARY))
    first.save(tmp_path / name, save_all=True, append_images=later)
    assert "is an animation" in run_failing_command(
        "process", tmp_path / name, tmp_path / "out.png"
    )


def test_removal_error_aborts_without_output(tmp_path, mosaic, monkeypatch):
    monkeypatch.setattr(GlareRemover, "remove_glare", Mock(side_effect=ArithmeticError("no\nluck")))
    assert "failed on frame 1: ArithmeticError" in run_failing_command(
        "process", mosaic, tmp_path / "out.png"
    )
    assert list(tmp_path.iterdir()) == [mosaic]


def test_paper_options_reach_pipeline(tmp_path, mosaic, monkeypatch):
    monkeypatch.setattr(GlareRemover, "remove_glare", remove := Mock(return_value=[]))
    options = ["--seed", 7, "--steps", 3, "--weak-light", "--start-angle", 135, "--run-unet"]
    options += ["--unet", tmp_path, "--device", "cpu"]
    assert "--preset paper" in run_failing_command(
        "process", mosaic, tmp_path / "out.png", *options
    )
    run_command("process", mosaic, tmp_path / "out.png", "--preset", "paper", *options)
    assert remove.call_args.args[-1].paper == PaperOptions(7, 3, True, 135, True, tmp_path, "cpu")


@pytest.mark.parametrize("sensor", [Sensor.COLOUR, Sensor.ORDINARY])
@pytest.mark.parametrize("prior", Prior)
def test_prior_reaches_pipeline_and_passthrough_is_reported(tmp_path, monkeypatch, sensor, prior):
    monkeypatch.setattr(GlareRemover, "remove_glare", remove := Mock(return_value=[]))
    source = save_pixels(tmp_path / "in.png", render_frames(sensor)[0])
    output = run_command("process", source, tmp_path / "out.png", "--prior", prior)
    assert remove.call_args.args[-1].prior is prior
    is_passthrough = (sensor, prior) == (Sensor.ORDINARY, Prior.UNTRAINED)
    assert ("nothing to measure" in output) == is_passthrough


def test_paper_without_torch_gives_install_command(tmp_path, mosaic, monkeypatch):
    monkeypatch.setattr("app.paper_extra.find_spec", lambda name: None)
    error_message = run_failing_command(
        "process", mosaic, tmp_path / "out.png", "--preset", "paper"
    )
    assert "launch.py --with-paper" in error_message
    assert "`paper` extra" in error_message


@pytest.mark.parametrize(
    "option",
    [
        "--strength=2",
        "--strength=nan",
        "--size=721x480",
        "--size=0x0",
        "--size=99998x99998",
        "--size=big",
        "--fps=0",
        "--quadrants=0,45,90",
    ],
)
def test_invalid_option_error_names_option(tmp_path, mosaic, option):
    result = CliRunner().invoke(main, ["process", str(mosaic), str(tmp_path / "o.png"), option])
    assert result.exit_code == 2
    assert option.split("=")[0] in result.stderr.splitlines()[-1]


def test_help_imports_no_slow_library():
    code = (
        "import sys, app.cli; app.cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {
        "numpy",
        "cv2",
        "av",
        "PIL",
        "torch",
        "tqdm",
        "pydantic",
        "pipeline.pipeline",
    } & set(modules)


@pytest.mark.parametrize(
    "target", ["cv2.imdecode", "pipeline.regions.GlareRemover.remove_glare", "numpy.memmap"]
)
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        cv2.error("error: (-4:Insufficient memory) Failed to allocate 144000000 bytes"),
    ],
)
def test_failed_allocation_is_reported_as_out_of_memory(tmp_path, monkeypatch, target, error):
    for name in ("a.png", "b.png"):
        save_pixels(tmp_path / "in" / name, render_photo()[:32, :32])
    monkeypatch.setattr(target, Mock(side_effect=error))
    assert "not enough memory" in run_failing_command("process", tmp_path / "in", tmp_path / "out")
    assert not (tmp_path / "out").exists()
