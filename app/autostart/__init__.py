"""Start at login: one backend for each operating system, implementing `ui.services.Autostart`."""

import sys
from pathlib import Path

from ui.services import Autostart

# -P keeps the working directory off sys.path, so that a directory ~/app is not imported.
ARGUMENTS = ["-P", "-m", "app", "--background"]


def create_autostart() -> Autostart:
    """Return the current user's autostart backend for this operating system."""
    python = Path(sys.executable)
    if sys.platform == "win32":
        from app.autostart.windows import RunKey

        return RunKey([str(python.with_name("pythonw.exe")), *ARGUMENTS])
    if sys.platform == "darwin":
        from app.autostart.macos import LaunchAgent

        return LaunchAgent([str(python), *ARGUMENTS])
    from app.autostart.linux import DesktopEntry

    return DesktopEntry([str(python), *ARGUMENTS])
