"""When the camera is open: the rules alone, then the engine on a fake OBS virtual camera."""

import itertools
from types import SimpleNamespace
from unittest import mock

import pytest

from app import settings
from app.live.camera_policy import SOURCE_IDLE_TIMEOUT_S, CameraPolicy
from app.live.capture.client import CaptureClient
from app.live.config import EngineConfig
from app.live.engine import LiveEngine
from app.live.loop import SCREEN_LOCKED_TEXT
from app.live.output.client import OutputClient
from app.live.output.worker import OutputStatus
from app.live.processing.adaptive_pipeline import AdaptivePipeline
from app.live.stats import OutputStats
from app.live.supervisor import WorkerFailure
from pipeline.options import Preset
from pipeline.pipeline import Pipeline
from tests.support.waiting import wait_until
from ui.contract import CameraState, Settings


def create_config(flags):
    """`flags` names the true fields of `EngineConfig`, and `always_on` or `disabled`."""
    fields = dict.fromkeys(flags.split(), True)
    always_on, is_disabled = fields.pop("always_on", False), fields.pop("disabled", False)
    return EngineConfig(Settings(always_on=always_on, camera_enabled=not is_disabled), **fields)


@pytest.mark.parametrize(
    "has_reader, flags, expected",
    [
        (None, "", "stopped"),
        (None, "camera_started", "on"),
        (None, "assumes_reader", "on"),
        (None, "always_on", "on"),
        (None, "preview_visible", "on"),
        (None, "camera_started assumes_reader always_on preview_visible is_user_away", "stopped"),
        (False, "camera_started assumes_reader", "standby"),
        (False, "preview_visible", "on"),
        (False, "preview_visible is_user_away", "standby"),
        (False, "always_on is_user_away", "on"),
        (True, "is_user_away", "on"),
        (True, "disabled always_on preview_visible", "disabled"),
        (None, "disabled always_on preview_visible camera_started assumes_reader", "disabled"),
    ],
)
def test_camera_state(has_reader, flags, expected):
    assert CameraPolicy().update_state(create_config(flags), has_reader) == expected


