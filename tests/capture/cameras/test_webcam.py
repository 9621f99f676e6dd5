import math
import struct
import sys

import cv2
import pytest

from capture.cameras import webcam
from capture.frame import Encoding, Sensor, SourceError
from capture.sources import SourceSpec, list_cameras, open_source


@pytest.fixture(params=["CAP_V4L2", "CAP_DSHOW", "CAP_AVFOUNDATION"])
def each_backend(request, fake_devices, monkeypatch):
    monkeypatch.setattr(webcam, "BACKEND", getattr(cv2, request.param))
    fake_devices.webcams = ["C920"]


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize(
    ("modes", "expected_size_wh"),
    [
        ({(640, 480): 30, (1280, 720): 30, (1920, 1080): 30, (3840, 2160): 30}, (1920, 1080)),
        ({(640, 480): 30, (1280, 720): 30, (1920, 1080): 5}, (1280, 720)),
        ({(640, 360): 30, (1280, 720): 30, (1600, 1200): 30}, (1280, 720)),
        ({(640, 480): 30, (1280, 720): 10}, (640, 480)),
        ({(640, 480): 30, (1280, 960): 30}, (1280, 960)),
        ({(640, 480): 0, (1280, 720): 0}, (1280, 720)),
    ],
)
def test_largest_smooth_widescreen_mode_is_selected(fake_devices, modes, expected_size_wh):
    fake_devices.webcams, fake_devices.modes = ["C920"], modes
    frame = open_source(SourceSpec("c920")).read()
    assert frame.pixels.shape[1::-1] == expected_size_wh
    assert (frame.sensor, frame.encoding) == (Sensor.ORDINARY, Encoding.SRGB)
    assert frame.pixels[0, 0].tolist() == [0, 0, 255]


def test_output_camera_is_excluded_from_sources(fake_devices):
    fake_devices.webcams = ["PDPrior Cam", "OBS Virtual Camera", "C920"]
    assert [camera.name for camera in list_cameras("OBS Virtual Camera")] == ["C920"]
    assert "PDPrior Cam" not in [camera.name for camera in list_cameras()]
    with pytest.raises(SourceError):
        open_source(SourceSpec("PDPrior Cam"))


def test_webcams_with_equal_names_have_distinct_ids(fake_devices):
    fake_devices.webcams = ["C920", "C920"]
    open_source(SourceSpec(list_cameras()[1].id))
    assert fake_devices.opened == [1]


@pytest.mark.skipif(sys.platform == "darwin", reason="apps share a camera there")
def test_busy_webcam_error_names_the_virtual_camera(fake_devices):
    fake_devices.webcams, fake_devices.frames = ["C920"], 0
    with pytest.raises(SourceError, match="choose PDPrior Cam there"):
        open_source(SourceSpec())
    assert fake_devices.opened == []


def test_unplugged_webcam_raises_source_error(fake_devices):
    fake_devices.webcams, fake_devices.frames = ["C920"], 1
    source = open_source(SourceSpec())
    with pytest.raises(SourceError, match="C920 stopped sending frames"):
        source.read()


def test_webcam_may_take_over_two_seconds_to_start(fake_devices, each_backend):
    fake_devices.first_frame_delay_s = 2.5
    assert open_source(SourceSpec()).read().time_s == fake_devices.now_s


def test_webcam_without_frames_is_reported_after_the_timeout(fake_devices, each_backend):
    fake_devices.first_frame_delay_s = math.inf
    with pytest.raises(SourceError, match="C920 sends no frames"):
        open_source(SourceSpec())
    assert (fake_devices.now_s, fake_devices.opened) == (webcam.FRAME_TIMEOUT_S, [])


def test_only_repeated_corrupt_frames_are_an_error(fake_devices, each_backend):
    source = open_source(SourceSpec())
    fake_devices.corrupt_count = 2
    assert source.read().pixels.any()
    fake_devices.corrupt_count = 3
    with pytest.raises(SourceError, match="incomplete frames"):
        source.read()


@pytest.mark.parametrize("fps", [30, 15], ids=["bright", "dim"])
def test_directshow_graph_is_built_once(fake_devices, monkeypatch, fps):
    monkeypatch.setattr(webcam, "BACKEND", cv2.CAP_DSHOW)
    fake_devices.webcams, fake_devices.modes = ["C920"], {(1280, 720): fps, (1920, 1080): fps}
    assert open_source(SourceSpec()).read().pixels.shape == (1080, 1920, 3)
    assert fake_devices.graph_count == 1


def test_auto_opens_the_next_webcam_if_one_cannot_stream(fake_devices, each_backend, caplog):
    fake_devices.webcams, fake_devices.busy = ["Capture card", "IR Camera", "C920"], [0]
    assert open_source(SourceSpec()).name == "C920"
    assert fake_devices.opened == [2]
    assert "Using C920, because: Capture card" in caplog.text
    with pytest.raises(SourceError, match=r"^Capture card"):
        open_source(SourceSpec("Capture card"))
    fake_devices.busy = [0, 2]
    with pytest.raises(SourceError, match=r"^Capture card"):
        open_source(SourceSpec())


@pytest.mark.skipif(sys.platform != "linux", reason="V4L2")
def test_media_controller_nodes_are_not_listed(fake_devices, monkeypatch):
    ipu6_caps = 0x24800001  # IO_MC, STREAMING, META_CAPTURE, VIDEO_CAPTURE: ipu6-isys-video.c
    device_caps = iter([ipu6_caps] * 32 + [0x04200001])

    def query_capabilities(node, request, buffer):
        assert (request, len(buffer)) == (0x80685600, 104)
        return struct.pack("16s32s32s3I12x", b"", b"", b"", 0, ipu6_caps, next(device_caps))

    monkeypatch.setattr("fcntl.ioctl", query_capabilities)
    fake_devices.webcams = [f"Intel IPU6 ISYS Capture {index}" for index in range(32)] + ["C920"]
    assert [camera.name for camera in list_cameras()] == ["C920"]
