"""Creates and removes the v4l2loopback device "PDPrior Cam", preserving other programs' devices.

Root runs this file at every boot and must not execute user-writable code. `doctor --fix` therefore
copies it out of the virtual environment, and it must run stand-alone on the system's Python (3.10
on Ubuntu 22.04).
"""

from __future__ import annotations

import fcntl
import itertools
import shutil
import struct
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

MODULE_NAME = "v4l2loopback"
DEVICE_NAME = "PDPrior Cam"
OBS_DEVICE_NAME = "OBS Virtual Camera"
FIRST_DEVICE_INDEX = 50  # above physical cameras, and within the 64 nodes that older apps probe
UNLOAD_TIMEOUT_S = 3  # udev and PipeWire briefly open each new device
SYS_DIRECTORY = Path("/sys")
DEV_DIRECTORY = Path("/dev")

VIDIOC_QUERYCAP = 0x80685600
CAPABILITY_STRUCT = struct.Struct("84xI16x")  # the field v4l2_capability.capabilities
CAPTURE_AND_OUTPUT = 0x3  # V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_OUTPUT


class SetupError(Exception):
    """A setup failure. The message is one line that gives the cause and the fix."""


@dataclass(frozen=True)
class LoopbackDevice:
    index: int
    name: str

    @property
    def node(self) -> Path:
        return DEV_DIRECTORY / f"video{self.index}"


def is_module_loaded() -> bool:
    return (SYS_DIRECTORY / "module" / MODULE_NAME).exists()


def list_devices() -> list[LoopbackDevice]:
    """Return the loopback devices by index. Only they have the sysfs attribute `max_openers`."""
    directories = [
        path.parent for path in SYS_DIRECTORY.glob("class/video4linux/video*/max_openers")
    ]
    devices = [
        LoopbackDevice(
            int(directory.name[len("video") :]), (directory / "name").read_text().rstrip("\n")
        )
        for directory in directories
    ]
    return sorted(devices, key=lambda device: device.index)


def find_device(name: str = DEVICE_NAME) -> LoopbackDevice | None:
    return next((device for device in list_devices() if device.name == name), None)


def is_exclusive(device: LoopbackDevice) -> bool:
    """Return whether `device` has `exclusive_caps=1`, without which browsers do not list it."""
    with device.node.open("r+b", buffering=0) as node:
        response = fcntl.ioctl(node, VIDIOC_QUERYCAP, bytes(CAPABILITY_STRUCT.size))
    return bool(CAPABILITY_STRUCT.unpack(response)[0] & CAPTURE_AND_OUTPUT != CAPTURE_AND_OUTPUT)


def create_device() -> None:
    """Ensure that DEVICE_NAME exists. Other devices keep their indices and names."""
    if not is_module_loaded() and has_configured_options():
        run_command("modprobe", MODULE_NAME)  # create the devices that modprobe.d configures
    if (existing := find_device()) and is_exclusive(existing):
        return
    device = existing or LoopbackDevice(find_free_index(FIRST_DEVICE_INDEX), DEVICE_NAME)
    if supports_dynamic_devices():
        if existing:
            run_command("v4l2loopback-ctl", "delete", str(device.node))
        run_command("v4l2loopback-ctl", "add", "-n", DEVICE_NAME, "-x", "1", str(device.node))
        return
    other_devices = get_other_devices()
    # OBS creates its device only if the module is not loaded yet, so create that device here.
    if not other_devices and shutil.which("obs"):
        obs_device = LoopbackDevice(find_free_index(FIRST_DEVICE_INDEX - 10), OBS_DEVICE_NAME)
        other_devices = {obs_device: True}
    reload_module({**other_devices, device: True})


def remove_device() -> None:
    if (device := find_device()) is None:
        return
    if (other_devices := get_other_devices()) and supports_dynamic_devices():
        run_command("v4l2loopback-ctl", "delete", str(device.node))
    else:
        reload_module(other_devices)


def get_other_devices() -> dict[LoopbackDevice, bool]:
    """Map each loopback device of another program to its `exclusive_caps` flag."""
    return {device: is_exclusive(device) for device in list_devices() if device.name != DEVICE_NAME}


def has_configured_options() -> bool:
    """Return whether modprobe's configuration has an `options` line for the module."""
    return f"\noptions {MODULE_NAME} " in "\n" + run_command("modprobe", "--showconfig")


def find_free_index(first_index: int) -> int:
    class_directory = SYS_DIRECTORY / "class/video4linux"
    return next(
        index
        for index in itertools.count(first_index)
        if not (class_directory / f"video{index}").exists()
    )


def supports_dynamic_devices() -> bool:
    """Return whether v4l2loopback-ctl can add and delete devices without a reload (0.13+)."""
    return (DEV_DIRECTORY / MODULE_NAME).exists() and shutil.which("v4l2loopback-ctl") is not None


def format_module_options(exclusive_by_device: dict[LoopbackDevice, bool]) -> list[str]:
    return [
        f"devices={len(exclusive_by_device)}",
        "video_nr=" + ",".join(str(device.index) for device in exclusive_by_device),
        "exclusive_caps=" + ",".join(str(int(flag)) for flag in exclusive_by_device.values()),
        'card_label="' + ",".join(device.name for device in exclusive_by_device) + '"',
    ]


def reload_module(exclusive_by_device: dict[LoopbackDevice, bool]) -> None:
    """Reload the module with exactly these devices, preserving its `max_*` parameters."""
    parameters = (SYS_DIRECTORY / "module" / MODULE_NAME / "parameters").glob("max_*")
    limits = [f"{path.name}={path.read_text().strip()}" for path in parameters]
    unload_module()
    if exclusive_by_device:
        run_command("modprobe", MODULE_NAME, *limits, *format_module_options(exclusive_by_device))


def unload_module() -> None:
    deadline_s = time.monotonic() + UNLOAD_TIMEOUT_S
    while (
        is_module_loaded()
        and subprocess.run(["rmmod", MODULE_NAME], capture_output=True).returncode
    ):
        if time.monotonic() > deadline_s:
            raise SetupError(
                "A program is using a virtual camera, so the devices stay as they are for now. "
                "The change takes effect when the computer restarts."
            )
        time.sleep(0.2)


def run_command(*command: str) -> str:
    """Return the stdout of `command`, or raise SetupError if its exit status is not 0."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        cause = " ".join(result.stderr.split())
        raise SetupError(f"{command[0]} failed ({cause}). `pdprior-cam doctor` gives the fix.")
    return result.stdout


if __name__ == "__main__":
    try:
        create_device()
    except SetupError as error:
        sys.exit(str(error))
