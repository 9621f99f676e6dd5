from functools import cache

import cv2
import pytest

from capture.frame import Encoding, Frame, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES


@pytest.fixture(scope="session")
def clip():
    """Renders a scene once for all tests. The default length includes the blink at frame 36."""

    @cache
    def render_scene(name, frames=42, sensor=Sensor.COLOUR):
        return tuple(film(SCENES[name], frames, Camera(sensor)))

    return render_scene


@pytest.fixture
def portraits(shared_data):
    """Six people in real glasses, by file name."""
    return {
        path.name: Frame(
            cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), Sensor.ORDINARY, Encoding.SRGB
        )
        for path in sorted(shared_data.glob("real-glasses/*.jpg"))
    }
