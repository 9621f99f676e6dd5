"""Restarts the app after an upgrade of the .deb, once that interrupts nothing.

The package keeps a running app on the files of its own version. `sys.executable` is a symbolic
link, which the package points at the new version once that is complete.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ui.contract import CameraState, Status


class UpgradeWatcher:
    def __init__(self) -> None:
        self._running_executable = Path(sys.executable).resolve()

    def should_restart(self, status: Status) -> bool:
        """Return whether another version is installed, and no call can be in progress."""
        if status.camera is CameraState.ON or status.reading:
            return False
        installed_executable = Path(sys.executable).resolve()
        return installed_executable != self._running_executable and installed_executable.exists()


def restart_app(arguments: Sequence[str]) -> NoReturn:
    """Replace this process with `pdprior-cam ARGUMENTS`, from the installed version."""
    interpreter_arguments = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    os.execv(sys.executable, [sys.executable, *interpreter_arguments, *arguments])
