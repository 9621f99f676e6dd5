"""Removal quality and absence of harm, against the simulator's ground truth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.baselines import render_baselines
from benchmarks.quality import PLAIN, run_pipeline
from benchmarks.scoring import measure_lens_psnr_db, score_video
from capture.frame import Sensor
from capture.simulator.camera import GREEN_CAST, Camera
from capture.simulator.film import film
from capture.simulator.motion import Motion
from capture.simulator.portrait import load_grace_hopper
from capture.simulator.scenes import SCENES
from pipeline.options import Options, Preset, Prior, Region
from pipeline.pdprior import learned_prior
from pipeline.pipeline import Pipeline

OFF = replace(PLAIN, strength=0)
UNTRAINED = replace(PLAIN, prior=Prior.UNTRAINED)


def measure_last_psnr_db(sequence, options=PLAIN):
    return measure_lens_psnr_db(run_pipeline(sequence, options)[-1], sequence[-1])


def measure_best_baseline_db(simulated):
    return max(
        measure_lens_psnr_db(image, simulated) for image in render_baselines(simulated).values()
    )


def create_painted_portrait(paint_image):
    """The demo's portrait after `paint_image(image, x, y)`, with x and y in eye distances."""
    portrait = load_grace_hopper()
    image = portrait.image.copy()
    paint_image(image, *portrait.get_head_coordinates())
    return lambda: replace(portrait, image=image)


@pytest.mark.parametrize("sensor", [Sensor.COLOUR, Sensor.MONO])
@pytest.mark.parametrize(
    "scene", ["screen", "crossed-screens", "window", "lamp", "ring-light", "dim-room", "blown-out"]
)
def test_lens_psnr_exceeds_all_baselines(clip, scene, sensor):
    sequence = clip(scene, 25, sensor)
    assert measure_last_psnr_db(sequence) > measure_best_baseline_db(sequence[-1]) + 0.5


@pytest.mark.parametrize(
    "scene", ["coated", "back-surface", "polycarbonate", "circular-screen", "screen-lit-skin"]
)
def test_realistic_lenses_gain_over_strength_0(clip, scene):
    sequence = clip(scene, 20)
    assert measure_last_psnr_db(sequence) > measure_last_psnr_db(sequence, OFF) + 2


@pytest.mark.parametrize("scene", ["screen", "window", "ring-light"])
def test_webcam_input_gains_over_strength_0(clip, scene):
    sequence = clip(scene, 25, Sensor.ORDINARY)
    assert measure_last_psnr_db(sequence) > measure_last_psnr_db(sequence, OFF) + 3


@pytest.mark.parametrize("preset", [Preset.FAST, Preset.BALANCED, Preset.BEST])
def test_first_frame_is_cleared(clip, preset):
    sequence = clip("screen", 3)[:1]
    assert (
        measure_last_psnr_db(sequence, replace(PLAIN, preset=preset))
        > measure_last_psnr_db(sequence, OFF) + 12
    )


@pytest.mark.parametrize(
    "wearer",
    [
        {"skin_tone": 0.5},
        {"skin_tone": 1.0},
        {"roll_deg": -25},
        {"size": 0.08},
        {"size": 0.4},
        {"position": (0.08, 0.45)},
    ],
    ids=str,
)
def test_gain_holds_for_skin_tone_pose_and_size(wearer):
    sequence = list(film(SCENES["screen"].worn(**wearer), 6))
    assert measure_last_psnr_db(sequence) > measure_last_psnr_db(sequence, OFF) + 10


def test_three_people_are_each_cleared(clip):
    sequence, pipeline = clip("three-people", 3), Pipeline()
    result = [pipeline.process(simulated.frame, PLAIN) for simulated in sequence][-1]
    assert len(result.faces) == 3
    assert measure_lens_psnr_db(result.image, sequence[-1]) > measure_best_baseline_db(sequence[-1])


@pytest.mark.parametrize("sensor", Sensor)
def test_a_face_with_no_glare_is_left_alone(clip, sensor):
    sequence = clip("no-glare", 42, sensor)
    for image, plain in zip(run_pipeline(sequence), run_pipeline(sequence, OFF), strict=True):
        assert cv2.absdiff(image, plain).max() <= 6


