import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.cameras.genicam.exposure import (
    FACE_TARGET_LEVEL,
    MAX_HIGHLIGHT_LEVEL,
    MAX_UNDEREXPOSURE_STOPS,
    compute_exposure_error,
)
from capture.frame import Box
from tests.pipeline.develop.test_balance import DARK_SKIN, SIDE_PX, measure_skin_levels

FACE = Box(0.25, 0.25, 0.75, 0.75)


def make_mosaic(face=FACE_TARGET_LEVEL, background=FACE_TARGET_LEVEL, glare=None, dtype=np.uint16):
    """Return a mosaic. `glare` gives a cell's four angle levels, over 1/25 of the face."""
    levels = np.full((160, 160), background)
    levels[40:120, 40:120] = face
    if glare:
        levels[64:80, 64:80] = np.tile(np.reshape(glare, (2, 2)), (8, 8))
    return np.round(levels * np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_metering_ignores_clipped_window_behind_face(dtype):
    backlit = make_mosaic(face=FACE_TARGET_LEVEL / 4, background=0.1, dtype=dtype)
    backlit[:, :24] = np.iinfo(dtype).max
    assert compute_exposure_error(backlit, FACE) == pytest.approx(2, abs=0.05)


def test_background_level_limits_exposure_of_dark_face():
    dark_skin = make_mosaic(face=FACE_TARGET_LEVEL / 2, background=MAX_HIGHLIGHT_LEVEL)
    assert compute_exposure_error(dark_skin, FACE) == pytest.approx(0, abs=0.01)


def test_glare_with_one_unclipped_angle_does_not_reduce_exposure():
    assert compute_exposure_error(make_mosaic(glare=[1, 1, 0.3, 1]), FACE) == pytest.approx(
        0, abs=0.01
    )


def test_glare_clipped_in_all_angles_reduces_exposure():
    error = compute_exposure_error(make_mosaic(glare=[1, 1, 1, 1]), FACE)
    assert error == pytest.approx(math.log2(MAX_HIGHLIGHT_LEVEL), abs=0.01)


def test_underexposure_for_glare_is_limited():
    darkened = make_mosaic(face=FACE_TARGET_LEVEL / 2**MAX_UNDEREXPOSURE_STOPS, glare=[1, 1, 1, 1])
    assert compute_exposure_error(darkened, FACE) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("wall_level", "face_side_px"), [(0.0, 40), (0.02, 40), (0.05, 40), (0.3, 40), (0.5, 96)]
)
def test_exposure_and_development_keep_the_tone_of_dark_skin(wall_level, face_side_px):
    radiance = np.full((SIDE_PX, SIDE_PX, 4), wall_level)
    start, stop = (SIDE_PX - face_side_px) // 2, (SIDE_PX + face_side_px) // 2
    radiance[start:stop, start:stop] = np.take(DARK_SKIN, [0, 1, 1, 2])
    bayer = radiance.reshape(SIDE_PX, SIDE_PX, 2, 2).swapaxes(1, 2).reshape(2 * SIDE_PX, -1)
    mosaic = (bayer.repeat(2, 0).repeat(2, 1) * 65535).astype(np.uint16)
    face = Box(*np.divide([start, start, stop, stop], SIDE_PX))
    exposure = 2 ** compute_exposure_error(mosaic, face)
    expected, _ = measure_skin_levels(DARK_SKIN, wall_level, face_side_px)
    _, developed = measure_skin_levels(DARK_SKIN, wall_level, face_side_px, exposure)
    assert developed == pytest.approx(expected, abs=15)


@pytest.mark.parametrize(("level", "expected_level"), [(0.03, 0.12), (0.15, 0.15), (0.6, 0.2)])
def test_face_before_dark_wall_is_exposed_into_a_range(level, expected_level):
    error = compute_exposure_error(make_mosaic(level, background=level / 10), FACE)
    assert level * 2**error == pytest.approx(expected_level, rel=0.01)


@given(st.tuples(*[st.floats(-2, 3)] * 4), st.sampled_from([0.0, 1.0]))
def test_error_is_bounded_for_any_box_and_level(edges, level):
    error = compute_exposure_error(make_mosaic(level, level), Box(*edges))
    assert 0 < error * (-1 if level else 1) < 8
