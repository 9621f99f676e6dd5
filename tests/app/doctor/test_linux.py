"""The Linux checks and setup on a fake /sys. tests/installers/system uses a real kernel."""

import ast
import sys
from pathlib import Path

import pytest

pytest.importorskip("fcntl")

from app.doctor.finding import Verdict
from app.doctor.linux import checks, loopback, setup
from app.doctor.linux.loopback import DEVICE_NAME, LoopbackDevice


def write_file(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class FakeSystem:
    def __init__(self, root):
        self.root, self.commands, self.tools, self.modprobe_config = root, [], set(), ""

    def add_device(self, index, name, is_loopback=True):
        directory = self.root / f"sys/class/video4linux/video{index}"
        write_file(directory / "name", f"{name}\n")
        write_file(self.root / f"dev/video{index}")
        if is_loopback:
            write_file(directory / "max_openers", "10\n")
            write_file(self.root / "sys/module/v4l2loopback/parameters/max_buffers", "4\n")

    def run_command(self, *command):
        if "--showconfig" in command:
            return self.modprobe_config
        self.commands.append(" ".join(command))
        return ""


@pytest.fixture
def system(tmp_path, monkeypatch):
    system = FakeSystem(tmp_path)
    monkeypatch.setattr(loopback, "SYS_DIRECTORY", tmp_path / "sys")
    monkeypatch.setattr(loopback, "DEV_DIRECTORY", tmp_path / "dev")
    monkeypatch.setattr(checks, "MODULES_DIRECTORY", tmp_path / "modules")
    for name in ("PACKAGED_DIRECTORY", "LOCAL_DIRECTORY", "RECEIVE_BUFFER_PATH", "USB_MEMORY_PATH"):
        monkeypatch.setattr(setup, name, tmp_path / name.lower())
    monkeypatch.setattr(setup, "notify_daemon", lambda *_: None)
    monkeypatch.setattr(loopback, "run_command", system.run_command)
    monkeypatch.setattr(loopback, "unload_module", lambda: None)
    monkeypatch.setattr(loopback, "is_exclusive", lambda device: device.index != 7)
    monkeypatch.setattr("shutil.which", lambda tool: tool if tool in system.tools else None)
    return system


def get_last_finding():
    return list(checks.check_virtual_camera(DEVICE_NAME))[-1]


def test_device_uses_first_free_index(system):
    system.add_device(50, "A webcam", is_loopback=False)
    loopback.create_device()
    assert system.commands == [
        'modprobe v4l2loopback devices=1 video_nr=51 exclusive_caps=1 card_label="PDPrior Cam"'
    ]


def test_reload_preserves_other_devices_and_module_limits(system):
    system.add_device(7, "Other Cam")
    loopback.create_device()
    assert system.commands == [
        "modprobe v4l2loopback max_buffers=4 devices=2 video_nr=7,50 exclusive_caps=0,1 "
        'card_label="Other Cam,PDPrior Cam"'
    ]


def test_configured_module_options_are_loaded_first(system):
    system.modprobe_config = 'alias a b\noptions v4l2loopback card_label="Other Cam"\n'
    loopback.create_device()
    assert system.commands[0] == "modprobe v4l2loopback"


def test_module_with_control_node_is_not_reloaded(system):
    system.add_device(7, "Other Cam")
    write_file(system.root / "dev/v4l2loopback")
    system.tools.add("v4l2loopback-ctl")
    loopback.create_device()
    system.add_device(50, DEVICE_NAME)
    loopback.remove_device()
    assert [command.split()[:2] for command in system.commands] == [
        ["v4l2loopback-ctl", "add"],
        ["v4l2loopback-ctl", "delete"],
    ]


def test_obs_device_is_created_if_obs_is_installed(system):
    system.tools.add("obs")
    loopback.create_device()
    assert system.commands[-1].endswith('card_label="OBS Virtual Camera,PDPrior Cam"')


def test_existing_exclusive_device_is_unchanged(system):
    system.add_device(3, DEVICE_NAME)
    loopback.create_device()
    assert system.commands == []
    assert loopback.find_device() == LoopbackDevice(3, DEVICE_NAME)


def test_boot_script_uses_only_old_syntax_and_standard_library():
    tree = ast.parse(Path(loopback.__file__).read_text(), feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert names <= sys.stdlib_module_names


def test_setup_is_idempotent_and_removable(system):
    setup.install_system_setup()
    setup.install_system_setup()
    assert setup.is_installed()
    assert (
        f"-I {setup.LOCAL_DIRECTORY / setup.BOOT_SCRIPT_FILE}"
        in (setup.LOCAL_DIRECTORY / setup.SERVICE_LINK).read_text()
    )
    setup.remove_system_setup()
    assert all(path.is_dir() for path in setup.LOCAL_DIRECTORY.rglob("*"))


def test_package_removal_keeps_source_install_files(system):
    setup.install_system_setup()
    setup.write_files(setup.PACKAGED_DIRECTORY, Path("python"))
    setup.remove_system_setup()
    assert (setup.LOCAL_DIRECTORY / setup.SERVICE_LINK).exists()


def test_setup_writes_no_files_if_package_is_installed(system):
    setup.write_files(setup.PACKAGED_DIRECTORY, Path("python"))
    setup.install_system_setup()
    assert not setup.LOCAL_DIRECTORY.exists()


@pytest.mark.parametrize(("initial", "expected"), [("0", "0"), ("16", "1000"), ("2000", "2000")])
def test_kernel_limit_is_never_lowered(system, initial, expected):
    write_file(setup.USB_MEMORY_PATH, initial)
    assert (checks.check_buffer_limits().verdict is Verdict.WARNING) == (initial != expected)
    setup.install_system_setup()
    assert setup.USB_MEMORY_PATH.read_text() == expected


def test_menu_entry_is_installed_and_removed(tmp_path):
    setup.install_menu_entry(tmp_path, "pdprior-cam")
    assert "Exec=pdprior-cam\n" in (tmp_path / setup.MENU_ENTRY_FILE).read_text()
    assert "<svg" in (tmp_path / setup.MENU_ICON_FILE).read_text()
    setup.remove_menu_entry(tmp_path)
    assert all(path.is_dir() for path in tmp_path.rglob("*"))


def test_missing_module_skips_dependent_checks(system):
    system.tools.add("apt")
    (finding,) = checks.check_virtual_camera(DEVICE_NAME)
    assert finding.verdict is Verdict.FAULT
    assert "apt install linux-headers" in finding.fix


def test_secure_boot_check_fails_until_module_is_loaded(system, monkeypatch):
    monkeypatch.setattr("platform.release", lambda: "6.1")
    write_file(
        checks.MODULES_DIRECTORY / "6.1/modules.dep",
        "updates/dkms/v4l2loopback.ko.zst: videodev.ko\n",
    )
    assert get_last_finding().fix == checks.RUN_DOCTOR_FIX
    assert get_last_finding().is_repairable
    write_file(loopback.SYS_DIRECTORY / checks.SECURE_BOOT_VARIABLE, "\x06\0\0\0\x01")
    assert "mokutil --import" in get_last_finding().fix
    system.add_device(50, DEVICE_NAME)
    assert Verdict.FAULT not in [
        finding.verdict for finding in checks.check_virtual_camera(DEVICE_NAME)
    ]


def test_device_without_exclusive_caps_is_reported(system):
    system.add_device(7, DEVICE_NAME)
    assert "exclusive_caps" in get_last_finding().detail


def test_permission_error_suggests_video_group(system, monkeypatch):
    def raise_permission_error(device):
        raise PermissionError

    system.add_device(50, DEVICE_NAME)
    monkeypatch.setattr(loopback, "is_exclusive", raise_permission_error)
    assert get_last_finding().fix == checks.JOIN_VIDEO_GROUP_FIX
    assert not get_last_finding().is_repairable


@pytest.mark.parametrize(("speed", "warning_count"), [("5000\n", 0), ("480\n", 1)])
def test_usb3_camera_at_usb2_speed_gives_warning(system, speed, warning_count):
    camera = loopback.SYS_DIRECTORY / "devices/usb1/1-2"
    write_file(camera / "speed", speed)
    write_file(camera / "1-2:1.0/bInterfaceClass", "ef\n")
    write_file(camera / "1-2:1.0/bInterfaceSubClass", "05\n")
    (loopback.SYS_DIRECTORY / "bus/usb/devices").mkdir(parents=True)
    (loopback.SYS_DIRECTORY / "bus/usb/devices/1-2:1.0").symlink_to(camera / "1-2:1.0")
    assert len(list(checks.check_usb_speed())) == warning_count
