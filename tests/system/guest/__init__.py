"""A Linux guest with a real v4l2loopback, for tests that need their own kernel.

It boots Debian's kernel in QEMU, emulated because nested KVM can hang, with no network. Its root is
a read-only mount of the host under a tmpfs overlay, so the checkout and its environment run
unchanged and a job may write anywhere. There is no udev, no video module is loaded until the job
runs `modprobe`, and timings are not representative.
"""

import shutil
import subprocess
from pathlib import Path

from tests.system.guest.image import build_image

PACKAGES = "qemu-system-x86 busybox-static cpio kmod libelf1 gcc make"


def create_disk(path: Path):
    """Create an empty, sparse ext4 image at `path`, and return `path`."""
    subprocess.run(["/sbin/mkfs.ext4", "-q", path, "4G"], check=True, capture_output=True)
    return path


def run(script, output_directory: Path, memory_gb=3, timeout_s=600, systemd_disk=None):
    """Run the bash `script` as root, with `output_directory` as /out, and return its output.

    With `systemd_disk` from `create_disk`, systemd is init, `script` runs after multi-user.target,
    and the overlay is stored on that disk: a second run with it is a reboot.
    """
    assert shutil.which("qemu-system-x86_64"), f"the guest needs: apt-get install {PACKAGES}"
    image_directory = build_image()
    (output_directory / "job.sh").write_text(script)
    (output_directory / "exit").unlink(missing_ok=True)
    share_options = "local,security_model=none,multidevs=remap"
    kernel_options = f"console=ttyS0 quiet panic=-1 mitigations=off KERNEL={image_directory}/kernel"
    disk_options = ()
    if systemd_disk:
        kernel_options += " INIT=systemd"
        disk_options = ("-drive", f"file={systemd_disk},format=raw,if=virtio,cache=unsafe")
    console_output = subprocess.run(
        [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max"),
            *("-smp", "2", "-m", f"{memory_gb}G", "-nic", "none", "-no-reboot"),
            *("-display", "none", "-monitor", "none", "-serial", "stdio"),
            *("-kernel", image_directory / "vmlinuz", "-initrd", image_directory / "initrd.cpio"),
            *("-append", kernel_options, *disk_options),
            *("-virtfs", f"{share_options},path=/,mount_tag=host,readonly=on"),
            *("-virtfs", f"{share_options},path={output_directory},mount_tag=out"),
        ],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=timeout_s,
    ).stdout
    assert (output_directory / "exit").exists(), f"the guest did not finish:\n{console_output}"
    job_output = (output_directory / "job.log").read_text(errors="replace")
    assert (output_directory / "exit").read_text().strip() == "0", f"the job failed:\n{job_output}"
    return job_output
