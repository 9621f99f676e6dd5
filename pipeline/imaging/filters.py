"""Filters on float32 planes: one of (rows, columns), or a stack of (planes, rows, columns)."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from capture.frame import Image


def blur_planes(planes: Image, sigma_px: float) -> Image:
    if sigma_px < 2:
        kernel_wh = (2 * round(1.6 * sigma_px + 0.01) + 1,) * 2
        return _map_planes(
            lambda plane, out: cv2.GaussianBlur(plane, kernel_wh, sigma_px, out), planes
        )
    # Two box filters approximate a Gaussian, at a cost that does not depend on sigma_px.
    box_wh = (2 * round(1.22 * sigma_px) + 1,) * 2
    return _map_planes(lambda plane, out: cv2.blur(cv2.blur(plane, box_wh), box_wh, out), planes)


def apply_normalized_convolution(
    planes: Image, weight: Image, sigma_px: float, epsilon: float = 0.02
) -> Image:
    """Return blur(planes * weight) / (blur(weight) + epsilon), in the shape of `planes`.

    `weight` is (rows, columns) and non-negative. The result tends to 0 where the blurred weight is
    much smaller than `epsilon`.
    """
    weighted_sum = blur_planes(planes * weight, sigma_px)
    mean: Image = weighted_sum / (blur_planes(weight, sigma_px) + epsilon)
    return mean


def dilate(plane: Image, radius_px: float) -> Image:
    return cv2.dilate(plane, _create_square_kernel(round(radius_px)))


def erode(plane: Image, radius_px: float) -> Image:
    return cv2.erode(plane, _create_square_kernel(round(radius_px)))


def warp_planes(planes: Image, matrix: Image) -> Image:
    """Return `planes` transformed by the affine `matrix`, in the same shape."""
    size_wh, border = planes.shape[:-3:-1], cv2.BORDER_REPLICATE
    return _map_planes(
        lambda plane, out: cv2.warpAffine(plane, matrix[:2], size_wh, out, borderMode=border),
        planes,
    )


def resize_planes(planes: Image, shape: tuple[int, ...]) -> Image:
    """Resize `planes` to the rows and columns in `shape[-2:]`."""
    interpolation = cv2.INTER_AREA if shape[-1] < planes.shape[-1] else cv2.INTER_LINEAR
    return _map_planes(
        lambda plane, out: cv2.resize(plane, shape[:-3:-1], out, interpolation=interpolation),
        planes,
        shape,
    )


def downsample_2x(planes: Image) -> Image:
    return resize_planes(planes, (max(1, planes.shape[-2] // 2), max(1, planes.shape[-1] // 2)))


def average_channels(rgb: Image) -> Image:
    """Return the unweighted (rows, columns) mean of the (3, rows, columns) `rgb`."""
    mean: Image = cv2.addWeighted(rgb[0] + rgb[1], 1 / 3, rgb[2], 1 / 3, 0)
    return mean


def apply_linear_step(plane: Image, low: float, high: float) -> Image:
    """Return clip((plane - low) / (high - low), 0, 1)."""
    scaled = cv2.addWeighted(plane, 1 / (high - low), plane, 0, low / (low - high))
    cv2.threshold(scaled, 0, 0, cv2.THRESH_TOZERO, scaled)
    return cv2.threshold(scaled, 1, 0, cv2.THRESH_TRUNC, scaled)[1]


def clip_negative(planes: Image) -> Image:
    """Return max(planes, 0), several times as fast as `np.maximum`."""
    flat = planes.reshape(-1, planes.shape[-1])
    return cv2.threshold(flat, 0, 0, cv2.THRESH_TOZERO)[1].reshape(planes.shape)


def interpolate_linearly(start: Image, end: Image, fraction: Image | float) -> Image:
    interpolated: Image = start + fraction * (end - start)
    return interpolated


def compute_quantile(values: Image, fraction: float) -> float:
    """Return the `fraction` quantile of the 1-D `values`, without `np.quantile`'s overhead."""
    rank = int(fraction * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _map_planes(
    operation: Callable[[Image, Image], object], planes: Image, shape: tuple[int, ...] = ()
) -> Image:
    """Call `operation(plane, out)` on each plane. `shape[-2:]`, if given, is the size of `out`."""
    out = np.empty(planes.shape[:-2] + (shape or planes.shape)[-2:], np.float32)
    for pair in zip(planes, out, strict=True) if planes.ndim == 3 else [(planes, out)]:
        operation(*pair)
    return out


@cache
def _create_square_kernel(radius_px: int) -> Image:
    return np.ones((2 * max(1, radius_px) + 1,) * 2, np.uint8)
