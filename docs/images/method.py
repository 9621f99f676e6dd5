"""Draws method.jpg from the simulator: python docs/images/method.py"""

from pathlib import Path

import cv2
import numpy as np

from capture.frame import Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline.options import Options
from pipeline.pipeline import Pipeline

ROWS = {
    "screen": ("screen", Sensor.COLOUR),
    "window": ("window", Sensor.COLOUR),
    "ring light": ("ring-light", Sensor.COLOUR),
    "clipped": ("blown-out", Sensor.COLOUR),
    "screen, by webcam": ("screen", Sensor.ORDINARY),
}
OPTIONS = Options(plain=True, size_wh=None, before=True, layers=True)


def render_row(title: str, scene: str, sensor: Sensor) -> np.ndarray:
    pipeline = Pipeline()
    for simulated in film(SCENES[scene], 56, Camera(sensor, (1024, 576))):
        result = pipeline.process(simulated.frame, OPTIONS)
    images = {
        title: result.before,
        "DoLP": result.layers.get("dolp", np.zeros_like(simulated.truth)),
        "mask": result.layers["mask"],
        "reflection": result.layers["reflection"],
        "result": result.image,
        "truth": simulated.truth,
    }
    x, y = simulated.eyes_xy[0].mean(0).astype(int)
    font = cv2.FONT_HERSHEY_SIMPLEX
    tiles = {
        name: image[y - 56 : y + 84, x - 132 : x + 132].copy() for name, image in images.items()
    }
    return np.hstack(
        [cv2.putText(tile, name, (6, 133), font, 0.5, (255,) * 3) for name, tile in tiles.items()]
    )


if __name__ == "__main__":
    sheet = np.vstack([render_row(title, *arguments) for title, arguments in ROWS.items()])
    cv2.imwrite(str(Path(__file__).with_name("method.jpg")), sheet[..., ::-1])