@pytest.mark.parametrize("scene", ["screen", "wink", "ring-light"])
def test_blinks_and_winks_show(clip, scene):
    sequence = clip(scene)
    shown, plain = (
        score_video(run_pipeline(sequence, each), sequence).blink for each in (PLAIN, OFF)
    )
    assert shown > 0.8 * min(plain, 1)


@pytest.mark.parametrize("scene", ["screen", "ring-light"])
def test_a_glance_shows(scene):
    def render_eyes(glances_s):
        sequence = list(
            film(SCENES[scene].worn(motion=Motion(blinks_s=(), glances_s=glances_s)), 32)
        )
        images = [run_pipeline(sequence, each)[-1] for each in (PLAIN, OFF)]
        return np.float32([*images, sequence[-1].truth]), sequence[-1].eyes

    (aside, where), (ahead, _) = render_eyes((1.0,)), render_eyes(())
    shown, plain, true = (aside - ahead)[:, where]
    assert np.sum(shown * true) > 0.85 * np.sum(plain * true) > 0


@pytest.mark.parametrize("colour", [(0.05, 0.2, 0.5), (0.08, 0.35, 0.12)], ids=["blue", "green"])
@pytest.mark.parametrize("lids", [False, True], ids=["irises", "eye shadow"])
def test_coloured_eyes_and_eye_shadow_keep_their_colour(colour, lids):
    def paint_image(image, x, y):
        shadow = ((np.abs(x) - 0.5) / 0.22) ** 2 + ((y + 0.12) / 0.07) ** 2 < 1
        iris = np.abs(np.hypot(np.abs(x) - 0.5, y) - 0.06) < 0.03
        image[shadow if lids else iris] = colour

    scene = SCENES["no-glare"].worn(portrait=create_painted_portrait(paint_image))
    sequence = list(film(scene, 42, Camera(Sensor.ORDINARY)))
    for image, simulated in zip(run_pipeline(sequence), sequence, strict=True):
        assert cv2.absdiff(image, simulated.frame.pixels).max() <= 6


def test_sunglasses_are_left_alone():
    def paint_image(image, *_):
        image *= (
            1
            - 0.93
            * load_grace_hopper().rasterize_polygons(*load_grace_hopper().lenses_xy)[..., None]
        )

    sequence = list(film(SCENES["screen"].worn(portrait=create_painted_portrait(paint_image)), 4))
    assert np.array_equal(run_pipeline(sequence)[-1], run_pipeline(sequence, OFF)[-1])


@pytest.mark.parametrize("colour", [(165, 115, 90), (200, 200, 200)], ids=["bare", "gloved"])
def test_a_hand_passing_the_eyes_is_left_alone(clip, colour):
    sequence = list(clip("no-glare", 42, Sensor.ORDINARY)[:30])
    for index, simulated in enumerate(sequence):
        pixels = simulated.frame.pixels.copy()
        cv2.ellipse(pixels, (130 + 8 * index, 215), (40, 95), 0, 0, 360, colour, cv2.FILLED)
        sequence[index] = replace(simulated, frame=replace(simulated.frame, pixels=pixels))
    for image, simulated in zip(run_pipeline(sequence), sequence, strict=True):
        assert cv2.PSNR(image, simulated.frame.pixels) > 48


def test_a_cut_to_another_person_leaves_no_trace_of_the_first(clip):
    other = list(film(SCENES["no-glare"].worn(skin_tone=0.6, roll_deg=8), 3))
    images = run_pipeline([*clip("ring-light")[:15], *other])[15:]
    for image, plain in zip(images, run_pipeline(other, OFF), strict=True):
        assert cv2.absdiff(image, plain).max() <= 6


def test_a_jump_in_exposure_drops_the_latents(clip):
    brighter = list(film(SCENES["screen"], 11, Camera(exposure=0.3)))[-1]
    image = run_pipeline([*clip("screen")[:10], brighter])[-1]
    assert measure_lens_psnr_db(image, brighter) > measure_last_psnr_db([brighter]) - 1


def test_a_face_that_appears_mid_call_fades_in(clip):
    sequence = clip("screen")[:25]
    empty = next(film(replace(SCENES["screen"], wearers=())))
    images = run_pipeline([empty, *sequence])[1:]
    glare = [
        image[simulated.lenses].mean() for image, simulated in zip(images, sequence, strict=True)
    ]
    assert glare[0] - glare[-1] > 15
    assert np.abs(np.diff(glare)).max() < (glare[0] - glare[-1]) / 3


