"""Rotation, against the simulator's ground truth and the physics of a rotated polarizer."""

from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.quality import PLAIN
from capture.frame import ANGLES_DEG, Frame, Layout, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline.develop.demosaic import demosaic_frame, read_angles
from pipeline.develop.framing import get_full_roi
from pipeline.develop.rotation import rotate_frame
from pipeline.options import Prior
from pipeline.pipeline import Pipeline

ROTATIONS_DEG = (90, 180, 270)
LAYOUTS = st.builds(
    Layout,
    st.permutations(ANGLES_DEG).map(tuple),
    st.sampled_from(["RGGB", "BGGR", "GRBG", "GBRG"]),
)


@pytest.mark.parametrize("rotation_deg", ROTATIONS_DEG)
@pytest.mark.parametrize("sensor", Sensor)
def test_rotated_frame_matches_rotated_ground_truth(sensor, rotation_deg):
    (simulated,) = film(SCENES["no-glare"], 1, Camera(sensor, (320, 180)))
    options = replace(PLAIN, strength=0)
    unrotated = Pipeline().process(simulated.frame, options).image
    image = Pipeline().process(simulated.frame, replace(options, rotation_deg=rotation_deg)).image
    truth = np.rot90(simulated.truth, -rotation_deg // 90).copy()
    assert cv2.PSNR(image, truth) == pytest.approx(cv2.PSNR(unrotated, simulated.truth), abs=0.1)


@pytest.mark.parametrize("rotation_deg", ROTATIONS_DEG)
def test_rotated_camera_removes_glare_and_meters_on_the_unrotated_face(clip, rotation_deg):
    simulated = clip("screen", 1)[0]
    options = replace(PLAIN, prior=Prior.UNTRAINED)
    expected = Pipeline().process(simulated.frame, options)
    mounted = rotate_frame(simulated.frame, 360 - rotation_deg)
    result = Pipeline().process(mounted, replace(options, rotation_deg=rotation_deg))
    assert result.glare_face_count == 1
    assert np.array_equal(result.image, expected.image)

    def draw_box(box):
        mask = np.zeros((100, 100), bool)
        left, top, right, bottom = np.rint(100 * np.array(astuple(box))).astype(int)
        mask[top:bottom, left:right] = True
        return mask

    rotated_mask = np.rot90(draw_box(result.faces[0]), -rotation_deg // 90)
    assert np.array_equal(rotated_mask, draw_box(expected.faces[0]))


@given(LAYOUTS, st.sampled_from(ROTATIONS_DEG), st.floats(0, 180), st.booleans())
def test_polarization_angle_turns_with_the_image(layout, rotation_deg, aolp_deg, is_mosaic):
    def apply_malus_law(angles_deg, light_deg):
        return 60000 * np.cos(np.radians(np.subtract(angles_deg, light_deg))) ** 2

    if is_mosaic:
        pixels = np.tile(apply_malus_law(layout.angles_deg, aolp_deg).reshape(2, 2), (4, 6))
    else:
        pixels = np.tile(apply_malus_law(ANGLES_DEG, aolp_deg).reshape(4, 1, 1, 1), (1, 4, 6, 1))
    rotated = rotate_frame(
        Frame(pixels.astype(np.uint16), Sensor.MONO, layout=layout), rotation_deg
    )
    readings = read_angles(rotated, get_full_roi(rotated)).reshape(4, -1)
    expected = apply_malus_law(ANGLES_DEG, aolp_deg - rotation_deg)
    assert np.abs(readings - expected[:, None]).max() <= 1.01


@given(LAYOUTS, st.sampled_from(ROTATIONS_DEG), st.integers(4, 9), st.integers(4, 9))
def test_bayer_angle_images_of_any_parity_keep_their_colour(layout, rotation_deg, rows, columns):
    levels = {"R": 1000, "G": 2000, "B": 3000}
    block = np.reshape([levels[colour] for colour in layout.colours], (1, 2, 2, 1))
    pixels = np.tile(block, (4, 5, 5, 1))[:, :rows, :columns].astype(np.uint16)
    rotated = rotate_frame(Frame(pixels, Sensor.COLOUR, layout=layout), rotation_deg)
    assert (demosaic_frame(rotated, get_full_roi(rotated)).pixels == (1000, 2000, 3000)).all()


def test_change_of_rotation_finds_the_face_in_the_next_frame(clip):
    frame, pipeline = clip("screen", 1)[0].frame, Pipeline()
    upside_down = rotate_frame(frame, 180)
    pipeline.process(upside_down, PLAIN)
    result = pipeline.process(upside_down, replace(PLAIN, rotation_deg=180))
    assert np.array_equal(result.image, Pipeline().process(frame, PLAIN).image)
