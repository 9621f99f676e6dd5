"""Camera failures during a call, through the real engine.

`pytest -s` prints each recovery time in seconds.
"""

import multiprocessing
import os
import signal
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import pytest

from app.live.engine import LiveEngine
from tests.support.fake_camera import FakeCamera, isolate_with_driver, render_small_mosaics
from tests.support.fake_virtual_camera import FakeVirtualCamera
from tests.support.waiting import wait_until

MAX_OUTPUT_GAP_S = 1.0  # longer than a scheduling delay, and shorter than any failure


class CallObserver:
    """A meeting app reading the engine's output."""

    def __init__(self, engine, virtual_camera):
        self.engine, self.virtual_camera = engine, virtual_camera

    def wait_for_placeholder(self, expected_message):
        wait_until(lambda: expected_message in self.engine.status.source_problem)
        wait_until(lambda: self.virtual_camera.get_last_frame_kind() == "placeholder")

    def wait_for_video(self, label):
        since_s = time.monotonic()
        wait_until(lambda: not self.engine.status.source_problem)
        first, *_ = wait_until(
            lambda: [s for s in self.virtual_camera.get_sent_frames(since_s) if s.kind == "video"]
        )
        print(f"{label}: video resumed in {first.time_s - since_s:.1f} s")
        frames = self.engine.stats.frame_count
        wait_until(lambda: self.engine.stats.frame_count > frames + 20)
        assert self.engine.status.polarization


def inject_driver_failure(library, failure_directory, failure):
    """Trigger `failure` inside the fake producer or, for libaravis, by signalling the process."""
    if library == "gentl":
        (failure_directory / failure).touch()
    else:
        (source,) = (
            child for child in multiprocessing.active_children() if child.name == "capture"
        )
        os.kill(source.pid, signal.SIGKILL if failure == "crash" else signal.SIGSTOP)


@pytest.mark.parametrize(("library", "user"), [("gentl", "root"), ("aravis", "user")])
def test_output_continues_and_reports_each_camera_failure(library, user, monkeypatch):
    with (
        isolate_with_driver(library, user) as failure_directory,
        tempfile.TemporaryDirectory() as home,
        FakeCamera(render_small_mosaics(), failure="unplugged") as camera,
    ):
        monkeypatch.setenv("PDPRIOR_CAM_HOME", home)
        virtual_camera = FakeVirtualCamera(Path(home))
        virtual_camera.set_reading(True)
        with LiveEngine(
            {"source": camera.id, "size": "640x360"}, open_device=virtual_camera
        ) as engine:
            call = CallObserver(engine, virtual_camera)
            call.wait_for_placeholder("not connected")
            started_s = time.monotonic()
            camera.set_conditions(failure=None)
            call.wait_for_video("plugged in late")
            drivers = {camera.get_state().driver}

            for failure, expected_message in [
                ("stalled", "stopped sending frames"),
                ("incomplete", "sends incomplete frames"),
                ("busy", "in use by another program"),
                ("unplugged", "not connected"),
            ]:
                camera.set_conditions(failure=failure)
                call.wait_for_placeholder(expected_message)
                camera.set_conditions(failure=None)
                call.wait_for_video(failure)
                drivers.add(camera.get_state().driver)
            assert library in drivers

            for failure, expected_message in [
                ("crash", "driver crashed"),
                ("hang", "driver stopped answering"),
            ]:
                # A camera that reconnects during discovery may be found by libaravis only.
                inject_driver_failure(camera.get_state().driver, failure_directory, failure)
                call.wait_for_placeholder(expected_message)
                call.wait_for_video(failure)

            times_s = [
                started_s,
                *(sent.time_s for sent in virtual_camera.get_sent_frames(started_s)),
            ]
            longest_s = max(later - earlier for earlier, later in pairwise(times_s))
            print(f"the longest gap in the output was {longest_s * 1000:.0f} ms")
            assert longest_s < MAX_OUTPUT_GAP_S
        wait_until(lambda: not camera.get_state().controlled)
