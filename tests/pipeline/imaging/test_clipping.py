import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from capture.frame import ANGLES_DEG
from pipeline.imaging.clipping import repair_clipped_angles


def create_readings(face, glare, aolp_deg):
    response = 1 + np.cos(2 * np.radians(np.subtract(ANGLES_DEG, aolp_deg)))
    return (face + response[:, None, None] * glare).astype(np.float32)


@given(st.floats(0, 180), st.floats(0, 0.3), st.floats(0, 0.6))
def test_single_clipped_angle_is_restored_and_others_are_unchanged(aolp_deg, face, glare):
    expected = create_readings(face, np.full((8, 8), glare), aolp_deg)
    repaired = repair_clipped_angles(expected.clip(0, 1))
    is_unclipped = expected < 0.98
    assert np.array_equal(repaired[is_unclipped], expected[is_unclipped])
    if is_unclipped[:, 0, 0].sum() >= 3:
        assert np.allclose(repaired, expected, atol=1e-5)


def test_two_clipped_angles_are_estimated_from_neighbourhood():
    expected = create_readings(0.1, np.tile(np.linspace(0.2, 0.9, 30), (30, 1)), aolp_deg=10)
    assert (expected > 1).sum(0).max() == 2
    assert np.abs(repair_clipped_angles(expected.clip(0, 1)) - expected).max() < 0.05


def test_fully_clipped_pixels_are_unchanged():
    assert np.all(repair_clipped_angles(np.ones((4, 6, 6), np.float32)) == 1)
