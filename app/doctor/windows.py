"""Windows registry checks: filter registration, stale keys and camera privacy settings."""

import importlib
from collections.abc import Iterator
from pathlib import Path

from app.doctor.finding import Finding, Verdict
from capture.cameras.virtual import (
    CAMERA_NAME,
    OBS_NAME,
    UNITY_CAPTURE_SLOT,
    UNITY_CAPTURE_SLOTS,
    get_filter_class_id,
)

CLSID_KEYS_BY_BITS = {64: r"HKEY_CLASSES_ROOT\CLSID", 32: r"HKEY_CLASSES_ROOT\WOW6432Node\CLSID"}
VIDEO_INPUT_DEVICES_KEY = r"{860BB310-5D01-11D0-BD3B-00A0C911CE86}\Instance"
OBS_CLASS_ID = "{A3FCE0F5-3493-419F-958A-ABA1250EC20B}"
WEBCAM_CONSENT_KEY = (
    r"Software\Microsoft\Windows\CurrentVersion\CapabilityAccessManager\ConsentStore\webcam"
)
# Unlike the process's environment, this key has the native architecture under x64 emulation.
SYSTEM_ENVIRONMENT_KEY = (
    r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\Session Manager\Environment"
)
RERUN_SETUP_FIX = "Run PDPrior Cam's Setup.exe again; it keeps your settings."


def read_registry_value(key: str, name: str = "") -> str:
    """Return the value `name` of the registry key `key`, or "" if either does not exist."""
    winreg = importlib.import_module("winreg")  # the installer build imports this on any OS
    hive, path = key.split("\\", 1)
    try:
        with winreg.OpenKey(getattr(winreg, hive), path) as handle:
            return str(winreg.QueryValueEx(handle, name)[0])
    except FileNotFoundError:
        return ""


def check_virtual_camera(device_name: str) -> Iterator[Finding]:
    if device_name == CAMERA_NAME:
        yield from (check_filter_registration(bits) for bits in CLSID_KEYS_BY_BITS)
        yield check_stale_keys()
        yield from check_architecture()
    else:
        yield check_obs_camera()


def check_environment() -> Iterator[Finding]:
    consent_keys = (
        rf"HKEY_LOCAL_MACHINE\{WEBCAM_CONSENT_KEY}",
        rf"HKEY_CURRENT_USER\{WEBCAM_CONSENT_KEY}",
        rf"HKEY_CURRENT_USER\{WEBCAM_CONSENT_KEY}\NonPackaged",
    )
    if any(read_registry_value(key, "Value") == "Deny" for key in consent_keys):
        yield Finding(
            "Permissions",
            Verdict.WARNING,
            "Windows denies desktop apps access to cameras.",
            'In Settings > Privacy & security > Camera, turn on "Camera access" and '
            '"Let desktop apps access your camera".',
        )
    else:
        yield Finding("Permissions", Verdict.OK, "Desktop apps may use cameras.")


def is_filter_loadable(bits: int, class_id: str) -> bool:
    """Return whether the filter is listed as a video input device and its DLL exists."""
    friendly_name = read_registry_value(
        rf"{CLSID_KEYS_BY_BITS[bits]}\{VIDEO_INPUT_DEVICES_KEY}\{class_id}", "FriendlyName"
    )
    return (
        bool(friendly_name)
        and Path(
            read_registry_value(rf"{CLSID_KEYS_BY_BITS[bits]}\{class_id}\InprocServer32")
        ).is_file()
    )


def check_filter_registration(bits: int) -> Finding:
    subject, class_id = f"Virtual camera, {bits}-bit", get_filter_class_id(bits)
    if read_registry_value(
        rf"{CLSID_KEYS_BY_BITS[bits]}\{class_id}"
    ) == CAMERA_NAME and is_filter_loadable(bits, class_id):
        return Finding(subject, Verdict.OK, f'"{CAMERA_NAME}" is registered.')
    verdict = Verdict.FAULT if bits == 64 else Verdict.WARNING
    detail = f'"{CAMERA_NAME}" is not registered for {bits}-bit apps, or its filter file is gone.'
    return Finding(subject, verdict, detail, RERUN_SETUP_FIX)


def check_stale_keys() -> Finding:
    """Check for other UnityCapture slots that are registered under this product's name.

    Frames are sent to the first slot with that name, so a duplicate discards them without an error.
    """
    stale_keys = [
        key
        for bits, clsid_key in CLSID_KEYS_BY_BITS.items()
        for class_id in (
            get_filter_class_id(bits, slot)
            for slot in UNITY_CAPTURE_SLOTS
            if slot != UNITY_CAPTURE_SLOT
        )
        for key, name in (
            (rf"{clsid_key}\{class_id}", ""),
            (rf"{clsid_key}\{VIDEO_INPUT_DEVICES_KEY}\{class_id}", "FriendlyName"),
        )
        if read_registry_value(key, name) == CAMERA_NAME
    ]
    if not stale_keys:
        return Finding("Stale registry keys", Verdict.OK, "There are none.")
    return Finding(
        "Stale registry keys",
        Verdict.FAULT,
        f'Another UnityCapture slot is named "{CAMERA_NAME}" too, and receives its frames.',
        "\n".join(["As administrator, run:", *(f'`reg delete "{key}" /f`' for key in stale_keys)]),
    )


def check_architecture() -> Iterator[Finding]:
    """A process loads only filters of its own architecture, and there is no ARM64 UnityCapture."""
    if read_registry_value(SYSTEM_ENVIRONMENT_KEY, "PROCESSOR_ARCHITECTURE") == "ARM64":
        yield Finding(
            "Virtual camera, ARM64",
            Verdict.WARNING,
            f'Native ARM64 apps, such as Edge on this computer, cannot list "{CAMERA_NAME}".',
            "Use the x64 version of your meeting app. Or install OBS Studio for ARM64, and run "
            "`pdprior-cam set output obs`.",
        )


def check_obs_camera() -> Finding:
    if is_filter_loadable(64, OBS_CLASS_ID):
        return Finding("Virtual camera", Verdict.OK, f'"{OBS_NAME}" is registered.')
    return Finding(
        "Virtual camera",
        Verdict.FAULT,
        "The output is set to OBS's camera, which is not installed.",
        "Install OBS Studio from obsproject.com, or run `pdprior-cam set output auto`.",
    )
