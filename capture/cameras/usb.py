"""Machine-vision cameras on the USB bus, whether or not a driver can open them."""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

VENDORS = {
    0x1409: ("IDS", "IDS peak"),
    0x199E: ("Imaging Source", "the Imaging Source GenTL producer"),
    0x1AB2: ("Allied Vision", "Vimba X"),
    0x1E10: ("FLIR", "Spinnaker with its GenTL producer"),
    0x2676: ("Basler", "pylon with its GenTL producer"),
    0x2825: ("Baumer", "Baumer GAPI"),
    0x2BA2: ("Daheng", "the Galaxy SDK"),
}
"""(vendor name, software that contains its driver) by USB vendor id."""

SYSFS_DIRECTORY = Path("/sys/bus/usb/devices")
DEVICE_NODE_DIRECTORY = Path("/dev/bus/usb")


@dataclass(frozen=True)
class UsbCameraInfo:
    vendor_id: int
    has_permission: bool = True

    def get_driver_hint(self) -> str:
        """Return why no driver lists this camera, and the fix."""
        vendor, software = VENDORS[self.vendor_id]
        if not self.has_permission:
            return (
                f"You may not open the {vendor} camera on USB: run `pdprior-cam doctor --fix` "
                "and plug it in again."
            )
        alternative = "" if sys.platform == "win32" else " (or Aravis)"
        return (
            f"The {vendor} camera on USB has no driver: install {software}{alternative}, "
            "then log out and in."
        )


def find_usb_cameras() -> list[UsbCameraInfo]:
    return [device for device in _list_usb_devices() if device.vendor_id in VENDORS]


if sys.platform == "win32":

    def _list_usb_devices() -> list[UsbCameraInfo]:
        present_on_bus = 0x101  # CM_GETIDLIST_FILTER_ENUMERATOR | CM_GETIDLIST_FILTER_PRESENT
        ids = ctypes.create_unicode_buffer(1 << 16)
        ctypes.windll.cfgmgr32.CM_Get_Device_ID_ListW("USB", ids, len(ids), present_on_bus)
        found = re.findall(r"VID_([0-9A-F]{4})", ctypes.wstring_at(ids, len(ids)))
        return [UsbCameraInfo(int(vendor_id, 16)) for vendor_id in found]

elif sys.platform == "darwin":

    def _list_usb_devices() -> list[UsbCameraInfo]:
        listing = subprocess.run(["/usr/sbin/ioreg", "-p", "IOUSB", "-l"], capture_output=True)
        return [
            UsbCameraInfo(int(found))
            for found in re.findall(rb'"idVendor" = (\d+)', listing.stdout)
        ]

else:

    def _list_usb_devices() -> list[UsbCameraInfo]:
        devices = []
        for file in sorted(SYSFS_DIRECTORY.glob("*/idVendor")):
            with suppress(OSError):  # unplugged during the scan
                bus, device_number = (
                    int(file.with_name(n).read_text()) for n in ("busnum", "devnum")
                )
                node = DEVICE_NODE_DIRECTORY / f"{bus:03}" / f"{device_number:03}"
                devices.append(UsbCameraInfo(int(file.read_text(), 16), os.access(node, os.W_OK)))
        return devices
