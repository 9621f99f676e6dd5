"""Planar radiance layers, and their alpha compositing onto a sampling grid."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from capture.frame import Image

# Indices into `Layer.views`: 0 to 3 are the polarizers of `ANGLES_DEG`, followed by these.
UNFILTERED, GLARE_FREE, MASKS = 4, 5, 6
LENSES, EYES = 0, 1  # the channels of the `MASKS` view


@dataclass(frozen=True)
class Layer:
    views: Image  # (7, 3, rows, columns) float32 linear RGB, premultiplied by opacity
    transparency: Image  # (rows, columns) float32: 1 - opacity
    to_image: Image  # 3 x 3, from layer pixels to image pixels

    @staticmethod
    def from_unpolarized(image: Image, opacity: Image, to_image: Image) -> Layer:
        """Make a layer from a (rows, columns, 3) linear `image`. It has no `MASKS` view."""
        planes = np.ascontiguousarray(image.transpose(2, 0, 1)) * opacity
        return Layer(np.broadcast_to(planes, (MASKS, *planes.shape)), 1 - opacity, to_image)


@dataclass(frozen=True)
class SampleGrid:
    """Evenly spaced sample points, in image pixels, for one view and channel."""

    view: int
    channel: int
    size_wh: tuple[int, int]
    origin_xy: tuple[float, float] = (0.0, 0.0)
    pitch: float = 1.0

    def sample_layers(self, layers: Iterable[Layer], background: Image | float = 0.0) -> Image:
        """Composite `layers`, back to front, into (rows, columns) float32 linear radiance."""
        composite = np.broadcast_to(np.asarray(background, np.float32), self.size_wh[::-1])
        for layer in layers:
            matrix = layer.to_image[:2] / self.pitch
            matrix[:, 2] -= np.divide(self.origin_xy, self.pitch)
            radiance = cv2.warpAffine(layer.views[self.view, self.channel], matrix, self.size_wh)
            transparency = cv2.warpAffine(layer.transparency, matrix, self.size_wh, borderValue=1)
            composite = np.add(
                radiance, np.multiply(transparency, composite, out=transparency), out=radiance
            )
        return composite


def make_similarity_matrix(
    to_xy: Iterable[float], scale: float = 1.0, roll_deg: float = 0.0
) -> Image:
    """Return the 3 x 3 matrix that scales, rotates anticlockwise, then translates by `to_xy`."""
    matrix = np.eye(3)
    matrix[:2] = cv2.getRotationMatrix2D((0, 0), roll_deg, scale)
    matrix[:2, 2] = tuple(to_xy)
    return matrix
