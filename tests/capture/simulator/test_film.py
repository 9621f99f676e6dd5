from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.baselines import demosaic_frame, render_baselines
from benchmarks.scoring import measure_lens_psnr_db
from capture import srgb
from capture.frame import Encoding, Layout, Sensor
from capture.simulator.camera import GREEN_CAST, Camera
from capture.simulator.film import film
from capture.simulator.portrait import Glasses, from_photo
from capture.simulator.scenes import SCENES, SCREEN, Scene

IDEAL_CAMERA = Camera(
    Sensor.MONO, bits=16, exposure=0.15, efficiency=1, imbalance=0, full_well_e=1e12
)
EMPTY_ROOM = Scene(wearers=())


def render_first_frame(scene, camera=IDEAL_CAMERA, **options):
    return next(film(scene, 1, camera, **options))


def measure_glare_polarization(scene):
    """Return (median DoLP, AoLP in degrees) of the bright part of the reflection alone."""
    dark = replace(scene, lights=(), skin_dolp=0)
    lit, unlit = (
        demosaic_frame(render_first_frame(variant).frame)
        for variant in (replace(scene, skin_dolp=0), dark)
    )
    glare = (lit - unlit)[..., 0]
    i0, i45, i90, i135 = bright = glare[:, glare.sum(0) > 0.5 * glare.sum(0).max()]
    linear = (i0 - i90 + 1j * (i45 - i135)) / (bright.sum(0) / 2)
    return np.median(abs(linear)), np.degrees(np.angle(linear.mean())) / 2 % 180


@pytest.mark.parametrize(
    ("camera", "shape", "dtype", "encoding"),
    [
        (Camera(), (720, 1280), np.uint8, Encoding.LINEAR),
        (Camera(Sensor.MONO, (322, 242), bits=12), (484, 644), np.uint16, Encoding.LINEAR),
        (Camera(Sensor.ORDINARY), (360, 640, 3), np.uint8, Encoding.SRGB),
    ],
)
def test_frames_have_expected_format_and_match_truth(camera, shape, dtype, encoding):
    shot = render_first_frame(SCENES["no-glare"], camera)
    assert (shot.frame.pixels.shape, shot.frame.pixels.dtype) == (shape, dtype)
    assert (shot.frame.sensor, shot.frame.encoding) == (camera.sensor, encoding)
    assert cv2.PSNR(render_baselines(shot)["off"], shot.truth) > 35


@pytest.mark.parametrize("name", [name for name in SCENES if name != "no-glare"])
def test_glare_is_confined_to_lenses(name):
    webcam = replace(IDEAL_CAMERA, sensor=Sensor.ORDINARY, exposure=0.5)
    shot = render_first_frame(SCENES[name], webcam)
    added = (shot.frame.pixels.astype(int) - shot.truth).max(axis=2)
    near = cv2.dilate(shot.lenses.view(np.uint8), np.ones((7, 7))) > 0
    assert np.mean(added[shot.lenses] > 10) > 0.05
    assert abs(added[~near]).max() <= 1


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("screen", 0.95, 1.01),
        ("back-surface", 0.95, 1.01),
        ("polycarbonate", 0.4, 0.95),
        ("window", 0.1, 0.5),
        ("lamp", 0.1, 0.5),
        ("crossed-screens", 0, 0.5),
        ("circular-screen", 0, 0.15),
        ("ring-light", 0, 0.1),
    ],
)
def test_glare_dolp_is_in_expected_range(name, low, high):
    assert low < measure_glare_polarization(SCENES[name])[0] < high


@pytest.mark.parametrize("angle_deg", [20, 80, 135])
def test_screen_polarization_angle_is_measurable_in_mosaic(angle_deg):
    scene = Scene((replace(SCREEN, angle_deg=angle_deg),))
    assert measure_glare_polarization(scene)[1] == pytest.approx(angle_deg, abs=2)


def test_layout_changes_mosaic_but_not_demosaicked_image():
    camera = Camera(layout=Layout((0, 135, 45, 90), "BGGR"))
    shot, default = (
        render_first_frame(SCENES["screen"], camera),
        render_first_frame(SCENES["screen"], Camera()),
    )
    assert cv2.PSNR(shot.frame.pixels, default.frame.pixels) < 35
    assert measure_lens_psnr_db(render_baselines(shot)["polarizer"], shot) > 27


def test_polarized_screen_increases_skin_dolp():
    def measure_cheek_dolp(name):
        shot = render_first_frame(SCENES[name])
        x, y = shot.eyes_xy[0, 0].astype(int)
        i0, i45, i90, i135 = demosaic_frame(shot.frame)[:, y + 40 : y + 55, x : x + 15].mean(
            (1, 2, 3)
        )
        return np.hypot(i0 - i90, i45 - i135) / (i0 + i90)

    assert 0.01 < measure_cheek_dolp("screen") < 0.1 < measure_cheek_dolp("screen-lit-skin") < 0.3


