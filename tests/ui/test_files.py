"""Snapshots and file windows, with the real conversion in its subprocess."""

from pathlib import Path

import av
import cv2
import numpy as np
import psutil
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QMessageBox, QProgressBar

from app.export.video import open_video_writer
from app.file_job import NICENESS
from capture.frame import FPS, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from tests.ui.conftest import WindowDriver
from ui.fix_text import ESCAPE_CHARACTER
from ui.widgets import Paragraph

HEIC_PATH = Path(__file__).parents[1] / "capture/files/data/photo.heic"
SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 6, 600


@pytest.fixture(scope="module")
def glare_image():
    camera = Camera(sensor=Sensor.ORDINARY, size_wh=(480, 360))
    return next(iter(film(SCENES["screen"], frames=1, camera=camera))).frame.pixels


@pytest.fixture
def photo_path(tmp_path, glare_image):
    cv2.imwrite(str(tmp_path / "R&D <b>.png"), glare_image[..., ::-1])
    return tmp_path / "R&D <b>.png"


def write_video(path, image, frame_count):
    with open_video_writer(path, fps=FPS) as write_frame:
        for _ in range(frame_count):
            write_frame(image)
    return path


def drop_files(qapp, window, *paths):
    """Drag `paths` onto `window` as a move, and return the drop event."""
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    details = actions, mime_data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier
    qapp.sendEvent(window, QDragEnterEvent(QPointF(5, 5), *details))
    qapp.sendEvent(window, drop_event := QDropEvent(QPointF(5, 5), *details))
    return drop_event


@pytest.fixture
def app(start_controller):
    return start_controller(background=False)


@pytest.fixture
def open_file(app, qapp, qtbot, engine):
    """Return a function that drops a file on the main window, and returns its window's driver."""
    controller, _ = app
    engine.update_settings(camera_enabled=False)  # a test that needs the camera switches it on

    def open_file(path):
        assert drop_files(qapp, controller.window, path).dropAction() == Qt.DropAction.CopyAction
        return WindowDriver(qtbot, controller.file_windows[-1], engine)

    return open_file


def start_saving(driver, path, answer=None):
    driver.wait_until(driver.find_control("Save as…").isEnabled)
    driver.click_buttons("Save as…")
    driver.enter_path(path, answer)


def wait_for_text(driver, text):
    driver.wait_until(lambda: text in driver.get_visible_text())


def test_snapshot_saves_unmirrored_frame_of_the_click(driver, tmp_path):
    driver.wait_until(driver.find_control("Snapshot").isEnabled)
    expected = driver.window.preview.frame.after
    driver.click_buttons("Snapshot")
    driver.wait_for_preview()
    driver.enter_path(tmp_path / "me")
    wait_for_text(driver, "Snapshot saved")
    assert np.array_equal(cv2.imread(str(tmp_path / "me.png"))[..., ::-1], expected)


def test_snapshot_replaces_a_file_only_after_confirmation(driver, tmp_path):
    (path := tmp_path / "me.png").write_text("old")
    driver.wait_until(driver.find_control("Snapshot").isEnabled)
    driver.click_buttons("Snapshot")
    driver.enter_path(path, answer=QMessageBox.StandardButton.No)
    driver.enter_path(tmp_path / "me")  # the file dialog does not check the completed name
    driver.qtbot.keyClick(driver.find_dialog(QMessageBox).focusWidget(), Qt.Key.Key_Return)
    driver.wait_for_preview()
    assert path.read_text() == "old"
    driver.click_buttons("Snapshot")
    driver.enter_path(tmp_path / "me")
    driver.click_buttons("Replace")
    wait_for_text(driver, "Snapshot saved")
    assert cv2.imread(str(path)).shape == (360, 640, 3)


