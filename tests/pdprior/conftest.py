import numpy as np
import pytest

from benchmarks.baselines import demosaic_frame
from capture.frame import Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES


@pytest.fixture(scope="session")
def screen_frame():
    return next(film(SCENES["screen"], 1))


@pytest.fixture(scope="session")
def angles(screen_frame):
    """Return read-only (4, 360, 640, 3) float32 angles of a face with screen glare."""
    values = demosaic_frame(screen_frame.frame).astype(np.float32)
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def photo():
    """Return a read-only (360, 640, 3) uint8 sRGB image of the same scene."""
    pixels = next(film(SCENES["screen"], 1, Camera(Sensor.ORDINARY))).frame.pixels
    pixels.flags.writeable = False
    return pixels
