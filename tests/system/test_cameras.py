"""The capture code against a fake GigE Vision camera, over the real protocol."""

import math
import subprocess
import sys
from contextlib import closing
from itertools import product
from pathlib import Path

import genicam
import numpy as np
import pytest

from capture.cameras.genicam import configuration, discovery, exposure, gentl
from capture.cameras.genicam.camera import GenICamCamera
from capture.cameras.genicam.device import GenICamError
from capture.frame import Box, CameraInfo, Layout, Sensor
from capture.sources import SourceSpec, list_cameras, open_source
from tests.support.fake_camera import (
    FakeCamera,
    isolate_network,
    isolate_with_driver,
    render_mosaics,
    render_small_mosaics,
    sensor,
    use_driver,
)
from tests.support.fake_camera.features import FORMATS
from tests.support.waiting import wait_until

FACE = Box(0.4, 0.3, 0.6, 0.75)  # the simulated wearer's face


@pytest.fixture(params=product(["gentl", "aravis"], ["root", "user"]), ids="-".join)
def library(request):
    with isolate_with_driver(*request.param):
        yield request.param[0]


@pytest.fixture(params=["gentl", "aravis"])
def either_library(request):
    with isolate_network(), use_driver(request.param):
        yield request.param


def discover_preferred():
    """Return the preferred driver's record of the camera, so that no fallback driver is used."""
    (candidates,) = discovery.discover_cameras()
    return candidates[0]


def open_discovered_camera(discovered, mains_hz=0):
    return closing(GenICamCamera(discovered, None, None, mains_hz))


def align_left(pixels):
    return pixels.astype(np.uint16) << 8 if pixels.dtype == np.uint8 else pixels


def record_exposures(source, camera, frame_count):
    """Return the camera's (time in us, gain in dB) for each of the next `frame_count` frames."""
    history = []
    for _ in range(frame_count):
        source.set_metering_region(FACE)
        source.read()
        settings = camera.get_state().settings
        history.append((settings["ExposureTime"], settings["Gain"]))
    return history


def wait_for_stable_exposure(source, camera):
    """Read until the exposure is correct and constant, and return (time in us, gain in dB)."""

    def get_stable_exposure():
        history = record_exposures(source, camera, 12)
        error = exposure.compute_exposure_error(source.read().pixels, FACE)
        return len(set(history)) == 1 and abs(error) < 0.4 and history[0]

    return wait_until(get_stable_exposure)


def compute_stops(time_us, gain_db):
    return math.log2(time_us * 10 ** (gain_db / 20))


def test_frames_arrive_byte_for_byte_in_every_format(library):
    with FakeCamera(np.zeros((1, 160, 192), np.uint16), noise=True) as camera:
        discovered = discover_preferred()
        for name in FORMATS:
            camera.set_conditions(formats=("RGB8", name))
            with open_discovered_camera(discovered) as source:
                frame = source.read()
                assert camera.get_state().driver == library
                assert frame.sensor == (Sensor.COLOUR if "Bayer" in name else Sensor.MONO), name
                assert frame.layout == Layout(), name
                assert np.array_equal(
                    align_left(frame.pixels), sensor.make_noise(108, 192, name)
                ), name
            assert not camera.get_state().controlled


def test_misconfigured_camera_is_configured_and_delivers_simulator_frames(library):
    with FakeCamera() as camera, closing(open_source(SourceSpec("auto"))) as source:
        wait_for_stable_exposure(source, camera)
        frame, state = source.read(), camera.get_state()

    assert (source.name, state.driver, state.fps) == ("Fake PHX050S-Q", library, 30)
    forced = {
        **dict.fromkeys(["ExposureAuto", "GainAuto", "BalanceWhiteAuto"], "Off"),
        **dict.fromkeys(["ReverseX", "ReverseY", "GammaEnable", "IspEnable"], False),
        **dict.fromkeys(["BinningHorizontal", "BinningVertical"], 1),
        **dict.fromkeys(["DecimationHorizontal", "DecimationVertical"], 1),
        "BalanceRatio": {"Red": 1, "Green": 1, "Blue": 1},
        "TriggerMode": {"AcquisitionStart": "Off", "FrameStart": "Off"},
        "ChunkModeActive": False,
        "BlackLevel": 0,
        "PixelFormat": "BayerRG8",
        "Width": 2448,
        "Height": 1376,
        "OffsetX": 0,
        "OffsetY": 336,
        "GevSCPSPacketSize": 9000,
        "GevSCPD": 0,
        "GevHeartbeatTimeout": 3000,
    }
    assert {name: state.settings[name] for name in forced} == forced
    sent = (sensor.expose_mosaic(mosaic, state.settings) for mosaic in render_mosaics())
    assert any(np.array_equal(align_left(frame.pixels), pixels) for pixels in sent)


