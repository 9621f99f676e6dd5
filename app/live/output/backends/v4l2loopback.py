"""A v4l2loopback device on Linux, found by its name, and the detection of its readers."""

import fcntl
import os
import re
import struct
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from app.live.output.backends import BLANKING_TIMEOUT_MS, VirtualCameraError, open_pyvirtualcam
from capture.cameras.virtual import CAMERA_NAME
from capture.frame import Image

VIDIOC_QUERYCAP = 0x80685600
VIDIOC_STREAMON = 0x40045612
VIDIOC_S_CTRL = 0xC008561C
CAP_CAPTURE, CAP_OUTPUT = 1, 2
BUF_TYPE_OUTPUT = 2
CID_TIMEOUT = 0x0098F902

SYSFS_DIRECTORY = Path("/sys/class/video4linux")
OPEN_COUNT_PATH = Path("/sys/module/v4l2loopback/refcnt")  # over all loopback devices

VIDIOC_SUBSCRIBE_EVENT = 0x4020565A
VIDIOC_DQEVENT = 0x80885659
EVENT_CLIENT_USAGE = 0x10E00001
SEND_INITIAL = 1

# With several devices, the open count can stay constant while the processes change.
RESCAN_INTERVAL_S = 10.0
ENUMERATION_TIMEOUT_S = 0.5  # an app that only enumerates cameras closes each one sooner

FIX_HINT = "run `pdprior-cam doctor --fix`"


def find_device_node(name: str) -> Path | None:
    for name_path in sorted(SYSFS_DIRECTORY.glob("video*/name")):
        if name_path.read_text(errors="replace").strip() == name:
            return Path("/dev", name_path.parent.name)
    return None


class V4l2LoopbackCamera:
    idle_interval_s = 1.0

    def __init__(self, name: str, size_wh: tuple[int, int]) -> None:
        if (node := find_device_node(name)) is None:
            fix = (
                FIX_HINT
                if name == CAMERA_NAME
                else "start it once in OBS, or choose the output auto"
            )
            raise VirtualCameraError(f'There is no virtual camera "{name}": {fix}.')
        self.name, self.size_wh, self._node = name, size_wh, node
        try:
            with ExitStack() as stack:
                self._open_device(stack)
                self._resources = stack.pop_all()
        except OSError as error:
            raise VirtualCameraError(
                f"{node} cannot be opened ({error.strerror}): {FIX_HINT}."
            ) from None

    @property
    def buffer_count(self) -> int:
        return int(self._read_sysfs_attribute("buffers"))

    def has_reader(self) -> bool:
        return self._reader_detector.has_reader()

    def send_frame(self, image: Image) -> None:
        self._camera.send(image)

    def close(self) -> None:
        self._resources.close()

    def _read_sysfs_attribute(self, name: str) -> str:
        return (SYSFS_DIRECTORY / self._node.name / name).read_text()

    def _open_device(self, stack: ExitStack) -> None:
        self._prepare_for_producer()
        # A reader still connected from an earlier run holds the device at its previous size.
        if size := re.search(r":(\d+)x(\d+)", self._read_sysfs_attribute("format")):
            self.size_wh = int(size[1]), int(size[2])
        self._camera = stack.enter_context(
            open_pyvirtualcam("v4l2loopback", str(self._node), self.size_wh, FIX_HINT)
        )
        fd = os.open(self._node, os.O_RDWR | os.O_NONBLOCK)
        stack.callback(os.close, fd)
        with suppress(OSError):  # needed only if the output process itself is killed
            fcntl.ioctl(fd, VIDIOC_S_CTRL, struct.pack("Ii", CID_TIMEOUT, BLANKING_TIMEOUT_MS))
        self._reader_detector: V4l2EventReaderDetector | ProcfsReaderDetector
        try:
            self._reader_detector = V4l2EventReaderDetector(fd)
        except OSError:
            self._reader_detector = ProcfsReaderDetector(self._node, own_open_count=2)
            _declare_producer(fd)

    def _prepare_for_producer(self) -> None:
        with self._node.open("r+b", buffering=0) as device:
            capability_struct = fcntl.ioctl(device, VIDIOC_QUERYCAP, bytes(104))
            (capabilities,) = struct.unpack_from("I", capability_struct, 84)
            if capabilities & CAP_OUTPUT:
                return
            if capabilities & CAP_CAPTURE:
                raise VirtualCameraError(f'Another program is sending to "{self.name}": close it.')
            _declare_producer(device.fileno())


