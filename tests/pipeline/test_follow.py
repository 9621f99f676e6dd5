"""The viewport: Follow my face, the crop of an upright frame, and the eyes' position in it."""

from dataclasses import astuple, replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.quality import PLAIN
from capture.frame import FPS, Frame, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline.develop.viewport import Viewport, render_viewport
from pipeline.eyes import crop_eyes
from pipeline.follow import FaceFollower
from pipeline.imaging import affine
from pipeline.imaging.image import DemosaicedImage, Roi
from pipeline.options import ImageAdjustments, Options
from pipeline.pipeline import Pipeline

FOLLOW = Options(follow_face=True)
EYES_MM = np.array([[-31.5, 0], [31.5, 0]])


def create_face(x, y, side=200):
    corners_xy = np.array([[x, y], [x, y]]) + np.array([[-0.4, -0.5], [0.4, 0.5]]) * side
    return SimpleNamespace(corners_xy=corners_xy, roi=SimpleNamespace(side=side))


def track_viewports(faces_by_frame, options=FOLLOW, size_wh=(1224, 1024)):
    """Return each frame's viewport as (x, y, width, height)."""
    follower, pixels = FaceFollower(), np.empty((*size_wh[::-1], 3), np.uint8)
    frames = (Frame(pixels, Sensor.ORDINARY, time_s=i / FPS) for i in range(len(faces_by_frame)))
    pairs = zip(frames, faces_by_frame, strict=True)
    return np.array([astuple(follower.update_viewport(*pair, options)) for pair in pairs])


def test_motion_within_dead_zone_does_not_move_viewport():
    faces = [[create_face(600 + 40 * np.sin(i / 5), 500 + 20 * np.sin(i / 7))] for i in range(90)]
    assert np.ptp(track_viewports(faces), axis=0).max() == 0


def test_viewport_glides_to_moved_face_without_overshoot():
    viewports = track_viewports([[create_face(450, 500)]] + [[create_face(750, 500)]] * 90)
    centres_x = viewports[:, 0] + viewports[:, 2] / 2
    assert centres_x[[0, -1]] == pytest.approx([450, 750], abs=1)
    assert 0 <= np.diff(centres_x).min() <= np.diff(centres_x).max() < 16
    assert np.abs(np.diff(centres_x, 2, prepend=centres_x[0])).max() < 5


def test_viewport_holds_after_face_is_lost_and_then_widens():
    viewports = track_viewports([[create_face(450, 400)]] + [[]] * 180)
    assert viewports[0, 2] < 900
    assert np.array_equal(viewports[55], viewports[0])
    assert viewports[-1] == pytest.approx([0, 167.75, 1224, 688.5], abs=0.1)


def test_head_that_is_taller_than_the_viewport_keeps_its_chin():
    ((_, y, _, height),) = track_viewports([[create_face(600, 600, 600)]])
    assert y < 300 < 900 < y + height


def test_second_person_is_included_and_background_face_is_not():
    main_face = create_face(400, 500)
    (alone,) = track_viewports([[main_face]])
    assert np.array_equal(track_viewports([[main_face, create_face(1000, 300, 70)]])[0], alone)
    ((x, _, width, _),) = track_viewports([[main_face, create_face(1000, 500, 180)]])
    assert x < 320
    assert x + width > 1072


@given(
    st.lists(st.tuples(st.floats(-50, 1300), st.floats(-50, 1100), st.floats(48, 900)), max_size=4)
)
def test_viewport_stays_within_landscape_sensor(positions):
    faces = [[]] + [[create_face(*position)] for position in positions for _ in range(10)]
    x, y, width, height = track_viewports(faces).T
    assert min(x.min(), y.min(), (1224 - x - width).min(), (1024 - y - height).min()) > -1e-6
    assert width / height == pytest.approx(16 / 9)
    assert width.min() >= 612 - 1e-6


def test_upright_crop_moves_only_if_the_head_would_be_cut_off():
    faces = [[create_face(360, y, 150)] for y in (400, 450, 350, *[800] * 90)]
    viewports = track_viewports(faces, Options(), (720, 1280))
    assert np.ptp(viewports[:3], axis=0).max() == 0
    _, y, width, height = viewports[-1]
    assert width == pytest.approx(720)
    assert y < 650 < 890 < y + height


