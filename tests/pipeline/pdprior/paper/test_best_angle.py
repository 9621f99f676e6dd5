from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.baselines import demosaic_frame
from capture.frame import ANGLES_DEG
from capture.simulator.film import film
from capture.simulator.scenes import SCREEN, Scene
from pipeline.pdprior.paper.best_angle import select_best_angle


@pytest.mark.parametrize("radiance", [4, 12, 200])
@pytest.mark.parametrize("screen_deg", [0, 50, 80, 135])
def test_selects_angle_orthogonal_to_screen_polarization(screen_deg, radiance):
    screen = replace(SCREEN, angle_deg=screen_deg, radiance=radiance)
    # Skin's own polarization can exceed that of faint glare, so skin_dolp is 0.
    simulated = next(film(Scene((screen,), skin_dolp=0), 1))
    angles = demosaic_frame(simulated.frame)[:, 130:210, 240:400]
    assert ANGLES_DEG[select_best_angle(angles)] == (round(screen_deg / 45) * 45 + 90) % 180


def test_selects_lowest_contrast_among_equally_bright_angles():
    angles = np.random.default_rng(0).uniform(0.2, 0.6, (4, 40, 40, 1)).astype(np.float32)
    angles[2] = 0.4 + (angles[2] - 0.4) / 2
    assert select_best_angle(angles) == 2


@given(
    arrays(
        np.float32,
        st.tuples(st.just(4), st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3])),
        elements=st.floats(0, 1, width=32),
    )
)
def test_returns_valid_index_for_any_input(angles):
    assert select_best_angle(angles) in range(4)
