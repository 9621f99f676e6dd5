import sys

import pytest

from capture.cameras import usb
from capture.cameras.usb import UsbCameraInfo, find_usb_cameras


@pytest.mark.skipif(sys.platform != "linux", reason="reads sysfs")
def test_sysfs_scan_returns_cameras_with_permissions(tmp_path, monkeypatch):
    for device_number, vendor in enumerate(["046d", "2676", "1e10"]):
        device_directory = tmp_path / f"2-{device_number}"
        device_directory.mkdir()
        for name, text in {"idVendor": vendor, "busnum": 2, "devnum": device_number}.items():
            (device_directory / name).write_text(f"{text}\n")
    (tmp_path / "002").mkdir()
    (tmp_path / "002" / "001").touch()
    monkeypatch.setattr(usb, "SYSFS_DIRECTORY", tmp_path)
    monkeypatch.setattr(usb, "DEVICE_NODE_DIRECTORY", tmp_path)
    assert find_usb_cameras() == [
        UsbCameraInfo(0x2676, has_permission=True),
        UsbCameraInfo(0x1E10, has_permission=False),
    ]
