"""Renders a scene as a sequence of frames with ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from capture.frame import FPS, Frame, Image
from capture.simulator.camera import Camera, SensorReadout
from capture.simulator.figure import WearerRenderer
from capture.simulator.layers import EYES, LENSES, MASKS, SampleGrid
from capture.simulator.room import render_room
from capture.simulator.scenes import Scene

DEFAULT_CAMERA = Camera()


@dataclass(frozen=True)
class SimulatedFrame:
    """A frame with ground truth. Images and masks have `Camera.size_wh`, like plain output."""

    frame: Frame
    truth: Image  # (rows, columns, 3) uint8 sRGB: the plain image without glare or noise
    lenses: Image  # (rows, columns) bool
    eyes: Image  # (rows, columns) bool: the area that the eyelids cover in a blink
    eyes_xy: Image  # (wearers, 2, 2): the centre of each eye
    closed: float  # the maximum eyelid closure over all eyes, 0 to 1


def film(
    scene: Scene,
    frames: int = 60,
    camera: Camera = DEFAULT_CAMERA,
    seed: int = 0,
    start_s: float = 0.0,
) -> Iterator[SimulatedFrame]:
    """Yield `frames` frames at `FPS`. `seed` sets the noise, `start_s` the animation time."""
    renderers = [WearerRenderer(wearer, scene, camera) for wearer in scene.wearers]
    static_layers = [render_room(camera), *(renderer.body for renderer in renderers)]
    readout = SensorReadout(camera, static_layers, scene.light_level)
    rng = np.random.default_rng(seed)
    for index in range(frames):
        time_s = start_s + index / FPS
        heads = [renderer.render_head(time_s) for renderer in renderers]
        poses = [wearer.motion.get_pose(time_s) for wearer in scene.wearers]
        yield SimulatedFrame(
            frame=camera.make_frame(readout.render_exposure(heads, rng), time_s),
            truth=camera.render_truth([*static_layers, *heads]),
            lenses=SampleGrid(MASKS, LENSES, camera.size_wh).sample_layers(heads) > 0.5,
            eyes=SampleGrid(MASKS, EYES, camera.size_wh).sample_layers(heads) > 0.5,
            eyes_xy=np.array([renderer.get_eyes_xy(time_s) for renderer in renderers]),
            closed=max((max(pose.closed) for pose in poses), default=0.0),
        )
