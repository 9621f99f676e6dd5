"""The defocused background of every scene."""

import cv2
import numpy as np

from capture.simulator.camera import Camera
from capture.simulator.layers import Layer, make_similarity_matrix

WIDTH, HEIGHT = 320, 180
BOOK_COLOURS = ((0.3, 0.07, 0.05), (0.06, 0.13, 0.25), (0.6, 0.52, 0.38), (0.08, 0.2, 0.16))


def render_room(camera: Camera) -> Layer:
    """Return a layer that fills the image: a grey wall with a bookcase and a painting."""
    rng = np.random.default_rng(0)
    wall = np.full((HEIGHT, WIDTH, 3), (0.44, 0.47, 0.5), np.float32)
    wall[:, 10:84] = (0.62, 0.62, 0.6)
    for top in range(-14, HEIGHT, 44):
        wall[max(top, 0) : top + 40, 14:80] = (0.25, 0.25, 0.25)
        for left in range(16, int(rng.integers(48, 76)), 6):
            book_top = max(top + int(rng.integers(7, 17)), 0)
            wall[book_top : top + 40, left : left + 5] = BOOK_COLOURS[
                rng.integers(len(BOOK_COLOURS))
            ]
    wall[30:92, 240:296] = (0.1, 0.08, 0.06)
    wall[32:90, 242:294] = (0.75, 0.74, 0.7)
    wall[40:82, 249:287] = (0.25, 0.42, 0.6)
    cv2.fillPoly(
        wall, [np.array([(249, 81), (249, 68), (262, 56), (286, 74), (286, 81)])], BOOK_COLOURS[3]
    )
    y, x = np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    wall *= (1 - 0.25 * (x - 0.15) ** 2 - 0.1 * (y + 0.3) ** 2)[..., None]

    size_wh = camera.size_wh
    scale = 1.02 * max(size_wh[0] / WIDTH, size_wh[1] / HEIGHT)
    corner_xy = (np.array(size_wh) - scale * np.array([WIDTH - 1, HEIGHT - 1])) / 2
    opaque = np.ones((HEIGHT, WIDTH), np.float32)
    blurred = cv2.GaussianBlur(cv2.transform(wall, camera.get_crosstalk_matrix()), (0, 0), 2)
    return Layer.from_unpolarized(blurred, opaque, make_similarity_matrix(corner_xy, scale))
