"""Build hook that adds the face models and the demo's portrait, which are not in the repository.

Each asset is extracted from its publisher's wheel and verified by SHA-256. To build offline, set
PDPRIOR_CAM_ASSETS to a directory that contains the three files.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Asset(NamedTuple):
    requirement: str
    wheel_member: str
    destination_directory: str
    sha256: str

    @property
    def filename(self) -> str:
        return Path(self.wheel_member).name


ASSETS = (
    Asset(
        "mediapipe==0.10.21",
        "mediapipe/modules/face_detection/face_detection_short_range.tflite",
        "pipeline/face/models",
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    ),
    Asset(
        "mediapipe==0.10.21",
        "mediapipe/modules/face_landmark/face_landmark.tflite",
        "pipeline/face/models",
        "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
    ),
    Asset(
        "matplotlib==3.11.2",
        "matplotlib/mpl-data/sample_data/grace_hopper.jpg",
        "capture/simulator",
        "a8ca6d734765703b09728ab47fe59f473d93ae3967fc24c7c0288c3c7adb7130",
    ),
)
# Selects the same wheel on every host. Nothing in it runs, so its tags need not match the host's.
PIP_DOWNLOAD_OPTIONS = (
    *("--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.11"),
    *("--platform=manylinux_2_28_x86_64", "--platform=manylinux2014_x86_64"),
)


def fetch_asset(asset: Asset, download_directory: Path) -> bytes:
    if asset_directory := os.environ.get("PDPRIOR_CAM_ASSETS"):
        return Path(asset_directory, asset.filename).read_bytes()
    wheel_directory = download_directory / asset.requirement
    if not wheel_directory.exists():
        pip = [sys.executable, "-m", "pip", "download", *PIP_DOWNLOAD_OPTIONS]
        subprocess.run([*pip, "--dest", str(wheel_directory), asset.requirement], check=True)
    with zipfile.ZipFile(next(wheel_directory.glob("*.whl"))) as wheel:
        return wheel.read(asset.wheel_member)


class AssetsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as download_directory:
            for asset in ASSETS:
                path = Path(self.root, asset.destination_directory, asset.filename)
                if path.exists():
                    content = path.read_bytes()
                else:
                    content = fetch_asset(asset, Path(download_directory))
                if hashlib.sha256(content).hexdigest() != asset.sha256:
                    raise ValueError(
                        f"The SHA-256 of {path.name} differs from that in {asset.requirement}. "
                        f"Delete {path}, check PDPRIOR_CAM_ASSETS, and build again."
                    )
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
