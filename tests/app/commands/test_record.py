import signal
import sys
import time

import numpy as np
import pytest

from capture.files.clip import InputOverrides
from capture.files.reader import open_clip
from tests.capture.files.samples import (
    process_without_removal,
    render_frames,
    run_command,
    run_failing_command,
    save_pixels,
    snapshot_directory,
    spawn_command,
)

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
FRAME_BYTES = 640 * 360


@pytest.fixture
def source(tmp_path):
    return save_pixels(tmp_path / "source.npy", render_frames())


def assert_holds_whole_frames(path, min_frame_count):
    frames = [
        clip_frame.frame.pixels for clip_frame in open_clip(path, InputOverrides()).read_frames()
    ]
    assert len(frames) >= min_frame_count
    assert np.array_equal(frames, render_frames()[np.arange(len(frames)) % 4])


@pytest.mark.parametrize("name", ["take.pdrec", "take.NPY"])
def test_process_reads_what_record_saves(tmp_path, source, name):
    (recording_path := tmp_path / name).write_text("an older take")
    assert "Saved 4 frames" in run_command(
        "record", recording_path, "--source", source, "--frames", 4
    )
    assert np.array_equal(
        process_without_removal(recording_path)[0], process_without_removal(source)[0]
    )
    assert set(tmp_path.iterdir()) == {source, recording_path}


def test_demo_recorded_as_npy_loads_in_numpy(tmp_path):
    run_command("record", tmp_path / "demo.npy", "--source", "demo", "--frames", 2)
    assert np.load(tmp_path / "demo.npy").ndim == 3
    assert "2 frames: colour mosaic" in process_without_removal(tmp_path / "demo.npy")[1]


def test_recording_header_stores_sensor_override(tmp_path, source):
    run_command("record", tmp_path / "take", "--source", source, "--frames", 1, "--sensor", "mono")
    assert "a recording of 1 frame: mono mosaic" in process_without_removal(tmp_path / "take")[1]


def test_rejected_command_modifies_no_file(tmp_path, source):
    (corrupt_path := tmp_path / "broken.png").touch()
    (existing_path := tmp_path / "older.pdrec").write_text("an older take")
    before = snapshot_directory(tmp_path)
    assert "is an input" in run_failing_command("record", source, "--source", source)
    assert ".pdrec or .npy" in run_failing_command(
        "record", tmp_path / "take.mp4", "--source", source
    )
    assert "empty" in run_failing_command("record", existing_path, "--source", corrupt_path)
    assert "empty" in run_failing_command(
        "record", tmp_path / "new.pdrec", "--source", corrupt_path
    )
    assert snapshot_directory(tmp_path) == before


def test_source_failure_keeps_existing_and_partial_recordings(tmp_path):
    paths = [save_pixels(tmp_path / "in" / f"{n}.png", render_frames()[n % 4]) for n in range(9)]
    paths[6].write_text("broken")
    (existing_path := tmp_path / "take.pdrec").write_text("an older take")
    line = run_failing_command("record", existing_path, "--source", tmp_path / "in")
    (partial_path,) = tmp_path.glob("take-*.pdrec")
    assert f"Kept 6 frames in {partial_path}" in line
    assert existing_path.read_text() == "an older take"
    assert_holds_whole_frames(partial_path, 6)


@posix_only
@pytest.mark.parametrize("name", ["take.pdrec", "take.npy"])
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_recording_opens_after_any_signal(tmp_path, source, name, signal_name):
    child = spawn_command(
        *("record", recording_path := tmp_path / name, "--source", source),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    )
    while child.poll() is None and not (
        recording_path.exists() and recording_path.stat().st_size > 4 * FRAME_BYTES
    ):
        time.sleep(0.02)
    child.send_signal(getattr(signal, signal_name))
    child.communicate(timeout=120)
    assert child.returncode == (0 if signal_name == "SIGINT" else -signal.SIGKILL)
    assert_holds_whole_frames(recording_path, 3)


@posix_only
def test_full_disk_keeps_complete_frames(tmp_path, source):
    import resource

    limit = (5 * FRAME_BYTES // 2,) * 2
    child = spawn_command(
        *("record", recording_path := tmp_path / "take.npy", "--source", source),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert "make room. Kept 2 frames" in child.communicate(timeout=120)[1]
    assert np.array_equal(np.load(recording_path), render_frames()[:2])


@pytest.mark.parametrize("source_name", ["", "a_0.npy"])
def test_file_of_source_is_not_overwritten(tmp_path, source_name):
    for angle in (0, 45, 90, 135):
        save_pixels(tmp_path / f"a_{angle}.npy", np.full((64, 64, 3), (angle, 9, 200), np.uint8))
    before = snapshot_directory(tmp_path)
    assert "is an input" in run_failing_command(
        "record", tmp_path / "a_45.npy", "--source", tmp_path / source_name, "--frames", 1
    )
    assert snapshot_directory(tmp_path) == before