def test_unwritable_snapshot_can_be_saved_elsewhere(driver, tmp_path):
    (tmp_path / "taken.png").mkdir()
    driver.wait_until(driver.find_control("Snapshot").isEnabled)
    driver.click_buttons("Snapshot")
    driver.enter_path(tmp_path / "taken")
    driver.click_buttons("Replace")
    wait_for_text(driver, "is not a regular file")
    driver.click_buttons("Save as…")
    driver.enter_path(tmp_path / "free.jpg")
    driver.wait_until((tmp_path / "free.jpg").exists)


def test_opened_photo_is_compared_and_saved_as_shown(app, photo_path, glare_image, qtbot, engine):
    controller, main_driver = app
    main_driver.click_buttons("Open file…")
    main_driver.enter_path(photo_path)
    driver = WindowDriver(qtbot, controller.file_windows[0], engine)
    frame = driver.wait_until(lambda: driver.window.viewer.frame)
    assert np.array_equal(frame.before, glare_image)
    assert cv2.subtract(frame.before, frame.after).max() > 15
    assert frame.head_to_image is not None
    assert photo_path.name in driver.get_visible_text()
    assert not driver.find_controls("Play")
    driver.click_buttons("Save as…")
    (default_path,) = driver.find_dialog(QFileDialog).selectedFiles()
    assert default_path == str(photo_path.with_name("R&D <b> (no glare).png"))
    driver.enter_path(default_path)
    wait_for_text(driver, "Saved")
    assert np.array_equal(cv2.imread(default_path)[..., ::-1], frame.after)


def test_strength_applies_to_file_and_not_to_call(open_file, photo_path, engine, tmp_path):
    driver = open_file(photo_path)
    driver.wait_until(driver.find_control("Strength").isEnabled)
    driver.press_key("Strength", Qt.Key.Key_Home)
    viewer = driver.window.viewer
    driver.wait_until(lambda: np.array_equal(viewer.frame.before, viewer.frame.after))
    start_saving(driver, tmp_path / "copy.png")
    wait_for_text(driver, "Saved")
    assert np.array_equal(cv2.imread(str(tmp_path / "copy.png")), cv2.imread(str(photo_path)))
    assert engine.settings.strength == 1


def test_heic_without_face_says_so_and_is_saved_as_jpeg(open_file, tmp_path):
    driver = open_file(HEIC_PATH)
    wait_for_text(driver, "No face was found")
    start_saving(driver, tmp_path / "photo")
    wait_for_text(driver, "Saved")
    assert cv2.imread(str(tmp_path / "photo.jpg")).shape == driver.window.viewer.frame.after.shape


def test_input_is_never_overwritten(open_file, photo_path):
    original_bytes = photo_path.read_bytes()
    driver = open_file(photo_path)
    start_saving(driver, photo_path, answer=QMessageBox.StandardButton.Yes)
    wait_for_text(driver, "Nothing was saved")
    assert photo_path.read_bytes() == original_bytes


def test_video_plays_replays_and_is_saved_whole(open_file, glare_image, tmp_path):
    driver = open_file(write_video(tmp_path / "call.mkv", glare_image, SHORT_FRAME_COUNT))
    driver.wait_until(lambda: driver.find_controls("Play"))
    last_frame = driver.window.viewer.frame
    assert last_frame.frame_index == SHORT_FRAME_COUNT
    driver.check_keyboard_access()
    driver.click_buttons("Play")
    driver.wait_until(lambda: driver.window.viewer.frame is not last_frame)
    start_saving(driver, tmp_path / "clean")
    wait_for_text(driver, "Saved")
    with av.open(tmp_path / "clean.mkv") as video:
        images = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(images) == SHORT_FRAME_COUNT
    removed = cv2.blur(cv2.subtract(last_frame.before, images[-1]), (9, 9))
    assert removed.max() > 15


@pytest.fixture(scope="module")
def long_video_path(tmp_path_factory, glare_image):
    path = tmp_path_factory.mktemp("input") / "long.mp4"
    return write_video(path, np.ascontiguousarray(glare_image[::2, ::2]), LONG_FRAME_COUNT)


