"""Baselines that use polarization without PDPrior. They are given the true lens mask.

They share no code with the pipeline, so that a bug in it cannot lower their scores.
"""

import cv2
import numpy as np

from capture.frame import ANGLES_DEG, Frame, Image, Sensor
from capture.simulator.camera import encode_srgb_uint8
from capture.simulator.film import SimulatedFrame


def render_baselines(simulated: SimulatedFrame) -> dict[str, Image]:
    """Return (rows, columns, 3) uint8 sRGB images by name. An ordinary frame has only `off`."""
    if simulated.frame.sensor is Sensor.ORDINARY:
        return {"off": simulated.frame.pixels}
    angles = demosaic_frame(simulated.frame)
    unprocessed = encode_srgb_uint8(angles.mean(axis=0))
    lens_angles = angles[:, simulated.lenses]
    i0, i45, i90, i135 = lens_angles

    def replace_lens_pixels(linear: Image) -> Image:
        image = unprocessed.copy()
        image[simulated.lenses] = encode_srgb_uint8(linear)
        return image

    return {
        "off": unprocessed,
        # A polarizing filter on the camera, at the darkest of the four angles.
        "best angle": replace_lens_pixels(lens_angles[lens_angles.sum(axis=(1, 2)).argmin()]),
        # An ideal filter, at the darkest angle for each pixel and channel.
        "polarizer": replace_lens_pixels(
            lens_angles.mean(axis=0) - np.hypot(i0 - i90, i45 - i135) / 2
        ),
    }


def demosaic_frame(frame: Frame) -> Image:
    """Return (4, rows, columns, 3) float32 linear angles, resampled at the cell centres."""
    angles = []
    for angle_deg in ANGLES_DEG:
        row, column = divmod(frame.layout.angles_deg.index(angle_deg), 2)
        bayer = getattr(cv2, f"COLOR_Bayer{frame.layout.colours}2RGB")
        conversion = bayer if frame.sensor is Sensor.COLOUR else cv2.COLOR_GRAY2RGB
        rgb: Image = cv2.cvtColor(frame.pixels[row::2, column::2], conversion)
        linear = rgb / np.float32(np.iinfo(rgb.dtype).max)
        shift = np.array([[1, 0, column / 2 - 0.25], [0, 1, row / 2 - 0.25]])
        angles.append(
            cv2.warpAffine(linear, shift, rgb.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        )
    return np.array(angles)
