"""Each control changes the output frames of the real engine, running on the demo."""

import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt

from app import settings
from capture.frame import CameraInfo
from pipeline.options import Preset
from ui.contract import CameraState

HOME, END = Qt.Key.Key_Home, Qt.Key.Key_End


def is_glare_removed(preview):
    return int(cv2.subtract(preview.before, preview.after).max()) > 15


def is_unchanged(preview):
    return np.array_equal(preview.before, preview.after)


def compute_warmth(sent):
    red, _, blue = sent.colour
    return red / blue


def compute_thumbnail_distance(first, second):
    """Return the mean difference of 16x9 thumbnails (0..255), which hides the demo's motion."""
    first, second = (
        cv2.resize(item.after, (16, 9), interpolation=cv2.INTER_AREA) for item in (first, second)
    )
    return cv2.absdiff(first, second).mean()


def test_main_switch_toggles_glare_removal(driver):
    driver.wait_for_preview(is_glare_removed)
    driver.click_buttons("Glare removal")
    driver.wait_for_preview(is_unchanged)
    driver.wait_until(lambda: "Glare removal off" in driver.get_visible_text())
    driver.click_buttons("Glare removal")
    driver.wait_for_preview(is_glare_removed)


def test_strength_slider_scales_glare_removal(driver):
    driver.wait_for_preview(is_glare_removed)
    driver.press_key("Strength", HOME)
    driver.wait_for_preview(is_unchanged)
    driver.press_key("Strength", END)
    driver.wait_for_preview(is_glare_removed)


def test_slider_click_moves_handle_to_pointer(driver, engine, qtbot):
    qtbot.mouseClick(driver.find_control("Strength"), Qt.MouseButton.LeftButton)
    assert engine.settings.strength == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("preset", [Preset.FAST, Preset.BEST])
def test_preset_button_changes_active_preset(driver, engine, preset):
    driver.click_buttons(preset.capitalize())
    driver.wait_until(lambda: engine.status.preset == preset)
    driver.wait_for_preview(lambda preview: not is_unchanged(preview))


def test_brightness_slider_changes_output_brightness(driver):
    driver.attach_reader()
    driver.wait_for_preview()
    baseline = np.mean(driver.wait_for_sent_frame().colour)
    driver.click_buttons("Picture")
    driver.press_key("Brightness", END)
    driver.wait_for_sent_frame(lambda sent: np.mean(sent.colour) > baseline + 10)
    driver.press_key("Brightness", HOME)
    driver.wait_for_sent_frame(lambda sent: np.mean(sent.colour) < baseline - 10)


def test_warmth_slider_changes_output_colour(driver):
    driver.attach_reader()
    driver.wait_for_preview()
    baseline = compute_warmth(driver.wait_for_sent_frame())
    driver.click_buttons("Picture")
    driver.press_key("Warmth", END)
    driver.wait_for_sent_frame(lambda sent: compute_warmth(sent) > 1.04 * baseline)
    driver.press_key("Warmth", HOME)
    driver.wait_for_sent_frame(lambda sent: compute_warmth(sent) < baseline / 1.04)


@pytest.mark.parametrize("position", ["Horizontal position", "Vertical position"])
def test_zoom_and_pan_change_framing_and_reset_restores_it(driver, position):
    uncropped = driver.wait_for_preview()
    driver.click_buttons("Picture")
    driver.press_key("Zoom", END)
    zoomed = driver.wait_for_preview(
        lambda preview: compute_thumbnail_distance(preview, uncropped) > 15
    )
    driver.press_key(position, END)
    driver.wait_for_preview(lambda preview: compute_thumbnail_distance(preview, zoomed) > 15)
    driver.click_buttons("Reset picture")
    driver.wait_for_preview(lambda preview: compute_thumbnail_distance(preview, uncropped) < 8)


def test_output_size_change_is_deferred_while_reader_is_attached(driver, engine):
    driver.attach_reader()
    driver.click_buttons("Camera")
    driver.select_item("Output size", "640 \N{MULTIPLICATION SIGN} 480")
    driver.wait_until(lambda: "The new size applies once no app" in driver.get_visible_text())
    driver.wait_for_preview()
    assert driver.wait_for_sent_frame().size_wh == [640, 360]
    engine.device.set_reading(False)
    driver.wait_for_preview(lambda preview: preview.after.shape == (480, 640, 3))
    driver.attach_reader()
    assert driver.wait_for_sent_frame().size_wh == [640, 480]
    driver.wait_until(lambda: "new size" not in driver.get_visible_text())


def test_camera_and_sensor_lists_change_source_decoding(driver, override_status, tmp_path):
    stripes = np.zeros((360, 640), np.uint8)
    stripes[::2] = 200  # uniform grey if decoded as a mosaic
    cv2.imwrite(str(tmp_path / "stripes.png"), stripes)
    override_status(
        cameras=(CameraInfo(str(tmp_path / "stripes.png"), "<b>R&D</b>", polarization=False),)
    )
    driver.click_buttons("Camera")
    assert driver.engine.discovery_requested.is_set()
    driver.select_item("Camera", "<b>R&D</b>")
    driver.wait_for_preview(lambda preview: np.ptp(preview.after[100, 100:500], axis=0).max() < 5)
    driver.select_item("Sensor", "Ordinary")
    driver.wait_for_preview(lambda preview: np.ptp(preview.after[100:110, 100, 1]) > 100)
    driver.press_key("Sensor", Qt.Key.Key_Up)
    driver.wait_for_preview(lambda preview: np.ptp(preview.after[100:110, 100, 1]) < 5)
    driver.select_item("Sensor", "As the camera says")
    driver.select_item("Camera", "Demo (simulated)")
    driver.wait_for_preview(is_glare_removed)


