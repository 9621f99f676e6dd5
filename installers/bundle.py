"""Assembles the bundle: a relocatable directory with Python, the app and its libraries."""

import platform
import shutil
from pathlib import Path

from installers import conda, wheels
from installers.project import (
    INSTALLERS_DIRECTORY,
    LINUX,
    MACOS,
    ROOT,
    WINDOWS,
    TargetSystem,
    run_tool,
)
from installers.prune import prune_bundle

HOST_SYSTEMS = {"Linux": LINUX, "Windows": WINDOWS, "Darwin": MACOS}


def assemble_bundle(
    system: TargetSystem, bundle: Path, licence_directory: Path, staging_directory: Path
) -> None:
    packages = conda.extract_packages(system, "python", staging_directory / "packages")
    for name, package in packages.items():
        shutil.copytree(package / "info/licenses", licence_directory / name)
        merge_package(package, bundle)
    wheels.install_wheels(system, bundle / system.site_packages_path, staging_directory)
    copy_licences(bundle / system.site_packages_path, licence_directory)
    prune_bundle(system, bundle)
    compile_bytecode(bundle / system.stdlib_path, staging_directory / "host")


def merge_package(package: Path, bundle: Path) -> None:
    """Copy the extracted conda `package` into `bundle`, without its metadata."""
    shutil.copytree(package, bundle, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree(bundle / "info")
    if (package / "Library/bin").exists():  # Windows searches the executable's directory for DLLs
        shutil.copytree(package / "Library/bin", bundle, dirs_exist_ok=True)


def copy_licences(site_packages: Path, licence_directory: Path) -> None:
    """Copy each wheel's licence files, and from installers/licences the texts that wheels omit."""
    shutil.copytree(INSTALLERS_DIRECTORY / "licences", licence_directory, dirs_exist_ok=True)
    for name in ("LICENSE", "THIRD_PARTY.md"):
        shutil.copy(ROOT / name, licence_directory)
    for dist_info in site_packages.glob("*.dist-info"):
        destination = licence_directory / dist_info.stem
        for pattern in ("licenses", "sboms", "LICENSE*"):
            for source in dist_info.glob(pattern):
                destination.mkdir(exist_ok=True)
                source.copy_into(destination)


def compile_bytecode(source_directory: Path, host_prefix: Path) -> None:
    """Precompile `source_directory`, because users cannot write `__pycache__` in the bundle.

    Bytecode is specific to a Python version, so the host system's pinned Python is extracted to
    `host_prefix` to write it. It is unchecked, because installers do not preserve source mtimes.
    """
    host = HOST_SYSTEMS[platform.system()]
    for package in conda.extract_packages(host, "python", host_prefix / "packages").values():
        merge_package(package, host_prefix)
    options = ("-q", "-f", "--invalidation-mode=unchecked-hash", f"-s{source_directory}")
    run_tool(host_prefix / host.python_path, "-I", "-m", "compileall", *options, source_directory)