def test_manual_vertical_position_keeps_the_fixed_crop_of_upright_frame():
    options = Options(adjustments=ImageAdjustments(pan_y=-1))
    (viewport,) = track_viewports([[create_face(360, 900)]], options, (720, 1280))
    assert viewport.tolist() == [0, 0, 720, 405]


@pytest.mark.parametrize("size, has_bars", [(0.06, False), (0.16, True)])
def test_upright_source_shows_the_whole_head(size, has_bars):
    scene = SCENES["screen"].worn(position=(0.5, 0.35), size=size)
    (simulated,) = film(scene, 1, Camera(Sensor.ORDINARY, (360, 640)))
    result = Pipeline().process(simulated.frame, Options(size_wh=(640, 360), before=True))
    crown_and_chin_mm = np.array([[0, -115], [0, 115]])
    rows = affine.transform_points(result.head_to_image, crown_and_chin_mm)[:, 1]
    assert 0 < rows.min() < rows.max() < 360
    assert (result.image[:, [0, -1]].max() == 0) == has_bars
    assert result.glare_face_count == 1


@pytest.mark.parametrize("size_wh", [(200, 100), (64, 32), (20, 10)])
@pytest.mark.parametrize("x", [30, 30.25, 31.5])
def test_viewport_is_rendered_at_subpixel_position(x, size_wh):
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (128, 1, 3))
    image = DemosaicedImage(ramp, Roi(0, 0, 256, 128))
    output = render_viewport(image, Viewport(x, 9, 160, 80), None, Options(size_wh=size_wh))
    expected = x + (np.arange(size_wh[0]) + 0.5) * 160 / size_wh[0] - 0.5
    assert np.abs(output[..., 0] - expected)[:, 1:-1].max() <= 1


def test_following_changes_neither_tracking_nor_removal(clip):
    sequence, fixed, following = clip("screen", 12), Pipeline(), Pipeline()
    options = replace(PLAIN, removed_radiance=True)
    for index, simulated in enumerate(sequence):
        expected = fixed.process(simulated.frame, options)
        result = following.process(simulated.frame, replace(options, follow_face=index > 2))
        assert result.faces == expected.faces
        (patch,), (expected_patch,) = result.removed_radiance, expected.removed_radiance
        assert patch.roi == expected_patch.roi
        assert np.array_equal(patch.before, expected_patch.before)
        assert np.array_equal(patch.after, expected_patch.after)
    assert expected_patch.compute_removed_radiance().any()


@pytest.mark.parametrize("follow_face", [False, True])
def test_eyes_are_located_in_the_output(follow_face):
    scene = SCENES["no-glare"].worn(position=(0.35, 0.45), size=0.11)
    (simulated,) = film(scene, 1, Camera(Sensor.ORDINARY))
    options = Options(size_wh=(960, 540), before=True, follow_face=follow_face)
    result = Pipeline().process(simulated.frame, options)
    eyes_xy = affine.transform_points(result.head_to_image, EYES_MM)
    if follow_face:
        assert eyes_xy[:, 0].mean() == pytest.approx(480, abs=15)
        assert np.ptp(eyes_xy[:, 0]) > 1.3 * 1.5 * np.ptp(simulated.eyes_xy[0, :, 0])
    else:
        assert eyes_xy == pytest.approx(1.5 * simulated.eyes_xy[0], abs=5)
    unzoomed = Pipeline().process(simulated.frame, replace(PLAIN, before=True))
    close_ups = [crop_eyes(r.image, r.head_to_image, 160) for r in (result, unzoomed)]
    assert cv2.PSNR(*close_ups) > 30


@pytest.mark.parametrize("strength", [0, 1])
def test_eye_position_is_steady_on_a_moving_head(clip, strength):
    sequence, pipeline = clip("screen", 12), Pipeline()
    options = replace(PLAIN, before=True, strength=strength)
    errors_xy = [
        pipeline.process(simulated.frame, options).head_to_image[:2, 2]
        - simulated.eyes_xy[0].mean(0)
        for simulated in sequence
    ]
    assert np.abs(np.diff(errors_xy, axis=0)).max() < 0.5
