"""The built-in demo: a simulated polarization camera or webcam, as a live `Source`."""

import time
from dataclasses import replace

import numpy as np

from capture.frame import FPS, Box, Frame, Sensor
from capture.simulator.camera import Camera, SensorReadout
from capture.simulator.figure import WearerRenderer
from capture.simulator.room import render_room
from capture.simulator.scenes import SCENES

SCENE = SCENES["screen"]
# A 16:9 ROI of a real sensor, with the desaturated raw colours that the pipeline expects.
CAMERA = Camera(size_wh=(1224, 688), bits=12, exposure=0.5, crosstalk=0.4)
WEBCAM = Camera(Sensor.ORDINARY, CAMERA.size_wh, exposure=0.7)  # its image is already developed
BAND_ROWS = 172  # the room is rendered in bands to limit peak memory
HEAD_CORNER_XY, HEAD_SIZE_WH = (392, 16), (440, 620)  # the head stays inside this ROI


class DemoSource:
    """A deterministic `Source`. Only the head's ROI is rendered again for each frame."""

    name = "Demo"

    def __init__(self, sensor: Sensor = Sensor.COLOUR) -> None:
        is_webcam = sensor is Sensor.ORDINARY
        self._camera = camera = WEBCAM if is_webcam else replace(CAMERA, sensor=sensor)
        self._cell_px = 1 if is_webcam else 2
        self._renderer = WearerRenderer(SCENE.wearers[0], SCENE, camera)
        static_layers = [render_room(camera), self._renderer.body]
        self._rng = np.random.default_rng(0)
        width, height = camera.size_wh
        bands = (
            SensorReadout(camera, static_layers, SCENE.light_level, (0, top), (width, BAND_ROWS))
            for top in range(0, height, BAND_ROWS)
        )
        self._pixels = np.vstack([band.render_exposure([], self._rng) for band in bands])
        self._readout = SensorReadout(
            camera, static_layers, SCENE.light_level, HEAD_CORNER_XY, HEAD_SIZE_WH
        )
        self._index = 0
        self._deadline_s = 0.0

    def read(self) -> Frame:
        roi = self._readout.render_exposure(
            [self._renderer.render_head(self._index / FPS)], self._rng
        )
        left, top = (self._cell_px * coordinate for coordinate in HEAD_CORNER_XY)
        self._pixels[top : top + roi.shape[0], left : left + roi.shape[1]] = roi
        self._index += 1
        now_s = time.monotonic()
        self._deadline_s = max(self._deadline_s + 1 / FPS, now_s)
        time.sleep(self._deadline_s - now_s)
        return self._camera.make_frame(self._pixels, time.monotonic())

    def set_metering_region(self, face: Box | None) -> None:
        """Do nothing: the demo's exposure is fixed."""

    def close(self) -> None:
        """Do nothing: there is no device to release."""
