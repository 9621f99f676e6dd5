"""`GenICamDevice` on a vendor's GenTL producer (a .cti file) and the `genicam` package.

`genicam` holds the GIL during every call, so a long call blocks all threads of the process.
"""

import io
import logging
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, override
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
from genicam import genapi, gentl

from capture.cameras.genicam.device import (
    BUFFER_COUNT,
    DeviceBusyError,
    DiscoveredCamera,
    FeatureLimits,
    GenICamError,
    StreamBuffer,
)

DISCOVERY_TIMEOUT_MS = 300  # per network or USB interface
POLL_TIMEOUT_MS = 2

log = logging.getLogger(__name__)
_interfaces: dict[tuple[Path, str], Any] = {}  # a process may open each interface only once
_pending_close: list[GenTLDevice] = []  # closed at the next connect, when closing does not block


def discover_cameras(producer_path: Path) -> list[DiscoveredCamera]:
    """Return the producer's cameras. A failing producer or interface is logged and skipped."""
    discovered_cameras: list[DiscoveredCamera] = []
    with _log_discovery_errors(producer_path):
        _, system = _load_producer(producer_path)
        system.update_interface_info_list(DISCOVERY_TIMEOUT_MS)
        for info in system.interface_info_list:
            with _log_discovery_errors(producer_path):
                key = (producer_path, info.id_)
                if key not in _interfaces:
                    interface = info.create_interface()
                    interface.open()
                    _interfaces[key] = interface
                _interfaces[key].update_device_info_list(DISCOVERY_TIMEOUT_MS)
                for device_info in _interfaces[key].device_info_list:
                    discovered_cameras.append(_describe_camera(device_info, info))
    return discovered_cameras


@cache
def _load_producer(producer_path: Path) -> tuple[Any, Any]:
    """Return (producer, system). They stay open, because few producers can be loaded twice."""
    producer = gentl.GenTLProducer.create_producer()
    producer.open(str(producer_path))
    system = producer.create_system()
    system.open()
    return producer, system


def _describe_camera(info: Any, interface_info: Any) -> DiscoveredCamera:
    transport = _query_info(lambda: info.tl_type, _query_info(lambda: interface_info.tl_type, ""))
    return DiscoveredCamera(
        vendor=_query_info(lambda: info.vendor, "").strip(),
        model=_query_info(lambda: info.model, "Camera").strip(),
        serial=_query_info(lambda: info.serial_number, info.id_).strip(),
        is_gige=transport == "GEV",
        connect=partial(GenTLDevice, info),
    )


def _query_info[T](query: Callable[[], T], default: T) -> T:
    """Return `query()`, or `default` if the producer does not implement that info command."""
    try:
        return query()
    except gentl.GenericException as error:
        log.debug("The producer rejected an info command: %s", error)
        return default


@contextmanager
def _log_discovery_errors(producer_path: Path) -> Iterator[None]:
    try:
        yield
    except gentl.GenericException as error:
        log.info("%s could not look for cameras: %s", producer_path, error)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (gentl.GenericException, genapi.GenericException, OSError) as error:
        raise GenICamError(" ".join(str(error).split())) from error


class _PortAdapter(genapi.AbstractPort):  # type: ignore[misc]
    """Adapts a GenTL port to GenApi, so that features can access the camera's registers."""

    def __init__(self, port: Any) -> None:
        super().__init__()
        self._port = port

    @override
    def is_open(self) -> bool:
        return True

    @override
    def get_access_mode(self) -> Any:
        return genapi.EAccessMode.RW

    @override
    def read(self, address: int, size: int) -> Any:
        return self._port.read(address, size)[1]

    @override
    def write(self, address: int, value: bytes) -> None:
        self._port.write(address, value)


def _read_feature_xml(port: Any) -> str:
    """Return the camera's GenICam XML, from its memory or from the driver's files."""
    url = urlsplit(port.url_info_list[0].url)
    if url.scheme == "file":
        data = Path(url2pathname(url.path)).read_bytes()
    elif url.scheme == "local":
        _, address, size = url.path.split(";")
        data = port.read(int(address, 16), int(size, 16))[1]
    else:
        raise GenICamError(f"its features are described only at {url.geturl()}")
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = archive.read(archive.namelist()[0])
    return data.rstrip(b"\0").decode("utf-8-sig", errors="replace")


