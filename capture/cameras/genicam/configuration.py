"""Camera configuration: raw, linear, free-running frames, whatever the previous state."""

import logging
import math
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from socket import AF_INET

import psutil

from capture.cameras.genicam.device import (
    GenICamDevice,
    GenICamError,
    get_float,
    set_nearest_value,
    try_set_feature,
    try_set_for_all_selectors,
)
from capture.cameras.genicam.formats import PixelFormat, list_raw_formats
from capture.frame import FPS

GIGABIT_BYTES_PER_S = 110e6  # pixel payload, after headers and a margin for resends
USB_BANDWIDTH_FRACTION = 0.5  # of the port's signalling rate, which other devices share
STANDARD_PACKET_BYTES = 1500
JUMBO_PACKET_BYTES = 9000

log = logging.getLogger(__name__)

GEOMETRY_FEATURES: dict[str, str | float] = {
    "ReverseX": "false",
    "ReverseY": "false",
    "BinningHorizontal": 1,
    "BinningVertical": 1,
    "DecimationHorizontal": 1,
    "DecimationVertical": 1,
    "CenterX": "false",
    "CenterY": "false",
    "OffsetAutoCenter": "Off",
    "OffsetX": 0,
    "OffsetY": 0,
}
"""Features that move or mix the angles. Set first, since they affect the available formats."""

LINEARITY_FEATURES: dict[str, str | float] = {
    "ExposureAuto": "Off",
    "ExposureMode": "Timed",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "BlackLevelAuto": "Off",
    "LightSourcePreset": "Off",
    "ColorTransformationEnable": "false",
    "Gamma": 1,
    "GammaEnable": "false",
    "LUTEnable": "false",
    "SharpeningEnable": "false",
    "DigitalShift": 0,
    "IspEnable": "false",
    "BlackLevelSelector": "All",
    "BlackLevel": 0,
    "GainSelector": "All",
}
"""Features that make samples nonlinear in radiance, or scale the angles unequally."""

STREAM_FEATURES: dict[str, str | float] = {
    "AcquisitionMode": "Continuous",
    "ChunkModeActive": "false",
    "SequencerMode": "Off",
    "TestPattern": "Off",
    "ImageCompressionMode": "Off",
    "DeviceLinkThroughputLimit": math.inf,
    "GevSCPD": 0,
    "GevHeartbeatTimeout": 3000,  # ms for which the camera stays locked after a driver crash
}
"""Features that delay frames or change their payload."""


@dataclass(frozen=True)
class StreamMode:
    """The configured pixel format and frame size."""

    format: PixelFormat
    rows: int
    columns: int

    @property
    def frame_bytes(self) -> int:
        return int(self.rows * self.columns * self.format.bytes_per_pixel)


def configure_device(device: GenICamDevice, is_gige: bool) -> StreamMode:
    """Configure the camera, with the best ROI and pixel format for the link's bandwidth."""
    stop_acquisition(device)  # a crashed program leaves acquisition on, which locks PixelFormat
    for feature, value in (STREAM_FEATURES | GEOMETRY_FEATURES).items():
        try_set_feature(device, feature, value)
    try_set_for_all_selectors(device, "TriggerSelector", "TriggerMode", "Off")

    formats = list_raw_formats(device)
    if not formats:
        raise GenICamError(
            f"it has no raw format, only {', '.join(device.get_enum_entries('PixelFormat'))}"
        )
    frame_budget_bytes = _get_bandwidth_bytes_per_s(device, is_gige) / FPS
    width = min(device.get_limits("Width").maximum, math.sqrt(frame_budget_bytes * 16 / 9))
    pixel_format = select_pixel_format(formats, frame_budget_bytes / (width * width * 9 / 16))
    device.set_feature("PixelFormat", pixel_format.name)
    columns = _centre_roi(device, "Width", "OffsetX", width)
    rows = _centre_roi(device, "Height", "OffsetY", columns * 9 / 16)

    for feature, value in LINEARITY_FEATURES.items():
        try_set_feature(device, feature, value)
    try_set_for_all_selectors(device, "BalanceRatioSelector", "BalanceRatio", 1)
    return StreamMode(pixel_format, rows, columns)


def select_pixel_format(formats: list[PixelFormat], budget_bytes_per_pixel: float) -> PixelFormat:
    """Return the deepest, then fastest to unpack, format within budget; else the smallest."""
    fitting = [
        pixel_format
        for pixel_format in formats
        if pixel_format.bytes_per_pixel <= budget_bytes_per_pixel
    ]
    if not fitting:
        return min(formats, key=lambda pixel_format: pixel_format.bytes_per_pixel)
    # The sensors have 12 bits, and a 12-bit format has an unambiguous bit alignment.
    return max(
        fitting,
        key=lambda pixel_format: (
            min(pixel_format.bits, 12),
            not pixel_format.packing,
            -pixel_format.bits,
        ),
    )


def set_frame_rate(device: GenICamDevice) -> None:
    """Set `FPS`. Call it after setting exposure time and packet size, which both limit it."""
    try_set_feature(device, "AcquisitionFrameRateEnable", "true")
    try_set_feature(device, "AcquisitionFrameRate", FPS)
    try_set_feature(device, "AcquisitionFrameRateAbs", FPS)


def get_packet_sizes(device: GenICamDevice) -> list[int]:
    """Return packet sizes to try, in order: a switch may drop what the interface's MTU allows."""
    camera_address = IPv4Address(int(get_float(device, "GevCurrentIPAddress", 0)) & 0xFFFFFFFF)
    interfaces = psutil.net_if_stats()
    mtus = (
        interfaces[name].mtu
        for name, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if name in interfaces
        and address.family == AF_INET
        and camera_address
        in IPv4Network(f"{address.address}/{address.netmask or 32}", strict=False)
    )
    largest = min(next(mtus, STANDARD_PACKET_BYTES), JUMBO_PACKET_BYTES)
    return [largest, STANDARD_PACKET_BYTES] if largest > STANDARD_PACKET_BYTES else [largest]


def start_acquisition(device: GenICamDevice) -> None:
    device.open_stream()
    try_set_feature(device, "TLParamsLocked", 1)
    device.execute_command("AcquisitionStart")


def stop_acquisition(device: GenICamDevice) -> None:
    try:
        device.execute_command("AcquisitionStop")
    except GenICamError as error:  # some cameras reject a second AcquisitionStop
        log.info("Could not stop the camera: %s", error)
    try_set_feature(device, "TLParamsLocked", 0)
    device.close_stream()


def _get_bandwidth_bytes_per_s(device: GenICamDevice, is_gige: bool) -> float:
    """Return the link's bandwidth, but at least gigabit: slower links lose fps, not ROI size."""
    if is_gige:
        speed = get_float(device, "GevLinkSpeed", 1000) / 1000 * GIGABIT_BYTES_PER_S
    else:
        speed = get_float(device, "DeviceLinkSpeed", 0) * USB_BANDWIDTH_FRACTION
    return max(speed, GIGABIT_BYTES_PER_S)


def _centre_roi(
    device: GenICamDevice, size_feature: str, offset_feature: str, requested: float
) -> int:
    """Centre the ROI on one axis and return its size. Alignment to 4 px preserves the layout."""
    _, sensor_size, step = device.get_limits(size_feature)
    block = math.lcm(4, step)
    size = int(
        set_nearest_value(device, size_feature, min(requested, sensor_size) // block * block)
    )
    if device.has_feature(offset_feature):
        block = math.lcm(4, device.get_limits(offset_feature).step)
        set_nearest_value(device, offset_feature, (sensor_size - size) / 2 // block * block)
    return size
