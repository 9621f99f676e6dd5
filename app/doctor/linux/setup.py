"""The system setup: udev rule, kernel limits, boot service and menu entry.

The .deb ships the files in /usr/lib, and `doctor --fix` writes them to /etc. Root runs this module
as `python -m app.doctor.linux.setup install|remove`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from app.doctor.linux import loopback

PACKAGED_DIRECTORY = Path("/usr/lib")
LOCAL_DIRECTORY = Path("/etc")
SYSTEM_PYTHON = Path("/usr/bin/python3")
SERVICE_FILE = "systemd/system/pdprior-cam-device.service"
SERVICE_LINK = "systemd/system/multi-user.target.wants/pdprior-cam-device.service"
BOOT_SCRIPT_FILE = "pdprior-cam/loopback.py"

RECEIVE_BUFFER_BYTES = 32 * 2**20  # three 16-bit frames of a 5 MP sensor
RECEIVE_BUFFER_PATH = Path("/proc/sys/net/core/rmem_max")
USB_MEMORY_MB = 1000  # the default of 16 MB holds three 8-bit frames; drivers queue more
USB_MEMORY_PATH = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
USB3_VISION_INTERFACE = "ef05"  # bInterfaceClass and bInterfaceSubClass, for every vendor

MENU_ENTRY_FILE = "applications/pdprior-cam.desktop"
MENU_ICON_FILE = "icons/hicolor/scalable/apps/pdprior-cam.svg"
ICON_SOURCE_PATH = Path(__file__).parents[3] / "ui/icons/app.svg"


def render_files(directory: Path, python: Path) -> dict[str, str]:
    """Map each path, relative to `directory`, to its text. `python` runs the boot script."""
    return {
        "udev/rules.d/70-pdprior-cam.rules": (
            "# PDPrior Cam: the user of the active local session may open USB3 Vision cameras.\n"
            'SUBSYSTEM=="usb", ENV{DEVTYPE}=="usb_device", '
            f'ENV{{ID_USB_INTERFACES}}=="*:{USB3_VISION_INTERFACE}??:*", '
            'TAG+="uaccess", GROUP="video", MODE="0660"\n'
        ),
        "sysctl.d/30-pdprior-cam.conf": (
            "# PDPrior Cam: a GigE camera sends each frame in one burst.\n"
            f"net.core.rmem_max = {RECEIVE_BUFFER_BYTES}\n"
        ),
        "tmpfiles.d/pdprior-cam.conf": (
            "# PDPrior Cam: usbfs buffer memory for a USB3 camera's frames.\n"
            f"w! {USB_MEMORY_PATH} - - - - {USB_MEMORY_MB}\n"
        ),
        SERVICE_FILE: (
            "[Unit]\n"
            f'Description=Make the virtual camera "{loopback.DEVICE_NAME}"\n'
            "After=systemd-modules-load.service dkms.service akmods.service\n"
            "Before=display-manager.service v4l2-relayd.service\n\n"
            "[Service]\n"
            "Type=oneshot\n"
            "RemainAfterExit=yes\n"
            f"ExecStart={python} -I {directory / BOOT_SCRIPT_FILE}\n"
        ),
        BOOT_SCRIPT_FILE: Path(loopback.__file__).read_text(encoding="utf-8"),
    }


def write_files(directory: Path, python: Path, root: Path = Path("/")) -> None:
    base_directory = root / directory.relative_to("/")
    for name, text in render_files(directory, python).items():
        (base_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (base_directory / name).write_text(text, encoding="utf-8")
    service_link = base_directory / SERVICE_LINK
    service_link.parent.mkdir(exist_ok=True)
    service_link.unlink(missing_ok=True)
    service_link.symlink_to(Path("..", service_link.name))


def is_packaged() -> bool:
    return (PACKAGED_DIRECTORY / SERVICE_FILE).exists()


def is_installed() -> bool:
    return any(
        (directory / SERVICE_LINK).exists() for directory in (PACKAGED_DIRECTORY, LOCAL_DIRECTORY)
    )


def install_system_setup() -> None:
    """Write the files unless the .deb provides them, and apply them without a reboot."""
    if not is_packaged():
        write_files(LOCAL_DIRECTORY, SYSTEM_PYTHON)
    raise_limit(RECEIVE_BUFFER_PATH, RECEIVE_BUFFER_BYTES)
    raise_limit(USB_MEMORY_PATH, USB_MEMORY_MB)
    notify_daemon("systemctl", "daemon-reload")
    notify_daemon("udevadm", "control", "--reload")
    notify_daemon("udevadm", "trigger", "--action=change", "--subsystem-match=usb")
    loopback.create_device()


def remove_system_setup() -> None:
    """Undo `install_system_setup`.

    While the .deb is installed, files in /etc belong to a source installation and are kept.
    """
    if not is_packaged():
        for name in (*render_files(LOCAL_DIRECTORY, SYSTEM_PYTHON), SERVICE_LINK):
            (LOCAL_DIRECTORY / name).unlink(missing_ok=True)
        shutil.rmtree((LOCAL_DIRECTORY / BOOT_SCRIPT_FILE).parent, ignore_errors=True)
    loopback.remove_device()


def is_limit_below(limit_path: Path, minimum: int) -> bool:
    """Return whether the kernel limit is below `minimum`. 0 or no such file means unlimited."""
    return limit_path.exists() and 0 < int(limit_path.read_text()) < minimum


def raise_limit(limit_path: Path, minimum: int) -> None:
    # In a container, the kernel limits are read-only.
    if is_limit_below(limit_path, minimum) and os.access(limit_path, os.W_OK):
        limit_path.write_text(str(minimum))


def notify_daemon(*command: str) -> None:
    """Run `command` if it is installed. Failure is ignored: a daemon reads its files on start."""
    if shutil.which(command[0]):
        subprocess.run(command, capture_output=True)


def format_menu_entry(command: str) -> str:
    """Return a desktop entry. `command` must already be quoted for the Exec key."""
    return (
        "[Desktop Entry]\n"
        "Type=Application\n"
        "Name=PDPrior Cam\n"
        "Comment=Take the glare off eyeglasses in video calls\n"
        f"Exec={command}\n"
        "Icon=pdprior-cam\n"
        "Categories=AudioVideo;Video;\n"
        "Keywords=camera;webcam;glare;glasses;\n"
    )


def install_menu_entry(data_directory: Path, command: str) -> None:
    """Write the menu entry and its icon under `data_directory`, such as /usr/share."""
    for name in (MENU_ENTRY_FILE, MENU_ICON_FILE):
        (data_directory / name).parent.mkdir(parents=True, exist_ok=True)
    (data_directory / MENU_ENTRY_FILE).write_text(format_menu_entry(command), encoding="utf-8")
    shutil.copyfile(ICON_SOURCE_PATH, data_directory / MENU_ICON_FILE)


def remove_menu_entry(data_directory: Path) -> None:
    for name in (MENU_ENTRY_FILE, MENU_ICON_FILE):
        (data_directory / name).unlink(missing_ok=True)


if __name__ == "__main__":
    os.umask(0o022)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    try:
        {"install": install_system_setup, "remove": remove_system_setup}[sys.argv[1]]()
    except (loopback.SetupError, OSError) as error:
        sys.exit(f"PDPrior Cam: {error}")
