"""The light sources that the lenses reflect: screens, windows, lamps and ring lights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from capture.frame import Image
from capture.simulator.optics import Stokes

TEXTURE_SIZE_PX = 96  # low resolution suffices, because reflections are defocused
DEFOCUS_PX = 1.7  # about the blur of the face behind the lens
MARGIN_PX = 6  # black padding for the defocus blur


def draw_desktop(page: int) -> Image:
    """Draw a screen with a document and coloured tiles, seeded by `page`."""
    rng = np.random.default_rng(page)
    image = np.full((TEXTURE_SIZE_PX, TEXTURE_SIZE_PX, 3), (0.3, 0.5, 0.95), np.float32)
    left = int(rng.integers(4, 30))
    image[8:90, left : left + 44] = (0.72, 0.88, 1.0)
    for top in range(16, 84, 9):
        image[top : top + 3, left + 4 : left + int(rng.integers(18, 41))] *= 0.45
    for top in range(8, 88, 28):
        image[top : top + 24, left + 48 : 92] = rng.uniform((0.2, 0.4, 0.5), 1)
    return image


def draw_window(_page: int) -> Image:
    """Draw sky and trees behind glazing bars."""
    height = np.linspace(0, 1, TEXTURE_SIZE_PX, dtype=np.float32)[:, None, None]
    trees = np.clip((height - 0.65) * 6, 0, 1)
    image: Image = np.tile(
        (1 - trees) * (0.8, 0.9, 1) + trees * (0.3, 0.4, 0.25), (TEXTURE_SIZE_PX, 1)
    )
    image[:, 30:34] = image[:, 62:66] = image[40:44] = 0.05
    return image


def _compute_radius() -> Image:
    y, x = np.mgrid[-1 : 1 : TEXTURE_SIZE_PX * 1j, -1 : 1 : TEXTURE_SIZE_PX * 1j]
    distance: Image = np.hypot(x, y)[..., None]
    return distance


def draw_lamp(_page: int) -> Image:
    """Draw a round lampshade in a warm colour."""
    image: Image = np.clip(4 * (1 - _compute_radius()), 0, 1) * (1, 0.8, 0.55)
    return image


def draw_ring_light(_page: int) -> Image:
    image: Image = (abs(_compute_radius() - 0.85) < 0.13) * np.array([1, 0.98, 0.95])
    return image


@dataclass(frozen=True)
class Light:
    """A light source. Directions are from the wearer: the camera is 0, image right positive."""

    # Page to (TEXTURE_SIZE_PX, TEXTURE_SIZE_PX, 3) linear, in [0, 1].
    texture: Callable[[int], Image]
    radiance: float  # white in the portrait is 1, and bare glass reflects 4%
    azimuth_deg: float
    elevation_deg: float
    size_deg: tuple[float, float]
    linear: float = 0.0  # the degree of linear polarization
    angle_deg: float = 0.0
    circular: float = 0.0  # the degree of circular polarization
    page_s: float = math.inf  # the interval between page changes


@cache
def _render_defocused_texture(texture: Callable[[int], Image], page: int) -> Image:
    image = np.pad(texture(page).astype(np.float32), [(MARGIN_PX,) * 2] * 2 + [(0, 0)])
    return cv2.GaussianBlur(image, (0, 0), DEFOCUS_PX)


def sample_lights(
    lights: Sequence[Light], azimuth_deg: Image, elevation_deg: Image, time_s: float
) -> Stokes:
    """Return the total radiance of `lights` from each of the (rows, columns) directions."""
    total = np.zeros((4, 3, *azimuth_deg.shape), np.float32)
    centre = MARGIN_PX + (TEXTURE_SIZE_PX - 1) / 2
    for light in lights:
        x = centre + (azimuth_deg - light.azimuth_deg) * (TEXTURE_SIZE_PX / light.size_deg[0])
        y = centre - (elevation_deg - light.elevation_deg) * (TEXTURE_SIZE_PX / light.size_deg[1])
        image = _render_defocused_texture(light.texture, int(time_s / light.page_s) % 8)
        sampled = cv2.remap(image, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
        planes = np.ascontiguousarray(sampled.transpose(2, 0, 1))
        double_angle_rad = math.radians(2 * light.angle_deg)
        stokes = (
            1,
            light.linear * math.cos(double_angle_rad),
            light.linear * math.sin(double_angle_rad),
            light.circular,
        )
        for component, fraction in zip(total, stokes, strict=True):
            component += light.radiance * fraction * planes
    return Stokes(*total)
