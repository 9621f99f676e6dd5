"""The engine with its real processes, small photos as sources, and a fake virtual camera."""

import multiprocessing
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

from app import settings
from app.live.engine import LiveEngine
from capture.frame import InputError, Sensor
from pipeline.pipeline import Pipeline
from pipeline.regions import GlareRemover
from tests.support.waiting import wait_until
from ui.contract import Settings, State

RED, BLUE = (200, 40, 40), (40, 40, 200)


@pytest.fixture
def engine(virtual_camera, write_photo):
    overrides = {"source": write_photo("red", RED), "size": "160x90", "step_down": False}
    with LiveEngine(overrides, open_device=virtual_camera) as engine:
        yield engine
    assert not multiprocessing.active_children()


def find_worker(name):
    processes = [process for process in multiprocessing.active_children() if process.name == name]
    try:
        return psutil.Process(processes[0].pid) if processes else None
    except psutil.NoSuchProcess:  # it has just exited
        return None


def wait_for_colour(virtual_camera, rgb):
    now_s = time.monotonic()
    wait_until(
        lambda: any(
            frame.colour == pytest.approx(rgb, abs=3)
            for frame in virtual_camera.get_sent_frames(now_s)
        )
    )


def test_the_source_is_open_only_while_an_app_reads_or_the_preview_shows(
    engine, virtual_camera, monkeypatch
):
    wait_until(lambda: len(virtual_camera.get_sent_frames()) >= 2 and engine.status.device)
    assert (engine.status.state, find_worker("capture"), virtual_camera.get_last_frame_kind()) == (
        State.IDLE,
        None,
        "placeholder",
    )

    virtual_camera.set_reading()
    wait_for_colour(virtual_camera, RED)
    wait_until(lambda: engine.status.fps)
    assert (engine.status.state, engine.status.source) == (State.LIVE, "red.png")
    assert engine.preview is None

    resets = []
    monkeypatch.setattr(
        "app.live.processing.adaptive_pipeline.Pipeline", lambda: resets.append(1) or Pipeline()
    )
    virtual_camera.set_reading(False)
    wait_until(
        lambda: (
            not find_worker("capture")
            and virtual_camera.get_last_frame_kind() == "placeholder"
            and resets
        )
    )
    assert [frame.kind for frame in virtual_camera.get_sent_frames()[-2:]] == [
        "placeholder",
        "placeholder",
    ]

    engine.set_preview_visible(True)
    preview = wait_until(lambda: engine.preview)
    assert preview.before.shape == preview.after.shape == (90, 160, 3)
    wait_until(lambda: engine.preview.frame_index > preview.frame_index)
    engine.set_preview_visible(False)
    assert engine.preview is None


def test_source_switch_sends_no_placeholder_and_resize_waits_for_reader(
    engine, virtual_camera, write_photo
):
    virtual_camera.set_reading()
    wait_for_colour(virtual_camera, RED)
    start_s = time.monotonic()
    engine.update_settings(
        source=write_photo("blue", BLUE), size="80x60", preset="fast", enabled=False
    )
    wait_for_colour(virtual_camera, BLUE)
    assert {(frame.kind, *frame.size_wh) for frame in virtual_camera.get_sent_frames(start_s)} == {
        ("video", 160, 90)
    }
    wait_until(lambda: engine.status.state is State.OFF)
    assert engine.status.size == "160x90"

    virtual_camera.set_reading(False)
    wait_until(
        lambda: (
            engine.status.size == "80x60"
            and virtual_camera.get_sent_frames()[-1].size_wh == [80, 60]
        )
    )


def test_killed_capture_and_output_workers_are_restarted(engine, virtual_camera):
    virtual_camera.set_reading()
    wait_for_colour(virtual_camera, RED)
    start_s = time.monotonic()
    find_worker("capture").kill()
    wait_until(lambda: "crashed" in engine.status.source_problem)
    wait_until(
        lambda: any(
            frame.kind == "placeholder" for frame in virtual_camera.get_sent_frames(start_s)
        )
    )
    wait_for_colour(virtual_camera, RED)

    output_worker = find_worker("output")
    output_worker.kill()
    wait_until(lambda: find_worker("output") not in (None, output_worker))
    wait_for_colour(virtual_camera, RED)
    wait_until(lambda: engine.status.state is State.LIVE)


def test_preview_works_without_device_and_device_opens_once_installed(virtual_camera, write_photo):
    virtual_camera.set_installed(False)
    with LiveEngine(
        {"source": write_photo("red", RED), "size": "160x90"}, open_device=virtual_camera
    ) as engine:
        engine.set_preview_visible(True)
        wait_until(lambda: engine.preview and "install one" in engine.status.output_problem)
        assert engine.status.state is State.ATTENTION
        virtual_camera.set_installed()
        wait_for_colour(virtual_camera, RED)
        wait_until(lambda: engine.status.state is State.LIVE)
    assert [frame.kind for frame in virtual_camera.get_sent_frames()[-2:]] == [
        "placeholder",
        "placeholder",
    ]


