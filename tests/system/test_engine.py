"""Engine failures that take seconds to simulate. Camera failures are tested with the cameras."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from itertools import pairwise

import psutil
import pytest

from app import settings
from app.live.engine import LiveEngine
from pipeline.options import Preset
from pipeline.pipeline import Pipeline
from tests.support.fake_camera import FakeCamera, isolate_with_driver, render_small_mosaics
from tests.support.fake_virtual_camera import FakeVirtualCamera
from tests.support.waiting import wait_until
from ui.contract import State

DEMO_SETTINGS = {"source": "demo", "size": "640x360", "step_down": False}
MAX_GAP_S = 2.0  # longer than a scheduling delay, and shorter than the stalls simulated here


@pytest.fixture
def virtual_camera(tmp_path):
    virtual_camera = FakeVirtualCamera(tmp_path)
    virtual_camera.set_reading()
    return virtual_camera


def wait_for_frames(engine):
    frames = engine.status.frames
    wait_until(lambda: engine.status.frames > frames + 10)


def get_longest_gap_s(virtual_camera, since_s):
    times_s = [
        since_s,
        *(frame.time_s for frame in virtual_camera.get_sent_frames(since_s)),
        time.monotonic(),
    ]
    return max(later - earlier for earlier, later in pairwise(times_s))


def test_switching_to_paper_leaves_no_gap(virtual_camera):
    with LiveEngine(DEMO_SETTINGS, open_device=virtual_camera) as engine:
        wait_for_frames(engine)
        start_s = time.monotonic()
        engine.update_settings(preset="paper")
        wait_until(lambda: Preset.PAPER in engine.status.cost_ms, timeout_s=300)
        assert (engine.status.preset, engine.status.removing) == (Preset.PAPER, True)
        assert get_longest_gap_s(virtual_camera, start_s) < MAX_GAP_S
        assert {frame.kind for frame in virtual_camera.get_sent_frames(start_s)} == {"video"}


def test_paper_import_failure_is_reported_and_balanced_continues(virtual_camera, monkeypatch):
    monkeypatch.setitem(sys.modules, "pipeline.pdprior.paper.crop_separator", None)
    with LiveEngine(DEMO_SETTINGS | {"preset": "paper"}, open_device=virtual_camera) as engine:
        wait_until(lambda: "cannot run" in engine.status.preset_note)
        wait_for_frames(engine)
        assert (engine.status.preset, engine.status.removing) == (Preset.BALANCED, True)


def test_under_load_the_preset_steps_down_and_later_back_up(virtual_camera, monkeypatch):
    """A sleep simulates the frame time, so that the result is independent of this machine."""
    process, results, slow_presets = Pipeline.process, [], {Preset.BEST}

    def process_with_delay(pipeline, frame, options):
        results[:] = results or [process(pipeline, frame, options)]
        time.sleep(0.05 * (options.preset in slow_presets))
        return results[0]

    monkeypatch.setattr(Pipeline, "process", process_with_delay)
    with LiveEngine(
        DEMO_SETTINGS | {"preset": "best", "step_down": True}, open_device=virtual_camera
    ) as engine:
        wait_until(lambda: engine.status.preset is Preset.BALANCED)
        assert engine.settings.preset is Preset.BEST
        wait_until(lambda: "would drop frames" in engine.status.preset_note)
        slow_presets.clear()
        wait_until(lambda: engine.status.preset is Preset.BEST)


def test_hung_or_failing_pipeline_sends_placeholder_instead_of_stale_frame(
    virtual_camera, monkeypatch
):
    process, injected_failures = Pipeline.process, []

    def process_with_failure(*arguments):
        wait_until(lambda: "hang" not in injected_failures)
        assert "fail" not in injected_failures
        return process(*arguments)

    monkeypatch.setattr(Pipeline, "process", process_with_failure)
    with LiveEngine(DEMO_SETTINGS, open_device=virtual_camera) as engine:
        wait_for_frames(engine)
        start_s = time.monotonic()
        injected_failures[:] = ["hang"]
        wait_until(lambda: virtual_camera.get_last_frame_kind() == "placeholder")
        injected_failures.clear()
        wait_until(lambda: virtual_camera.get_last_frame_kind() == "video")
        injected_failures[:] = ["fail"]
        wait_until(
            lambda: (
                virtual_camera.get_last_frame_kind() == "placeholder"
                and engine.status.state is State.ATTENTION
            )
        )
        injected_failures.clear()
        wait_until(
            lambda: (
                virtual_camera.get_last_frame_kind() == "video"
                and engine.status.state is State.LIVE
            )
        )
        assert get_longest_gap_s(virtual_camera, start_s) < MAX_GAP_S


def test_hung_output_worker_is_restarted(virtual_camera):
    with LiveEngine(DEMO_SETTINGS, open_device=virtual_camera) as engine:
        wait_for_frames(engine)
        (output_worker,) = (
            child for child in multiprocessing.active_children() if child.name == "output"
        )
        os.kill(output_worker.pid, signal.SIGSTOP)
        wait_until(lambda: not psutil.pid_exists(output_worker.pid))
        wait_for_frames(engine)
        assert virtual_camera.get_last_frame_kind() == "video"


ENGINE_SCRIPT = """
import pathlib, sys, time
from app.live.engine import LiveEngine
from tests.support.fake_virtual_camera import FakeVirtualCamera
virtual_camera = FakeVirtualCamera(pathlib.Path(sys.argv[1]))
with LiveEngine({"source": "demo", "size": "640x360"}, open_device=virtual_camera):
    time.sleep(300)
