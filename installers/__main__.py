"""The builder's command line."""

import hashlib
import tempfile
from pathlib import Path

import click

from installers import conda, wheels
from installers.linux.deb import build_deb
from installers.macos.dmg import build_dmg
from installers.project import (
    MACOS,
    MAX_INSTALLER_SIZE_MB,
    PYTHON_VERSION,
    ROOT,
    SYSTEMS,
    BuildError,
    BuildOptions,
    TargetSystem,
    get_cache_directory,
)
from installers.windows.exe import build_setup_exe

BUILDERS = {"linux": build_deb, "windows": build_setup_exe, "macos": build_dmg}
DIRECTORY = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("system", type=click.Choice(list(SYSTEMS)))
@click.option("--dist", type=DIRECTORY, default=ROOT / "dist", help="Output directory [dist/].")
@click.option("--quick", is_flag=True, help="Use fast compression, for tests: a larger file.")
@click.option(
    "--sign",
    envvar="PDPRIOR_CAM_SIGN",
    help="Windows: a command that signs a file. macOS: a signing identity.",
)
@click.option(
    "--filter",
    "filter_directory",
    type=DIRECTORY,
    envvar="PDPRIOR_CAM_FILTER",
    help="Windows: copy the two UnityCapture DLLs from this directory instead of downloading them.",
)
@click.option("--without-filter", is_flag=True, help="Windows: a test build with no camera.")
@click.option("--pin", is_flag=True, help="Update the lock files to the latest releases, and exit.")
def main(
    system: str,
    dist: Path,
    quick: bool,
    sign: str | None,
    filter_directory: Path | None,
    without_filter: bool,
    pin: bool,
) -> None:
    """Build the installer for SYSTEM, and write its checksum beside it."""
    try:
        if pin:
            pin_dependencies(SYSTEMS[system])
            return
        dist.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=get_cache_directory()) as staging_directory:
            options = BuildOptions(
                Path(staging_directory), dist, quick, sign, filter_directory, without_filter
            )
            check_size_and_write_checksum(BUILDERS[system](options))
    except BuildError as error:
        raise click.ClickException(str(error)) from None


def pin_dependencies(system: TargetSystem) -> None:
    conda.pin_packages(system, "python", f"python={PYTHON_VERSION}")
    if system is MACOS:
        conda.pin_packages(system, "launcher", "--no-deps", "menuinst")
    wheels.pin_project()
    wheels.pin_wheels(system)
    wheels.pin_tools()


def check_size_and_write_checksum(installer: Path) -> None:
    size_mb = installer.stat().st_size / 1e6
    if size_mb > MAX_INSTALLER_SIZE_MB:
        raise BuildError(
            f"{installer} is {size_mb:.0f} MB, over the limit of {MAX_INSTALLER_SIZE_MB} MB."
        )
    sha256 = hashlib.sha256(installer.read_bytes()).hexdigest()
    Path(f"{installer}.sha256").write_text(f"{sha256}  {installer.name}\n", newline="\n")
    click.echo(f"{installer}: {size_mb:.1f} MB")


main(prog_name="installers/build")
