"""Invariants of the pipeline that hold for any frame and method."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.quality import PLAIN, run_pipeline
from benchmarks.scoring import measure_lens_psnr_db
from capture.frame import Encoding, Frame, InputError, Sensor
from pipeline.options import ImageAdjustments, Options, Preset, Region
from pipeline.pdprior.live import LiveSeparator
from pipeline.pipeline import Pipeline


@pytest.mark.parametrize("preset", Preset)
@pytest.mark.parametrize("scene", ["screen", "dim-room"])
def test_outside_the_mask_every_strength_is_the_plain_image(clip, preset, scene):
    options = Options(preset, size_wh=None, layers=True, before=True)
    pipeline, sequence = Pipeline(), clip(scene, 3)
    result = [pipeline.process(simulated.frame, options) for simulated in sequence][-1]
    plain = run_pipeline(sequence, replace(options, strength=0, layers=False))[-1]
    outside = cv2.dilate(result.layers["mask"], np.ones((5, 5)))[..., 0] == 0
    assert outside.mean() > 0.9
    assert np.array_equal(result.before, plain)
    assert np.array_equal(result.image[outside], plain[outside])
    assert not np.array_equal(result.image, plain)


def test_strength_moves_steadily_from_plain_to_clear(clip):
    sequence = clip("screen", 3)
    images = [run_pipeline(sequence, replace(PLAIN, strength=s))[-1] for s in (0, 0.3, 0.7, 1)]
    scores = [measure_lens_psnr_db(image, sequence[-1]) for image in images]
    assert np.diff(scores).min() > 1


def test_a_webcam_image_with_no_face_passes_through_and_is_not_written_to():
    pixels = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    pixels.flags.writeable = False
    result = Pipeline().process(
        Frame(pixels, Sensor.ORDINARY, Encoding.SRGB), Options(size_wh=None)
    )
    assert result.faces == ()
    assert np.array_equal(result.image, pixels)


@st.composite
def extreme_frames(draw):
    rows, columns = 4 * draw(st.integers(1, 40)), 4 * draw(st.integers(1, 40))
    sensor, dtype = draw(st.sampled_from(Sensor)), draw(st.sampled_from([np.uint8, np.uint16]))
    shape = draw(st.sampled_from([(rows, columns), (4, rows - 3, columns - 3, 3)]))
    if sensor is Sensor.ORDINARY:
        shape = (rows - 3, columns - 3, 3)
    top = np.iinfo(dtype).max
    low, high = draw(st.sampled_from([(0, 0), (top, top), (0, top), (0, 3)]))
    pixels = np.random.default_rng(0).integers(low, high, shape, dtype, endpoint=True)
    return Frame(pixels, sensor, draw(st.sampled_from(Encoding)))


@pytest.mark.filterwarnings("error")
@given(
    frame=extreme_frames(),
    size_wh=st.tuples(st.integers(1, 200), st.integers(1, 200)).map(lambda s: (2 * s[0], 2 * s[1])),
    adjustments=st.builds(
        ImageAdjustments, *[st.floats(-1, 1)] * 2, st.floats(1, 3), *[st.floats(-1, 1)] * 2
    ),
    region=st.sampled_from(Region),
)
def test_any_frame_gives_a_image_of_the_right_size(frame, size_wh, adjustments, region):
    region = Region.LENSES if frame.sensor is Sensor.ORDINARY else region
    options, pipeline = (
        Options(size_wh=size_wh, adjustments=adjustments, region=region, layers=True),
        Pipeline(),
    )
    for _ in range(2):
        result = pipeline.process(frame, options)
        assert result.error is None
        assert (result.image.shape, result.image.dtype) == ((*size_wh[::-1], 3), np.uint8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("low, high", [(0, 0), (255, 255), (0, 255)])
@pytest.mark.parametrize("count", [1, 2, 9])
def test_good_frames_recover_after_bad_ones(clip, low, high, count):
    sequence = clip("screen")[:18]
    pixels = np.random.default_rng(0).integers(low, high, (720, 1280), np.uint8, endpoint=True)
    bad = replace(sequence[0], frame=replace(sequence[0].frame, pixels=pixels))
    images = run_pipeline([*sequence[:3], *[bad] * count, *sequence[3:]])
    assert measure_lens_psnr_db(images[-1], sequence[-1]) > 29


def test_removal_error_gives_unprocessed_image_and_is_reported(clip, monkeypatch):
    frame, pipeline = clip("screen", 3)[0].frame, Pipeline()
    with monkeypatch.context() as broken:
        broken.setattr(LiveSeparator, "separate", lambda *_: 1 / 0)
        result = pipeline.process(frame, replace(PLAIN, before=True))
    assert isinstance(result.error, ZeroDivisionError)
    assert np.array_equal(result.image, result.before)
    assert not np.array_equal(pipeline.process(frame, PLAIN).image, result.before)


@pytest.mark.parametrize("options", [Options(Preset.PAPER), Options(region=Region.FRAME)])
def test_polarization_only_options_reject_webcam_input(clip, options):
    error = Pipeline().process(clip("screen", 1, Sensor.ORDINARY)[0].frame, options).error
    assert isinstance(error, InputError)
    assert "needs a polarization camera" in str(error)


def test_deferred_result_is_independent_of_later_frames(clip):
    frames, pipeline, other = (
        [simulated.frame for simulated in clip("screen", 3)],
        Pipeline(),
        Pipeline(),
    )
    for deferred, frame in zip(
        [pipeline.process_deferred(f, Options()) for f in frames], frames, strict=True
    ):
        assert np.array_equal(deferred.render_result().image, other.process(frame, Options()).image)


def test_the_whole_frame_is_treated_with_no_face_in_it():
    scene = np.tile(np.linspace(20, 100, 96), (64, 1))
    angles = np.array([scene + glare for glare in (120, 60, 0, 60)]).astype(np.uint8)[..., None]
    clean = Frame(np.array([scene] * 4).astype(np.uint8)[..., None], Sensor.MONO)
    result = Pipeline().process(Frame(angles, Sensor.MONO), replace(PLAIN, region=Region.FRAME))
    assert cv2.PSNR(result.image, Pipeline().process(clean, PLAIN).image) > 32


def test_the_default_preset_imports_no_torch():
    script = """
import sys
from capture.simulator.demo import DemoSource
from pipeline.options import Options
from pipeline.pipeline import Pipeline
assert Pipeline().process(DemoSource().read(), Options()).faces
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