def test_cancel_keeps_old_file_while_call_goes_on(open_file, long_video_path, engine, tmp_path):
    (output_path := tmp_path / "clean.mp4").write_text("old")
    driver = open_file(long_video_path)
    engine.update_settings(camera_enabled=True)
    driver.attach_reader()
    driver.wait_for_sent_frame()
    start_saving(driver, output_path, answer=QMessageBox.StandardButton.Yes)
    progress_bar = driver.window.findChild(QProgressBar)
    driver.wait_until(lambda: progress_bar.value() > 0)
    assert progress_bar.maximum() == LONG_FRAME_COUNT
    driver.wait_for_sent_frame()
    driver.click_buttons("Cancel")
    driver.wait_until(progress_bar.isHidden)
    assert "aved" not in driver.get_visible_text()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("clean.mp4", "old")]


def test_closing_or_quitting_while_saving_asks_and_leaves_nothing(
    app, open_file, long_video_path, tmp_path, qtbot
):
    controller, main_driver = app
    old_processes = set(psutil.Process().children())
    driver = open_file(long_video_path)
    start_saving(driver, tmp_path / "clean.mp4")
    driver.wait_until(lambda: any(tmp_path.iterdir()))
    with qtbot.assertNotEmitted(controller.finished):
        main_driver.click_buttons("Quit")
        driver.click_buttons("Go back")
        controller.window.close()  # there is no tray
    driver.window.close()
    driver.click_buttons("Stop and close")
    assert not controller.has_open_files
    driver.wait_until(lambda: set(psutil.Process().children()) <= old_processes)
    assert not any(tmp_path.iterdir())


def test_pause_stops_playback_until_play(open_file, long_video_path):
    driver = open_file(long_video_path)
    driver.wait_until(lambda: driver.find_controls("Pause"))
    driver.click_buttons("Pause")
    viewer = driver.window.viewer

    def is_frame_constant():
        frame = viewer.frame
        driver.qtbot.wait(500)
        return viewer.frame is frame

    driver.wait_until(is_frame_constant)
    paused_index = viewer.frame.frame_index
    assert paused_index < LONG_FRAME_COUNT
    driver.click_buttons("Play")
    driver.wait_until(lambda: viewer.frame.frame_index > paused_index)


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [("cut.jpg", "cut.jpg is"), ("frame.raw", "frame.raw does not state its size: use `pdprior")],
)
def test_unreadable_file_shows_cause_and_cannot_be_saved(open_file, tmp_path, name, expected_text):
    (tmp_path / name).write_bytes(b"\xff\xd8\xff" + bytes(61))
    driver = open_file(tmp_path / name)
    wait_for_text(driver, f"This file cannot be processed\n{expected_text}")
    assert not driver.find_control("Save as…").isEnabled()


def test_crashed_worker_is_reported(open_file, long_video_path):
    old_processes = set(psutil.Process().children())
    driver = open_file(long_video_path)
    (worker,) = set(psutil.Process().children()) - old_processes
    driver.wait_until(lambda: driver.window.viewer.frame)
    assert worker.nice() >= NICENESS
    worker.kill()
    wait_for_text(driver, "press Show log")


def test_directory_or_several_files_are_not_accepted(app, qapp, photo_path):
    controller, _ = app
    for paths in ([photo_path.parent], [photo_path, photo_path]):
        drop_files(qapp, controller.window, *paths)
    assert not controller.has_open_files


def test_backticks_in_file_name_are_shown_and_not_offered_as_a_command(open_file, tmp_path):
    (path := tmp_path / "a `b` c.png").write_text("not an image")
    driver = open_file(path)
    wait_for_text(driver, "This file cannot be processed")
    (paragraph,) = (item for item in driver.window.findChildren(Paragraph) if item.isVisible())
    assert path.name in paragraph.text().replace(ESCAPE_CHARACTER, "")
    assert not driver.find_controls("Copy")
