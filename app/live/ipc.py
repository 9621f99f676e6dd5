"""Inter-process communication: a pipe for small messages, and shared memory for pixels.

The shared memory is a double buffer. The writer overwrites one slot while the reader holds the
other, and they swap when the reader releases its frame. So the newest frame wins, nothing queues,
and the processes share no lock that a crash could leave held.
"""

import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import Any

import numpy as np

from capture.frame import Image, InputError

SHARED_MEMORY_DIRECTORY = Path("/dev/shm")  # on Linux


class SharedMemoryFullError(InputError):
    def __init__(self, byte_count: int) -> None:
        super().__init__(
            f"{SHARED_MEMORY_DIRECTORY} has no room for {byte_count / 1e6:.1f} MB of frames: "
            "delete files there, or enlarge it (in Docker, raise shm-size)."
        )


@dataclass(frozen=True)
class FrameDescriptor[Metadata]:
    """The location and layout of one frame in shared memory."""

    segment_name: str
    slot_index: int
    shape: tuple[int, ...]
    dtype: str
    metadata: Metadata
    dropped_count: int  # frames overwritten since the previous descriptor was sent


class MessagePipe:
    """One end of a `multiprocessing` pipe. Any thread may send; one thread receives."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.is_open = True  # until either end closes
        self._send_lock = threading.Lock()

    def send_message(self, message: object) -> None:
        with self._send_lock, suppress(OSError):  # `receive_messages` detects a closed pipe
            self.connection.send(message)

    def receive_messages(self, timeout_s: float | None = 0) -> list[object]:
        """Return all pending messages, waiting up to `timeout_s` (None: forever) for the first."""
        messages = []
        try:
            while self.connection.poll(timeout_s):
                messages.append(self.connection.recv())
                timeout_s = 0
        except EOFError, OSError:
            self.is_open = False
        return messages

    def close(self) -> None:
        self.is_open = False
        self.connection.close()


class SharedFrameWriter[Metadata]:
    """The writing end of the double buffer. It announces frames through `send_descriptor`."""

    def __init__(self, send_descriptor: Callable[[FrameDescriptor[Metadata]], None]) -> None:
        self._send_descriptor = send_descriptor
        self._lock = threading.RLock()
        self._segment: SharedMemory | None = None
        self._slots: Image = np.empty((2, 0), np.uint8)
        self._slot_index = 0
        self._pending: FrameDescriptor[Metadata] | None = None
        self._is_reader_busy = False

    def allocate_slots(self, slot_bytes: int) -> SharedMemory:
        """Return the segment for frames of `slot_bytes`, or raise `SharedMemoryFullError`."""
        with self._lock:
            if self._segment is None or slot_bytes != self._slots.shape[1]:
                self._release_segment()
                self._segment = _create_segment(2 * slot_bytes)
                self._slots = _map_slots(self._segment, slot_bytes)
            return self._segment

    def write_frame(self, pixels: Image, metadata: Metadata) -> None:
        """Copy `pixels`, of any shape and dtype, over the pending frame."""
        with self._lock:
            segment = self.allocate_slots(pixels.nbytes)
            self._slots[self._slot_index].view(pixels.dtype).reshape(pixels.shape)[...] = pixels
            self._pending = FrameDescriptor(
                segment.name,
                self._slot_index,
                pixels.shape,
                pixels.dtype.str,
                metadata,
                dropped_count=self._pending.dropped_count + 1 if self._pending else 0,
            )
            self._send_pending()

    def mark_reader_ready(self) -> None:
        """Record that the reader released its slot, and announce the pending frame, if any."""
        with self._lock:
            self._is_reader_busy = False
            self._send_pending()

    def discard_frames(self) -> None:
        """Drop the pending frame, and free the shared memory."""
        with self._lock:
            self._release_segment()

    def _send_pending(self) -> None:
        if self._pending and not self._is_reader_busy:
            self._send_descriptor(self._pending)
            self._pending, self._is_reader_busy = None, True
            self._slot_index = 1 - self._slot_index

    def _release_segment(self) -> None:
        if self._segment:
            with suppress(FileNotFoundError):  # the reader unlinks a segment when it maps it
                self._segment.unlink()
        self._segment, self._slots, self._pending = None, np.empty((2, 0), np.uint8), None


class SharedFrameReader:
    """The reading end of the double buffer."""

    def __init__(self) -> None:
        self._segment_name = ""
        self._slots: Image = np.empty((2, 0), np.uint8)

    def read_frame(self, descriptor: FrameDescriptor[object]) -> Image | None:
        """Return a view of the frame's pixels, or None if the writer has freed their segment."""
        shape, dtype = descriptor.shape, np.dtype(descriptor.dtype)
        if descriptor.segment_name != self._segment_name:
            try:
                segment = SharedMemory(descriptor.segment_name)
                segment.unlink()  # an unlinked segment cannot outlive the two processes
            except FileNotFoundError:
                return None
            self._segment_name = descriptor.segment_name
            self._slots = _map_slots(segment, int(np.prod(shape)) * dtype.itemsize)
        pixels: Image = self._slots[descriptor.slot_index].view(dtype).reshape(shape)
        return pixels


def _create_segment(byte_count: int) -> SharedMemory:
    """Linux allocates a page at its first write, and sends SIGBUS if it cannot, so allocate now."""
    segment = SharedMemory(create=True, size=byte_count)
    if sys.platform == "linux":
        try:
            with (SHARED_MEMORY_DIRECTORY / segment.name).open("r+b") as file:
                os.posix_fallocate(file.fileno(), 0, byte_count)
        except OSError:
            segment.close()
            segment.unlink()
            raise SharedMemoryFullError(byte_count) from None
    return segment


def _map_slots(segment: SharedMemory, slot_bytes: int) -> Image:
    """Return a (2, slot_bytes) uint8 array. `segment` stays mapped while any view of it exists."""
    slots: Image = np.ndarray((2, slot_bytes), np.uint8, segment.buf)
    weakref.finalize(slots, segment.close).atexit = False
    return slots
