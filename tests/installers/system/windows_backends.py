"""Runs under wine: opens an output backend, acts as its DirectShow filter, and prints observations.

python windows_backends.py obs|unitycapture
"""

import ctypes
import mmap
import struct
import sys
import time
import winreg

import numpy as np

from app.doctor.windows import OBS_CLASS_ID
from app.live.output.backends import obs_windows, open_virtual_camera
from ui.contract import Output

IMAGE = np.zeros((48, 64, 3), np.uint8)
SLOT = chr(ord("0") + 32)


def observe_obs_readers():
    """OBS's filter holds the mapping open while it streams (virtualcam-filter.cpp)."""
    class_key = winreg.HKEY_CLASSES_ROOT, rf"CLSID\{OBS_CLASS_ID}"
    winreg.CreateKey(*class_key).Close()
    camera = open_virtual_camera(Output.OBS, (64, 48))
    winreg.DeleteKey(*class_key)
    camera.send_frame(IMAGE)
    yield camera.has_reader()
    with mmap.mmap(-1, 64, "OBSVirtualCamVideo"):
        yield camera.has_reader()
    time.sleep(obs_windows.READER_TIMEOUT_S + 0.1)
    yield camera.has_reader()
    camera.close()


def observe_unitycapture_timeouts():
    """The filter repeats a frame for the number of ms in its header's last field (shared.inl)."""
    camera = open_virtual_camera(Output.AUTO, (64, 48))
    camera.send_frame(IMAGE)  # before there is a filter
    ctypes.windll.kernel32.CreateMutexW(None, False, f"UnityCapture_Mutx{SLOT}")
    ctypes.windll.kernel32.CreateEventW(None, False, False, f"UnityCapture_Sent{SLOT}")
    shared = mmap.mmap(-1, 2**20, f"UnityCapture_Data{SLOT}")
    shared[:4] = struct.pack("<I", 2**19)
    camera.send_frame(IMAGE)
    _, width, height, *_, timeout_ms = struct.unpack_from("<8i", shared)
    yield width, height, timeout_ms
    camera.close()
    yield struct.unpack_from("<8i", shared)[-1]


observers = {"obs": observe_obs_readers, "unitycapture": observe_unitycapture_timeouts}
print(list(observers[sys.argv[1]]()))
