"""Pins, downloads, verifies and extracts the conda-forge packages that provide Python.

They are extracted, not installed: installation rewrites paths in the binaries, which invalidates
macOS code signatures.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from installers.project import (
    LOCK_DIRECTORY,
    MIN_MACOS_VERSION,
    BuildError,
    TargetSystem,
    get_cache_directory,
    run_tool,
)

# Python's other dependencies are used only by modules that prune.py deletes.
BUNDLED_PACKAGES = (
    *("python", "libpython", "bzip2", "libexpat", "libffi", "liblzma", "libmpdec", "libuuid"),
    *("libzlib", "ucrt", "vc14_runtime", "vcomp14", "menuinst"),
)


def run_micromamba_create(system: TargetSystem, *arguments: str) -> Any:
    """Return the parsed JSON output of `micromamba create` for `system`."""
    output = run_tool(
        *("micromamba", "create", "--yes", "--json", "--name=unused"),
        *("--override-channels", "--channel=conda-forge", f"--platform={system.conda_platform}"),
        *arguments,
        MAMBA_ROOT_PREFIX=str(get_cache_directory() / "conda"),
        CONDA_PKGS_DIRS=str(get_download_directory(system)),
        CONDA_OVERRIDE_GLIBC="2.35",
        CONDA_OVERRIDE_OSX=MIN_MACOS_VERSION,
        CONDA_OVERRIDE_WIN="10",
    )
    return json.loads(output)


def get_download_directory(system: TargetSystem) -> Path:
    return get_cache_directory() / "conda" / system.conda_platform


def pin_packages(system: TargetSystem, component: str, *arguments: str) -> None:
    """Resolve the specs in `arguments`, and write the lock file SYSTEM-COMPONENT.txt."""
    packages = run_micromamba_create(system, "--dry-run", *arguments)["actions"]["LINK"]
    lines = [
        f"{package['name']}={package['version']}={package['build']} {package['sha256']}\n"
        for package in packages
        if package["name"] in BUNDLED_PACKAGES
    ]
    (LOCK_DIRECTORY / f"{system.name}-{component}.txt").write_text("".join(sorted(lines)))


def extract_packages(system: TargetSystem, component: str, destination: Path) -> dict[str, Path]:
    """Extract the packages of SYSTEM-COMPONENT.txt, and return their directories by name."""
    lines = (LOCK_DIRECTORY / f"{system.name}-{component}.txt").read_text().splitlines()
    sha256_by_spec = dict(line.split() for line in lines)
    download_directory = get_download_directory(system)

    def find_archive(spec: str) -> Path | None:
        return next(download_directory.rglob(f"{spec.replace('=', '-')}.conda"), None)

    if not all(map(find_archive, sha256_by_spec)):
        run_micromamba_create(system, "--download-only", "--no-deps", *sha256_by_spec)
    directories = {}
    for spec, sha256 in sha256_by_spec.items():
        name, archive = spec.split("=")[0], find_archive(spec)
        if archive is None or hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
            raise BuildError(
                f"{spec} does not match its pinned SHA-256. Delete {download_directory}."
            )
        directories[name] = destination / name
        run_tool("micromamba", "package", "extract", archive, directories[name])
    return directories
