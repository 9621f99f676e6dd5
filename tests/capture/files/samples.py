"""Small inputs from the simulator, and helpers that run the command line on them."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner

from app.cli import main
from capture.frame import ANGLES_DEG, Layout, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES

COMMAND = [sys.executable, "-m", "app"]
NO_REMOVAL_OPTIONS = ("--plain", "--strength", "0")


@cache
def render_frames(sensor=Sensor.COLOUR, bits=8, scene="screen", count=4, size_wh=(320, 180)):
    """Return the stacked, read-only pixels of `count` simulated frames."""
    shots = film(SCENES[scene], count, Camera(sensor=sensor, size_wh=size_wh, bits=bits))
    pixels = np.stack([clip_frame.frame.pixels for clip_frame in shots])
    pixels.flags.writeable = False
    return pixels


def render_photo():
    return render_frames(Sensor.ORDINARY)[0]


def split_mosaic(mosaic):
    """Return the mosaic's four subsampled planes, keyed by polarizer angle."""
    cells = {angle: mosaic[n // 2 :: 2, n % 2 :: 2] for n, angle in enumerate(Layout.angles_deg)}
    return {angle: np.ascontiguousarray(cells[angle]) for angle in ANGLES_DEG}


def render_angle_images(index=0):
    cells = split_mosaic(render_frames()[index])
    return {angle: cv2.cvtColor(cell, cv2.COLOR_BayerRGGB2RGB) for angle, cell in cells.items()}


def save_pixels(path, pixels):
    """Write grey, RGB or RGBA `pixels` in the format of `path`'s suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, pixels)
    else:
        stored = pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
        path.write_bytes(cv2.imencode(path.suffix.lower(), stored)[1].tobytes())
    return path


def load_image(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)


def run_command(*arguments):
    """Run the command, assert that it succeeds, and return its output."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def run_failing_command(*arguments):
    """Run the command, assert exit code 1, and return its single stderr line."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1, result.output
    (line,) = result.stderr.splitlines()
    return line


def process_without_removal(source, *options):
    """Run `process` on `source` with removal off, and return (frames, command output)."""
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "out.npy")
        output = run_command("process", source, output_path, *NO_REMOVAL_OPTIONS, *options)
        return np.load(output_path), output


def spawn_command(*arguments, **options):
    """Start the command in a subprocess, for tests of signals and resource limits."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options)


def snapshot_directory(directory):
    """Return each path below `directory`, including hidden ones, with each file's bytes."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}