"""


@pytest.fixture
def engine_processes(virtual_camera):
    """Yields (process, children) of an engine that is streaming in a separate process."""
    with subprocess.Popen(
        [sys.executable, "-c", ENGINE_SCRIPT, virtual_camera.directory], process_group=0
    ) as main:
        try:
            wait_until(lambda: virtual_camera.get_last_frame_kind() == "video")
            yield psutil.Process(main.pid), psutil.Process(main.pid).children()
        finally:
            main.kill()


def test_streaming_resumes_after_system_suspend(engine_processes, virtual_camera):
    main, children = engine_processes
    for process in (main, *children):
        process.suspend()
    time.sleep(5)  # longer than the streaming timeouts
    for process in (main, *children):
        process.resume()
    resume_s = time.monotonic()
    wait_until(
        lambda: (
            len({tuple(frame.colour) for frame in virtual_camera.get_sent_frames(resume_s)}) > 20
        )
    )


@pytest.mark.parametrize("kill_method", ["SIGKILL to the group", "SIGTERM to each"])
def test_kill_blanks_device_and_leaks_no_process_or_shared_memory(
    engine_processes, virtual_camera, kill_method
):
    main, children = engine_processes
    segment_paths = [
        mapping.path for mapping in main.memory_maps() if mapping.path.startswith("/dev/shm/psm_")
    ]
    if kill_method == "SIGKILL to the group":
        os.killpg(main.pid, signal.SIGKILL)
    else:
        for process in (*children, main):
            process.terminate()
    wait_until(
        lambda: (
            not any(
                child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children
            )
        )
    )
    assert [frame.kind for frame in virtual_camera.get_sent_frames()[-2:]] == [
        "placeholder",
        "placeholder",
    ]
    assert segment_paths
    assert not any(map(os.path.exists, segment_paths))


def test_demo_is_preview_only_fallback_until_camera_connects(virtual_camera):
    settings.save_settings({"source": "A webcam left at the office", "size": "640x360"})
    with (
        isolate_with_driver("aravis", "root"),
        FakeCamera(render_small_mosaics(), failure="unplugged") as camera,
        LiveEngine({"source": "auto"}, open_device=virtual_camera) as engine,
    ):
        engine.set_preview_visible(True)
        wait_until(lambda: engine.preview and engine.preview.frame_index > 10)
        assert engine.status.demo_standing_in
        assert "No camera" in engine.status.source_problem
        assert {frame.kind for frame in virtual_camera.get_sent_frames()} == {"placeholder"}

        camera.set_conditions(failure=None)
        wait_until(
            lambda: (
                virtual_camera.get_last_frame_kind() == "video"
                and not engine.status.demo_standing_in
            )
        )
        engine.find_cameras()
        assert [camera_info.id for camera_info in wait_until(lambda: engine.status.cameras)] == [
            camera.id
        ]

        start_s = time.monotonic()
        for change in ({"source": camera.id}, {"mains_hz": 60}):  # both reopen the same camera
            engine.update_settings(**change)
            time.sleep(0.5)
            wait_for_frames(engine)
        assert get_longest_gap_s(virtual_camera, start_s) < MAX_GAP_S


def test_the_presets_are_timed_on_request_but_never_in_a_call(virtual_camera):
    with LiveEngine(DEMO_SETTINGS, open_device=virtual_camera) as engine:
        wait_for_frames(engine)
        engine.measure_presets()
        wait_until(lambda: engine.status.frames > 100)
        assert list(engine.status.cost_ms) == [Preset.BALANCED]

        engine.set_preview_visible(True)
        virtual_camera.set_reading(False)
        wait_until(lambda: len(engine.status.cost_ms) == 3)
        assert all(cost_ms > 0 for cost_ms in engine.status.cost_ms.values())
        assert (engine.status.preset, engine.status.preset_note) == (Preset.BALANCED, "")

        engine.update_settings(enabled=False, size="960x540")
        wait_until(lambda: not engine.status.cost_ms)
