"""Shared by the whole build: project metadata, paths, target systems and the tool runner."""

import os
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

APP_NAME = "PDPrior Cam"
INSTALLERS_DIRECTORY = Path(__file__).parent
ROOT = INSTALLERS_DIRECTORY.parent
LOCK_DIRECTORY = INSTALLERS_DIRECTORY / "locks"
PROJECT_LOCK = ROOT / "constraints.txt"
METADATA = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
VERSION: str = METADATA["version"]
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
MIN_MACOS_VERSION = "15.2"  # required by LiteRT's binaries, although its wheel tag says 12
MAX_INSTALLER_SIZE_MB = 175


@dataclass(frozen=True)
class TargetSystem:
    """`python_path` and `stdlib_path` are relative to the bundle's root."""

    name: str
    conda_platform: str
    wheel_platform: str
    python_path: str
    stdlib_path: str

    @property
    def site_packages_path(self) -> str:
        return f"{self.stdlib_path}/site-packages"


POSIX_LAYOUT = (f"bin/python{PYTHON_VERSION}", f"lib/python{PYTHON_VERSION}")
LINUX = TargetSystem("linux", "linux-64", "x86_64-manylinux_2_35", *POSIX_LAYOUT)  # Ubuntu 22.04
WINDOWS = TargetSystem("windows", "win-64", "x86_64-pc-windows-msvc", "python.exe", "Lib")
MACOS = TargetSystem("macos", "osx-arm64", "aarch64-apple-darwin", *POSIX_LAYOUT)
SYSTEMS = {system.name: system for system in (LINUX, WINDOWS, MACOS)}


@dataclass(frozen=True)
class BuildOptions:
    staging_directory: Path  # empty, and deleted after the build
    output_directory: Path
    fast_compression: bool = False
    signer: str | None = None  # a signing command on Windows, a signing identity on macOS
    filter_directory: Path | None = None
    without_filter: bool = False


class BuildError(Exception):
    """The message gives the cause and the fix, and is printed without a traceback."""


def get_cache_directory() -> Path:
    """Return the directory for downloads and staging, which `installers/build` exports."""
    return Path(os.environ["PDPRIOR_CAM_CACHE"])


def run_tool(*command: str | Path, **environment: str) -> str:
    """Run `command` with `environment` added to os.environ, and return its stdout."""
    try:
        result = subprocess.run(
            command, env=os.environ | environment, capture_output=True, encoding="utf-8"
        )
    except FileNotFoundError:
        raise BuildError(f"{command[0]} is not installed. See docs/install.md.") from None
    if result.returncode:
        raise BuildError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout
