"""The end-to-end scenario that runs in one boot of the guest. `test_guest.py` checks its results.

Each step waits for the expected state, and writes to /out/observations.json and /out/NAME.png.
"""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from app import control
from app.live.output.worker import BACKGROUND_RGB
from tests.support.waiting import wait_until
from tests.system.guest.browser import Browser

DEVICE_NAME, DEVICE_NODE, WEBCAM_NODE = "PDPrior Cam", "/dev/video10", "/dev/video20"
UNPRIVILEGED_USER = {"user": "nobody", "group": "nogroup", "extra_groups": []}
OUTPUT_DIRECTORY = Path("/out")
observations = {}
wait_in_guest = partial(wait_until, timeout_s=300, interval_s=0.5)  # emulation is slow


def record_observation(name, value=True):
    print(f"{time.monotonic():5.0f} s  {name}: {value}", flush=True)
    observations[name] = value
    (OUTPUT_DIRECTORY / "observations.json").write_text(json.dumps(observations))


def get_status():
    with suppress(control.InputError):
        return control.send_request("status")
    return {}


def start_app():
    command = [sys.executable, "-m", "app", "run", "--source", "demo", "--keep-preset"]
    return subprocess.Popen(command, start_new_session=True, **UNPRIVILEGED_USER)


def wait_for_new_frames():
    initial_frame_count = wait_in_guest(get_status)["frames"]  # a request can time out here
    wait_in_guest(lambda: get_status().get("frames", 0) > initial_frame_count + 2)


def save_browser_frame(browser, name):
    wait_for_new_frames()
    (OUTPUT_DIRECTORY / f"{name}.png").write_bytes(png := browser.capture_frame())
    record_observation(name, Image.open(io.BytesIO(png)).size)


def has_open_file(process, node):
    with suppress(OSError):  # the process has exited
        for fd in Path(f"/proc/{process.pid}/fd").iterdir():
            with suppress(OSError):
                if str(fd.readlink()) == node:
                    return True
    return False


def has_child_with_open_file(app, node):
    return any(has_open_file(child, node) for child in psutil.Process(app.pid).children())