class GenTLDevice:
    @_translate_errors()
    def __init__(self, info: Any) -> None:
        while _pending_close:
            with suppress(GenICamError):
                _pending_close.pop().close()
        self._device = info.create_device()
        try:
            self._device.open(gentl.DEVICE_ACCESS_FLAGS_LIST.DEVICE_ACCESS_EXCLUSIVE)
        except (gentl.AccessDeniedException, gentl.ResourceInUseException) as error:
            raise DeviceBusyError(str(error)) from error
        self._stream: Any = None
        self._events: Any = None
        self._buffers: list[Any] = []
        self._features = genapi.NodeMap()
        try:
            remote = self._device.remote_port
            self._port = _PortAdapter(remote)
            self._features.load_xml_from_string(_read_feature_xml(remote))
            self._features.connect(self._port, remote.name)
        except Exception:
            self._device.close()
            raise

    @_translate_errors()
    def has_feature(self, feature: str) -> bool:
        return hasattr(self._features, feature) and genapi.is_available(self._get_node(feature))

    @_translate_errors()
    def get_feature(self, feature: str) -> str:
        value = self._get_node(feature).value
        return str(value).lower() if isinstance(value, bool) else str(value)

    @_translate_errors()
    def set_feature(self, feature: str, value: str) -> None:
        self._get_node(feature).from_string(value)

    @_translate_errors()
    def get_limits(self, feature: str) -> FeatureLimits:
        node = self._get_node(feature)
        return FeatureLimits(
            node.min, node.max, node.inc if isinstance(node, genapi.IInteger) else 0
        )

    @_translate_errors()
    def get_unit(self, feature: str) -> str:
        return str(self._get_node(feature).unit)

    @_translate_errors()
    def get_enum_entries(self, feature: str) -> list[str]:
        return list(self._get_node(feature).symbolics)

    @_translate_errors()
    def execute_command(self, feature: str) -> None:
        self._get_node(feature).execute()

    @_translate_errors()
    def open_stream(self) -> None:
        stream = self._device.create_data_stream()
        stream.open(self._device.data_stream_ids[0])
        self._stream = stream
        size = (
            stream.payload_size
            if _query_info(stream.defines_payload_size, False)
            else self.get_feature("PayloadSize")
        )
        for index in range(max(BUFFER_COUNT, _query_info(lambda: stream.buffer_announce_min, 0))):
            self._buffers.append(stream.announce_buffer(gentl.BufferToken(bytes(int(size)), index)))
            self._queue_buffer(self._buffers[-1])
        token = stream.register_event(gentl.EVENT_TYPE_LIST.EVENT_NEW_BUFFER)
        self._events = gentl.EventManagerNewBuffer(token)
        stream.start_acquisition(gentl.ACQ_START_FLAGS_LIST.ACQ_START_FLAGS_DEFAULT, -1)

    @_translate_errors()
    def receive_buffer(self, timeout_s: float) -> StreamBuffer | None:
        deadline_s = time.monotonic() + timeout_s
        while not self._wait_for_buffer(POLL_TIMEOUT_MS if timeout_s else 0):
            if time.monotonic() >= deadline_s:
                return None
            time.sleep(0)  # releases the GIL
        buffer = self._events.buffer
        data = np.frombuffer(buffer.raw_buffer, np.uint8) if buffer.is_complete() else None
        return StreamBuffer(data, partial(self._queue_buffer, buffer))

    def close_stream(self) -> None:
        if self._stream is None:
            return
        stream, self._stream = self._stream, None
        steps = [
            partial(stream.stop_acquisition, gentl.ACQ_STOP_FLAGS_LIST.ACQ_STOP_FLAGS_KILL),
            partial(stream.flush_buffer_queue, gentl.ACQ_QUEUE_TYPE_LIST.ACQ_QUEUE_ALL_DISCARD),
            *([self._events.unregister_event] if self._events else []),
            *(partial(stream.revoke_buffer, buffer) for buffer in self._buffers),
            stream.close,
        ]
        for step in steps:  # after a disconnect some steps fail, and the rest must still run
            with suppress(gentl.GenericException):
                step()
        self._events, self._buffers = None, []

    @_translate_errors()
    def close(self) -> None:
        self.close_stream()
        self._features.disconnect()
        self._device.close()

    def close_without_waiting(self) -> None:
        _pending_close.append(self)

    def _wait_for_buffer(self, timeout_ms: int) -> bool:
        try:
            self._events.update_event_data(timeout_ms)
        except gentl.TimeoutException:
            return False
        return True

    def _get_node(self, feature: str) -> Any:
        if not hasattr(self._features, feature):
            raise GenICamError(f"the camera has no {feature}")
        return self._features.get_node(feature)

    @_translate_errors()
    def _queue_buffer(self, buffer: Any) -> None:
        self._stream.queue_buffer(buffer, False)  # False: skip clearing the buffer
