import cv2
import numpy as np
import pytest
from hypothesis import given, strategies
from hypothesis.extra.numpy import arrays
from PySide6.QtCore import QEvent, QPoint, Qt

from pipeline.imaging import affine
from ui.contract import Preview, State
from ui.preview import views

RED, BLUE = (200, 0, 0), (0, 0, 200)


def get_colour_at(driver, x_fraction, y_fraction=0.5):
    image = driver.window.preview.grab().toImage()
    x, y = int(x_fraction * image.width()), int(y_fraction * image.height())
    return image.pixelColor(x, y).getRgb()[:3]


@pytest.fixture
def show_images(driver, monkeypatch):
    """Return a function that replaces the engine's preview with the given images."""

    def show_images(before, after, head_to_image=None):
        preview = Preview(-1, before, after, head_to_image)
        monkeypatch.setattr(type(driver.engine), "preview", preview)
        driver.wait_until(lambda: driver.window.preview.frame is preview)

    return show_images


def create_solid_image(rgb):
    return np.full((90, 160, 3), rgb, np.uint8)


def test_split_position_follows_mouse_and_keyboard(driver, show_images, qtbot):
    show_images(before=create_solid_image(RED), after=create_solid_image(BLUE))
    widget = driver.window.preview
    assert (get_colour_at(driver, 0.3), get_colour_at(driver, 0.7)) == (RED, BLUE)
    qtbot.mousePress(widget, Qt.MouseButton.LeftButton, pos=widget.rect().center())
    qtbot.mouseMove(widget, QPoint(int(0.8 * widget.width()), 50))
    qtbot.mouseRelease(widget, Qt.MouseButton.LeftButton)
    assert (get_colour_at(driver, 0.7), get_colour_at(driver, 0.9)) == (RED, BLUE)
    driver.press_key("Preview", Qt.Key.Key_Home)
    assert get_colour_at(driver, 0.1) == BLUE


def test_view_modes_render_expected_colours(driver, show_images, override_status):
    override_status(manual_lens=True)
    show_images(before=create_solid_image(RED), after=create_solid_image(BLUE))
    driver.click_buttons("Result")
    assert get_colour_at(driver, 0.3) == BLUE
    driver.click_buttons("Removed")
    assert get_colour_at(driver, 0.3) == pytest.approx((255, 0, 0), abs=5)
    driver.click_buttons("Focus")
    assert get_colour_at(driver, 0.7) == RED


def test_focus_view_is_offered_only_for_manual_lens(driver, override_status):
    driver.wait_for_preview()
    assert not driver.find_controls("Focus")
    override_status(manual_lens=True)
    driver.click_buttons("Focus")
    override_status(manual_lens=False)
    assert not driver.find_controls("Focus")
    assert driver.find_control("Compare").isChecked()


def test_eyes_view_shows_before_above_after(driver, show_images):
    head_to_image = affine.create_similarity(0.5, 0, 80, 45)
    show_images(create_solid_image(RED), create_solid_image(BLUE), head_to_image)
    driver.click_buttons("Eyes")
    assert (get_colour_at(driver, 0.5, 0.4), get_colour_at(driver, 0.5, 0.6)) == (RED, BLUE)
    driver.qtbot.keyPress(driver.window, Qt.Key.Key_O)
    assert get_colour_at(driver, 0.5, 0.6) == RED


def test_eyes_view_without_face_shows_whole_result(driver, show_images):
    show_images(create_solid_image(RED), create_solid_image(BLUE))
    driver.click_buttons("Eyes")
    assert get_colour_at(driver, 0.5, 0.4) == BLUE


def test_eyes_view_stays_still_while_head_moves(driver):
    first = driver.wait_for_preview(lambda preview: preview.head_to_image is not None)
    moved = driver.wait_for_preview(
        lambda preview: (
            preview.head_to_image is not None
            and np.abs(preview.head_to_image - first.head_to_image)[:2, 2].max() > 6
        )
    )
    reference, tracked, untracked = (
        views.render_eyes(image, head_to_image, aspect_ratio=3.5)
        for image, head_to_image in (
            (first.after, first.head_to_image),
            (moved.after, moved.head_to_image),
            (moved.after, first.head_to_image),
        )
    )
    assert cv2.absdiff(tracked, reference).mean() < cv2.absdiff(untracked, reference).mean() / 2


