from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.quality import PLAIN, run_pipeline
from capture.frame import Frame, Layout, Sensor
from capture.simulator.camera import GREEN_CAST, Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline.develop.demosaic import demosaic_frame
from pipeline.develop.framing import compute_output_roi, get_full_roi
from pipeline.develop.noise import NOISE_ESTIMATE_INTERVAL_FRAMES, Denoiser
from pipeline.imaging import curves
from pipeline.options import ImageAdjustments, Options

DEVELOP_ONLY_OPTIONS = Options(strength=0, size_wh=None)
WALL_SLICES = np.s_[250:340, 520:620]


def develop_sequence(camera, options=DEVELOP_ONLY_OPTIONS, frame_count=1):
    return run_pipeline(film(SCENES["no-glare"], frame_count, camera), options)


def test_srgb_round_trip_preserves_every_8_bit_level():
    levels = np.arange(256, dtype=np.uint8)[None]
    assert np.array_equal(curves.encode_srgb(curves.decode_srgb(levels)), levels)


def test_tone_curve_is_monotonic_and_reaches_every_level():
    output = curves.apply_tone_curve(np.arange(65536, dtype=np.uint16)[None])[0].astype(int)
    assert (output[0], output[-1]) == (0, 255)
    assert set(np.diff(output)) == {0, 1}


def test_cell_average_keeps_sub_8_bit_precision():
    cells = np.triu(np.ones((4, 4), np.uint8)).reshape(4, 2, 2)
    frame = Frame(np.tile(np.hstack(cells), (4, 1)), Sensor.MONO)
    assert len(np.unique(demosaic_frame(frame, get_full_roi(frame)).pixels)) == 4


@pytest.mark.parametrize(
    "camera",
    [
        Camera(bits=12),
        Camera(Sensor.MONO),
        Camera(layout=Layout((0, 135, 45, 90), "BGGR")),
        Camera(layout=Layout(colours="GRBG")),
    ],
)
def test_every_sensor_layout_matches_ground_truth(camera):
    (simulated,) = film(SCENES["screen"], 1, camera)
    assert cv2.PSNR(run_pipeline([simulated], PLAIN)[0], simulated.truth) > 34


@given(st.integers(1, 1000), st.integers(1, 1000), st.floats(1, 3), st.floats(-1, 1))
def test_output_roi_fits_frame_and_keeps_aspect_ratio(width, height, zoom, pan):
    frame = Frame(np.empty((2048, 2448), np.uint8), Sensor.COLOUR)
    adjustments = ImageAdjustments(zoom=zoom, pan_x=pan, pan_y=-pan)
    roi = compute_output_roi(
        frame, Options(size_wh=(2 * width, 2 * height), adjustments=adjustments)
    )
    assert 0 <= roi.x <= 1224 - roi.width
    assert 0 <= roi.y <= 1024 - roi.height
    assert roi.x % 2 == roi.y % 2 == 0
    assert abs(roi.width * height - roi.height * width) <= 4 * max(width, height)


@pytest.mark.parametrize(
    "change", [{"cast": GREEN_CAST}, {"cast": (1, 0.8, 0.4)}, {"exposure": 0.15}]
)
def test_output_is_invariant_to_colour_cast_and_exposure(change):
    camera = Camera(bits=12, crosstalk=0.4)
    (reference,), (other,) = develop_sequence(camera), develop_sequence(replace(camera, **change))
    assert other[WALL_SLICES].mean((0, 1)) == pytest.approx(
        reference[WALL_SLICES].mean((0, 1)), abs=8
    )


def test_gains_are_stable_under_head_motion():
    wall_colours = [
        image[WALL_SLICES].mean((0, 1))
        for image in develop_sequence(Camera(crosstalk=0.4), frame_count=40)
    ]
    assert np.abs(np.diff(wall_colours, axis=0)).max() < 0.7


@pytest.mark.parametrize("sensor", [Sensor.COLOUR, Sensor.ORDINARY])
def test_brightness_raises_levels_and_warmth_shifts_to_red(sensor):
    reference, brighter, warmer = (
        develop_sequence(Camera(sensor), replace(DEVELOP_ONLY_OPTIONS, adjustments=adjustments))[0][
            WALL_SLICES
        ].mean((0, 1))
        for adjustments in (
            ImageAdjustments(),
            ImageAdjustments(brightness=0.5),
            ImageAdjustments(warmth=1),
        )
    )
    assert np.all(brighter > reference + 10)
    assert warmer[0] - warmer[2] > reference[0] - reference[2] + 15


@pytest.mark.parametrize("light_level, min_gain_db", [(0.02, 4), (1.0, 0)])
def test_low_light_is_denoised_without_motion_blur(light_level, min_gain_db):
    denoiser = Denoiser()
    for simulated in film(replace(SCENES["no-glare"], light_level=light_level), 37):
        noisy, denoised = (
            curves.encode_srgb(
                demosaic_frame(
                    simulated.frame, get_full_roi(simulated.frame), optional_denoiser
                ).pixels
            )
            for optional_denoiser in (None, denoiser)
        )
    assert simulated.closed == 1
    assert (
        cv2.PSNR(denoised[WALL_SLICES], simulated.truth[WALL_SLICES])
        >= cv2.PSNR(noisy[WALL_SLICES], simulated.truth[WALL_SLICES]) + min_gain_db
    )
    truth = simulated.truth[simulated.eyes]
    assert cv2.PSNR(denoised[simulated.eyes], truth) >= cv2.PSNR(noisy[simulated.eyes], truth) - 0.5


def test_blank_frame_does_not_disable_denoiser():
    sequence, denoiser = list(film(replace(SCENES["no-glare"], light_level=0.02), 7)), Denoiser()
    frames = [simulated.frame for simulated in sequence]
    frames[NOISE_ESTIMATE_INTERVAL_FRAMES] = replace(
        frames[0], pixels=np.zeros_like(frames[0].pixels)
    )
    *_, denoised = [demosaic_frame(frame, get_full_roi(frame), denoiser).pixels for frame in frames]
    noisy = demosaic_frame(frames[-1], get_full_roi(frames[-1])).pixels
    assert (
        np.diff(denoised[WALL_SLICES] * 1.0, axis=0).std()
        < 0.8 * np.diff(noisy[WALL_SLICES] * 1.0, axis=0).std()
    )


def test_skin_colour_is_independent_of_face_size():
    def measure_red_blue_ratio(size):
        (simulated,) = film(SCENES["no-glare"].worn(size=size), 1, Camera(crosstalk=0.4))
        red, _, blue = run_pipeline([simulated], DEVELOP_ONLY_OPTIONS)[0][simulated.lenses].mean(0)
        return red / blue

    assert measure_red_blue_ratio(0.6) == pytest.approx(measure_red_blue_ratio(0.2), rel=0.1)
