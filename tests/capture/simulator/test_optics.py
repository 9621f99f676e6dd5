"""The optics model, compared with textbook values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.simulator.optics import (
    ANTI_REFLECTION,
    Lens,
    Stokes,
    ThinFilm,
    apply_retarder,
    reflect_light,
)

GLASS = Lens(index=1.5)
GREEN, GREEN_NM = 1, 535


def make_stokes(*state):
    return Stokes(*(np.full((3, 1, 1), float(component)) for component in state))


def to_array(stokes):
    return np.array([stokes.i, stokes.q, stokes.u, stokes.v])[..., 0, 0]


def compute_reflection(state, lens, incidence_deg, plane_deg=0):
    tilt = np.sin(np.radians([[incidence_deg]])) * np.exp(1j * np.radians(plane_deg))
    return to_array(reflect_light(make_stokes(*state), lens, tilt.real, tilt.imag))


@pytest.mark.parametrize("state", [(1, 0, 0, 0), (1, 1, 0, 0), (1, 0, -1, 0), (1, 0, 0, 1)])
def test_glass_reflects_four_percent_at_normal_incidence_and_preserves_polarization(state):
    assert compute_reflection(state, GLASS, 0)[:, GREEN] == pytest.approx(
        0.04 * np.array(state), abs=1e-6
    )


def test_glass_reflectance_at_45_degrees_matches_fresnel():
    assert compute_reflection((1, 1, 0, 0), GLASS, 45)[0] == pytest.approx(0.00847, abs=1e-4)
    assert compute_reflection((1, -1, 0, 0), GLASS, 45)[0] == pytest.approx(0.0920, abs=1e-4)


@pytest.mark.parametrize(("plane_deg", "q", "u"), [(0, -1, 0), (45, 0, -1), (90, 1, 0)])
def test_brewsters_angle_polarizes_across_the_plane_of_incidence(plane_deg, q, u):
    out = compute_reflection((1, 0, 0, 0), GLASS, np.degrees(np.arctan(1.5)), plane_deg)[:, GREEN]
    assert out[1:3] / out[0] == pytest.approx([q, u], abs=1e-3)


def test_quarter_wave_magnesium_fluoride_reflects_1_26_percent():
    coated = Lens(index=1.52, coating=(ThinFilm(1.38, GREEN_NM / 4 / 1.38),))
    assert compute_reflection((1, 0, 0, 0), coated, 0)[0, GREEN] == pytest.approx(0.0126, abs=2e-4)


def test_anti_reflection_coating_has_weak_green_reflection():
    red, green, blue = compute_reflection((1, 0, 0, 0), Lens(coating=ANTI_REFLECTION), 5)[0]
    assert 2 * max(red, blue) < green < 0.005


@pytest.mark.parametrize(
    ("waves", "expected"), [(0, (1, 0, 0)), (0.25, (0, 0, 1)), (0.5, (-1, 0, 0))]
)
def test_wave_plates_at_45_degrees_give_expected_stokes_vector(waves, expected):
    out = apply_retarder(
        make_stokes(1, 1, 0, 0), np.array([[waves * GREEN_NM]]), np.array([[np.pi / 4]])
    )
    assert to_array(out)[1:, GREEN] == pytest.approx(expected, abs=1e-5)


@given(
    st.floats(0, 89), st.floats(0, 360), st.floats(0, 6.3), st.sampled_from([(), ANTI_REFLECTION])
)
def test_reflected_intensity_and_polarization_degree_do_not_exceed_one(
    incidence_deg, plane_deg, turn, coating
):
    state = (1, 0.8 * np.cos(turn), 0.8 * np.sin(turn), 0.6)
    out = compute_reflection(state, Lens(coating=coating), incidence_deg, plane_deg)
    assert (out[0] <= 1).all()
    assert (np.linalg.norm(out[1:], axis=0) <= out[0] + 1e-6).all()
