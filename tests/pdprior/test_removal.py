import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pdprior
from benchmarks.quality import PLAIN
from capture import srgb
from capture.frame import Encoding, Frame, Sensor
from pipeline import regions
from pipeline.pipeline import Pipeline

WHITE_LEVELS = {
    "uint8": 255,
    "uint16": 65535,
    ">u2": 65535,
    "int16": 255,
    "int32": 65535,
    "int64": 255,
    "float16": 1,
    "float32": 1,
    "float64": 1,
}


def convert_photo(photo, dtype):
    """Rescale `photo`, with a dither that fills the bits which uint8 lacks."""
    levels = photo + np.random.default_rng(0).uniform(0, 0.2, photo.shape)
    return (np.minimum(levels, 255) * (WHITE_LEVELS[dtype] / 255)).astype(dtype)


@pytest.fixture(scope="module")
def clean_photo(photo):
    return pdprior.remove_glare(photo)


def test_uint8_result_equals_pipeline_output(photo, clean_photo):
    result = Pipeline().process(Frame(photo, Sensor.ORDINARY, Encoding.SRGB), PLAIN)
    assert np.array_equal(clean_photo, result.image)
    assert clean_photo.sum() < photo.sum()


@pytest.mark.parametrize("dtype", WHITE_LEVELS)
def test_every_dtype_changes_only_at_lenses(photo, clean_photo, screen_frame, dtype):
    image = convert_photo(photo, dtype)
    output = pdprior.remove_glare(image)
    assert (output.shape, output.dtype) == (image.shape, image.dtype)
    is_outside = cv2.dilate(np.uint8(screen_frame.lenses), np.ones((41, 41))) == 0
    assert np.array_equal(output[is_outside], image[is_outside])
    error = output * (255 / WHITE_LEVELS[dtype]) - clean_photo
    change = photo.astype(int) - clean_photo
    assert abs(error[screen_frame.lenses]).mean() < 0.25 * abs(change[screen_frame.lenses]).mean()


@pytest.mark.parametrize("dtype", WHITE_LEVELS)
def test_image_without_face_is_copied_exactly(photo, dtype):
    image = convert_photo(photo[:64, :96], dtype)
    output = pdprior.remove_glare(image)
    assert output.tobytes() == image.tobytes()
    assert not np.shares_memory(output, image)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float64"])
def test_face_without_detected_glare_is_copied_exactly(photo, monkeypatch, dtype):
    monkeypatch.setattr(
        regions.LiveSeparator,
        "separate",
        lambda self, crop, masks: regions.Separation.create_unchanged(crop),
    )
    image = convert_photo(photo, dtype)
    assert pdprior.remove_glare(image).tobytes() == image.tobytes()


def test_memory_layout_and_earlier_calls_do_not_affect_result(photo, clean_photo):
    pdprior.remove_glare(photo[:, ::-1])
    assert np.array_equal(pdprior.remove_glare(np.asfortranarray(photo)), clean_photo)


@pytest.mark.parametrize("channel", [1, slice(1, 2)])
def test_mono_image_matches_grey_rgb(photo, channel):
    output = pdprior.remove_glare(photo[..., channel])
    expected = pdprior.remove_glare(photo[..., [1, 1, 1]]).mean(2)
    assert output.shape == photo[..., channel].shape
    assert abs(output.squeeze() - expected).mean() < 0.05


def test_linear_12_bit_floats_match_srgb(photo, clean_photo):
    linear = 4095 * srgb.decode_gamma(photo / 255)
    output = pdprior.remove_glare(linear, encoding="linear", white_level=4095)
    error = 255 * srgb.encode_gamma(output / 4095) - clean_photo
    assert abs(error).sum() < 0.25 * abs(photo.astype(int) - clean_photo).sum()


def test_stream_matches_pipeline_and_resets(photo, clean_photo):
    remover, pipeline = pdprior.GlareRemover(), Pipeline()
    for index in range(3):
        image = np.roll(photo, index, axis=1)
        expected = pipeline.process(
            Frame(image, Sensor.ORDINARY, Encoding.SRGB, time_s=index / 30), PLAIN
        )
        assert np.array_equal(remover.remove_glare(image), expected.image)
    remover.reset()
    assert np.array_equal(remover.remove_glare(photo), clean_photo)
    cropped = photo[:, 150:]
    assert np.array_equal(remover.remove_glare(cropped), pdprior.remove_glare(cropped))


