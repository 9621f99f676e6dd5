"""The real app under Xvfb. Screenshots are saved in each test's temporary directory."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from PIL import Image, ImageColor

from app.desktop import UPGRADE_POLL_INTERVAL_MS
from tests.support.desktop import Desktop, contains_video
from tests.support.waiting import wait_until
from ui import theme

DEMO_ARGUMENTS = ("--source", "demo", "--output", "none")
TRAY_ICON_SLICE = np.s_[:32, :32]
LIVE_RGB, IDLE_RGB, ATTENTION_RGB = (13, 156, 141), (107, 118, 132), (232, 150, 12)
GIGE_VISION_PORT = "3956"


@pytest.fixture
def desktop(tmp_path):
    with Desktop(tmp_path) as desktop:
        yield desktop
    log_path = tmp_path / "pdprior-cam.log"
    assert not log_path.exists() or "Traceback" not in log_path.read_text()


def compute_colour_fraction(pixels, rgb):
    return (pixels == rgb).all(axis=2).mean()


def wait_for_preview(desktop):
    wait_until(desktop.find_window)
    wait_until(lambda: contains_video(desktop.get_preview_patch()))


def wait_for_icon(desktop, rgb):
    wait_until(
        lambda: compute_colour_fraction(desktop.get_screen_pixels()[TRAY_ICON_SLICE], rgb) > 0.1
    )


@pytest.mark.parametrize(("name", "scale"), [("light", 1), ("dark", 2)])
def test_window_uses_system_theme_and_scale(tmp_path, name, scale):
    with Desktop(tmp_path, name, scale) as desktop:
        desktop.start_app(*DEMO_ARGUMENTS)
        wait_for_preview(desktop)
        palette = getattr(theme, name.upper())
        wait_until(
            lambda: (
                compute_colour_fraction(
                    desktop.get_screen_pixels(), ImageColor.getrgb(palette.surface)
                )
                > 0.1
            )
        )
        Image.fromarray(desktop.get_screen_pixels()).save(tmp_path / "window.png")


def test_app_keeps_running_in_tray(desktop):
    desktop.start_tray()
    # Unlike `--output none`, the saved setting leaves this the primary instance.
    (desktop.home / "settings.ini").write_text("[pdprior-cam]\noutput = none\n")
    app = desktop.start_app("--source", "demo", "--background")
    wait_for_icon(desktop, IDLE_RGB)
    assert not desktop.find_window()
    desktop.run_xdotool("mousemove", 16, 16, "click", 1)
    wait_for_preview(desktop)
    wait_for_icon(desktop, LIVE_RGB)

    desktop.run_xdotool("windowminimize", desktop.find_window())
    wait_for_icon(desktop, IDLE_RGB)
    assert "already running" in desktop.run_cli().stdout
    wait_for_preview(desktop)
    desktop.run_xdotool("windowactivate", "--sync", desktop.find_window(), "key", "ctrl+w")
    wait_for_icon(desktop, IDLE_RGB)
    assert desktop.run_cli("--background").returncode == 0
    assert not desktop.find_window()

    assert desktop.run_cli("quit").returncode == 0
    assert app.wait(60) == 0


def test_app_restarts_in_background_after_upgrade_once_window_is_closed(desktop):
    link_path, new_version_path = desktop.home / "python3", desktop.home / "new-version"
    link_path.symlink_to(sys.executable)
    new_version_path.write_text('#!/bin/sh\necho "$*" > "$PDPRIOR_CAM_HOME/arguments"')
    new_version_path.chmod(0o755)
    desktop.environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    desktop.start_tray()
    # The wrapper replaces the command's interpreter with the link.
    app = desktop.start_app(
        *DEMO_ARGUMENTS, wrapper_command=["sh", "-c", 'shift; exec "$0" "$@"', link_path]
    )
    wait_for_preview(desktop)
    link_path.unlink()
    link_path.symlink_to(new_version_path)
    time.sleep(UPGRADE_POLL_INTERVAL_MS / 1000 + 1)
    assert app.poll() is None
    desktop.run_xdotool("windowactivate", "--sync", desktop.find_window(), "key", "ctrl+w")
    assert app.wait(60) == 0
    arguments = (desktop.home / "arguments").read_text()
    assert arguments.endswith("-m app --source=demo --output=none --background\n")


def test_closing_window_without_tray_quits(desktop):
    app = desktop.start_app(*DEMO_ARGUMENTS)
    wait_for_preview(desktop)
    children = psutil.Process(app.pid).children()
    desktop.run_xdotool("windowactivate", "--sync", desktop.find_window(), "key", "ctrl+w")
    assert app.wait(60) == 0
    wait_until(
        lambda: all(not child.is_running() or child.status() == "zombie" for child in children)
    )


@pytest.mark.skipif(any(Path("/dev").glob("video*")), reason="needs a computer with no camera")
def test_startup_without_camera_device_or_tray(desktop):
    app = desktop.start_app()
    wait_for_preview(desktop)
    status = wait_until(lambda: (report := desktop.get_status()).get("output_problem") and report)
    assert status["demo_standing_in"]
    assert status["source"] == "auto"
    assert "doctor" in status["output_problem"]
    desktop.start_tray()
    wait_for_icon(desktop, ATTENTION_RGB)
    Image.fromarray(desktop.get_screen_pixels()).save(desktop.home / "window.png")
    desktop.run_cli("set", "welcomed", "on")
    app.send_signal(signal.SIGTERM)
    assert app.wait(60) == 0
    assert "demo" not in (desktop.home / "settings.ini").read_text()


def test_app_opens_no_network_connection(desktop):
    trace_path = desktop.home / "trace"
    syscall_filter = "trace=socket,connect,listen,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", syscall_filter, "-o", trace_path]
    app = desktop.start_app(wrapper_command=strace)  # runs discovery and the first-run checks
    wait_for_preview(desktop)
    desktop.run_cli("set", "source", "demo")
    wait_until(lambda: desktop.get_status().get("output_problem"), interval_s=1)
    desktop.run_cli("set", "output", "none")  # frames are not counted while the device is missing
    wait_until(lambda: desktop.get_status().get("frames", 0) > 30, interval_s=1)
    desktop.run_cli("quit")
    assert app.wait(60) == 0

    text = trace_path.read_text()
    assert "X11-unix" in text, "strace did not record the X11 connection"
    assert not re.findall(r"socket\(AF_INET6?, SOCK_STREAM.*", text)
    assert set(re.findall(r"sin6?_port=htons\((\d+)\)", text)) <= {GIGE_VISION_PORT}


def test_missing_display_writes_demo_video_and_prints_path(tmp_path):
    result = Desktop(tmp_path).run_cli()
    assert result.returncode == 0
    assert "no display" in result.stderr
    with av.open(result.stdout.removeprefix("Wrote ").strip()) as video:
        assert sum(1 for _ in video.decode(video=0)) == 150


def test_missing_x11_library_error_names_package(desktop):
    (desktop.home / "libxcb-cursor.so.0").touch()  # an empty file shadows the system library
    desktop.environment["LD_LIBRARY_PATH"] = str(desktop.home)
    result = desktop.run_cli("--background")
    assert result.returncode == 1
    assert result.stderr.endswith("sudo apt install libxcb-cursor0\n")


def test_unreachable_display_exits_with_error(tmp_path):
    with Desktop(tmp_path) as desktop:
        pass
    result = desktop.run_cli("--background")
    assert result.returncode == 1
    assert "does not answer" in result.stderr
