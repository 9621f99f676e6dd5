from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from capture.cameras.genicam.camera import GenICamCamera
from capture.cameras.genicam.device import DeviceBusyError, DiscoveredCamera
from capture.cameras.genicam.exposure import FACE_TARGET_LEVEL
from capture.frame import Box, Sensor, SourceError
from tests.capture.cameras.genicam.fake_device import FakeGenICamDevice, LinearGainDevice

FRAME_BYTES = 64 * 36


def open_fake_camera(connect, model="PHX050S-Q", is_gige=True):
    return GenICamCamera(DiscoveredCamera("Lucid", model, "1", is_gige, connect), None, None, 0)


@pytest.fixture
def device():
    return FakeGenICamDevice(formats=("BayerRG8",))


def test_read_returns_newest_complete_frame_and_releases_others(device):
    camera = open_fake_camera(lambda: device)
    old, new = (np.full(FRAME_BYTES, level, np.uint8) for level in (1, 2))
    device.pending_buffers.extend([old, None, new, None, old[:-1]])
    assert (camera.read().pixels == 2).all()
    assert device.dequeued_count == 1


@pytest.mark.parametrize(
    ("is_gige", "pending_buffers", "expected_message"),
    [
        (True, [None], "stopped sending frames: check its cable"),
        (True, [None] * 9, "incomplete frames. Give it a gigabit port"),
        (False, [None] * 9, "incomplete frames. Give it a USB 3 port"),
    ],
)
def test_stream_failure_reports_cause_and_closes_without_waiting(
    device, is_gige, pending_buffers, expected_message
):
    camera = open_fake_camera(lambda: device, is_gige=is_gige)
    device.firmware.conditions = replace(device.firmware.conditions, failure="stalled")
    device.pending_buffers.extend(pending_buffers)
    with pytest.raises(SourceError, match=expected_message):
        camera.read()
    camera.close()
    assert device.close_state == "closed without waiting"


def test_camera_without_frames_is_stopped_and_closed():
    device = FakeGenICamDevice(failure="stalled")
    with pytest.raises(SourceError, match=r"sends no frames.*firewall"):
        open_fake_camera(lambda: device)
    assert (device.close_state, device.firmware.running) == ("closed", False)


def test_busy_camera_reports_use_by_another_program():
    def raise_busy():
        raise DeviceBusyError

    with pytest.raises(SourceError, match="Lucid PHX050S-Q is in use by another program"):
        open_fake_camera(raise_busy)


def test_connect_retries_until_stale_lock_expires(device, monkeypatch):
    monkeypatch.setattr("capture.cameras.genicam.camera.BUSY_TIMEOUT_S", 60)
    assert (
        open_fake_camera(Mock(side_effect=[DeviceBusyError(), device])).read().sensor
        is Sensor.COLOUR
    )


def test_dropped_frames_are_logged_once_and_streaming_continues(device, caplog):
    camera = open_fake_camera(lambda: device)
    for _ in range(100):
        device.pending_buffers.append(None)
        camera.read()
    assert caplog.text.count("loses frames") == 1


def test_metering_keeps_last_face_box_while_face_is_undetected(device, monkeypatch):
    monkeypatch.setattr("capture.cameras.genicam.camera.FACE_HOLD_S", 1e9)
    device.firmware.mosaics[:, :, :16] = 3000
    camera = open_fake_camera(lambda: device)
    camera.set_metering_region(Box(0, 0, 0.25, 1))
    for _ in range(30):
        pixels = camera.read().pixels
        camera.set_metering_region(None)
    assert pixels[:, :16].mean() / 255 == pytest.approx(FACE_TARGET_LEVEL, rel=0.1)


@pytest.mark.parametrize("brightness", [0.1, 0.2, 0.4])
def test_linear_gain_gives_the_same_exposures_as_gain_in_db(brightness):
    def record_levels(device):
        camera = open_fake_camera(lambda: device)
        return [camera.read().pixels.mean() / 255 for _ in range(60)]

    levels = record_levels(LinearGainDevice(formats=("BayerRG8",), brightness=brightness))
    expected = record_levels(FakeGenICamDevice(formats=("BayerRG8",), brightness=brightness))
    assert levels == pytest.approx(expected, abs=0.005)
    assert levels[30:] == pytest.approx([FACE_TARGET_LEVEL] * 30, rel=0.1)


def test_camera_without_polarizers_returns_rgb_frames(device):
    device.firmware.mosaics[:, 0::2, 0::2] *= 2  # the red photosites
    camera = open_fake_camera(lambda: device, model="PHX050S-C")
    *_, frame = (camera.read() for _ in range(30))
    red, green, blue = frame.pixels.mean(axis=(0, 1))
    assert frame.sensor is Sensor.ORDINARY
    assert (red / green, blue / green) == pytest.approx((2, 1), rel=0.05)
