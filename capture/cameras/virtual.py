"""Names and ids of the virtual cameras that the app outputs to and must not use as sources.

This module has no imports, because the installer build loads it without NumPy.
"""

CAMERA_NAME = "PDPrior Cam"
OBS_NAME = "OBS Virtual Camera"

UNITY_CAPTURE_SLOTS = range(74)  # UnityCapture is the DirectShow filter behind the Windows camera
UNITY_CAPTURE_SLOT = 32  # other products allocate slots upwards from 0


def get_filter_class_id(bits: int, slot: int = UNITY_CAPTURE_SLOT) -> str:
    """Return the CLSID of `slot` in the `bits`-bit filter. base + 1 is its property page."""
    base = {64: 0x10, 32: 0x20}[bits]
    return f"{{5C2CD55C-92AD-4999-8666-912BD3E700{base + slot + bool(slot):02X}}}"
