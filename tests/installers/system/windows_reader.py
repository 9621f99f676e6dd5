"""Runs under wine as a camera client: writes image.npy whenever it is missing, until `stop` exists.

python windows_reader.py directshow|memory DIRECTORY
"""

import ctypes
import mmap
import struct
import sys
from pathlib import Path

import numpy as np

SLOT = chr(ord("0") + 32)
HEADER = struct.Struct("<8I")  # capacity in bytes, width, height, and five unused fields
CAPACITY_BYTES = 3840 * 2160 * 8


def read_directshow_frames(directory):
    """Read through the real filter, with FFmpeg's DirectShow client."""
    sys.path.append(str(directory / "site"))
    import av

    with av.open("video=PDPrior Cam", format="dshow", options={"video_size": "1280x720"}) as camera:
        for frame in camera.decode(video=0):
            yield frame.to_ndarray(format="rgb24")


def read_shared_memory_frames(directory):
    """Read the shared memory directly, as the filter does."""
    kernel = ctypes.windll.kernel32
    kernel.CreateMutexW(None, False, f"UnityCapture_Mutx{SLOT}")
    want_event, sent_event = (
        kernel.CreateEventW(None, False, False, f"UnityCapture_{name}{SLOT}")
        for name in ("Want", "Sent")
    )
    shared = mmap.mmap(-1, HEADER.size + CAPACITY_BYTES, f"UnityCapture_Data{SLOT}")
    shared[:4] = struct.pack("<I", CAPACITY_BYTES)
    while True:
        kernel.SetEvent(want_event)
        if kernel.WaitForSingleObject(sent_event, 200) == 0:
            _, width, height, *_ = HEADER.unpack_from(shared)
            rgba = np.frombuffer(shared, np.uint8, width * height * 4, HEADER.size)
            yield rgba.reshape(height, width, 4)[::-1, :, :3].copy()


directory = Path(sys.argv[2])
readers = {"directshow": read_directshow_frames, "memory": read_shared_memory_frames}
for image in readers[sys.argv[1]](directory):
    if (directory / "stop").exists():
        break
    if not (directory / "image.npy").exists():
        np.save(directory / "temporary.npy", image)
        (directory / "temporary.npy").rename(directory / "image.npy")
