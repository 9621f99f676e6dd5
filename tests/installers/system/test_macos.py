"""Static checks of the .dmg on Linux: its format, the bundle's layout, and each binary's links."""

import hashlib
import os
import plistlib
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from macholib import mach_o
from macholib.MachO import MachO
from PIL import Image

from installers.macos.dmg import is_mach_o
from installers.project import MACOS, MIN_MACOS_VERSION, VERSION

pytestmark = pytest.mark.timeout(1200)
ARM64 = 0x0100000C
CODE_DIRECTORY = b"\xfa\xde\x0c\x02"


@pytest.fixture(scope="module")
def volume(build_installer, tmp_path_factory):
    dmg, directory = build_installer("macos", "*.dmg"), tmp_path_factory.mktemp("dmg")
    subprocess.run(["7z", "e", "-tdmg", f"-o{directory}", dmg], check=True)  # 7z verifies the CRCs
    (image,) = directory.iterdir()
    extract = ["-osirrox", "on", "-indev", image, "-extract", "/", directory / "volume"]
    subprocess.run(["xorriso", *extract], check=True)
    return directory / "volume"


@pytest.fixture(scope="module")
def contents(volume):
    return volume / "PDPrior Cam.app/Contents"


@pytest.fixture(scope="module")
def binaries(contents):
    """Each binary's arm64 Mach-O header by path, or None if it has no arm64 slice."""
    return {
        path: next((h for h in MachO(path, True).headers if h.header.cputype == ARM64), None)
        for path in filter(is_mach_o, contents.rglob("*"))
    }


def get_load_commands(header, command_type):
    return [(command, data) for load, command, data in header.commands if load.cmd == command_type]


def test_volume_has_applications_link_and_obs_instructions(volume):
    assert (volume / "Applications").readlink() == Path("/Applications")
    assert '"OBS Virtual Camera"' in (volume / "Read me.txt").read_text()


def test_info_plist_declares_a_menu_bar_app_with_camera_usage(contents):
    info = plistlib.loads((contents / "Info.plist").read_bytes())
    assert info["LSUIElement"] is True
    assert "glare" in info["NSCameraUsageDescription"]
    assert info["CFBundleShortVersionString"] == VERSION
    assert Image.open(contents / "Resources" / info["CFBundleIconFile"]).size == (1024, 1024)
    executable = contents / "MacOS" / info["CFBundleExecutable"]
    assert is_mach_o(executable)
    for path in (executable, Path(f"{executable}-script"), executable.with_name("python")):
        assert os.access(path, os.X_OK)


def test_bundle_contains_the_app_models_and_codecs_but_not_torch(contents):
    site_packages = contents / "Resources/python" / MACOS.site_packages_path
    assert len(list(site_packages.glob("pipeline/face/models/*.tflite"))) == 2
    assert (site_packages / f"app/__pycache__/cli.{sys.implementation.cache_tag}.pyc").exists()
    assert (site_packages / "PySide6/Qt/plugins/platforms/libqcocoa.dylib").exists()
    assert (site_packages / "AVFoundation").is_dir()
    assert all((site_packages / name).is_dir() for name in ("av", "pi_heif"))
    assert not [name for name in ("torch", "diffusers") if (site_packages / name).exists()]
    assert (contents / "Resources/licences/LGPL-3.0.txt").exists()


def test_bundle_has_no_external_symlinks_or_foreign_binaries(contents):
    for path in contents.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(contents)
        if path.is_file():
            with path.open("rb") as file:
                assert file.read(4) not in (b"\x7fELF", b"MZ\x90\x00"), path


def test_every_binary_supports_arm64_and_the_minimum_macos_version(binaries):
    assert len(binaries) > 100
    assert not [path for path, header in binaries.items() if header is None]
    major, minor = map(int, MIN_MACOS_VERSION.split("."))
    min_version = major << 16 | minor << 8
    required_versions = {
        path.name: command.minos
        for path, header in binaries.items()
        for command, _ in get_load_commands(header, mach_o.LC_BUILD_VERSION)
    }
    assert not {
        name: hex(minos) for name, minos in required_versions.items() if minos > min_version
    }


def test_every_linked_library_is_bundled_or_part_of_macos(contents, binaries):
    python = contents / "Resources/python" / MACOS.python_path

    def get_rpaths(path):
        texts = (
            data.rstrip(b"\0").decode()
            for _, data in get_load_commands(binaries[path], mach_o.LC_RPATH)
        )
        return [text.replace("@loader_path", str(path.parent)) for text in texts]

    missing = []
    for path, header in binaries.items():
        for _, _, name in header.walkRelocatables():
            if name.startswith(("/usr/lib/", "/System/Library/")):
                continue
            name = name.replace("@loader_path", str(path.parent))
            candidates = [
                name.replace("@rpath", directory)
                for directory in get_rpaths(path) + get_rpaths(python)
            ]
            if not any(Path(candidate).resolve() in binaries for candidate in [name, *candidates]):
                missing.append((path.name, name))
    assert not missing


def test_every_binary_still_matches_its_signature(binaries):
    """On Apple silicon, a page whose hash does not match terminates the process."""
    for path, header in binaries.items():
        code = path.read_bytes()[header.offset :]
        ((signature, _),) = get_load_commands(header, mach_o.LC_CODE_SIGNATURE)
        start = code.index(CODE_DIRECTORY, signature.dataoff)
        fields = struct.unpack_from(">16xI8xIIBBxB", code, start)
        hash_offset, page_count, limit, hash_size, hash_type, page_bits = fields
        digest, signed = (hashlib.sha1 if hash_type == 1 else hashlib.sha256), code[:limit]
        actual_hashes = b"".join(
            digest(signed[page << page_bits : (page + 1) << page_bits]).digest()
            for page in range(page_count)
        )
        assert actual_hashes == code[start + hash_offset :][: page_count * hash_size], path
