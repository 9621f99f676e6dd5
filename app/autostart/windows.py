"""Start at login on Windows, by the registry's Run key and Task Manager's StartupApproved key."""

import subprocess
import sys
import winreg
from contextlib import suppress

assert sys.platform == "win32"  # mypy skips the rest of this module on other platforms

VALUE_NAME = "PDPrior Cam"
RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
STARTUP_APPROVED_KEY = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"
# An odd first byte means disabled. The other bytes hold a timestamp, which may be zero.
DISABLED_FLAG = b"\x03" + bytes(11)


class RunKey:
    """The installer's Run value is machine-wide; a user disables it in StartupApproved."""

    def __init__(self, command: list[str]) -> None:
        self._command = command

    @property
    def enabled(self) -> bool:
        approval_flag = _read_value(winreg.HKEY_CURRENT_USER, STARTUP_APPROVED_KEY)
        if isinstance(approval_flag, bytes) and approval_flag[0] % 2:
            return False
        return _has_machine_entry() or _read_value(winreg.HKEY_CURRENT_USER, RUN_KEY) is not None

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        _delete_value(RUN_KEY)
        _delete_value(STARTUP_APPROVED_KEY)
        if enabled and not _has_machine_entry():
            _write_value(RUN_KEY, winreg.REG_SZ, subprocess.list2cmdline(self._command))
        if not enabled and _has_machine_entry():
            _write_value(STARTUP_APPROVED_KEY, winreg.REG_BINARY, DISABLED_FLAG)


def _has_machine_entry() -> bool:
    return _read_value(winreg.HKEY_LOCAL_MACHINE, RUN_KEY) is not None


def _read_value(hive: int, path: str) -> object:
    with suppress(FileNotFoundError), winreg.OpenKey(hive, path) as key:
        return winreg.QueryValueEx(key, VALUE_NAME)[0]
    return None


def _write_value(path: str, value_type: int, value: str | bytes) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as key:
        winreg.SetValueEx(key, VALUE_NAME, 0, value_type, value)


def _delete_value(path: str) -> None:
    with suppress(FileNotFoundError), winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as key:
        winreg.DeleteValue(key, VALUE_NAME)
