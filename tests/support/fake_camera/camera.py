"""The test-side controller of the fake camera's process."""

import subprocess
import sys
from functools import cache
from multiprocessing import Pipe
from types import SimpleNamespace

import numpy as np

from capture.simulator.camera import GREEN_CAST, Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from tests.support.fake_camera.firmware import Conditions
from tests.support.fake_camera.isolation import CHECKOUT


@cache
def render_mosaics(scene="screen", size_wh=(1224, 688), frames=4):
    """Return (frames, rows, columns) linear uint16 mosaics, padded with black to 6:5.

    The default is an IMX250MYR's 2448 x 2048, whose centred 16:9 ROI is the simulator's frame.
    """
    camera = Camera(size_wh=size_wh, bits=12, cast=GREEN_CAST)
    mosaics = np.stack([shot.frame.pixels for shot in film(SCENES[scene], frames, camera)])
    margin = (mosaics.shape[2] * 2048 // 2448 - mosaics.shape[1]) // 8 * 4
    return np.pad(mosaics, ((0, 0), (margin, margin), (0, 0)))


def render_small_mosaics():
    """Return 640 x 528 mosaics, for tests that do not depend on the size."""
    return render_mosaics(size_wh=(320, 180))


class FakeCamera:
    """Loops `mosaics`, (frames, rows, columns) linear uint16, which define the sensor size."""

    def __init__(self, mosaics=None, **conditions):
        mosaics = render_mosaics() if mosaics is None else mosaics
        self._connection, child_connection = Pipe()
        with child_connection:
            descriptor = child_connection.fileno()
            command = [sys.executable, "-m", "tests.support.fake_camera.gige", str(descriptor)]
            self._process = subprocess.Popen(command, cwd=CHECKOUT, pass_fds=[descriptor])
        self._connection.send((mosaics, Conditions(**conditions)))
        self.id = self.get_state().id

    def set_conditions(self, **conditions):
        """Change these fields of `Conditions`, and return the new state."""
        self._connection.send(conditions)
        return SimpleNamespace(**self._connection.recv())

    def get_state(self):
        """Return `id`, `settings`, `frames_sent`, `fps`, `controlled` and `driver`."""
        return self.set_conditions()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()
        self._process.kill()
        self._process.wait()
