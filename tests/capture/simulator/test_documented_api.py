"""The simulator's names that the manual shows. Users' scripts import them from these modules."""

import numpy as np

from capture.frame import Frame
from capture.simulator import portrait
from capture.simulator.camera import GREEN_CAST, Camera
from capture.simulator.film import film
from capture.simulator.lights import Light
from capture.simulator.motion import Motion
from capture.simulator.optics import Lens
from capture.simulator.portrait import Glasses
from capture.simulator.scenes import SCENES, Scene, Wearer

DOCUMENTED_SCENE_NAMES = {
    *("screen", "crossed-screens", "window", "lamp", "screen-and-window", "ring-light"),
    *("dim-room", "blown-out", "coated", "back-surface", "polycarbonate", "circular-screen"),
    *("screen-lit-skin", "dark-skin", "wink", "rolled", "three-people", "no-glare"),
}


def test_documented_scenes_exist():
    assert set(SCENES) >= DOCUMENTED_SCENE_NAMES


def test_documented_example_yields_frame_truth_and_lenses():
    scene = SCENES["window"].worn(skin_tone=0.7, size=0.15, roll_deg=10)
    shots = list(film(scene, frames=2, camera=Camera(bits=12, cast=GREEN_CAST), seed=1))
    assert len(shots) == 2
    for shot in shots:
        assert isinstance(shot.frame, Frame)
        assert (shot.frame.pixels.shape, shot.frame.pixels.dtype) == ((720, 1280), np.uint16)
        assert (shot.truth.shape, shot.truth.dtype) == ((360, 640, 3), np.uint8)
        assert (shot.lenses.shape, shot.lenses.dtype) == ((360, 640), bool)
        assert shot.lenses.any()


def test_documented_classes_compose_a_scene_from_a_photo():
    rgb, eyes_xy = np.full((400, 300, 3), 128, np.uint8), np.array([[100.0, 200], [200, 200]])
    face = portrait.from_photo(rgb, eyes_xy, Glasses())
    (light,) = SCENES["screen"].lights
    assert isinstance(light, Light)
    scene = Scene((light,), Lens(), (Wearer(lambda: face, motion=Motion(sway=0)),))
    (shot,) = film(scene, frames=1)
    (glare_free,) = film(Scene((), scene.lens, scene.wearers), frames=1)
    assert np.array_equal(shot.truth, glare_free.truth)
    assert shot.frame.pixels.mean() > glare_free.frame.pixels.mean()