@pytest.mark.parametrize(
    "flags, stays_open", [("", True), ("disabled", False), ("is_user_away", False)]
)
def test_source_outlasts_reader_unless_disabled_or_away(flags, stays_open, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("app.live.camera_policy.time", clock)
    policy = CameraPolicy()
    policy.update_state(create_config(""), has_reader=True)
    assert (policy.update_state(create_config(flags), False) is CameraState.ON) == stays_open
    clock.monotonic = lambda: SOURCE_IDLE_TIMEOUT_S
    assert policy.update_state(create_config(""), False) is CameraState.STANDBY


def test_source_closes_at_once_when_user_stops_camera():
    policy = CameraPolicy()
    assert policy.update_state(create_config("camera_started"), None) is CameraState.ON
    assert policy.update_state(create_config(""), None) is CameraState.STOPPED


@pytest.fixture
def record_calls(monkeypatch):
    def record_calls(owner, name):
        """Return a list that receives the positional arguments of each call of the method."""
        method, calls = getattr(owner, name), []
        monkeypatch.setattr(
            owner,
            name,
            lambda self, *arguments: calls.append(arguments) or method(self, *arguments),
        )
        return calls

    return record_calls


@pytest.fixture
def session(monkeypatch):
    session = SimpleNamespace(is_locked=False, sleep_clock_s=0.0)
    monkeypatch.setattr("app.session.monitor.is_screen_locked", lambda: session.is_locked)
    monkeypatch.setattr("app.session.monitor.read_sleep_clock_s", lambda: session.sleep_clock_s)
    monkeypatch.setattr("app.session.monitor.POLL_INTERVAL_S", 0.05)
    return session


@pytest.fixture
def obs_camera(virtual_camera, write_photo, session):
    virtual_camera.set_detects_readers(False)
    settings.save_settings({"source": write_photo("red", (200, 40, 40)), "size": "160x90"})
    return virtual_camera


def wait_for_output(virtual_camera, kind):
    virtual_camera.clear_sent_frames()
    wait_until(lambda: virtual_camera.get_last_frame_kind() == kind)


def test_source_never_opens_without_user_action_even_if_started_at_last_quit(
    obs_camera, record_calls
):
    with LiveEngine(open_device=obs_camera) as engine:
        engine.set_camera_started(True)
        wait_for_output(obs_camera, "video")
    obs_camera.clear_sent_frames()
    opened_sources = record_calls(CaptureClient, "__init__")
    placeholders = record_calls(OutputClient, "show_placeholder")
    with LiveEngine(open_device=obs_camera) as engine:
        engine.measure_presets()
        wait_until(lambda: "Start camera" in "".join(itertools.chain(*placeholders[-1:])))
        wait_until(lambda: len(obs_camera.get_sent_frames()) >= 5)
        assert (engine.status.camera, engine.status.reading) == (CameraState.STOPPED, None)
    assert not opened_sources
    assert {frame.kind for frame in obs_camera.get_sent_frames()} == {"placeholder"}


@pytest.mark.parametrize("cause", ["stop", "lock", "sleep", "disable"])
def test_started_camera_stops_and_stays_off(obs_camera, session, cause):
    with LiveEngine(open_device=obs_camera) as engine:
        engine.set_camera_started(True)
        wait_for_output(obs_camera, "video")
        session.is_locked = cause == "lock"
        session.sleep_clock_s += 60 * (cause == "sleep")
        engine.update_settings(camera_enabled=cause != "disable")
        if cause == "stop":
            engine.set_camera_started(False)
        wait_for_output(obs_camera, "placeholder")
        session.is_locked = False
        engine.update_settings(camera_enabled=True)
        for _ in range(2):
            wait_for_output(obs_camera, "placeholder")
        assert (engine.status.camera, engine.status.camera_started) == (CameraState.STOPPED, False)
        engine.set_camera_started(True)
        wait_for_output(obs_camera, "video")


def test_always_on_pauses_during_lock_and_yields_to_camera_enabled(
    obs_camera, session, record_calls
):
    placeholders = record_calls(OutputClient, "show_placeholder")
    with LiveEngine({"always_on": True}, open_device=obs_camera) as engine:
        engine.set_preview_visible(True)
        wait_for_output(obs_camera, "video")
        session.is_locked = True
        wait_for_output(obs_camera, "placeholder")
        wait_until(lambda: (SCREEN_LOCKED_TEXT,) in placeholders)
        session.is_locked = False
        wait_for_output(obs_camera, "video")
        engine.update_settings(camera_enabled=False)
        wait_for_output(obs_camera, "placeholder")
        wait_until(lambda: engine.status.camera is CameraState.DISABLED)
        assert engine.preview is None


@pytest.mark.parametrize("detects_readers", [False, True])
def test_presets_are_not_timed_while_a_reader_could_be_undetected(
    obs_camera, record_calls, detects_readers
):
    obs_camera.set_detects_readers(detects_readers)
    calls = record_calls(AdaptivePipeline, "process_frame")
    with LiveEngine({"always_on": detects_readers}, open_device=obs_camera) as engine:
        engine.measure_presets()
        engine.set_preview_visible(True)
        wait_until(lambda: engine.status.frames > 10)
        assert not any(profile_presets for *_, profile_presets in calls)
        obs_camera.set_detects_readers(True)
        engine.update_settings(always_on=False)
        wait_until(lambda: calls[-1][-1])


def test_no_frame_of_a_trial_preset_is_sent(virtual_camera, record_calls, monkeypatch):
    processed, sent_presets = record_calls(Pipeline, "process"), set()
    monkeypatch.setattr(
        OutputClient, "send_frame", lambda *_: sent_presets.add(processed[-1][1].preset)
    )
    overrides = {"source": "demo", "size": "320x180", "step_down": False}
    with LiveEngine(overrides, open_device=virtual_camera) as engine:
        engine.measure_presets()
        engine.set_preview_visible(True)
        wait_until(lambda: len(engine.status.cost_ms) == 3)
    assert {options.preset for _, options in processed} > sent_presets == {Preset.BALANCED}


def test_no_trial_preset_runs_without_a_face(obs_camera, record_calls):
    obs_camera.set_detects_readers(True)
    calls = record_calls(AdaptivePipeline, "process_frame")
    processed = record_calls(Pipeline, "process")
    with LiveEngine({"step_down": False}, open_device=obs_camera) as engine:
        engine.measure_presets()
        engine.set_preview_visible(True)
        wait_until(lambda: sum(profile_presets for *_, profile_presets in calls) > 3)
    assert {options.preset for _, options in processed} == {Preset.BALANCED}


def test_reader_is_forgotten_if_output_process_keeps_failing(virtual_camera, monkeypatch):
    supervisor = mock.Mock(can_start=False)
    monkeypatch.setattr("app.live.output.client.WorkerSupervisor", lambda *_: supervisor)
    config = create_config("").output_config
    client = OutputClient(virtual_camera, config, OutputStats())
    supervisor.receive_messages.side_effect = [[OutputStatus(config.size_wh, "Cam", True)], []]
    supervisor.detect_failure.return_value = WorkerFailure.EXITED
    client.poll_worker(config)
    assert client.status.has_reader  # one restart does not close the camera
    client.poll_worker(config)
    assert client.status.has_reader is False
