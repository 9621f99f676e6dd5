"""`run` on a real v4l2loopback, read by Chromium and v4l2-ctl. See guest/scenario.py."""

import compileall
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from capture.frame import Encoding, Frame, Sensor
from capture.simulator.demo import DemoSource
from pipeline.options import Options
from pipeline.pipeline import Pipeline
from tests.system import guest

CHECKOUT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(1000)


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    for package in ("app", "capture", "pipeline", "ui"):  # compiling in the guest is slow
        compileall.compile_dir(CHECKOUT / package, quiet=1)
    parent_directories = {
        parent for path in (CHECKOUT, Path(sys.base_prefix)) for parent in path.parents
    }
    script = f"""
        set -e
        chmod o+x {shlex.join(map(str, parent_directories))}  # the app runs as nobody
        cd {shlex.quote(str(CHECKOUT))}
        install -d -o nobody /run/home
        PDPRIOR_CAM_HOME=/run/home {shlex.quote(sys.executable)} -m tests.system.guest.scenario ||
            {{ cat /run/home/*.log; exit 1; }}
    """
    print(guest.run(script, directory, timeout_s=900))
    return directory


@pytest.fixture(scope="module")
def observations(output_directory):
    return json.loads((output_directory / "observations.json").read_text())


def load_frame(output_directory, name):
    return np.asarray(Image.open(output_directory / f"{name}.png").convert("RGB"))


def compute_block_means(rgb):
    """Return mean colours of 80x80 blocks, without the centre columns where the head moves."""
    means = rgb.reshape(9, 80, 16, 80, 3).mean(axis=(1, 3))
    return np.delete(means, np.s_[5:11], axis=1)


def compute_eye_brightness(rgb):
    (face,) = Pipeline().process(Frame(rgb, Sensor.ORDINARY, Encoding.SRGB), Options()).faces
    rows = np.interp([0.2, 0.42], [0, 1], [720 * face.top, 720 * face.bottom]).astype(int)
    return rgb[slice(*rows), int(1280 * face.left) : int(1280 * face.right)].mean()


def test_missing_device_is_reported_and_opened_once_created(observations):
    assert "pdprior-cam doctor --fix" in observations["with no device"]
    assert observations["device"] == "PDPrior Cam"


@pytest.mark.parametrize("name", ["processed", "restarted"])
def test_chromium_receives_expected_colours_with_less_glare(output_directory, observations, name):
    assert observations["cameras"] == observations["cameras after a restart"] == ["PDPrior Cam"]
    assert observations[name] == [1280, 720]
    expected = Pipeline().process(DemoSource().read(), Options()).image
    assert (
        np.abs(
            compute_block_means(load_frame(output_directory, name)) - compute_block_means(expected)
        ).max()
        < 10
    )
    assert (
        compute_eye_brightness(load_frame(output_directory, name))
        < compute_eye_brightness(load_frame(output_directory, "unprocessed")) - 10
    )


def test_source_is_open_only_while_reader_streams(observations):
    assert observations["before a reader"] == ["idle", 0]
    assert observations["webcam open before, during and after"] == [False, True, False]


def test_webcam_frames_reach_virtual_camera(observations):
    bars = observations["webcam's bars"]  # vivid's colour bars, from white down to black
    assert bars == sorted(set(bars), reverse=True)


def test_no_video_frame_remains_in_device_after_exit(observations):
    assert observations["exit status"] == 0
    assert {observations["after quit"], observations["after a kill"]} <= {"placeholder", "blank"}


def test_output_recovers_after_worker_is_killed(observations):
    assert (observations["without output worker"], observations["after output worker restart"]) == (
        "blank",
        "video",
    )
