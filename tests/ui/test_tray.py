import cv2
import numpy as np
import pytest

from capture.frame import CameraInfo
from pipeline.options import Preset
from ui.contract import CameraState, State
from ui.tray import TrayIcon

RUNNING_STATUS = {"state": State.LIVE, "camera": CameraState.ON, "source": "C920"}


@pytest.fixture
def tray(model):
    return TrayIcon(model)


def find_action(tray, *titles):
    menu = tray.menu
    for title in titles:
        action = next(item for item in menu.actions() if item.iconText() == title)
        menu = action.menu()
    return action


def compute_max_removed(preview):
    return int(cv2.subtract(preview.before, preview.after).max())


def test_menu_actions_change_output_frames(tray, driver, engine):
    driver.wait_for_preview(lambda preview: compute_max_removed(preview) > 15)
    find_action(tray, "Glare removal").trigger()
    driver.wait_for_preview(lambda preview: np.array_equal(preview.before, preview.after))
    assert not driver.find_control("Glare removal").isChecked()
    find_action(tray, "Glare removal").trigger()
    full_strength_removed = compute_max_removed(
        driver.wait_for_preview(lambda preview: compute_max_removed(preview) > 15)
    )
    find_action(tray, "Strength", "25%").trigger()
    driver.wait_for_preview(
        lambda preview: 0 < compute_max_removed(preview) < full_strength_removed / 2
    )
    find_action(tray, "Quality", "Fast").trigger()
    driver.wait_until(lambda: engine.status.preset == Preset.FAST)


def test_menu_reflects_settings(tray, model):
    model.update_settings(strength=0.6)
    assert find_action(tray, "Strength", "60%").isChecked()
    find_action(tray, "Strength", "75%").trigger()
    titles = [item.text() for item in find_action(tray, "Strength").menu().actions()]
    assert titles == ["100%", "75%", "50%", "25%"]
    assert find_action(tray, "Strength", "75%").isChecked()


def test_cameras_are_listed_by_name(tray, override_status, engine, tmp_path):
    override_status(cameras=(CameraInfo(str(tmp_path / "absent"), "R&D", polarization=True),))
    find_action(tray, "Camera", "R&D (polarization)").trigger()
    assert engine.settings.source == str(tmp_path / "absent")


def test_selected_webcam_stays_checked_after_discovery(tray, model, override_status, tmp_path):
    name = str(tmp_path / "absent")
    model.update_settings(source=name)
    override_status(cameras=(CameraInfo(name, name, polarization=False),))
    entries = [
        (item.text(), item.isChecked()) for item in find_action(tray, "Camera").menu().actions()
    ]
    assert entries == [("Automatic", False), (name, True), ("Demo (simulated)", False)]


def test_autostart_open_and_quit_actions(tray, platform_services, qtbot):
    find_action(tray, "Start at login").trigger()
    assert platform_services.autostart.enabled
    with qtbot.waitSignals([tray.open_requested, tray.quit_requested], order="strict"):
        find_action(tray, "Open window").trigger()
        find_action(tray, "Quit").trigger()


def test_status_line_shows_frame_rate_and_latency(tray, override_status):
    override_status(**RUNNING_STATUS, reading=True, fps=29.8, delay_ms=11.2)
    assert tray.menu.actions()[0].text() == "Live · 30 fps · 11 ms delay"


def test_tooltip_reflects_reader_state(tray, override_status):
    for reading, expected_text in ((False, "Ready"), (True, "Live"), (False, "Ready")):
        override_status(**RUNNING_STATUS, reading=reading)
        assert tray.toolTip() == f"PDPrior Cam\n{expected_text}"


def test_icon_differs_for_each_state_and_while_camera_is_on(tray, override_status):
    icon_pixels = set()
    for state in State:
        for camera in (CameraState.ON, CameraState.STANDBY):
            override_status(state=state, camera=camera)
            image = tray.icon().pixmap(16).toImage()
            icon_pixels.add(bytes(image.constBits()))
            assert (image.pixelColor(12, 3).name() == "#f0282d") == (camera == CameraState.ON)
    assert len(icon_pixels) == 2 * len(State)


def test_camera_action_releases_camera_during_call(tray, driver):
    driver.attach_reader()
    driver.wait_for_sent_frame()
    find_action(tray, "Camera on").trigger()
    driver.wait_for_sent_frame(kind="placeholder")
    assert not driver.find_control("Camera on").isChecked()
    find_action(tray, "Camera on").trigger()
    driver.wait_for_sent_frame()


def test_camera_runs_only_between_start_and_stop_with_obs(tray, driver, engine):
    driver.window.close()
    assert not find_action(tray, "Start camera").isVisible()
    engine.device.set_detects_readers(False)
    driver.wait_until(lambda: "Camera not started" in tray.toolTip())
    driver.wait_for_sent_frame(kind="placeholder")
    assert find_action(tray, "Start camera").isVisible()
    find_action(tray, "Start camera").trigger()
    driver.wait_for_sent_frame()
    driver.wait_until(lambda: "Live" in tray.toolTip())
    find_action(tray, "Stop camera").trigger()
    driver.wait_until(lambda: engine.status.camera == CameraState.STOPPED)
    driver.wait_for_sent_frame(kind="placeholder")
