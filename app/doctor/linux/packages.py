"""The instructions that install v4l2loopback and Aravis, for each package manager."""

import shutil
from typing import NamedTuple


class InstallSteps(NamedTuple):
    v4l2loopback: str
    aravis: str


STEPS_BY_PACKAGE_MANAGER = {
    "apt": InstallSteps(
        "Run `sudo apt install linux-headers-$(uname -r) v4l2loopback-dkms`.",
        "Run `sudo apt install libaravis-0.8-0`.",
    ),
    "dnf": InstallSteps(
        "Enable RPM Fusion, and run `sudo dnf install v4l2loopback`.",
        "Run `sudo dnf install aravis`.",
    ),
    "pacman": InstallSteps(
        "Run `sudo pacman -S linux-headers v4l2loopback-dkms`.", "Run `sudo pacman -S aravis`."
    ),
}
GENERIC_STEPS = InstallSteps(
    "Install your distribution's v4l2loopback package.",
    "Install your distribution's aravis package.",
)


def get_install_steps() -> InstallSteps:
    for package_manager, steps in STEPS_BY_PACKAGE_MANAGER.items():
        if shutil.which(package_manager):
            return steps
    return GENERIC_STEPS
