"""The protocol of a GenICam driver, and fault-tolerant feature access on top of it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from capture.frame import Image

BUFFER_COUNT = 5  # one being read, one being filled, and three to absorb scheduling delays


log = logging.getLogger(__name__)


class GenICamError(Exception):
    """An error from the driver. `GenICamCamera` translates it to a `SourceError`."""


class DeviceBusyError(GenICamError):
    """Another program controls the camera."""


class FeatureLimits(NamedTuple):
    minimum: float
    maximum: float
    step: int  # 0 for a float feature


@dataclass(frozen=True)
class StreamBuffer:
    """A buffer that the driver has finished filling."""

    data: Image | None  # flat uint8, or None if part of the frame was lost
    release: Callable[[], None]  # requeues the buffer


class GenICamDevice(Protocol):
    """An open camera. Features have their GenICam names. Any call may raise `GenICamError`."""

    def has_feature(self, feature: str) -> bool:
        """Return whether `feature` is implemented and available under the current settings."""

    def get_feature(self, feature: str) -> str: ...

    def set_feature(self, feature: str, value: str) -> None:
        """Set `feature` from its string form. Booleans are "true" and "false"."""

    def get_limits(self, feature: str) -> FeatureLimits: ...

    def get_unit(self, feature: str) -> str:
        """Return a numeric feature's unit, such as "dB", or "" if it declares none."""

    def get_enum_entries(self, feature: str) -> list[str]:
        """Return the available entries of an enumeration, which may be fewer than it lists."""

    def execute_command(self, feature: str) -> None: ...

    def open_stream(self) -> None:
        """Allocate and queue buffers for the configured frame size."""

    def receive_buffer(self, timeout_s: float) -> StreamBuffer | None:
        """Return the oldest filled buffer, or None if there is none within `timeout_s`."""

    def close_stream(self) -> None: ...

    def close(self) -> None:
        """Close the device, and the stream if it is open."""

    def close_without_waiting(self) -> None:
        """Close without blocking: drivers take many seconds to close a disconnected camera."""


@dataclass(frozen=True)
class DiscoveredCamera:
    """A camera as one driver reports it. Several drivers may report the same camera."""

    vendor: str
    model: str
    serial: str
    is_gige: bool
    connect: Callable[[], GenICamDevice]

    @property
    def id(self) -> str:
        return f"{self.model}-{self.serial}"

    @property
    def name(self) -> str:
        return self.model if self.model.startswith(self.vendor) else f"{self.vendor} {self.model}"


def find_feature_name(device: GenICamDevice, *features: str) -> str | None:
    """Return the first of the alternative names in `features` that the camera has, or None."""
    return next((feature for feature in features if device.has_feature(feature)), None)


def get_float(device: GenICamDevice, feature: str, default: float) -> float:
    return float(device.get_feature(feature)) if device.has_feature(feature) else default


def set_nearest_value(device: GenICamDevice, feature: str, value: float) -> float:
    """Clamp `value` to the feature's limits, round it down to its step, set it and return it."""
    minimum, maximum, step = device.get_limits(feature)
    value = min(max(value, minimum), maximum)
    if step:
        value = int(minimum + (value - minimum) // step * step)
    device.set_feature(feature, str(value))
    return value


def try_set_feature(device: GenICamDevice, feature: str, value: str | float) -> None:
    """Set `feature` if it exists. Errors are only logged: cameras lock disabled features."""
    if not device.has_feature(feature):
        return
    try:
        if not isinstance(value, str):
            set_nearest_value(device, feature, value)
        elif device.get_feature(feature) != value:
            device.set_feature(feature, value)
    except GenICamError as error:
        log.info("Could not set %s to %s: %s", feature, value, error)


def try_set_for_all_selectors(
    device: GenICamDevice, selector: str, feature: str, value: str | float
) -> None:
    """Call `try_set_feature` for `feature` under each entry of `selector`."""
    if not device.has_feature(selector):
        try_set_feature(device, feature, value)
        return
    for entry in device.get_enum_entries(selector):
        try_set_feature(device, selector, entry)
        try_set_feature(device, feature, value)
