"""Camera selection: list the connected cameras and open the requested one."""

import logging
from contextlib import closing

from capture.cameras import usb
from capture.cameras.genicam import discovery
from capture.cameras.genicam.camera import GenICamCamera
from capture.cameras.genicam.device import DeviceBusyError, DiscoveredCamera, GenICamError
from capture.cameras.genicam.formats import is_polarization_model, list_raw_formats
from capture.cameras.webcam import Webcam, WebcamInfo, find_webcams
from capture.frame import CameraInfo, CameraNotFoundError, Layout, Sensor, Source, SourceError

type Camera = WebcamInfo | list[DiscoveredCamera]  # a GenICam camera has one record per driver

log = logging.getLogger(__name__)


def find_cameras(output_name: str) -> list[CameraInfo]:
    """Return all GenICam cameras and webcams, polarization cameras first."""
    cameras = [
        _get_camera_info(candidates[0], sensor=None) for candidates in discovery.discover_cameras()
    ]
    cameras += [webcam.info for webcam in find_webcams(output_name)]
    return sorted(cameras, key=lambda camera: not camera.polarization)


def open_camera(
    requested: str, sensor: Sensor | None, layout: Layout | None, mains_hz: int, output_name: str
) -> Source:
    """Open the camera with name or id `requested`.

    "auto" opens the first that streams, polarization cameras first, or raises the first's error.
    """
    errors = []
    for camera in _find_requested_cameras(requested, sensor, output_name):
        try:
            if isinstance(camera, WebcamInfo):
                source: Source = Webcam(camera)
            else:
                source = _open_with_any_driver(camera, sensor, layout, mains_hz)
        except SourceError as error:
            # A crashed process leaves the camera locked for seconds, so the caller retries.
            if isinstance(error.__cause__, DeviceBusyError):
                raise
            errors.append(error)
        else:
            for skipped_error in errors:
                log.warning("Using %s, because: %s", source.name, skipped_error)
            return source
    raise errors[0]


def select_camera(requested: str, sensor: Sensor | None, output_name: str) -> CameraInfo:
    """Return the camera that `open_camera` would try first, or raise `CameraNotFoundError`."""
    selected = _find_requested_cameras(requested, sensor, output_name)[0]
    if isinstance(selected, WebcamInfo):
        return selected.info
    return _get_camera_info(selected[0], sensor)


def get_driver_hint() -> str:
    """Return the likely driver-related reason why no polarization camera is found, or ""."""
    if error_message := discovery.get_gentl_error():
        return error_message
    usb_cameras = usb.find_usb_cameras()
    if usb_cameras and len(discovery.discover_cameras()) < len(usb_cameras):
        return usb_cameras[0].get_driver_hint()
    if not discovery.has_driver():
        return "Check the cable. A polarization camera also needs its maker's GenTL driver."
    return ""


def _find_requested_cameras(
    requested: str, sensor: Sensor | None, output_name: str
) -> list[Camera]:
    """Return the cameras to try, in order: at least one, and several only for "auto"."""
    webcams = find_webcams(output_name)
    for webcam in webcams:  # checked first, because GenICam discovery takes a second
        if webcam.matches_request(requested):
            return [webcam]
    cameras: list[Camera] = [
        candidates
        for candidates in discovery.discover_cameras()
        if _matches_request(candidates[0], requested, sensor)
    ]
    if requested != "auto":
        if cameras:
            return cameras[:1]
        hint = get_driver_hint() or "Check its cable, or see `pdprior-cam devices` for the others."
        raise CameraNotFoundError(f"The camera {requested} is not connected. {hint}")
    cameras += [webcam for webcam in webcams if webcam.is_auto_selectable]
    if not cameras:
        hint = get_driver_hint() or "Plug one in, or try the demo."
        raise CameraNotFoundError(f"No camera was found. {hint}")
    return cameras


def _get_camera_info(discovered: DiscoveredCamera, sensor: Sensor | None) -> CameraInfo:
    return CameraInfo(discovered.id, discovered.name, _is_polarization_camera(discovered, sensor))


def _matches_request(discovered: DiscoveredCamera, requested: str, sensor: Sensor | None) -> bool:
    if requested == "auto":
        return _is_polarization_camera(discovered, sensor)
    names = (discovered.id, discovered.name, discovered.model)
    return requested.casefold() in map(str.casefold, names)


def _is_polarization_camera(discovered: DiscoveredCamera, sensor: Sensor | None) -> bool:
    """Decide by the `sensor` override, the model name or, for unknown models, pixel formats."""
    if sensor in (Sensor.COLOUR, Sensor.MONO) or is_polarization_model(discovered.model):
        return True
    try:
        with closing(discovered.connect()) as device:
            return any(pixel_format.polarized for pixel_format in list_raw_formats(device))
    except GenICamError:
        return False


def _open_with_any_driver(
    candidates: list[DiscoveredCamera], sensor: Sensor | None, layout: Layout | None, mains_hz: int
) -> Source:
    """Try each driver in order: a producer may list another vendor's camera but not open it."""
    for discovered in candidates[:-1]:
        try:
            return GenICamCamera(discovered, sensor, layout, mains_hz)
        except SourceError as error:
            if isinstance(error.__cause__, DeviceBusyError):
                raise
    return GenICamCamera(candidates[-1], sensor, layout, mains_hz)
