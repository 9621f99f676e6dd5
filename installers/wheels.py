"""Writes the Python lock files, and installs the app and its pinned wheels for a target system.

No lock file contains a URL, so each works with any index or mirror.
"""

import shutil
import sys
import tomllib
from pathlib import Path

from installers.project import (
    LOCK_DIRECTORY,
    MIN_MACOS_VERSION,
    PROJECT_LOCK,
    PYTHON_VERSION,
    ROOT,
    TargetSystem,
    get_cache_directory,
    run_tool,
)

UNIVERSAL = ("--universal", f"--python-version={PYTHON_VERSION}", "--no-header", "--no-annotate")
PROJECT_LOCK_HEADER = (
    "# The versions that launch.py installs. Written by: installers/build SYSTEM --pin\n"
)


def run_uv_pip(*arguments: str | Path) -> str:
    """Run in ROOT, so that constraints paths can be relative: uv splits them at spaces."""
    return run_tool(
        *(sys.executable, "-m", "uv", "--quiet", "--no-config", "--system-certs"),
        *(f"--directory={ROOT}", "pip", *arguments),
        MACOSX_DEPLOYMENT_TARGET=MIN_MACOS_VERSION,
        UV_CACHE_DIR=str(get_cache_directory() / "uv"),
        UV_PYTHON=sys.executable,
    )


def get_target_options(system: TargetSystem) -> tuple[str, ...]:
    platform = f"--python-platform={system.wheel_platform}"
    return (platform, f"--python-version={PYTHON_VERSION}", "--only-binary=:all:")


def pin_project() -> None:
    """Write PROJECT_LOCK: the latest versions of all dependencies and extras, for every system."""
    constraints = "--constraints=installers/locks/constraints.in"
    pins = run_uv_pip("compile", "pyproject.toml", "--all-extras", constraints, *UNIVERSAL)
    PROJECT_LOCK.write_text(PROJECT_LOCK_HEADER + pins)


def pin_wheels(system: TargetSystem) -> None:
    """Write SYSTEM-wheels.txt: the run-time and `video` versions in PROJECT_LOCK, with hashes."""
    requirements = ("pyproject.toml", "--extra=video", f"--constraints={PROJECT_LOCK.name}")
    pylock = run_uv_pip(
        "compile", *requirements, "--format=pylock.toml", *get_target_options(system)
    )
    lines = [
        f"{package['name']}=={package['version']}"
        + "".join(f" --hash=sha256:{wheel['hashes']['sha256']}" for wheel in package["wheels"])
        for package in tomllib.loads(pylock)["packages"]
    ]
    (LOCK_DIRECTORY / f"{system.name}-wheels.txt").write_text("\n".join(lines) + "\n")


def pin_tools() -> None:
    pins = run_uv_pip("compile", LOCK_DIRECTORY / "tools.in", "--generate-hashes", *UNIVERSAL)
    (LOCK_DIRECTORY / "tools.txt").write_text(pins)


def install_wheels(system: TargetSystem, site_packages: Path, staging_directory: Path) -> None:
    """Install the pinned wheels into `site_packages`, then build and unpack the app's wheel."""
    run_uv_pip(
        *("install", "--no-deps", "--link-mode=copy", f"--target={site_packages}"),
        *get_target_options(system),
        *("--require-hashes", "-r", LOCK_DIRECTORY / f"{system.name}-wheels.txt"),
    )
    options = ("--no-deps", "--no-build-isolation", "--no-index")
    run_tool(
        sys.executable, "-m", "pip", "wheel", *options, f"--wheel-dir={staging_directory}", ROOT
    )
    shutil.unpack_archive(next(staging_directory.glob("pdprior_cam-*.whl")), site_packages, "zip")
