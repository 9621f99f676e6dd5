"""Input checks: camera drivers, the configured source, and the MTU of GigE interfaces."""

import sys
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from socket import AF_INET

import psutil

from app.doctor.finding import Finding, Verdict
from app.doctor.linux import packages
from app.live.ipc import MessagePipe
from app.live.subprocess_tasks import iterate_job_results
from capture.cameras.genicam import aravis, discovery
from capture.cameras.genicam.configuration import JUMBO_PACKET_BYTES
from capture.cameras.selection import get_driver_hint, select_camera
from capture.frame import CameraNotFoundError
from capture.sources import SourceSpec, is_file_source

INSTALL_DRIVER_FIX = (
    "Install the camera maker's software with its GenTL producer (Lucid's Arena SDK, FLIR's "
    "Spinnaker, Basler's pylon), then log out and in."
)


def check_drivers() -> Finding:
    names = [producer.name for producer in discovery.find_producers()]
    names += ["libaravis"] if aravis.load_library() else []
    if names:
        return Finding("Camera drivers", Verdict.OK, f"Installed: {', '.join(names)}.")
    fix = INSTALL_DRIVER_FIX
    if sys.platform == "linux":
        fix += f"\nOr use Aravis. {packages.get_install_steps().aravis}"
    detail = "No driver for polarization cameras is installed. Webcams need none."
    return Finding("Camera drivers", Verdict.WARNING, detail, fix)


def check_source(spec: SourceSpec) -> Finding:
    requested, choose_camera_fix = spec.source, "Choose a camera in the window."
    if is_file_source(requested) and not Path(requested).exists():
        detail = f"There is no file or directory {requested}."
        return Finding("Camera", Verdict.FAULT, detail, choose_camera_fix)
    if requested == "demo" or is_file_source(requested):
        detail = f"The source is set to {requested}, so a call shows that and not you."
        return Finding("Camera", Verdict.WARNING, detail, choose_camera_fix)
    detail = "A camera's driver crashed or hung during camera discovery."
    driver_failure = Finding("Camera", Verdict.FAULT, detail, "Update or remove that driver.")
    return next(iterate_job_results(_send_camera_finding, spec), driver_failure)


def _send_camera_finding(pipe: MessagePipe, spec: SourceSpec) -> None:
    pipe.send_message(check_camera(spec))


def check_camera(spec: SourceSpec) -> Finding:
    """Check the camera that the engine would select for `spec`.

    This loads vendor drivers, which may crash or hang, so `check_source` calls it in a subprocess.
    """
    requested = spec.source
    try:
        selected = select_camera(requested, spec.sensor, spec.output_name)
    except CameraNotFoundError:
        detail = "No camera was found." if requested == "auto" else f"{requested} is not connected."
        fix = get_driver_hint() or "Plug it in, or choose another in the window."
        return Finding("Camera", Verdict.FAULT, detail, fix)
    if selected.polarization:
        return Finding("Camera", Verdict.OK, f"{selected.name} sees polarization.")
    detail = f"{selected.name} is an ordinary webcam, which does not see polarization."
    fix = get_driver_hint() or "For the best result, connect a polarization camera and choose it."
    return Finding("Camera", Verdict.WARNING, detail, fix)


def check_mtu() -> Iterator[Finding]:
    """Check the MTU of each link-local interface, which probably connects to a GigE camera."""
    interfaces = psutil.net_if_stats()
    link_local_mtus = {
        name: interfaces[name].mtu
        for name, addresses in psutil.net_if_addrs().items()
        if name in interfaces and interfaces[name].isup
        if any(
            entry.family == AF_INET and IPv4Address(entry.address).is_link_local
            for entry in addresses
        )
    }
    if not link_local_mtus:
        yield Finding("MTU", Verdict.OK, "No interface has a direct link to a GigE camera.")
    for name, mtu in link_local_mtus.items():
        if mtu >= JUMBO_PACKET_BYTES:
            yield Finding("MTU", Verdict.OK, f"{name} has an MTU of {mtu} bytes.")
        else:
            detail = f"{name} has an MTU of {mtu} bytes, so a GigE camera on it uses more CPU."
            fix = f"Set the MTU (jumbo frames) of {name} to {JUMBO_PACKET_BYTES}."
            yield Finding("MTU", Verdict.WARNING, detail, fix)