def test_anti_flicker_setting_is_applied_and_saved(driver, engine):
    """The demo has no exposure control, so this setting has no effect on its frames."""
    driver.click_buttons("Camera", "60 Hz")
    assert engine.settings.mains_hz == 60
    driver.wait_until(lambda: settings.load_settings().mains_hz == 60)


def test_always_on_keeps_source_open_after_window_closes(driver, engine):
    driver.click_buttons("Camera", "Keep the camera on")
    driver.window.close()
    frame_count = engine.status.frames
    driver.wait_until(lambda: engine.status.frames > frame_count + 10)
    assert engine.settings.always_on


def test_external_settings_change_updates_controls(driver, engine):
    engine.update_settings(strength=0.37, size="800x600")
    driver.wait_until(lambda: driver.find_control("Strength").value() == 37)
    driver.click_buttons("Camera")
    assert driver.find_control("Output size").currentText() == "800x600"


def test_camera_switch_releases_camera_despite_reader_preview_and_always_on(driver, engine):
    engine.update_settings(always_on=True)
    driver.attach_reader()
    driver.wait_for_sent_frame()
    driver.click_buttons("Camera on")
    driver.wait_for_sent_frame(kind="placeholder")
    driver.wait_until(lambda: engine.status.camera == CameraState.DISABLED)
    driver.wait_until(lambda: "The camera is off" in driver.get_visible_text())
    assert not driver.find_control("Snapshot").isEnabled()
    driver.click_buttons("Turn the camera on")
    driver.wait_for_sent_frame()
    assert driver.find_control("Camera on").isChecked()


def test_start_button_keeps_camera_on_where_readers_are_undetectable(driver, engine):
    assert not driver.find_controls("Start camera")
    engine.device.set_detects_readers(False)
    driver.wait_until(lambda: "stops when you close this window" in driver.get_visible_text())
    driver.click_buttons("Start camera")
    driver.wait_until(lambda: "stops when you close" not in driver.get_visible_text())
    driver.window.close()
    frame_count = engine.status.frames
    driver.wait_until(lambda: engine.status.frames > frame_count + 60)  # past the idle timeout
    driver.window.show_and_activate()
    driver.wait_for_preview()
    driver.click_buttons("Stop camera")  # with the window still open
    driver.wait_until(lambda: engine.status.camera == CameraState.STOPPED)
    driver.wait_for_sent_frame(kind="placeholder")
    driver.click_buttons("Set-up guide")
    driver.wait_until(lambda: "Press Show the preview to check it" in driver.get_visible_text())
    driver.click_buttons("Start camera")
    driver.wait_for_preview()
    driver.wait_for_sent_frame()


def get_head_scale(preview):
    """Return the output's pixels per millimetre of the face, or 0 if none is in view."""
    return 0 if preview.head_to_image is None else np.hypot(*preview.head_to_image[:2, 0])


def test_follow_face_reframes_output_and_disables_manual_framing(driver, engine):
    engine.update_settings(zoom=3.0)
    driver.attach_reader()
    zoomed = driver.wait_for_preview(lambda preview: get_head_scale(preview) > 2.5)
    zoomed_colour = driver.wait_for_sent_frame().colour
    driver.click_buttons("Picture", "Follow my face")
    assert not driver.find_control("Zoom").isEnabled()
    driver.wait_for_preview(
        lambda preview: 0 < get_head_scale(preview) < 0.6 * get_head_scale(zoomed)
    )
    driver.wait_for_sent_frame(
        lambda sent: np.abs(np.subtract(sent.colour, zoomed_colour)).max() > 10
    )
    driver.click_buttons("Reset picture")
    assert not engine.settings.follow_face
    assert driver.find_control("Zoom").isEnabled()


@pytest.mark.parametrize(("title", "top_index"), [("90°", 3), ("180°", 2), ("270°", 1)])
def test_rotation_turns_output_clockwise(driver, engine, tmp_path, title, top_index):
    edge_levels = [40, 100, 160, 220]  # of the top, right, bottom and left triangle
    y, x = np.mgrid[-200:200, -200:200]
    edge_index = np.round(np.arctan2(x, -y) / (np.pi / 2)).astype(int) % 4
    image = np.uint8(edge_levels)[edge_index][..., None].repeat(3, axis=2)
    cv2.imwrite(str(tmp_path / "edges.png"), image)
    engine.update_settings(source=tmp_path / "edges.png", sensor="ordinary")
    driver.wait_for_preview(lambda preview: preview.after[5, 320, 0] == edge_levels[0])
    driver.click_buttons("Camera", title)
    driver.wait_for_preview(lambda preview: preview.after[5, 320, 0] == edge_levels[top_index])


def test_demo_can_be_seen_as_webcam_without_changing_sensor_setting(driver, engine):
    driver.wait_until(lambda: engine.status.polarization)
    engine.update_settings(prior="untrained")  # it removes nothing from a webcam's image
    driver.wait_for_preview(is_glare_removed)
    driver.click_buttons("Webcam")
    driver.wait_for_preview(is_unchanged)
    driver.wait_until(lambda: "webcam\nSimulated in the demo" in driver.get_visible_text())
    assert engine.settings.sensor == "auto"
    driver.click_buttons("Polarization")
    driver.wait_for_preview(is_glare_removed)
