"""The `VirtualCamera` protocol, and the choice of its backend. Each backend has a module."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from capture.cameras.virtual import CAMERA_NAME, OBS_NAME
from capture.frame import FPS, Image
from ui.contract import Output

BLANKING_TIMEOUT_MS = 3000  # a device that gets no frame for this long stops showing the last one


class VirtualCameraError(Exception):
    """The virtual camera cannot be opened. The message is one line, with the cause and the fix."""


class VirtualCamera(Protocol):
    name: str  # as other apps list it
    size_wh: tuple[int, int]  # differs from the requested size if a reader holds another format
    idle_interval_s: float  # the longest interval between frames while there is no reader

    @property
    def buffer_count(self) -> int:
        """The number of past frames that the device retains and a reader could still read."""

    def has_reader(self) -> bool | None:
        """Return whether an app is streaming, or None if unknown. Called five times a second."""

    def send_frame(self, image: Image) -> None:
        """Send `image`: (rows, columns, 3) uint8 sRGB, of size `size_wh`."""

    def close(self) -> None: ...


type VirtualCameraFactory = Callable[[Output, tuple[int, int]], VirtualCamera]


@dataclass
class NullVirtualCamera:
    """Discards frames: for `--output none`, and while no device is open."""

    size_wh: tuple[int, int]
    name: str = ""
    buffer_count: int = 0
    idle_interval_s: float = 1.0

    def has_reader(self) -> bool:
        return False

    def send_frame(self, image: Image) -> None:
        pass

    def close(self) -> None:
        pass


def get_virtual_camera_name(output: Output) -> str:
    """Return the name under which other apps list `output` on this platform."""
    return OBS_NAME if output is Output.OBS or sys.platform == "darwin" else CAMERA_NAME


def open_virtual_camera(output: Output, size_wh: tuple[int, int]) -> VirtualCamera:
    """Open this platform's backend for `output`, or raise `VirtualCameraError`."""
    if output is Output.NONE:
        return NullVirtualCamera(size_wh)
    if sys.platform == "linux":
        from app.live.output.backends.v4l2loopback import V4l2LoopbackCamera

        return V4l2LoopbackCamera(get_virtual_camera_name(output), size_wh)
    if sys.platform == "win32" and output is Output.AUTO:
        from app.live.output.backends.unitycapture import UnityCaptureCamera

        return UnityCaptureCamera(size_wh)
    if sys.platform == "win32":
        from app.live.output.backends.obs_windows import WindowsObsCamera

        return WindowsObsCamera(size_wh)
    from app.live.output.backends.obs import MACOS_WIDTH_ALIGNMENT_PX, ObsVirtualCamera

    return ObsVirtualCamera(size_wh, MACOS_WIDTH_ALIGNMENT_PX)


def open_pyvirtualcam(backend: str, device: str, size_wh: tuple[int, int], fix: str) -> Any:
    """Return a `pyvirtualcam.Camera`. The library is GPL, so only the output process imports it."""
    import pyvirtualcam

    try:
        return pyvirtualcam.Camera(*size_wh, FPS, backend=backend, device=device)
    except RuntimeError as error:
        cause = " ".join(str(error).removeprefix(f"'{backend}' backend:").split()).rstrip(".")
        raise VirtualCameraError(f"The virtual camera cannot be opened ({cause}): {fix}.") from None