@pytest.mark.parametrize("scene, is_persistent", [("screen", False), ("circular-screen", True)])
def test_persistent_unpolarized_glare_is_reported(clip, scene, is_persistent):
    sequence, pipeline = clip(scene)[:30], Pipeline()
    results = [pipeline.process(simulated.frame, PLAIN) for simulated in sequence + sequence[::-1]]
    assert results[-1].has_persistent_glare is is_persistent


@pytest.mark.parametrize("cast", [(1, 1, 1), GREEN_CAST, (1, 0.8, 0.4)])
def test_clipped_glare_leaves_no_false_colour_in_the_eyes(cast):
    sequence = list(film(SCENES["blown-out"], 12, Camera(cast=cast, crosstalk=0.4)))
    eyes = run_pipeline(sequence, Options(size_wh=None))[-1][sequence[-1].eyes].astype(int)
    assert np.percentile(eyes[:, 1:].max(1) - eyes[:, 0], 98) < 15


@pytest.mark.parametrize("scene", ["screen", "window", "ring-light", "dim-room", "blown-out"])
def test_untrained_prior_exceeds_all_baselines(clip, scene):
    sequence = clip(scene, 25, Sensor.COLOUR)
    assert measure_last_psnr_db(sequence, UNTRAINED) > measure_best_baseline_db(sequence[-1]) + 0.5


def test_untrained_prior_leaves_a_face_without_glare_unchanged(clip):
    sequence = clip("no-glare", 42, Sensor.COLOUR)
    pairs = zip(run_pipeline(sequence, UNTRAINED), run_pipeline(sequence, OFF), strict=True)
    assert max(cv2.absdiff(image, plain).max() for image, plain in pairs) <= 6


def test_untrained_prior_passes_webcam_input_through(clip):
    sequence = clip("screen", 25, Sensor.ORDINARY)[:3]
    for image, simulated in zip(run_pipeline(sequence, UNTRAINED), sequence, strict=True):
        assert np.array_equal(image, simulated.frame.pixels)


@pytest.mark.parametrize("options", [UNTRAINED, replace(PLAIN, region=Region.FRAME)])
def test_untrained_prior_and_full_frame_load_no_trained_weights(
    clip, options, monkeypatch, tmp_path
):
    monkeypatch.setattr(learned_prior, "WEIGHTS_PATH", tmp_path / "missing.tflite")
    sequence = clip("screen", 3)
    assert measure_last_psnr_db(sequence, options) > measure_last_psnr_db(sequence, OFF) + 10
    assert isinstance(Pipeline().process(sequence[0].frame, PLAIN).error, FileNotFoundError)


def test_fade_in_takes_the_same_time_at_15_fps(clip):
    empty = next(film(replace(SCENES["screen"], wearers=())))
    sequence = [empty, *clip("screen")[:12]]

    def count_fading_frames(fps):
        timed = [
            replace(simulated, frame=replace(simulated.frame, time_s=index / fps))
            for index, simulated in enumerate(sequence)
        ]
        pairs = zip(run_pipeline(timed, UNTRAINED)[1:], sequence[1:], strict=True)
        glare = np.array([image[simulated.lenses].mean() for image, simulated in pairs])
        fraction = (glare - glare.min()) / np.ptp(glare)
        return np.count_nonzero((fraction > 0.1) & (fraction < 0.95))

    assert 0 < count_fading_frames(15) < count_fading_frames(30)


def test_no_eye_is_drawn_under_fully_clipped_glare(clip):
    """The eye was visible a frame earlier, so the recurrent state could redraw it."""
    sequence = list(clip("no-glare", 42, Sensor.ORDINARY)[:14])
    for index, simulated in enumerate(sequence[10:], 10):
        pixels = simulated.frame.pixels.copy()
        pixels[cv2.dilate(np.uint8(simulated.eyes), np.ones((15, 15))) > 0] = 255
        sequence[index] = replace(simulated, frame=replace(simulated.frame, pixels=pixels))

    def measure_detail(image, mask):
        return np.abs(cv2.Laplacian(cv2.GaussianBlur(np.float32(image), (0, 0), 1), -1))[
            mask
        ].mean()

    for image, simulated in zip(run_pipeline(sequence)[10:], sequence[10:], strict=True):
        assert measure_detail(image, simulated.eyes) < 0.4 * measure_detail(
            simulated.truth, simulated.eyes
        )