@pytest.mark.parametrize("light_level", [1, 0.1])
def test_noise_variance_matches_shot_and_read_noise(light_level):
    camera = Camera(Sensor.MONO, bits=16)
    scene = replace(EMPTY_ROOM, light_level=light_level)
    first, second = (shot.frame.pixels / 65535 for shot in film(scene, 2, camera))
    electrons = camera.full_well_e * light_level
    expected = first.mean() * electrons + camera.read_noise_e**2
    assert np.var((first - second) * electrons) / 2 == pytest.approx(expected, rel=0.03)


def test_angle_imbalance_matches_camera_parameter():
    shot = render_first_frame(EMPTY_ROOM, replace(IDEAL_CAMERA, imbalance=0.02))
    i0, i45, i90, i135 = angles = demosaic_frame(shot.frame).mean((1, 2, 3), dtype=float)
    assert (i45 + i135 - i0 - i90) / (angles.sum() / 2) == pytest.approx(0.02, abs=1e-3)


def test_colour_cast_applies_to_frame_and_truth():
    plain, tinted = (
        render_first_frame(EMPTY_ROOM, Camera(cast=cast)) for cast in ((1, 1, 1), GREEN_CAST)
    )
    ratio = demosaic_frame(tinted.frame).mean((0, 1, 2), float) / demosaic_frame(plain.frame).mean(
        (0, 1, 2), float
    )
    assert ratio == pytest.approx(GREEN_CAST, abs=0.01)
    assert cv2.PSNR(render_baselines(tinted)["off"], tinted.truth) > 40


def test_full_crosstalk_gives_grey_image():
    shot = render_first_frame(
        SCENES["coated"], replace(IDEAL_CAMERA, sensor=Sensor.ORDINARY, crosstalk=1)
    )
    assert np.ptp(shot.frame.pixels, axis=2).max() <= 1


def test_twelve_bits_are_left_aligned_and_clip():
    pixels = render_first_frame(SCENES["blown-out"], Camera(bits=12)).frame.pixels
    assert not (pixels % 16).any()
    assert np.count_nonzero(pixels == 0xFFF0) > 1000


def test_seed_determines_noise_only():
    one, same, other = (
        render_first_frame(SCENES["screen"], Camera(), seed=seed) for seed in (1, 1, 2)
    )
    assert np.array_equal(one.frame.pixels, same.frame.pixels)
    assert not np.array_equal(one.frame.pixels, other.frame.pixels)
    assert np.array_equal(one.truth, other.truth)


@pytest.mark.parametrize(
    ("name", "time_s", "expected_closed"),
    [("screen", 0, [False, False]), ("screen", 1.2, [True, True]), ("wink", 1.2, [False, True])],
)
def test_closed_eyelids_cover_pupils(name, time_s, expected_closed):
    shot = render_first_frame(SCENES[name], Camera(), start_s=time_s)
    x, y = np.rint(shot.eyes_xy[0].T).astype(int)
    assert list(shot.truth[y + 1, x, 0] > 70) == expected_closed
    assert shot.closed == any(expected_closed)
    assert shot.eyes[y, x].all() and shot.lenses[y, x].all()


def test_wearer_position_size_and_roll_match_parameters():
    scene = SCENES["screen"].worn(position=(0.3, 0.6), size=0.1, roll_deg=25)
    left, right = render_first_frame(scene).eyes_xy[0] @ (1, -1j)
    assert abs(right - left) == pytest.approx(36, abs=0.5)
    assert np.degrees(np.angle(right - left)) == pytest.approx(25, abs=3)
    assert (left + right) / 2 == pytest.approx(192 - 216j, abs=4)


def test_three_people_have_six_lenses():
    shot = render_first_frame(SCENES["three-people"])
    assert cv2.connectedComponents(shot.lenses.view(np.uint8))[0] - 1 == 6


def test_skin_tone_darkens_face_only():
    pale, dark = (render_first_frame(SCENES[name], Camera()) for name in ("screen", "dark-skin"))
    pale_radiance, dark_radiance = (
        srgb.decode_gamma(s.truth[s.lenses] / 255).mean() for s in (pale, dark)
    )
    assert dark_radiance < pale_radiance / 4
    assert np.array_equal(pale.truth[:, :100], dark.truth[:, :100])


@pytest.mark.parametrize("glasses", [None, Glasses(), Glasses(0.6, 0.4, 0.2, 2, rim=0)])
def test_from_photo_draws_glasses_with_requested_geometry(glasses):
    grey = np.full((400, 300, 3), 180, np.uint8)
    face = from_photo(grey, np.array([[100.0, 200], [200, 200]]), glasses)
    shot = render_first_frame(SCENES["screen"].worn(portrait=lambda: face), Camera())
    box_px = 2 * glasses.width * glasses.height * 72**2 if glasses else 0
    assert 0.75 * box_px <= shot.lenses.sum() <= box_px
    assert (shot.truth[130:200, 250:390].min() < 50) == bool(glasses and glasses.rim)
