"""Linux checks: kernel module, Secure Boot, device, permissions, kernel limits and display."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from app import display
from app.doctor.finding import REPAIR_COMMAND, Finding, Verdict
from app.doctor.linux import loopback, packages, setup

RUN_DOCTOR_FIX = f"Run `{REPAIR_COMMAND}`."
SET_OUTPUT_AUTO_FIX = "Run `pdprior-cam set output auto`."
JOIN_VIDEO_GROUP_FIX = "Run `sudo usermod -aG video $USER`, then log out and in."
MODULES_DIRECTORY = Path("/lib/modules")
SECURE_BOOT_VARIABLE = "firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
UBUNTU_KEY_PATH = Path("/var/lib/shim-signed/mok/MOK.der")
FEDORA_KEY_DIRECTORY = Path("/etc/pki/akmods")
DKMS_KEY_PATH = Path("/var/lib/dkms/mok.pub")
USB3_MBIT_S = 5000


def check_virtual_camera(device_name: str) -> Iterator[Finding]:
    """Yield findings up to the first FAULT, since each check depends on the preceding ones."""
    for check in (
        check_kernel_module,
        check_secure_boot,
        lambda: check_device(device_name),
        check_boot_service,
    ):
        yield (finding := check())
        if finding.verdict is Verdict.FAULT:
            return


def check_environment() -> Iterator[Finding]:
    yield from check_webcam_permissions()
    yield from check_usb_speed()
    yield check_buffer_limits()
    yield check_display()


def check_kernel_module() -> Finding:
    kernel_release = platform.release()
    module_index = MODULES_DIRECTORY / kernel_release / "modules.dep"
    if loopback.is_module_loaded() or (
        module_index.exists() and f"/{loopback.MODULE_NAME}.ko" in module_index.read_text()
    ):
        return Finding("Kernel module", Verdict.OK, "v4l2loopback is installed.")
    return Finding(
        "Kernel module",
        Verdict.FAULT,
        f"v4l2loopback is not installed for this kernel, {kernel_release}.",
        f"1. {packages.get_install_steps().v4l2loopback}\n2. {RUN_DOCTOR_FIX}",
    )


def check_secure_boot() -> Finding:
    variable = loopback.SYS_DIRECTORY / SECURE_BOOT_VARIABLE
    if not (variable.exists() and variable.read_bytes().endswith(b"\x01")):
        return Finding("Secure Boot", Verdict.OK, "It is off.")
    if loopback.is_module_loaded():
        return Finding("Secure Boot", Verdict.OK, "It is on, and accepts the module.")
    return Finding(
        "Secure Boot",
        Verdict.FAULT,
        "It is on, and refuses v4l2loopback until you enrol the key that signed the module.",
        f"1. Run `sudo mokutil --import {get_signing_key_path()}` and choose a one-time password.\n"
        '2. Restart. On the blue screen choose "Enroll MOK", "Continue" and "Yes", '
        "type that password, and restart again.\n"
        f"If mokutil says that the key is enrolled already, run `{REPAIR_COMMAND}`.",
    )


def get_signing_key_path() -> Path:
    if FEDORA_KEY_DIRECTORY.exists():
        return FEDORA_KEY_DIRECTORY / "certs/public_key.der"
    return UBUNTU_KEY_PATH if UBUNTU_KEY_PATH.exists() else DKMS_KEY_PATH


def check_device(name: str) -> Finding:
    subject = "Virtual camera"
    if (device := loopback.find_device(name)) is None:
        fix = RUN_DOCTOR_FIX if name == loopback.DEVICE_NAME else SET_OUTPUT_AUTO_FIX
        return Finding(subject, Verdict.FAULT, f'There is no device "{name}".', fix)
    try:
        is_exclusive = loopback.is_exclusive(device)
    except PermissionError:
        return Finding(
            subject, Verdict.FAULT, f"You may not write to {device.node}.", JOIN_VIDEO_GROUP_FIX
        )
    except OSError as error:
        detail = f"{device.node} does not open: {error.strerror}."
        return Finding(subject, Verdict.FAULT, detail, "Restart the computer.")
    if not is_exclusive:
        detail = f"{device.node} was created without exclusive_caps=1, so browsers do not list it."
        return Finding(subject, Verdict.FAULT, detail, f"Quit PDPrior Cam. {RUN_DOCTOR_FIX}")
    return Finding(subject, Verdict.OK, f'"{name}" is {device.node}.')


def check_boot_service() -> Finding:
    if setup.is_installed():
        return Finding("After a restart", Verdict.OK, "The device is created at every boot.")
    detail = "The service that creates the device at boot is not installed."
    return Finding("After a restart", Verdict.WARNING, detail, RUN_DOCTOR_FIX)


def check_webcam_permissions() -> Iterator[Finding]:
    loopback_nodes = {device.node for device in loopback.list_devices()}
    nodes = sorted(set(loopback.DEV_DIRECTORY.glob("video[0-9]*")) - loopback_nodes)
    inaccessible_nodes = [str(node) for node in nodes if not os.access(node, os.R_OK | os.W_OK)]
    if inaccessible_nodes:
        detail = f"You may not open {', '.join(inaccessible_nodes)}."
        yield Finding("Permissions", Verdict.WARNING, detail, JOIN_VIDEO_GROUP_FIX)


def check_usb_speed() -> Iterator[Finding]:
    for interface in sorted(loopback.SYS_DIRECTORY.glob("bus/usb/devices/*:*.0")):
        class_codes = (
            (interface / f"bInterface{name}").read_text() for name in ("Class", "SubClass")
        )
        if "".join(map(str.strip, class_codes)) == setup.USB3_VISION_INTERFACE:
            speed_mbit_s = (interface.resolve().parent / "speed").read_text()
            if float(speed_mbit_s) < USB3_MBIT_S:
                detail = "A USB3 Vision camera is connected at USB 2 speed, too slow for video."
                yield Finding("USB", Verdict.WARNING, detail, "Use a USB 3 port and cable.")


def check_buffer_limits() -> Finding:
    low_limits = [
        limit_path.name
        for limit_path, minimum in (
            (setup.RECEIVE_BUFFER_PATH, setup.RECEIVE_BUFFER_BYTES),
            (setup.USB_MEMORY_PATH, setup.USB_MEMORY_MB),
        )
        if setup.is_limit_below(limit_path, minimum)
    ]
    if low_limits:
        detail = (
            f"Too low for a polarization camera, which would lose frames: {', '.join(low_limits)}."
        )
        return Finding("Buffer limits", Verdict.WARNING, detail, RUN_DOCTOR_FIX)
    return Finding("Buffer limits", Verdict.OK, "They are high enough for a polarization camera.")


def check_display() -> Finding:
    if error_message := display.check_display():
        return Finding(
            "Window", Verdict.WARNING, error_message, "Without one, use `pdprior-cam run`."
        )
    return Finding("Window", Verdict.OK, "It can open.")
