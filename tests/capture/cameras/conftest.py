from types import SimpleNamespace

import cv2
import pytest

from capture.cameras import usb, webcam
from capture.cameras.genicam import camera, discovery
from tests.capture.cameras.fake_video_capture import CAPTURE_CLASSES


@pytest.fixture(autouse=True)
def fake_devices(monkeypatch):
    """The fake connected devices, initially none. No test opens a real camera or a network."""
    state = SimpleNamespace(
        webcams=[], discovered_cameras=[], usb=[], driver=True, frames=100, opened=[]
    )
    state.modes = {(640, 480): 30, (1280, 720): 30}
    state.busy, state.now_s, state.first_frame_delay_s, state.graph_count = [], 0.0, 0.0, 0
    state.corrupt_count = 0

    def enumerate_cameras(_):
        return [
            SimpleNamespace(index=i, name=n, path=__file__) for i, n in enumerate(state.webcams)
        ]

    monkeypatch.setattr(webcam, "enumerate_cameras", enumerate_cameras)
    monkeypatch.setattr(cv2, "VideoCapture", lambda: CAPTURE_CLASSES[webcam.BACKEND](state))
    monkeypatch.setattr(webcam, "BACKEND", cv2.CAP_V4L2)
    monkeypatch.setattr(webcam, "time", SimpleNamespace(monotonic=lambda: state.now_s))
    monkeypatch.setattr(discovery, "discover_cameras", lambda: state.discovered_cameras)
    monkeypatch.setattr(discovery, "has_driver", lambda: state.driver)
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)
    monkeypatch.setattr(usb, "find_usb_cameras", lambda: state.usb)
    monkeypatch.setattr(camera, "BUSY_TIMEOUT_S", 0)
    return state
