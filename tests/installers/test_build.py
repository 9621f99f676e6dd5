"""The parts of the build that need no download."""

import hashlib
import plistlib
import re
import subprocess
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from installers import conda, prune
from installers.macos import udif
from installers.project import (
    LINUX,
    LOCK_DIRECTORY,
    METADATA,
    PROJECT_LOCK,
    PYTHON_VERSION,
    ROOT,
    SYSTEMS,
    BuildError,
)
from installers.windows import unity_capture

BUNDLED_REQUIREMENTS = METADATA["dependencies"] + METADATA["optional-dependencies"]["video"]
MARKER_ENVIRONMENTS = {
    "linux": {"sys_platform": "linux", "platform_machine": "x86_64"},
    "windows": {"sys_platform": "win32", "platform_machine": "AMD64"},
    "macos": {"sys_platform": "darwin", "platform_machine": "arm64"},
}


def read_pins(lock):
    lines = (LOCK_DIRECTORY / lock).read_text().splitlines()
    return dict(re.match(r"([\w.-]+)=+([^ =]+)", line).groups() for line in lines)


@pytest.mark.parametrize("system", SYSTEMS)
def test_wheel_pins_satisfy_project_dependencies(system):
    pins = read_pins(f"{system}-wheels.txt")
    for requirement in map(Requirement, BUNDLED_REQUIREMENTS):
        if requirement.marker and not requirement.marker.evaluate(MARKER_ENVIRONMENTS[system]):
            continue
        version = pins.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"run: installers/build {system} --pin"
    assert not pins.keys() & {"diffusers", "torch"}


@pytest.mark.parametrize("system", SYSTEMS)
def test_installers_and_source_installs_use_the_same_versions(system):
    project_pins = {line.split()[0] for line in PROJECT_LOCK.read_text().splitlines()}
    wheel_pins = {"==".join(pin) for pin in read_pins(f"{system}-wheels.txt").items()}
    assert wheel_pins <= project_pins, f"run: installers/build {system} --pin"
    assert read_pins(f"{system}-python.txt")["python"].startswith(f"{PYTHON_VERSION}.")
    assert PYTHON_VERSION in SpecifierSet(METADATA["requires-python"])


def test_project_lock_pins_every_dependency_and_has_no_url():
    lines = PROJECT_LOCK.read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all(pin.url is None and re.fullmatch(r"==[\w.]+", str(pin.specifier)) for pin in pins)
    groups = [METADATA["dependencies"], *METADATA["optional-dependencies"].values()]
    for requirement in (Requirement(text) for group in groups for text in group):
        name = canonicalize_name(requirement.name)
        versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == name]
        assert versions, f"{name} is not pinned. Run: installers/build SYSTEM --pin"
        assert all(version in requirement.specifier for version in versions)


@pytest.mark.parametrize("lock", sorted(LOCK_DIRECTORY.glob("*.txt")), ids=lambda path: path.name)
def test_every_pin_has_a_hash_and_no_url(lock):
    for line in lock.read_text().replace("\\\n", "").splitlines():
        assert re.search(r"\b[0-9a-f]{64}$", line)
        assert "://" not in line


def test_third_party_lists_every_bundled_package_and_extra():
    text = canonicalize_name((ROOT / "THIRD_PARTY.md").read_text(encoding="utf-8"))
    names = {name for lock in LOCK_DIRECTORY.glob("*-*.txt") for name in read_pins(lock.name)}
    for extra in METADATA["optional-dependencies"].values():
        names |= {Requirement(requirement).name for requirement in extra}
    assert not [name for name in names if canonicalize_name(name) not in text]


def test_output_process_does_not_load_pyav():
    """pyvirtualcam is GPL-2.0, and PyAV's FFmpeg is GPL-3.0."""
    code = "import sys, app.cli, app.live.output.worker; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_conda_package_with_wrong_hash_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("PDPRIOR_CAM_CACHE", str(tmp_path))
    conda.get_download_directory(LINUX).mkdir(parents=True)
    for spec in (LOCK_DIRECTORY / "linux-python.txt").read_text().split()[::2]:
        (conda.get_download_directory(LINUX) / f"{spec.replace('=', '-')}.conda").write_text(
            "another"
        )
    with pytest.raises(BuildError, match="does not match its pinned SHA-256"):
        conda.extract_packages(LINUX, "python", tmp_path)


def test_filter_is_copied_only_if_its_hash_matches(tmp_path, monkeypatch):
    source, destination = tmp_path / "my filters", tmp_path
    source.mkdir()
    monkeypatch.setattr(unity_capture, "SHA256", {"a.dll": hashlib.sha256(b"right").hexdigest()})
    with pytest.raises(BuildError, match="Could not fetch"):
        unity_capture.fetch_filter(source, destination)
    (source / "a.dll").write_bytes(b"wrong")
    with pytest.raises(BuildError, match="does not match its pinned SHA-256"):
        unity_capture.fetch_filter(source, destination)
    (source / "a.dll").write_bytes(b"right")
    unity_capture.fetch_filter(source, destination)
    assert (destination / "a.dll").read_bytes() == b"right"


def test_pruning_keeps_every_qt_module_that_the_app_imports():
    sources = (
        path.read_text("utf-8")
        for package in ("app", "ui")
        for path in ROOT.glob(f"{package}/**/*.py")
    )
    imported_modules = {
        name for source in sources for name in re.findall(r"PySide6\.(Qt\w+)", source)
    }
    assert imported_modules
    assert all(prune.QT_KEEP_PATTERN.fullmatch(f"{name}.abi3.so") for name in imported_modules)
    assert not prune.QT_KEEP_PATTERN.fullmatch("Qt/lib/libQt6Quick.so.6")


def test_pruning_keeps_model_weights_and_their_runtimes(tmp_path):
    site_packages = tmp_path / LINUX.site_packages_path
    kept_paths = [
        site_packages / name
        for name in (
            "ai_edge_litert/interpreter.py",
            "cv2/dnn/__init__.py",
            "pipeline/pdprior/weights/base.tflite",
            "pipeline/pdprior/weights/prior.tflite",
        )
    ]
    deleted_path = site_packages / "cv2/dnn/__init__.pyi"
    for path in (*kept_paths, deleted_path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    prune.prune_bundle(LINUX, tmp_path)
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == kept_paths


@given(st.integers(1, 3 * udif.CHUNK_SECTORS), st.binary(min_size=8, max_size=8))
def test_udif_compression_round_trips(tmp_path_factory, sector_count, pattern):
    image, dmg = (tmp_path_factory.getbasetemp() / name for name in ("image", "image.dmg"))
    image.write_bytes(pattern * (sector_count * udif.SECTOR_BYTES // 8))
    udif.compress_image(image, dmg, level=1)
    compressed = dmg.read_bytes()
    magic, *_, start, length, _, _, stored_sector_count = udif.TRAILER.unpack(compressed[-512:])
    assert (magic, stored_sector_count) == (b"koly", sector_count)
    table = plistlib.loads(compressed[start:][:length])["resource-fork"]["blkx"][0]["Data"]
    *chunks, _ = udif.CHUNK.iter_unpack(table[udif.BLOCK_TABLE.size :])
    decompressed = b"".join(
        zlib.decompress(compressed[offset : offset + size]) for *_, offset, size in chunks
    )
    assert decompressed == image.read_bytes()
