"""Fetches and verifies the UnityCapture DirectShow filter, the virtual camera on Windows."""

import hashlib
import struct
import urllib.request
import uuid
from pathlib import Path

from installers.project import BuildError

COMMIT = "3ed54c325e0ad71afcf4f246c07e5e17b3d7f2d2"  # the older DLLs freeze OBS
DOWNLOAD_URL = f"https://raw.githubusercontent.com/schellingb/UnityCapture/{COMMIT}/Install"
SHA256 = {
    "UnityCaptureFilter32.dll": "aa3ebdf03dea7f3aab3dd7b724751f49ed71672256b57c6a19aa6809cabf30ba",
    "UnityCaptureFilter64.dll": "72812f5363d8ecb45632253f8c8c888844b1b62e27616f3c8cc21064ccde25e5",
}
MEDIATYPE_VIDEO = uuid.UUID("73646976-0000-0010-8000-00aa00389b71")
MERIT_DO_NOT_USE = 0x200000  # standard for cameras: filter graphs never add it automatically
OUTPUT_PIN = 0x8


def fetch_filter(source_directory: Path | None, destination: Path) -> None:
    """Copy both DLLs from `source_directory`, or download them from upstream if it is None."""
    source = source_directory.as_uri() if source_directory else DOWNLOAD_URL
    fix = f"Pass --filter a directory with the two DLLs of UnityCapture at commit {COMMIT}."
    for name, sha256 in SHA256.items():
        try:
            with urllib.request.urlopen(f"{source}/{name}", timeout=60) as response:
                content = response.read()
        except OSError as error:
            raise BuildError(f"Could not fetch {name} ({error}). {fix}") from None
        if hashlib.sha256(content).hexdigest() != sha256:
            raise BuildError(f"{source}/{name} does not match its pinned SHA-256. {fix}")
        (destination / name).write_bytes(content)


def build_filter_data() -> bytes:
    """Return the FilterData registry value as regsvr32 writes it: one video output pin."""
    header = struct.pack("<4I", 2, MERIT_DO_NOT_USE, 1, 0)
    pin = struct.pack("<4s5I", b"0pi3", OUTPUT_PIN, 1, 1, 0, 0)  # one instance, one media type
    media_type = struct.pack("<4s3I", b"0ty3", 0, 56, 72)  # the offsets of the two GUIDs
    return header + pin + media_type + MEDIATYPE_VIDEO.bytes_le + bytes(16)