def test_exposure_converges_tracks_brightness_and_avoids_flicker(library):
    with (
        FakeCamera(render_small_mosaics(), brightness=2) as camera,
        open_discovered_camera(discover_preferred(), 60) as source,
    ):
        bright = wait_for_stable_exposure(source, camera)
        camera.set_conditions(brightness=2 / 16)
        dim = wait_for_stable_exposure(source, camera)
        assert set(record_exposures(source, camera, 30)) == {dim}

    assert compute_stops(*dim) - compute_stops(*bright) == pytest.approx(4, abs=0.4)
    assert bright[1] == 0
    assert dim[0] == pytest.approx(3e6 / 120)


@pytest.mark.parametrize("bottleneck", ["port", "switch"])
def test_packet_size_fits_path_mtu(either_library, bottleneck):
    if bottleneck == "port":
        subprocess.run(["ip", "link", "set", "lo", "mtu", "1500"], check=True)
    with (
        FakeCamera(render_small_mosaics(), path_mtu=1500) as camera,
        open_discovered_camera(discover_preferred()) as source,
    ):
        assert source.read().pixels.shape == (360, 640)
        assert camera.get_state().settings["GevSCPSPacketSize"] == 1500


def test_both_drivers_raise_genicam_error_for_invalid_access(either_library):
    with FakeCamera(render_small_mosaics()), closing(discover_preferred().connect()) as device:
        assert not device.has_feature("Teleport")
        with pytest.raises(GenICamError, match="has no Teleport"):
            device.get_feature("Teleport")
        with pytest.raises(GenICamError):
            device.set_feature("ExposureTime", "1000")  # locked while ExposureAuto is on


def test_both_drivers_report_units_and_unimplemented_features(either_library):
    with FakeCamera(render_small_mosaics()), closing(discover_preferred().connect()) as device:
        device.set_feature("GainAuto", "Off")
        assert [device.get_unit(name) for name in ("Gain", "Gamma", "Width")] == ["dB", "", ""]
        assert device.has_feature("HasDigitalShift")
        assert not device.has_feature("DigitalShift")


def test_producer_that_rejects_optional_info_commands_delivers_frames(monkeypatch):
    monkeypatch.setenv("FAKE_PRODUCER_SPARSE_INFO", "1")
    with isolate_network(), use_driver("gentl"), FakeCamera(render_small_mosaics()):
        (discovered,) = gentl.discover_cameras(*discovery.find_producers())
        assert (discovered.id, discovered.is_gige) == ("PHX050S-Q-camera", True)
        with open_discovered_camera(discovered) as source:
            assert source.read().pixels.shape == (360, 640)


def test_unknown_model_is_classified_by_formats_or_override():
    with (
        isolate_network(),
        use_driver("gentl"),
        FakeCamera(render_small_mosaics(), model="X1") as camera,
    ):
        assert CameraInfo("X1-0001", "Fake X1", polarization=False) in list_cameras()
        with closing(open_source(SourceSpec("fake x1"))) as source:
            frame = source.read()
            assert (frame.sensor, frame.pixels.shape) == (Sensor.ORDINARY, (360, 640, 3))
        layout = Layout((0, 45, 135, 90), "BGGR")
        with closing(open_source(SourceSpec(camera.id, Sensor.COLOUR, layout=layout))) as source:
            frame = source.read()
            assert (frame.sensor, frame.layout, frame.pixels.ndim) == (Sensor.COLOUR, layout, 2)
        camera.set_conditions(formats=("RGB8", "Mono8", "Polarized8"))
        assert list_cameras()[0] == CameraInfo("X1-0001", "Fake X1", polarization=True)


def test_devices_lists_camera_once_when_two_drivers_report_it():
    with isolate_network(), use_driver("gentl"), FakeCamera(render_small_mosaics()):
        command = [sys.executable, "-m", "app", "devices"]
        lines = subprocess.check_output(command, text=True).splitlines()
    assert [line.split() for line in lines if "PHX" in line] == [
        ["PHX050S-Q-0001", "polarization", "Fake", "PHX050S-Q"]
    ]


def test_broken_producer_does_not_prevent_discovery(tmp_path, monkeypatch):
    (tmp_path / "broken.cti").write_text("not a library")
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(tmp_path))
    with isolate_network(), FakeCamera(render_small_mosaics()) as camera:
        assert list_cameras()[0].id == camera.id


def test_third_party_producer_delivers_frames():
    """The `genicam` package comes with a simulated camera."""
    with isolate_network():
        discovered = gentl.discover_cameras(Path(genicam.__file__).with_name("viky.cti"))[0]
        with closing(discovered.connect()) as device:
            mode = configuration.configure_device(device, discovered.is_gige)
            configuration.start_acquisition(device)
            stream_buffer = device.receive_buffer(timeout_s=30)
            assert mode.format.unpack_pixels(stream_buffer.data, mode.rows, mode.columns).any()
            configuration.stop_acquisition(device)