def test_original_is_shown_only_while_button_or_key_is_held(driver, show_images, qtbot, qapp):
    show_images(before=create_solid_image(RED), after=create_solid_image(BLUE))
    button, left = driver.find_control("Hold for original"), Qt.MouseButton.LeftButton
    for press, release in (
        (lambda: qtbot.mousePress(button, left), lambda: qtbot.mouseRelease(button, left)),
        (
            lambda: qtbot.keyPress(button, Qt.Key.Key_Space),
            lambda: qtbot.keyRelease(button, Qt.Key.Key_Space),
        ),
        (
            lambda: qtbot.keyPress(driver.find_control("Strength"), Qt.Key.Key_O),
            lambda: qtbot.keyRelease(driver.find_control("Strength"), Qt.Key.Key_O),
        ),
        (
            lambda: qtbot.keyPress(driver.window, Qt.Key.Key_O),
            lambda: qapp.sendEvent(driver.window, QEvent(QEvent.Type.WindowDeactivate)),
        ),
    ):
        press()
        assert get_colour_at(driver, 0.7) == RED
        release()
        assert get_colour_at(driver, 0.7) == BLUE


def test_holding_original_does_not_change_output(driver, qtbot):
    qtbot.keyPress(driver.window, Qt.Key.Key_O)
    driver.wait_for_preview(lambda preview: cv2.subtract(preview.before, preview.after).max() > 15)


def test_mirror_flips_preview(driver, show_images):
    halves = np.hstack([create_solid_image(RED)[:, :80], create_solid_image(BLUE)[:, :80]])
    show_images(halves, halves)
    assert get_colour_at(driver, 0.3) == BLUE
    driver.click_buttons("Picture", "Mirror preview")
    assert get_colour_at(driver, 0.3) == RED


def test_mirror_does_not_flip_output_frames(driver):
    first = driver.wait_for_preview().after
    driver.click_buttons("Picture", "Mirror preview")
    second = driver.wait_for_preview().after
    assert cv2.absdiff(first, second).mean() < cv2.absdiff(first, second[:, ::-1]).mean()


def test_hiding_preview_closes_source(driver, engine):
    driver.wait_for_preview()
    driver.window.close()
    driver.wait_until(lambda: engine.status.state == State.IDLE)
    assert engine.preview is None
    driver.window.show_and_activate()
    driver.wait_for_preview()


@given(arrays(np.uint8, (4, 6, 3)))
def test_removed_view_of_unchanged_image_is_dim_grey(image):
    rendered = views.render_removed_glare(image, image)
    assert rendered.max() < 40
    assert not np.ptp(rendered, axis=2).any()


def test_sharpness_increases_with_focus_despite_noise():
    rng = np.random.default_rng(0)
    blocks = np.kron(rng.integers(40, 200, (12, 16, 1)), np.ones((16, 16, 3)))
    noise = rng.normal(0, 3, blocks.shape)
    sharpness_values = [
        views.render_focus_peaking(
            (cv2.GaussianBlur(blocks, None, blur_px) + noise).astype(np.uint8), None
        )[1]
        for blur_px in (4, 2, 1, 0.5)
    ]
    assert sharpness_values == sorted(sharpness_values)
    assert sharpness_values[-1] > 3 * sharpness_values[0]


@given(strategies.integers(0, 159), strategies.integers(0, 89))
def test_focus_crop_contains_eyes_and_centres_them_where_it_can(x, y):
    rows, columns = np.mgrid[:90, :160]
    coordinates = np.dstack([columns, rows, rows]).astype(np.uint8)
    crop, _ = views.render_focus_peaking(coordinates, affine.create_similarity(1, 0, x, y))
    assert crop.shape == (45, 80, 3)
    assert crop[22, 40, :2] == pytest.approx((np.clip(x, 40, 120), np.clip(y, 22, 67)), abs=1)
