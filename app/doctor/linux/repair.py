"""`doctor --fix` and `--undo`: the .deb's system setup, for an installation from source."""

import os
import shutil
import subprocess
import sys

import platformdirs

from app import autostart
from app.autostart.linux import quote_exec_argument
from app.doctor.finding import REPAIR_COMMAND
from app.doctor.linux import loopback, setup
from capture.frame import InputError

PKEXEC_DISMISSED, PKEXEC_NOT_AUTHORIZED = 126, 127  # exit statuses, from pkexec(1)


def needs_user_entries() -> bool:
    """Return whether to manage this user's menu and autostart entries.

    The .deb installs them for all users, and root has no desktop session.
    """
    return not setup.is_packaged() and os.geteuid() != 0


def describe_system_changes(undo: bool) -> list[str]:
    """Return one line for each step of `apply_system_changes`, for the user to confirm."""
    device = f'the camera "{loopback.DEVICE_NAME}", keeping other programs\' virtual cameras'
    steps = [f"remove {device}" if undo else f"make {device}"]
    if not undo:
        steps.append("raise the kernel's network and USB buffer limits")
    if not setup.is_packaged():
        names = (
            *setup.render_files(setup.LOCAL_DIRECTORY, setup.SYSTEM_PYTHON),
            setup.SERVICE_LINK,
        )
        steps += [
            f"{'delete' if undo else 'write'} {setup.LOCAL_DIRECTORY / name}" for name in names
        ]
    if needs_user_entries():
        steps.append(f"{'remove' if undo else 'add'} your menu entry and start at login")
    return steps


def apply_system_changes(undo: bool) -> bool:
    """Apply or undo the setup. Return False if the root subprocess failed and printed why."""
    command = _build_setup_command(undo)
    if os.geteuid() != 0:
        elevation_tool = shutil.which("sudo") or shutil.which("pkexec")
        if elevation_tool is None:
            raise InputError("This needs root, and there is no sudo or pkexec: run it as root.")
        command.insert(0, elevation_tool)
    if subprocess.run(command).returncode:
        return False
    _update_user_entries(undo)
    return True


def repair_with_polkit() -> None:
    """Apply the setup without a terminal, or raise `InputError`. Blocks on the password dialog."""
    terminal_fix = f"run `{REPAIR_COMMAND}` in a terminal"
    if (pkexec := shutil.which("pkexec")) is None:
        raise InputError(f"pkexec is not installed: {terminal_fix}.")
    result = subprocess.run(
        [pkexec, "--disable-internal-agent", *_build_setup_command(undo=False)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode == PKEXEC_DISMISSED:
        raise InputError("The password dialog was closed, so nothing was changed.")
    if result.returncode == PKEXEC_NOT_AUTHORIZED:
        raise InputError(f"polkit did not authorize the change: {terminal_fix}.")
    if result.returncode:
        raise InputError(" ".join(result.stderr.split()) or f"The setup failed: {terminal_fix}.")
    _update_user_entries(undo=False)


def _build_setup_command(undo: bool) -> list[str]:
    return [sys.executable, "-IB", "-m", setup.__name__, "remove" if undo else "install"]


def _update_user_entries(undo: bool) -> None:
    if not needs_user_entries():
        return
    autostart.create_autostart().enabled = not undo
    if undo:
        setup.remove_menu_entry(platformdirs.user_data_path())
    else:
        setup.install_menu_entry(
            platformdirs.user_data_path(), f"{quote_exec_argument(sys.executable)} -P -m app"
        )
