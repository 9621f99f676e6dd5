import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.files.detection import FilterArray, detect_filter_array
from capture.frame import Layout, Sensor
from tests.capture.files.samples import (
    process_without_removal,
    render_frames,
    render_photo,
    run_failing_command,
    save_pixels,
)


def render_grey_photo():
    return cv2.cvtColor(render_photo(), cv2.COLOR_RGB2GRAY)


def simulate_low_light(pixels):
    """Simulate a tenth of the exposure on a sensor with a full well of 500 electrons."""
    rng = np.random.default_rng(0)
    electrons = rng.poisson(pixels / 255 * 50) + rng.normal(0, 2.3, pixels.shape)
    return np.rint(electrons * 255 / 500).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("sensor", [Sensor.COLOUR, Sensor.MONO])
@pytest.mark.parametrize("scene", ["screen", "dim-room", "blown-out", "ring-light", "no-glare"])
def test_mosaic_filter_array_is_detected(sensor, scene):
    mosaic = render_frames(sensor, scene=scene, count=1)[0]
    assert detect_filter_array(mosaic, Layout()) is FilterArray[sensor.name]


@pytest.mark.parametrize("sensor", [Sensor.COLOUR, Sensor.MONO])
def test_filter_array_is_detected_in_dark_noisy_mosaic(sensor):
    mosaic = simulate_low_light(render_frames(sensor, count=1, size_wh=(640, 360))[0])
    assert detect_filter_array(mosaic, Layout()) is FilterArray[sensor.name]


ORDINARY_IMAGES = {
    "blank": lambda: np.zeros((64, 64), np.uint8),
    "photo": render_grey_photo,
    "dark photo": lambda: simulate_low_light(render_grey_photo()),
    "blocky JPEG": lambda: cv2.imdecode(cv2.imencode(".jpg", render_grey_photo(), [1, 10])[1], 0),
    "doubled pixels": lambda: render_grey_photo().repeat(2, 0).repeat(2, 1),
    "quadrupled pixels": lambda: render_grey_photo().repeat(4, 0).repeat(4, 1),
    "ramp": lambda: np.tile(np.arange(1024) // 4, (256, 1)),
    "graph paper": lambda: (
        render_grey_photo() // (1 + (np.indices(render_grey_photo().shape) % 16 == 0).any(0))
    ),
}


@pytest.mark.parametrize("name", ORDINARY_IMAGES)
def test_ordinary_grey_image_has_no_filter_array(name):
    assert detect_filter_array(ORDINARY_IMAGES[name](), Layout()) is FilterArray.NONE


@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 2**32 - 1))
def test_noise_has_no_filter_array(rows, columns, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (rows, columns))
    assert detect_filter_array(noise, Layout()) is FilterArray.NONE


def test_grey_photo_passes_through_unchanged(tmp_path):
    frames, output = process_without_removal(
        save_pixels(tmp_path / "grey.png", render_grey_photo())
    )
    assert "ordinary picture, 320x180, 8-bit sRGB" in output
    assert np.array_equal(frames[0], np.dstack([render_grey_photo()] * 3))


def test_bayer_raw_frame_requires_sensor_option(tmp_path):
    y, x = np.indices(render_grey_photo().shape)
    bayer = np.take_along_axis(render_photo() // (2, 1, 2), (y % 2 + x % 2)[..., None], 2)[..., 0]
    path = save_pixels(tmp_path / "bayer.png", bayer.astype(np.uint8))
    assert "--sensor" in run_failing_command("process", path, tmp_path / "out.png")
    assert "ordinary picture" in process_without_removal(path, "--sensor", "ordinary")[1]


def test_mosaic_is_detected_despite_black_first_frame(tmp_path):
    stack = render_frames().copy()
    stack[0] = 0
    assert "colour mosaic" in process_without_removal(save_pixels(tmp_path / "stack.npy", stack))[1]


def test_real_mosaics_and_photos_are_classified_correctly(shared_data):
    for path in shared_data.glob("mono-mosaics/*.png"):
        assert detect_filter_array(cv2.imread(str(path), 0), Layout()) is FilterArray.MONO
    for path in shared_data.glob("real-glasses/*.jpg"):
        assert detect_filter_array(cv2.imread(str(path), 0), Layout()) is FilterArray.NONE
