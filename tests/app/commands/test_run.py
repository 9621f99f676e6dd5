import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from app import control, settings
from app.cli import main
from app.live.engine import LiveEngine
from tests.capture.files.samples import run_command, save_pixels
from tests.support.fake_virtual_camera import FakeVirtualCamera
from tests.support.waiting import wait_until

RUN_COMMAND = [sys.executable, "-m", "app", "run"]


def get_report():
    with suppress(control.NotRunningError):
        return control.send_request("status")
    return {}


def test_run_processes_demo_and_handles_requests():
    options = ["--source", "demo", "--output", "none", "--size", "640x360", "--strength", "0.5"]
    with subprocess.Popen([*RUN_COMMAND, *options], stdout=subprocess.PIPE, text=True) as run:
        try:
            wait_until(lambda: get_report().get("faces") == 1 and get_report()["fps"])
            assert (get_report()["source"], get_report()["strength_in_use"]) == ("demo", 0.5)
            children = psutil.Process(run.pid).children()
            control.send_request("set", "warmth", "0.3")
            subprocess.run([*RUN_COMMAND[:-1], "quit"], check=True)
            assert "frames sent" in run.communicate(timeout=60)[0]
        finally:
            run.kill()
    assert run.returncode == 0
    wait_until(
        lambda: not any(child.is_running() and child.status() != "zombie" for child in children)
    )
    assert settings.load_settings() == settings.Settings(warmth=0.3)


def test_run_and_status_report_passthrough_with_untrained_prior(tmp_path):
    source = save_pixels(tmp_path / "webcam.png", np.full((90, 160, 3), (200, 40, 40), np.uint8))
    options = ["--source", source, "--output", "none", "--size", "160x90", "--prior", "untrained"]
    with subprocess.Popen([*RUN_COMMAND, *options], stderr=subprocess.PIPE, text=True) as run:
        try:
            assert any("nothing to measure" in line for line in run.stderr)
            assert "passed through" in run_command("status")
            control.send_request("set", "prior", "learned")
            wait_until(lambda: not get_report()["prior_note"])
        finally:
            run.terminate()


@pytest.mark.parametrize("name", ["missing.npy", "empty.png"])
def test_invalid_source_file_exits_with_one_line_error(name, tmp_path):
    (tmp_path / "empty.png").touch()
    options = ["--source", tmp_path / name, "--output", "none"]
    completed = subprocess.run(
        [*RUN_COMMAND, *options], capture_output=True, text=True, timeout=120
    )
    output_text = completed.stderr.splitlines()
    assert (completed.returncode, len(output_text)) == (1, 1)
    assert name in output_text[0]


@pytest.fixture
def run_until(tmp_path, monkeypatch):
    """Runs `run --seconds` on a fake virtual camera. Its clock stops until `condition(status)`."""
    source = save_pixels(tmp_path / "photo.png", np.full((90, 160, 3), (200, 40, 40), np.uint8))
    engines = []

    def create_engine(*arguments, **options):
        engines.append(LiveEngine(*arguments, open_device=FakeVirtualCamera(tmp_path), **options))
        return engines[0]

    def run_until(condition, *options):
        readings_s = iter([0])

        def read_clock_s():
            return next(readings_s, 9 * bool(condition(engines[0].status)))

        clock = SimpleNamespace(monotonic=read_clock_s, sleep=time.sleep)
        monkeypatch.setattr("app.commands.run.time", clock)
        arguments = ["run", "--source", str(source), "--size", "160x90", "--seconds", "1"]
        return CliRunner().invoke(main, [*arguments, *options])

    monkeypatch.setattr("app.live.engine.LiveEngine", create_engine)
    monkeypatch.setattr("app.commands.run.signal.signal", lambda *_: None)
    monkeypatch.setattr("app.log.start_file_logging", lambda: None)
    monkeypatch.setattr(settings.log, "handlers", [])
    return run_until


def test_run_without_virtual_camera_exits_with_1(run_until, tmp_path):
    FakeVirtualCamera(tmp_path).set_installed(False)
    result = run_until(lambda status: status.fps, "--always-on")
    assert result.exit_code == 1
    assert result.stderr.endswith("Error: There is no virtual camera: install one.\n")
    assert "frames sent" not in result.output


def test_run_starts_camera_where_readers_are_undetectable(run_until, tmp_path):
    FakeVirtualCamera(tmp_path).set_detects_readers(False)
    assert run_until(lambda status: status.frames).exit_code == 0
    assert "video" in [frame.kind for frame in FakeVirtualCamera(tmp_path).get_sent_frames()]


def test_run_with_camera_disabled_exits_with_1_and_gives_fix(run_until):
    settings.save_settings({"camera_enabled": False})
    result = run_until(lambda status: status.device, "--always-on")
    assert result.exit_code == 1
    assert "set camera_enabled on" in result.stderr


def test_ctrl_c_during_imports_prints_no_traceback(tmp_path):
    (tmp_path / "click.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    completed = subprocess.run(
        RUN_COMMAND,
        env=environment,
        capture_output=True,
        text=True,
        # A shell's background job, such as this test run, inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (completed.returncode, completed.stderr) == (-signal.SIGINT, "")


def test_run_restarts_when_interpreter_link_points_to_another_version(tmp_path):
    link_path, new_version_path = tmp_path / "python3", tmp_path / "new-version"
    link_path.symlink_to(sys.executable)
    new_version_path.write_text('#!/bin/sh\necho "new version: $*"')
    new_version_path.chmod(0o755)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [link_path, "-B", *RUN_COMMAND[1:], "--source", "demo", "--output", "none"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as run:
        try:
            frame_count = wait_until(lambda: get_report().get("frames"))
            link_path.unlink()
            link_path.symlink_to(new_version_path)
            wait_until(lambda: get_report()["frames"] > frame_count + 15)
            control.send_request("set", "camera_enabled", "off")
            output_text = run.communicate(timeout=60)[0]
        finally:
            run.kill()
    assert output_text == "new version: -B -m app run --source demo --output none\n"


def test_a_second_run_is_refused_unless_it_has_no_output():
    with control.SingleInstanceServer():
        second = subprocess.run([*RUN_COMMAND, "--source", "demo"], capture_output=True, text=True)
        assert (second.returncode, "already running" in second.stderr) == (1, True)
        options = ["--source", "demo", "--output", "none", "--seconds", "0.1"]
        assert subprocess.run([*RUN_COMMAND, *options]).returncode == 0
