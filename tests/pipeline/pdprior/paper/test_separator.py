import importlib
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from capture import srgb
from capture.frame import InputError
from pipeline.develop.demosaic import VALUE_RANGE
from pipeline.options import PaperOptions
from pipeline.pdprior import paper
from pipeline.pdprior.paper.separator import PaperSeparator


def compute_srgb_transmission(separator, angles):
    return 255 * srgb.encode_gamma(separator.separate(angles).transmission)


def create_separator(**options):
    return PaperSeparator(PaperOptions(**options))


def test_polarized_glare_is_reduced_and_unpolarized_area_is_preserved():
    angles = np.full((4, 30, 60, 3), 0.2, np.float32)
    angles[:, :, 30:] += np.reshape([0.2, 0.1, 0, 0.1], (4, 1, 1, 1))
    output = compute_srgb_transmission(create_separator(), angles)
    face, with_glare = 255 * srgb.encode_gamma(np.array([0.2, 0.3]))
    assert output[:, :28].mean() == pytest.approx(face, abs=5)
    assert output[:, 32:].mean() < with_glare - 15


def test_seed_determines_output(eye_angles):
    assert np.array_equal(
        compute_srgb_transmission(create_separator(seed=1), eye_angles),
        compute_srgb_transmission(create_separator(seed=1), eye_angles),
    )
    assert not np.array_equal(
        compute_srgb_transmission(create_separator(seed=1), eye_angles),
        compute_srgb_transmission(create_separator(seed=2), eye_angles),
    )


def test_start_angle_defaults_to_best_angle(eye_angles):
    assert np.array_equal(
        compute_srgb_transmission(create_separator(), eye_angles),
        compute_srgb_transmission(create_separator(start_angle_deg=0), eye_angles),
    )
    assert (
        compute_srgb_transmission(create_separator(start_angle_deg=90), eye_angles).mean()
        > compute_srgb_transmission(create_separator(), eye_angles).mean() + 1
    )


def test_later_frames_warm_start_from_previous_latents(eye_angles):
    # One step cannot converge from a bad start, so the mean keeps falling only if latents persist.
    separator = create_separator(steps=1, start_angle_deg=90)
    means = [compute_srgb_transmission(separator, eye_angles).mean() for _ in range(4)]
    assert (np.diff(means) < -2).all()


def test_output_does_not_drift_over_1000_frames(eye_angles):
    rng, separator = np.random.default_rng(0), create_separator()
    noisy = (
        eye_angles + rng.normal(0, 0.003, eye_angles.shape).astype(np.float32) for _ in range(1000)
    )
    video = np.array([compute_srgb_transmission(separator, angles) for angles in noisy])
    drift = video[-100:].mean(0) - video[50:150].mean(0)
    assert abs(drift.mean()) < 0.1
    assert abs(drift).mean() < 0.5


def test_blink_appears_without_lag():
    separator = create_separator()
    pupil, lid = (np.full((4, 30, 30, 3), radiance, np.float32) for radiance in (0.005, 0.5))
    for angles in (pupil, lid, pupil):
        assert compute_srgb_transmission(separator, angles).mean() == pytest.approx(
            compute_srgb_transmission(create_separator(), angles).mean(), abs=3
        )


def test_size_change_resets_latents(eye_angles):
    separator, smaller = create_separator(), eye_angles[:, 1:, 3:]
    separator.separate(eye_angles)
    assert (
        abs(
            compute_srgb_transmission(separator, smaller)
            - compute_srgb_transmission(create_separator(), smaller)
        ).mean()
        < 4
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda levels: levels,
        lambda levels: levels / 255,
        lambda levels: levels.astype(np.uint16) * 257,
        np.asfortranarray,
    ],
    ids=["uint8", "float64", "uint16", "non-contiguous"],
)
def test_result_is_independent_of_dtype_and_memory_layout(eye_angles, convert):
    levels = np.rint(255 * eye_angles).astype(np.uint8)
    expected = compute_srgb_transmission(create_separator(), levels / np.float32(255))
    assert np.array_equal(compute_srgb_transmission(create_separator(), convert(levels)), expected)


@pytest.mark.parametrize("channel", [1, slice(1, 2)])
def test_mono_input_gives_mono_layers(eye_angles, channel):
    mono = eye_angles[..., channel]
    actual = create_separator().separate(mono).transmission
    expected = create_separator().separate(eye_angles[..., [1, 1, 1]]).transmission.mean(2)
    assert actual.shape == mono.shape[1:]
    assert np.array_equal(actual.squeeze(), expected)


@pytest.mark.parametrize(
    ("angles", "message"),
    [
        (np.full((4, 8, 8, 3), 4095.0), "4095.*scale is 0 to 1"),
        (np.full((4, 8, 8, 3), -1.0), "-1.*scale is 0 to 1"),
        (np.full((4, 8, 8, 3), np.nan), "NaN"),
        (np.full((4, 8, 8, 3), np.inf), "infinity"),
        (np.zeros((8, 8, 4)), r"shape \(8, 8, 4\)"),
    ],
)
def test_invalid_angles_raise_and_leave_state_intact(eye_angles, angles, message):
    separator, reference = create_separator(), create_separator()
    separator.separate(eye_angles)
    reference.separate(eye_angles)
    with pytest.raises(InputError, match=message):
        separator.separate(angles)
    assert np.array_equal(
        compute_srgb_transmission(separator, eye_angles),
        compute_srgb_transmission(reference, eye_angles),
    )


@given(
    arrays(
        np.float32,
        st.tuples(st.just(4), st.integers(1, 6), st.integers(1, 6), st.just(3)),
        elements=st.floats(*VALUE_RANGE, width=32),
    )
)
def test_any_accepted_input_gives_finite_layers_and_state_recovers(angles):
    separator = create_separator()
    layers = separator.separate(angles)
    for layer in (layers.reflection, layers.transmission):
        assert (layer.shape, layer.dtype) == (angles.shape[1:], np.float32)
        assert ((layer >= 0) & (layer <= 1)).all()
    grey = np.full_like(angles, 0.2)
    recovered = [compute_srgb_transmission(separator, grey) for _ in range(8)][-1]
    assert abs(recovered - compute_srgb_transmission(create_separator(), grey)).max() < 25


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"steps": 0}, "1 to 1000"),
        ({"steps": 1001}, "1 to 1000"),
        ({"start_angle_deg": 30}, "0, 45, 90 or 135"),
        ({"seed": -1}, "from 0"),
        ({"device": "abacus"}, "Try .*cpu"),
        ({"device": "cuda:99"}, "Try .*cpu"),
        ({"device": "meta"}, "Try .*cpu"),
    ],
)
def test_invalid_option_error_names_fix(options, fix):
    with pytest.raises(InputError, match=fix):
        create_separator(**options)


@pytest.mark.parametrize("module_name", ["torch", "diffusers"])
def test_missing_library_error_names_install_command(monkeypatch, module_name):
    monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(InputError, match=r"launch\.py --with-paper.*pip install.*`paper` extra"):
        importlib.reload(paper)