def test_removal_error_sends_unprocessed_image_and_is_logged_once(
    engine, virtual_camera, monkeypatch, caplog
):
    monkeypatch.setattr(GlareRemover, "remove_glare", lambda *_: 1 / 0)
    virtual_camera.set_reading()
    wait_for_colour(virtual_camera, RED)
    wait_until(lambda: engine.status.frames > 5)
    assert not engine.status.removing
    assert caplog.text.count("ZeroDivisionError") == 1
    monkeypatch.undo()
    wait_until(lambda: engine.status.removing)


def test_paper_with_ordinary_camera_falls_back_to_balanced_with_note(engine, virtual_camera):
    engine.update_settings(preset="paper")
    virtual_camera.set_reading()
    assert "needs a polarization camera" in wait_until(lambda: engine.status.preset_note)
    assert (engine.status.preset, engine.status.removing) == ("balanced", True)
    engine.update_settings(preset="fast")
    wait_until(lambda: engine.status.preset == "fast" and not engine.status.preset_note)


def test_paper_without_torch_falls_back_and_gives_install_command(
    engine, virtual_camera, monkeypatch
):
    monkeypatch.setattr("app.paper_extra.find_spec", lambda name: None)
    engine.update_settings(source="demo", preset="paper")
    virtual_camera.set_reading()
    assert "launch.py --with-paper" in wait_until(lambda: engine.status.preset_note)
    assert (engine.status.preset, engine.status.removing) == ("balanced", True)


def test_preset_timings_are_measured_again_when_prior_changes(engine, virtual_camera):
    engine.update_settings(source="demo", size="640x360")
    virtual_camera.set_reading()
    wait_until(lambda: engine.status.cost_ms)
    # No frame is timed while removal is off.
    engine.update_settings(prior="untrained", enabled=False)
    wait_until(lambda: not engine.status.cost_ms)
    engine.update_settings(enabled=True)
    wait_until(lambda: engine.status.cost_ms)
    assert not engine.status.prior_note


def test_corrupt_source_file_is_reported_and_opens_once_repaired(
    engine, virtual_camera, write_photo
):
    Path(engine.settings.source).write_bytes(b"")
    virtual_camera.set_reading()
    assert "red.png" in wait_until(lambda: engine.status.source_problem)
    write_photo("red", RED)
    wait_for_colour(virtual_camera, RED)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allocates shared memory lazily")
def test_full_shared_memory_is_reported_until_there_is_room(engine, virtual_camera):
    with mock.patch("os.posix_fallocate", side_effect=OSError(28, "No space left on device")):
        virtual_camera.set_reading()
        assert "/dev/shm has no room" in wait_until(lambda: engine.status.source_problem)
        assert {frame.kind for frame in virtual_camera.get_sent_frames()} <= {"placeholder"}
    wait_for_colour(virtual_camera, RED)
    wait_until(lambda: engine.status.state is State.LIVE)


def test_demo_sensor_overrides_setting_and_is_not_saved(engine):
    engine.update_settings(source="demo", sensor="colour")
    engine.set_preview_visible(True)
    wait_until(lambda: engine.status.polarization)
    engine.set_demo_sensor(Sensor.ORDINARY)
    wait_until(lambda: engine.status.source == "Demo" and not engine.status.polarization)
    assert (engine.settings.sensor, engine.status.manual_lens) == ("colour", False)


def test_changes_are_saved_and_overrides_are_not():
    with LiveEngine({"source": "demo", "output": "none", "strength": 0.2, "size": None}) as engine:
        engine.update_settings(warmth=0.5, strength="0.4")
        with pytest.raises(InputError, match="zoom"):
            engine.update_settings(mirror=False, zoom=9)
        assert engine.settings.mirror
    assert settings.load_settings() == Settings(warmth=0.5, strength=0.4)


def test_failed_save_is_reported_and_retried(engine):
    with mock.patch("os.fsync", side_effect=OSError(28, "No space left on device")):
        engine.update_settings(warmth=0.5)
        assert "No space" in wait_until(lambda: engine.status.settings_problem)
    engine.update_settings(zoom=2)
    wait_until(lambda: not engine.status.settings_problem)
    assert settings.load_settings() == Settings(warmth=0.5, zoom=2)


def test_source_auto_tries_saved_source_first(virtual_camera, write_photo):
    settings.save_settings(
        {"source": write_photo("blue", BLUE), "size": "160x90", "always_on": True}
    )
    with LiveEngine({"source": "auto"}, open_device=virtual_camera):
        wait_for_colour(virtual_camera, BLUE)
