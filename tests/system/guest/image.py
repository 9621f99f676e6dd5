"""Builds the guest's kernel and initramfs from Debian's packages, without installing them."""

import re
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

SOURCE_DIRECTORY = Path(__file__).parent
CACHE_DIRECTORY = (
    SOURCE_DIRECTORY.parents[2] / "build" / "guest"
).resolve()  # the guest mounts it by this path
BOOT_MODULES = (
    "virtio_pci",
    "9pnet_virtio",
    "9p",
    "overlay",
    "virtio_blk",
    "crc32c_generic",
    "ext4",
)


def build_image():
    """Return the directory of `vmlinuz`, `initrd.cpio` and `kernel/` (the extracted packages)."""
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE_DIRECTORY / "lock"):
        release = _find_dependencies("linux-image-amd64", "linux-image")[0].removeprefix(
            "linux-image-"
        )
        image_directory = CACHE_DIRECTORY / release
        if not (image_directory / "vmlinuz").exists():
            shutil.rmtree(image_directory, ignore_errors=True)
            _extract_packages(release, image_directory / "kernel")
            _compile_loopback(release, image_directory / "kernel")
            shutil.copy(
                image_directory / "kernel" / "boot" / f"vmlinuz-{release}",
                image_directory / "vmlinuz",
            )
        initrd = image_directory / "initrd.cpio"
        if (
            not initrd.exists()
            or initrd.stat().st_mtime < (SOURCE_DIRECTORY / "init.sh").stat().st_mtime
        ):
            _pack_initrd(release, image_directory)
    return image_directory


def _run_command(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


def _find_dependencies(package, prefix):
    return re.findall(rf"Depends: ({prefix}\S+)", _run_command("apt-cache", "depends", package))


def _extract_packages(release, kernel_directory):
    kernel_directory.mkdir(parents=True)
    headers = f"linux-headers-{release}"
    packages = [f"linux-image-{release}", headers, "v4l2loopback-dkms"]
    packages += _find_dependencies(headers, "linux-(?:headers|kbuild)")
    _run_command("apt-get", "download", *packages, cwd=kernel_directory)
    for package in kernel_directory.glob("*.deb"):
        _run_command("dpkg", "--extract", package, kernel_directory)
        package.unlink()


def _compile_loopback(release, kernel_directory):
    sources = kernel_directory / "usr" / "src"
    headers = sources / f"linux-headers-{release}"
    (common,) = sources.glob("linux-headers-*-common")
    (headers / "Makefile").write_text(f"include {common}/Makefile\n")  # replaces a /usr/src path
    (loopback,) = sources.glob("v4l2loopback-*")
    _run_command("make", "-C", headers, f"M={loopback}", "modules")
    updates = kernel_directory / "lib" / "modules" / release / "updates"
    updates.mkdir()
    shutil.copy(loopback / "v4l2loopback.ko", updates)
    _run_command("/sbin/depmod", "--basedir", kernel_directory, release)


def _pack_initrd(release, image_directory):
    root = image_directory / "initrd"
    shutil.rmtree(root, ignore_errors=True)
    for directory_name in ("bin", "modules", "host", "changes", "new"):
        (root / directory_name).mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin")
    shutil.copy(SOURCE_DIRECTORY / "init.sh", root / "init")
    (root / "init").chmod(0o755)
    modprobe = (
        "/sbin/modprobe",
        "-d",
        image_directory / "kernel",
        "-S",
        release,
        "--show-depends",
        "--all",
    )
    module_paths = re.findall(
        r"^insmod (\S+)", _run_command(*modprobe, *BOOT_MODULES), re.MULTILINE
    )
    for index, module in enumerate(dict.fromkeys(module_paths)):
        shutil.copy(module, root / "modules" / f"{index:02}.ko")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    _run_command(
        "cpio", "-o", "-H", "newc", "-F", image_directory / "initrd.cpio", input=names, cwd=root
    )
