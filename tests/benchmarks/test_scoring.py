"""Checks the metrics on videos with known errors."""

import math

import numpy as np
import pytest

from benchmarks.baselines import render_baselines
from benchmarks.scoring import measure_lens_psnr_db, score_video
from capture.simulator.film import film
from capture.simulator.motion import Motion
from capture.simulator.scenes import SCENES

TEN_LEVELS_DB = 20 * math.log10(255 / 10)


@pytest.fixture(scope="module")
def sequence():
    return list(film(SCENES["screen"], 24, start_s=0.5))


def add_lens_offset(simulated, levels):
    return simulated.truth + np.uint8(levels) * simulated.lenses[..., None]


def test_ground_truth_gets_perfect_score(sequence):
    result = score_video([simulated.truth for simulated in sequence], sequence)
    assert min(result.psnr_db, result.first_db, result.worst_db, result.outside_db) > 100
    assert (result.flicker, result.blink) == (0, 1)


def test_head_aligned_constant_error_has_no_flicker(sequence):
    result = score_video([add_lens_offset(simulated, 10) for simulated in sequence], sequence)
    assert result.psnr_db == pytest.approx(TEN_LEVELS_DB)
    assert result.flicker < 1
    assert result.outside_db > 100


def test_alternating_error_is_scored_as_flicker(sequence):
    result = score_video(
        [add_lens_offset(simulated, 10 * (i % 2)) for i, simulated in enumerate(sequence)], sequence
    )
    assert result.flicker == pytest.approx(10, abs=0.5)
    assert result.worst_db == pytest.approx(TEN_LEVELS_DB)
    assert result.psnr_db > result.worst_db + 2


def test_static_eyes_have_zero_blink_response(sequence):
    no_blink_sequence = list(
        film(SCENES["screen"].worn(motion=Motion(blinks_s=())), 24, start_s=0.5)
    )
    images = [simulated.truth for simulated in no_blink_sequence]
    assert score_video(images, sequence).blink == pytest.approx(0, abs=0.05)
    assert math.isnan(score_video(images, no_blink_sequence).blink)


def test_baselines_reduce_screen_glare(sequence):
    psnr_db = {
        name: measure_lens_psnr_db(image, sequence[0])
        for name, image in render_baselines(sequence[0]).items()
    }
    assert psnr_db["off"] + 10 < psnr_db["best angle"] < psnr_db["polarizer"]
