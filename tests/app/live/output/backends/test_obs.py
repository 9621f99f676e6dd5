"""OBS's camera on macOS. tests/installers/system has the Windows backends, under wine."""

import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from app.live.output.backends import open_virtual_camera
from ui.contract import Output


class FakeMacCamera:
    """pyvirtualcam 0.15 on macOS: it copies a frame only if CoreVideo has not padded the rows."""

    def __init__(self, width, height, fps, backend, device):
        self.shape, self.received = (height, width, 3), None

    def send(self, image):
        assert image.shape == self.shape
        row_bytes = 2 * self.shape[1]
        if math.ceil(row_bytes / 64) * 64 == row_bytes:
            self.received = image


@pytest.mark.parametrize(
    ("size_wh", "margin_px"), [((1280, 720), 0), ((640, 360), 0), ((854, 480), 11), ((720, 720), 8)]
)
def test_macos_receives_the_centre_of_frames_of_any_width(monkeypatch, size_wh, margin_px):
    monkeypatch.setitem(sys.modules, "pyvirtualcam", SimpleNamespace(Camera=FakeMacCamera))
    monkeypatch.setattr("app.live.output.backends.sys", SimpleNamespace(platform="darwin"))
    camera = open_virtual_camera(Output.AUTO, size_wh)
    image = np.random.default_rng(0).integers(0, 256, (*size_wh[::-1], 3), np.uint8)
    camera.send_frame(image)
    assert np.array_equal(camera._camera.received, image[:, margin_px : size_wh[0] - margin_px])
    assert (camera.size_wh, camera.has_reader()) == (size_wh, None)
