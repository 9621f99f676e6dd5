import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.frame import Sensor
from capture.simulator.camera import GREEN_CAST, Camera
from pipeline.develop.balance import (
    CHROMA_TO_WARMTH_TINT,
    LUMA,
    PLAUSIBLE_ILLUMINANT_BOUNDS,
    AutoGainWhiteBalance,
)
from pipeline.develop.render import render_srgb
from pipeline.imaging import curves
from pipeline.imaging.image import DemosaicedImage, Roi
from pipeline.options import Options

SIDE_PX = 96
DARK_SKIN, MEDIUM_SKIN, LIGHT_SKIN = (0.12, 0.06, 0.04), (0.28, 0.15, 0.1), (0.5, 0.3, 0.22)
STEEL, ORANGE = (0.3, 0.3, 0.3), (0.8, 0.3, 0.04)
CASTS = [(1, 1, 1), GREEN_CAST]


def develop_radiance(radiance, landmarks=None):
    """Return the plain and the developed sRGB image, and the estimated illuminant."""
    pixels = curves.quantise_radiance(radiance)
    balance = AutoGainWhiteBalance()
    image = DemosaicedImage(pixels, Roi(0, 0, SIDE_PX, SIDE_PX))
    illuminant = balance.update_gains(image, landmarks, Sensor.COLOUR)
    plain, developed = (
        render_srgb(pixels, matrix, Options(size_wh=None)).astype(int)
        for matrix in (None, balance.get_colour_matrix(Sensor.COLOUR))
    )
    return plain, developed, illuminant


def measure_skin_levels(skin, wall_level, face_side_px, exposure=1, shirt_row_count=0):
    """Return the plain and developed sRGB luma of a square face before a grey wall."""
    radiance = np.full((SIDE_PX, SIDE_PX, 3), wall_level, float)
    radiance[SIDE_PX - shirt_row_count :] = 0.25
    start, stop = (SIDE_PX - face_side_px) // 2, (SIDE_PX + face_side_px) // 2
    radiance[start:stop, start:stop] = skin
    landmarks = np.random.default_rng(0).uniform(start, stop, (468, 3))
    plain, developed, _ = develop_radiance(exposure * radiance, landmarks)
    return plain[48, 48] @ LUMA, developed[48, 48] @ LUMA


@pytest.mark.parametrize("skin", [DARK_SKIN, MEDIUM_SKIN, LIGHT_SKIN])
@pytest.mark.parametrize(
    ("wall_level", "face_side_px"),
    [(0.5, 96), (0.5, 80), (0.0, 40), (0.01, 40), (0.05, 40), (0.3, 40)],
)
def test_well_exposed_skin_keeps_its_tone(skin, wall_level, face_side_px):
    plain, developed = measure_skin_levels(skin, wall_level, face_side_px)
    assert developed == pytest.approx(plain, abs=15)


def test_lighter_shirt_before_dark_wall_does_not_lighten_dark_skin():
    plain, developed = measure_skin_levels(DARK_SKIN, 0.02, 40, shirt_row_count=16)
    assert developed == pytest.approx(plain, abs=15)


@pytest.mark.parametrize("skin", [DARK_SKIN, LIGHT_SKIN])
def test_underexposed_face_before_light_wall_is_restored(skin):
    _, expected = measure_skin_levels(skin, 0.4, 40)
    _, actual = measure_skin_levels(skin, 0.4, 40, exposure=0.2)
    assert actual == pytest.approx(expected, abs=15)


@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize("crosstalk", [0, 0.4])
@pytest.mark.parametrize("colour", [ORANGE, (0.6, 0.05, 0.04), (0.05, 0.15, 0.6), (0.7, 0.6, 0.04)])
def test_steel_stays_neutral_beside_large_coloured_panel(colour, crosstalk, cast):
    radiance = np.full((SIDE_PX, SIDE_PX, 3), colour)
    radiance[:, :20] = STEEL
    mixing = Camera(crosstalk=crosstalk).get_crosstalk_matrix()
    _, developed, _ = develop_radiance(radiance @ mixing * cast)
    assert np.ptp(developed[48, 10]) < 12
    assert np.ptp(developed[48, 60]) > 50


@pytest.mark.parametrize("cast", CASTS)
def test_dark_steel_stays_neutral_beside_tan_panel(cast):
    radiance = np.full((SIDE_PX, SIDE_PX, 3), (0.45, 0.28, 0.16))
    radiance[:, :16] = 0.15
    _, developed, _ = develop_radiance(radiance * cast)
    assert np.ptp(developed[48, 10]) < 12


def test_image_filled_with_orange_stays_orange():
    _, developed, _ = develop_radiance(np.full((SIDE_PX, SIDE_PX, 3), ORANGE))
    red, green, blue = developed[0, 0]
    assert red > green + 40 > blue + 80


@pytest.mark.parametrize("cast", [*CASTS, (1, 0.8, 0.4), (0.9, 1, 0.32), (0.45, 1, 0.7)])
def test_sensor_cast_is_balanced_without_face(cast):
    rng = np.random.default_rng(0)
    radiance = rng.uniform(0.1, 0.6, (SIDE_PX, SIDE_PX, 1)) * np.ones(3)
    radiance[:24] = rng.uniform(0.05, 0.6, (24, SIDE_PX, 3))
    _, developed, _ = develop_radiance(radiance * cast)
    assert np.ptp(developed[24:].mean((0, 1))) < 6


@given(st.tuples(*[st.floats(0, 1)] * 3))
def test_illuminant_is_plausible_for_any_uniform_colour(colour):
    *_, illuminant = develop_radiance(np.full((SIDE_PX, SIDE_PX, 3), colour))
    coordinates = np.log(illuminant / illuminant[1]) @ CHROMA_TO_WARMTH_TINT
    assert coordinates == pytest.approx(coordinates.clip(*PLAUSIBLE_ILLUMINANT_BOUNDS))
