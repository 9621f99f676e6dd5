"""An isolated Xvfb desktop on which the real app runs in a loopback-only network namespace."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import psutil

from tests.support.waiting import wait_until

APP_COMMAND = [sys.executable, "-m", "app"]
NETWORK_NAMESPACE_PREFIX = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SCREEN_WH = (1440, 900)
THEMES = {"light": ("BreezeLight", "239,240,241"), "dark": ("BreezeDark", "42,46,50")}


class Desktop(ExitStack):
    """An X server with a window manager. It poses as KDE, whose theme is one INI file."""

    def __init__(self, home, theme="light", scale=1):
        super().__init__()
        self.home = home
        self._size_wh = tuple(scale * side for side in SCREEN_WH)
        self.environment = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "PDPRIOR_CAM_HOME": str(home),
            "XDG_CONFIG_DIRS": str(home / "shared"),
            "XDG_CURRENT_DESKTOP": "KDE",
            "KDE_SESSION_VERSION": "6",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
            "QT_SCALE_FACTOR": str(scale),
        }
        scheme, background_rgb = THEMES[theme]
        foreground_rgb = "252,252,252" if theme == "dark" else "35,38,41"
        (home / ".config").mkdir(parents=True, exist_ok=True)
        (home / ".config/kdeglobals").write_text(
            f"[General]\nColorScheme={scheme}\nfont=Inter,10\nmenuFont=Inter,10\n"
            + "".join(
                f"[Colors:{part}]\nBackgroundNormal={background_rgb}\n"
                f"ForegroundNormal={foreground_rgb}\n"
                for part in ("Window", "Button", "View")
            )
        )

    def __enter__(self):
        geometry = "{}x{}x24".format(*self._size_wh)
        server_command = ["Xvfb", "-displayfd", "1", "-screen", "0", geometry, "-fbdir", self.home]
        xvfb = self.start_process(
            *server_command, "-nolisten", "tcp", "-noreset", stdout=subprocess.PIPE
        )
        self.environment["DISPLAY"] = f":{int(xvfb.stdout.readline())}"
        self.start_process("openbox", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self._is_window_manager_ready)
        return self

    def start_process(self, *command, **popen_options):
        process = self.enter_context(
            subprocess.Popen(command, env=self.environment, **popen_options)
        )
        self.callback(_terminate_process_tree, process)
        return process

    def start_app(self, *arguments, wrapper_command=()):
        return self.start_process(
            *NETWORK_NAMESPACE_PREFIX, *wrapper_command, *APP_COMMAND, *arguments
        )

    def start_tray(self):
        """Start a system tray in the top left corner, with its first icon at (16, 16)."""
        placement_options = "--edge top --align left --widthtype pixel --width 200 --height 32"
        self.start_process("trayer", *placement_options.split(), stderr=subprocess.DEVNULL)
        wait_until(lambda: self.run_xdotool("search", "--onlyvisible", "--class", "trayer"))

    def run_cli(self, *arguments):
        """Run `pdprior-cam` with `arguments` and return the CompletedProcess."""
        return self._run_process(*NETWORK_NAMESPACE_PREFIX, *APP_COMMAND, *arguments)

    def get_status(self):
        """Return the parsed output of `status --json`, or {} if the app does not respond."""
        return json.loads(self.run_cli("status", "--json").stdout or "{}")

    def run_xdotool(self, *arguments):
        return self._run_process("xdotool", *map(str, arguments)).stdout.strip()

    def find_window(self):
        """Return the X id of the app's window, or "" if it is not visible."""
        return self.run_xdotool("search", "--onlyvisible", "--name", "^PDPrior Cam$")

    def get_screen_pixels(self):
        """Return a memory-mapped view of the screen, (rows, columns, 3) uint8 sRGB."""
        width, height = self._size_wh
        framebuffer = np.memmap(self.home / "Xvfb_screen0", mode="r")
        return framebuffer[-4 * width * height :].reshape(height, width, 4)[..., 2::-1]

    def get_preview_patch(self):
        """Return a memory-mapped view of 24x24 pixels where the preview shows the demo's face."""
        width, height = self._size_wh
        left, top = int(0.39 * width), int(0.34 * height)
        return self.get_screen_pixels()[top : top + 24, left : left + 24]

    def _is_window_manager_ready(self):
        """Openbox registers before it handles events, and never maps a window shown in between."""
        self.run_xdotool("set_num_desktops", 2)
        return self.run_xdotool("get_num_desktops") == "2"

    def _run_process(self, *command):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=120
        )


def contains_video(patch):
    """Return whether `patch` has more than 3 red levels. The window's backgrounds have 1."""
    return len(np.unique(patch[..., 0])) > 3


def _terminate_process_tree(process):
    if process.poll() is not None:
        return
    process_tree = [
        psutil.Process(process.pid),
        *psutil.Process(process.pid).children(recursive=True),
    ]
    process.terminate()
    for survivor in psutil.wait_procs(process_tree, timeout=10)[1]:
        survivor.kill()