class V4l2Reader:
    """Streams with v4l2-ctl as the app's user, keeping only the latest frame's luma plane."""

    def __init__(self, size_wh):
        self.luma, self._size_wh = None, size_wh
        command = ["v4l2-ctl", "-d", DEVICE_NODE, "--stream-mmap", "--stream-to=-"]
        self._process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **UNPRIVILEGED_USER
        )
        threading.Thread(target=self._read_frames, daemon=True).start()

    def classify_frame(self):
        """Return "blank", "placeholder" or "video", or None before the first frame."""
        if self.luma is None:
            return None
        if self.luma.max() <= 16:
            return "blank"
        background_luma = 16 + np.dot(BACKGROUND_RGB, (0.257, 0.504, 0.098))
        return "placeholder" if np.abs(self.luma[:8] - background_luma).max() < 2 else "video"

    def wait_for_video(self):
        """Wait for a video frame, and return the class of the latest frame."""
        return wait_in_guest(lambda: self.classify_frame() == "video" and self.classify_frame())

    def wait_for_non_video(self):
        """Wait for a blank or placeholder frame, and return the class of the latest frame."""
        return wait_in_guest(lambda: self.classify_frame() != "video" and self.classify_frame())

    def close(self):
        self._process.kill()
        self._process.wait()

    def _read_frames(self):
        width, height = self._size_wh
        while len(frame := self._process.stdout.read(width * height * 3 // 2)) > width * height:
            self.luma = np.frombuffer(frame, np.uint8, width * height).reshape(height, width)


def create_device_after_startup():
    """Create the device while the app runs, at first without permission to open it."""
    wait_in_guest(lambda: DEVICE_NAME in get_status().get("output_problem", ""))
    record_observation("with no device", get_status()["output_problem"])
    options = [f'card_label="{DEVICE_NAME}"', "exclusive_caps=1", "video_nr=10"]
    subprocess.run(["modprobe", "v4l2loopback", *options], check=True)
    wait_in_guest(lambda: "denied" in get_status()["output_problem"])
    Path(DEVICE_NODE).chmod(0o666)
    record_observation("device", wait_in_guest(lambda: get_status()["device"]))


def stream_to_browser(browser):
    """Stream to Chromium, which runs as another user. Listing or opening is not reading."""
    idle_client = subprocess.Popen(
        ["sh", "-c", f"exec sleep 600 <{DEVICE_NODE}"], **UNPRIVILEGED_USER
    )
    record_observation("cameras", browser.list_cameras())
    time.sleep(2)
    wait_in_guest(lambda: not get_status()["output_problem"])
    record_observation("before a reader", [get_status()["state"], get_status()["frames"]])
    idle_client.kill()
    idle_client.wait()
    control.send_request(
        "set", "always_on", "on"
    )  # under emulation, startup is faster without a reader
    wait_in_guest(lambda: get_status()["faces"])
    browser.open_camera(DEVICE_NAME)
    wait_in_guest(lambda: get_status()["reading"])
    save_browser_frame(browser, "processed")
    control.send_request("set", "strength", "0")
    save_browser_frame(browser, "unprocessed")
    control.send_request("set", "strength", "1")
    browser.close_camera()
    wait_in_guest(lambda: not get_status()["reading"])


def quit_while_streaming(app):
    reader = V4l2Reader((1280, 720))
    reader.wait_for_video()
    control.send_request("quit")
    record_observation("exit status", app.wait())
    record_observation("after quit", reader.wait_for_non_video())
    reader.close()


def stream_from_webcam(app):
    subprocess.run(["modprobe", "vivid", "node_types=1", "vid_cap_nr=20"], check=True)
    Path(WEBCAM_NODE).chmod(0o666)
    wait_in_guest(lambda: get_status()["state"] == "idle")
    control.send_request("set", "source", WEBCAM_NODE)
    control.send_request("set", "size", "320x180")
    wait_in_guest(lambda: get_status()["size_in_use"] == "320x180")
    time.sleep(2)
    open_states = [has_child_with_open_file(app, WEBCAM_NODE)]
    reader = V4l2Reader((320, 180))
    reader.wait_for_video()
    record_observation("webcam's bars", reader.luma[90, 20::40].tolist())
    open_states.append(has_child_with_open_file(app, WEBCAM_NODE))
    reader.close()
    wait_in_guest(lambda: not has_child_with_open_file(app, WEBCAM_NODE))
    record_observation(
        "webcam open before, during and after",
        [*open_states, has_child_with_open_file(app, WEBCAM_NODE)],
    )


def kill_while_streaming(app):
    reader = V4l2Reader((320, 180))
    record_observation("for the next reader", reader.wait_for_video())
    (output_worker,) = [
        child for child in psutil.Process(app.pid).children() if has_open_file(child, DEVICE_NODE)
    ]
    app.send_signal(signal.SIGSTOP)  # keeps the main process from restarting the worker
    output_worker.kill()
    record_observation("without output worker", reader.wait_for_non_video())
    app.send_signal(signal.SIGCONT)
    record_observation("after output worker restart", reader.wait_for_video())
    os.killpg(app.pid, signal.SIGKILL)
    record_observation("after a kill", reader.wait_for_non_video())
    reader.close()


def main():
    app, browser = start_app(), Browser()
    create_device_after_startup()
    stream_to_browser(browser)
    quit_while_streaming(app)

    app = start_app()
    wait_in_guest(lambda: (status := get_status()) and status["device"] and status["faces"])
    record_observation("cameras after a restart", browser.list_cameras())
    browser.open_camera(DEVICE_NAME)
    save_browser_frame(browser, "restarted")
    browser.close()
    control.send_request("set", "always_on", "off")
    stream_from_webcam(app)
    kill_while_streaming(app)


if __name__ == "__main__":
    main()