class V4l2EventReaderDetector:
    """Uses the client-usage event of v4l2loopback 0.13. Older versions raise `OSError`."""

    def __init__(self, fd: int) -> None:
        self._fd, self._reader_count = fd, 0
        subscription = struct.pack("3I20x", EVENT_CLIENT_USAGE, 0, SEND_INITIAL)
        fcntl.ioctl(fd, VIDIOC_SUBSCRIBE_EVENT, subscription)

    def has_reader(self) -> bool:
        with suppress(OSError):  # no more events
            while event := fcntl.ioctl(self._fd, VIDIOC_DQEVENT, bytes(136)):
                (self._reader_count,) = struct.unpack_from("I", event, 8)
        return self._reader_count > 0


class ProcfsReaderDetector:
    """Searches /proc for a process that has the device open and its buffers mapped.

    The search runs when the module's open count changes. That count also reveals a process whose
    /proc entries are unreadable, which counts as a reader if there is only one loopback device.
    """

    def __init__(self, node: Path, own_open_count: int) -> None:
        self._node, self._own_open_count = str(node), own_open_count
        self._open_count = 0
        self._holder_processes: list[Path] = []
        self._first_open_s = self._last_scan_s = 0.0

    def has_reader(self) -> bool:
        open_count, now_s = (
            int(OPEN_COUNT_PATH.read_text()) - self._own_open_count,
            time.monotonic(),
        )
        if open_count <= 0:
            self._open_count = 0
            return False
        if self._open_count == 0:
            self._first_open_s = now_s
        if any(map(self._has_buffers_mapped, self._holder_processes)):
            self._open_count = open_count
            return True
        is_only_device = len(list(SYSFS_DIRECTORY.glob("*/max_openers"))) == 1
        is_scan_due = not is_only_device and now_s - self._last_scan_s > RESCAN_INTERVAL_S
        if (
            open_count != self._open_count
            or is_scan_due
            or not all(map(self._has_device_open, self._holder_processes))
        ):
            other_processes = (
                path for path in Path("/proc").glob("[0-9]*") if path.name != str(os.getpid())
            )
            self._holder_processes = list(filter(self._has_device_open, other_processes))
            self._open_count, self._last_scan_s = open_count, now_s
        if self._holder_processes:
            return any(map(self._has_buffers_mapped, self._holder_processes))
        return is_only_device and now_s - self._first_open_s > ENUMERATION_TIMEOUT_S

    def _has_device_open(self, process: Path) -> bool:
        with suppress(OSError), os.scandir(process / "fd") as fds:
            for fd in fds:
                with suppress(FileNotFoundError):
                    if os.readlink(fd) == self._node:  # noqa: PTH115 (pathlib is slower)
                        return True
        return False

    def _has_buffers_mapped(self, process: Path) -> bool:
        try:
            return f" {self._node}\n".encode() in (process / "maps").read_bytes()
        except OSError:
            return False


def _declare_producer(fd: int) -> None:
    """Issue VIDIOC_STREAMON. Version 0.12 accepts a new producer only after such an fd closes."""
    with suppress(OSError):  # with no format set, the ioctl takes effect and then fails
        fcntl.ioctl(fd, VIDIOC_STREAMON, struct.pack("I", BUF_TYPE_OUTPUT))