def test_pipeline_failure_is_raised(photo, monkeypatch):
    monkeypatch.setattr(regions.LiveSeparator, "separate", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pdprior.remove_glare(photo)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((0, 0, 3)), {}, "0 rows"),
        (np.zeros(8), {}, r"shape \(8,\)"),
        (np.zeros((8, 8, 4)), {}, r"shape \(8, 8, 4\)"),
        (np.zeros((4, 8, 8, 3)), {}, "separate_layers"),
        (np.zeros((8, 8), bool), {}, "dtype bool"),
        (np.full((8, 8), 4095.0), {}, "4095.*scale is 0 to 1.*white_level"),
        (np.full((8, 8), -1.0), {}, "scale is 0 to 1"),
        (np.full((8, 8), np.nan), {}, "NaN"),
        (np.zeros((8, 8)), {"white_level": 0}, "white_level is 0"),
        (np.zeros((8, 8)), {"strength": 50}, "strength is 50"),
        (np.zeros((8, 8)), {"preset": "slow"}, "preset is 'slow'.*fast, balanced"),
        (np.zeros((8, 8)), {"encoding": "log"}, "encoding is 'log'"),
        (np.zeros((8, 8)), {"preset": "paper"}, "preset='paper' needs polarization"),
        (np.zeros((8, 8)), {"prior": "untrained"}, "prior='untrained' needs polarization"),
    ],
)
def test_invalid_image_arguments_raise(image, options, message):
    with pytest.raises(pdprior.InputError, match=message):
        pdprior.remove_glare(image, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"prior": "untrained"}, {"region": "frame"}, {"preset": "paper"}],
    ids=str,
)
def test_layers_sum_to_mean_and_reduce_glare(angles, screen_frame, options):
    layers, mean = pdprior.separate_layers(angles, **options), angles.mean(0)
    assert (layers.transmission.dtype, layers.face_count) == (np.float32, 1)
    assert np.allclose(layers.transmission + layers.reflection, mean, atol=1e-6)
    assert layers.transmission.min() >= 0
    truth = srgb.decode_gamma(screen_frame.truth / 255)
    before, after = (
        np.square(image - truth)[screen_frame.lenses].mean()
        for image in (mean, layers.transmission)
    )
    assert after < before / 2
    assert "region" in options or not layers.reflection[:, :100].any()


def test_strength_scales_reflection(angles):
    full, half, zero = (
        pdprior.separate_layers(angles, strength=strength).reflection for strength in (1, 0.5, 0)
    )
    assert half.sum() == pytest.approx(full.sum() / 2, rel=0.02)
    assert not zero.any()


@pytest.mark.parametrize("channel", [slice(None), slice(1, 2), 1])
@pytest.mark.parametrize(("dtype", "white_level"), [(np.float64, 1), (np.uint16, 4095)])
def test_stokes_quantities_follow_malus_law(channel, dtype, white_level):
    transmitted = 0.3 * (1 + 0.5 * np.cos(2 * np.radians(np.array([0, 45, 90, 135]) - 120)))
    stack = np.broadcast_to((white_level * transmitted).astype(dtype), (3, 9, 7, 4)).T[..., channel]
    layers = pdprior.separate_layers(stack, white_level=white_level)
    assert layers.stokes.shape == (3, *stack.shape[1:])
    assert layers.transmission.shape == stack.shape[1:]
    assert layers.transmission.dtype == (np.float64 if dtype is np.float64 else np.float32)
    assert layers.stokes.reshape(3, -1)[:, 0] == pytest.approx([0.6, -0.15, -0.2598], abs=1e-3)
    assert layers.dolp == pytest.approx(np.full((7, 9), 0.5), abs=1e-3)
    assert layers.aolp_deg == pytest.approx(np.full((7, 9), 120), abs=0.1)


@given(
    arrays(
        np.float64,
        st.tuples(st.just(4), st.integers(4, 9), st.integers(4, 9), st.sampled_from([1, 3])),
        elements=st.floats(-0.25, 2),
    )
)
def test_any_accepted_angles_give_consistent_layers(stack):
    layers = pdprior.separate_layers(stack, region="frame")
    assert np.allclose(layers.transmission + layers.reflection, stack.mean(0), rtol=0, atol=1e-12)
    assert ((layers.dolp >= 0) & (layers.dolp <= 1)).all()
    assert ((layers.aolp_deg >= 0) & (layers.aolp_deg < 180)).all()


@pytest.mark.parametrize(
    ("stack", "options", "message"),
    [
        (np.zeros((4, 0, 0)), {}, "shape"),
        (np.zeros((8, 8, 4)), {}, r"shape \(8, 8, 4\).*first axis"),
        (np.zeros((4, 3, 8, 8)), {}, "shape"),
        (np.zeros((4, 2, 8)), {}, "2 rows"),
        (np.full((4, 8, 8), 4095.0), {}, "4095.*scale is 0 to 1"),
        (np.zeros((4, 8, 8)), {"region": "face"}, "region is 'face'"),
        (np.zeros((4, 8, 8)), {"paper": pdprior.PaperOptions(seed=1)}, "preset='paper'"),
    ],
)
def test_invalid_angle_arguments_raise(stack, options, message):
    with pytest.raises(pdprior.InputError, match=message):
        pdprior.separate_layers(stack, **options)
