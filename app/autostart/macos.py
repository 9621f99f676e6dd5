"""Start at login on macOS, by a launch agent."""

import plistlib
from pathlib import Path

AGENT_LABEL = "org.pdprior.cam"


class LaunchAgent:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._plist_path = Path.home() / "Library" / "LaunchAgents" / f"{AGENT_LABEL}.plist"

    @property
    def enabled(self) -> bool:
        return self._plist_path.is_file()

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        if not enabled:
            self._plist_path.unlink(missing_ok=True)
            return
        agent = {
            "Label": AGENT_LABEL,
            "ProgramArguments": self._get_program_arguments(),
            "RunAtLoad": True,
            "ProcessType": "Interactive",  # otherwise launchd throttles it as a background job
        }
        self._plist_path.parent.mkdir(parents=True, exist_ok=True)
        self._plist_path.write_bytes(plistlib.dumps(agent))

    def _get_program_arguments(self) -> list[str]:
        """Launch through the .app bundle, if any, because the camera permission belongs to it."""
        for directory in Path(self._command[0]).parents:
            if directory.suffix == ".app":
                return ["/usr/bin/open", "-g", str(directory), "--args", self._command[-1]]
        return self._command
