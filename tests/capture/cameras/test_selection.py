import sys

import pytest
from click.testing import CliRunner

from app.cli import main
from app.doctor import cameras
from capture.cameras.genicam.device import DeviceBusyError, DiscoveredCamera, GenICamError
from capture.cameras.usb import UsbCameraInfo
from capture.frame import CameraNotFoundError, Sensor, SourceError
from capture.sources import SourceSpec, open_source
from tests.capture.cameras.genicam.fake_device import FakeGenICamDevice


def make_discovered_camera(model, connect=FakeGenICamDevice):
    return DiscoveredCamera("Lucid", model, "7", is_gige=True, connect=connect)


def make_failing_connect(error):
    def raise_error():
        raise error

    return raise_error


def test_auto_prefers_polarization_camera(fake_devices):
    fake_devices.webcams = ["C920"]
    fake_devices.discovered_cameras = [
        [make_discovered_camera("PHX050S-C")],
        [make_discovered_camera("TRI050S-Q")],
    ]
    assert open_source(SourceSpec()).name == "Lucid TRI050S-Q"


def test_auto_falls_back_to_physical_webcam(fake_devices):
    fake_devices.webcams = ["OBS Virtual Camera", "Integrated IR Camera", "C920"]
    fake_devices.discovered_cameras = [[make_discovered_camera("PHX050S-C")]]
    assert open_source(SourceSpec()).name == "C920"


@pytest.mark.parametrize("requested", ["TRI050S-Q-7", "lucid tri050s-q", "TRI050S-Q"])
def test_camera_is_selected_by_id_name_or_model(fake_devices, requested):
    fake_devices.discovered_cameras = [
        [make_discovered_camera("PHX050S-Q")],
        [make_discovered_camera("TRI050S-Q")],
    ]
    assert open_source(SourceSpec(requested)).name == "Lucid TRI050S-Q"


def test_next_driver_is_tried_after_failure(fake_devices):
    fake_devices.discovered_cameras = [
        [
            make_discovered_camera("TRI050S-Q", make_failing_connect(GenICamError("no"))),
            make_discovered_camera("TRI050S-Q"),
        ]
    ]
    assert open_source(SourceSpec()).read().pixels.shape == (36, 64)


def test_auto_opens_a_webcam_if_the_polarization_camera_cannot_stream(fake_devices):
    stalled = make_discovered_camera("TRI050S-Q", lambda: FakeGenICamDevice(failure="stalled"))
    fake_devices.webcams, fake_devices.discovered_cameras = ["C920"], [[stalled]]
    assert open_source(SourceSpec()).name == "C920"
    with pytest.raises(SourceError, match="TRI050S-Q sends no frames"):
        open_source(SourceSpec("TRI050S-Q"))


def test_busy_polarization_camera_does_not_fall_back_to_webcam(fake_devices):
    fake_devices.webcams = ["C920"]
    fake_devices.discovered_cameras = [
        [
            make_discovered_camera("TRI050S-Q", make_failing_connect(DeviceBusyError())),
            make_discovered_camera("TRI050S-Q"),
        ]
    ]
    with pytest.raises(SourceError, match="in use by another program"):
        open_source(SourceSpec())


@pytest.mark.parametrize(
    ("usb", "driver", "fix"),
    [
        ([], True, "Plug one in"),
        ([], False, "needs its maker's GenTL driver"),
        ([UsbCameraInfo(0x1E10)], True, "FLIR camera on USB has no driver: install Spinnaker"),
        (
            [UsbCameraInfo(0x2676, has_permission=False)],
            True,
            "may not open the Basler.*doctor --fix",
        ),
    ],
)
def test_no_camera_error_includes_fix(fake_devices, usb, driver, fix):
    fake_devices.usb, fake_devices.driver = usb, driver
    with pytest.raises(CameraNotFoundError, match=f"^No camera was found.*{fix}"):
        open_source(SourceSpec())


def test_discovered_usb_camera_is_not_reported_as_driverless(fake_devices):
    fake_devices.usb, fake_devices.discovered_cameras = (
        [UsbCameraInfo(0x2676)],
        [[make_discovered_camera("PHX050S-C")]],
    )
    with pytest.raises(CameraNotFoundError, match="Plug one in"):
        open_source(SourceSpec())


def test_genicam_import_error_is_reported(tmp_path, monkeypatch):
    (tmp_path / "vendor.cti").touch()
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "genicam.gentl", None)
    with pytest.raises(CameraNotFoundError, match="genicam package, which does not load"):
        open_source(SourceSpec())


@pytest.mark.parametrize(
    ("spec", "webcams", "models", "verdict"),
    [
        (SourceSpec(), [], [], "fault"),
        (SourceSpec(), ["OBS Virtual Camera", "IR Camera"], ["PHX050S-C"], "fault"),
        (SourceSpec(), ["C920"], [], "warning"),
        (SourceSpec(), ["C920"], ["TRI050S-Q"], "ok"),
        (SourceSpec(sensor=Sensor.MONO), [], ["PHX050S-C"], "ok"),
        (SourceSpec("c920"), ["C920"], ["TRI050S-Q"], "warning"),
        (SourceSpec("C920"), ["HD Webcam C920"], [], "fault"),
        (SourceSpec("tri050s-q"), [], ["TRI050S-Q"], "ok"),
    ],
)
def test_doctor_checks_the_selected_camera(fake_devices, spec, webcams, models, verdict):
    fake_devices.webcams, fake_devices.discovered_cameras = (
        webcams,
        [[make_discovered_camera(model)] for model in models],
    )
    finding = cameras.check_camera(spec)
    assert finding.verdict == verdict
    assert bool(finding.fix) == (verdict != "ok")


def test_devices_lists_polarization_cameras_first(fake_devices):
    fake_devices.webcams = ["C920"]
    fake_devices.discovered_cameras = [
        [make_discovered_camera("PHX050S-C")],
        [make_discovered_camera("TRI050S-Q")],
    ]
    assert CliRunner().invoke(main, ["devices"]).output == (
        "SOURCE       KIND          NAME\n"
        "TRI050S-Q-7  polarization  Lucid TRI050S-Q\n"
        "PHX050S-C-7  ordinary      Lucid PHX050S-C\n"
        "C920         ordinary      C920\n"
        "demo         simulated     The built-in demo\n"
    )


def test_devices_reports_missing_driver(fake_devices):
    fake_devices.usb = [UsbCameraInfo(0x2676)]
    assert "install pylon" in CliRunner().invoke(main, ["devices"]).output
