"""Affine transforms between pixel grids, as 3 x 3 matrices on (x, y, 1)."""

import math

import cv2
import numpy as np

from capture.frame import Image

type Matrix = Image
type Points = Image


def create_similarity(scale: float = 1, angle_rad: float = 0, x: float = 0, y: float = 0) -> Matrix:
    """Return the matrix that scales and rotates about the origin, then translates by (x, y)."""
    cos, sin = scale * math.cos(angle_rad), scale * math.sin(angle_rad)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def create_translation(x: float, y: float) -> Matrix:
    return np.array([[1.0, 0.0, x], [0.0, 1.0, y], [0.0, 0.0, 1.0]])


def transform_points(matrix: Matrix, points_xy: Points) -> Points:
    transformed_xy: Image = points_xy @ matrix[:2, :2].T + matrix[:2, 2]
    return transformed_xy


def get_scale(matrix: Matrix) -> float:
    return math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))


def invert_matrix(matrix: Matrix) -> Matrix:
    return cv2.invert(matrix)[1]


def resample_image(
    image: Image,
    to_image: Matrix,
    size_wh: tuple[int, int],
    border: int = cv2.BORDER_REPLICATE,
    interpolation: int = cv2.INTER_LINEAR,
) -> Image:
    """Return an image of `size_wh`. `to_image` maps its pixel coordinates to those of `image`."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_image[:2], size_wh, flags=flags, borderMode=border)
