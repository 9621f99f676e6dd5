import pytest

from capture.cameras.genicam import configuration
from capture.cameras.genicam.device import GenICamError
from tests.capture.cameras.genicam.fake_device import FakeGenICamDevice

USB3, USB2 = {"DeviceLinkSpeed": 500_000_000}, {"DeviceLinkSpeed": 60_000_000}
FLIR = ("Polarized8", "Polarized10p", "Polarized12p", "Polarized16")
BASLER = ("Mono8", "Mono12p", "Mono12", "Mono16")


@pytest.mark.parametrize(
    ("sensor_wh", "extra", "formats", "expected_format", "expected_roi"),
    [
        ((2448, 2048), {"GevLinkSpeed": 1000}, FLIR, "Polarized8", (2448, 1376, 0, 336)),
        ((2464, 2056), {"GevLinkSpeed": 1000}, FLIR, "Polarized8", (2464, 1384, 0, 336)),
        ((2448, 2048), {"GevLinkSpeed": 100}, FLIR, "Polarized8", (2448, 1376, 0, 336)),
        ((2448, 2048), {"GevLinkSpeed": 1000}, FLIR[2:], "Polarized12p", (2448, 1376, 0, 336)),
        ((2448, 2048), {"GevLinkSpeed": 5000}, FLIR, "Polarized16", (2448, 1376, 0, 336)),
        ((4112, 3008), {"GevLinkSpeed": 1000}, FLIR, "Polarized8", (2552, 1432, 780, 788)),
        ((2448, 2048), USB3, BASLER, "Mono12", (2448, 1376, 0, 336)),
        ((2448, 2048), USB3, FLIR[:3], "Polarized12p", (2448, 1376, 0, 336)),
        ((2448, 2048), USB2, FLIR, "Polarized8", (2448, 1376, 0, 336)),
    ],
)
def test_roi_and_pixel_format_fit_link_bandwidth(
    sensor_wh, extra, formats, expected_format, expected_roi
):
    device = FakeGenICamDevice(sensor_wh, extra=extra, formats=formats)
    mode = configuration.configure_device(device, is_gige="GevLinkSpeed" in extra)
    settings = device.firmware.settings
    assert (
        tuple(settings[name] for name in ("Width", "Height", "OffsetX", "OffsetY")) == expected_roi
    )
    assert (mode.format.name, mode.columns, mode.rows) == (expected_format, *expected_roi[:2])
    assert settings["PixelFormat"] == expected_format


def test_camera_with_acquisition_running_is_configured():
    device = FakeGenICamDevice()
    device.execute_command("AcquisitionStart")
    assert (
        configuration.configure_device(device, is_gige=True).columns
        == device.firmware.settings["Width"]
        == 64
    )


def test_locked_feature_does_not_abort_configuration():
    device = FakeGenICamDevice()
    device.set_feature("GammaEnable", "false")  # which locks Gamma
    configuration.configure_device(device, is_gige=True)
    assert (device.firmware.settings["Gamma"], device.firmware.settings["BlackLevel"]) == (0.5, 0)


def test_camera_without_raw_format_is_rejected():
    with pytest.raises(GenICamError, match="no raw format, only RGB8"):
        configuration.configure_device(FakeGenICamDevice(formats=("RGB8",)), is_gige=True)


def test_packet_size_is_standard_when_interface_is_unknown():
    assert configuration.get_packet_sizes(FakeGenICamDevice()) == [1500]
