"""Start at login on Linux, by freedesktop.org's Autostart specification."""

import re
from pathlib import Path

import platformdirs

ENTRY_FILE = Path("autostart", "pdprior-cam.desktop")
DISABLED_PATTERN = re.compile(
    rb"^(Hidden *= *true|X-GNOME-Autostart-enabled *= *false)", re.MULTILINE
)


class DesktopEntry:
    """The user's autostart entry, which overrides the system-wide entry of the .deb."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._user_entry = platformdirs.user_config_path() / ENTRY_FILE
        self._system_entries = [
            Path(directory, ENTRY_FILE)
            for directory in platformdirs.site_config_dir(multipath=True).split(":")
        ]

    @property
    def enabled(self) -> bool:
        return _is_autostart_enabled([self._user_entry, *self._system_entries])

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        if enabled == _is_autostart_enabled(self._system_entries):
            self._user_entry.unlink(missing_ok=True)
            return
        self._user_entry.parent.mkdir(parents=True, exist_ok=True)
        self._user_entry.write_text(
            "[Desktop Entry]\n"
            "Type=Application\n"
            "Name=PDPrior Cam\n"
            "Icon=pdprior-cam\n"
            f"Exec={' '.join(map(quote_exec_argument, self._command))}\n"
            f"Hidden={str(not enabled).lower()}\n",
            encoding="utf-8",
        )


def _is_autostart_enabled(entries: list[Path]) -> bool:
    """Return whether the first existing file in `entries` enables autostart."""
    for entry in entries:
        if entry.is_file():
            return not DISABLED_PATTERN.search(entry.read_bytes())
    return False


def quote_exec_argument(argument: str) -> str:
    """Quote `argument` for the Exec key, then apply the desktop entry's string escapes.

    The Desktop Entry specification's rules differ from a shell's, so `shlex.quote` does not apply.
    """
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", argument)
    return '"' + quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%") + '"'
