"""The shape of a lens, and its fit to real frames, so that synthetic glare ends at their rims."""

import torch
from torch import Tensor
from torch.nn import functional

from training.dataset import FACE_MM_PER_PX, FACE_SIZE_WH, FACE_TOP_MM

# A lens is a sheared, tapered superellipse. x is the distance from the midline, in mm.
# Columns: centre x, centre y, half width, half height, exponent, taper, shear.
LENS_MEAN = (33.5, 3.0, 25.0, 16.0, 2.8, 0.06, -0.05)
LENS_DEVIATION = (2.0, 3.5, 2.0, 3.5, 0.5, 0.06, 0.06)
CANDIDATE_COUNT, ELITE_COUNT, ITERATION_COUNT = 1500, 40, 8
OUTLINE_POINT_COUNT = 48


def compute_lens_distance(lens_x: Tensor, lens_y: Tensor, shape: list[Tensor]) -> Tensor:
    """Signed distance in mm from the outline, negative inside, of points relative to its centre."""
    _, _, half_width, half_height, exponent, taper, shear = shape
    v = (lens_y - shear * lens_x) / half_height
    u = lens_x * (1 + taper * v.clamp(-2, 2)) / half_width
    radius = (u.abs() ** exponent + v.abs() ** exponent) ** (1 / exponent)
    distance: Tensor = (radius - 1) * (torch.hypot(lens_x, lens_y) + 0.02) / (radius + 1e-3)
    return distance


def compute_outline_points(shapes: Tensor) -> Tensor:
    """(..., 7) shapes to (..., OUTLINE_POINT_COUNT, 2) points in mm."""
    centre_x, centre_y, half_width, half_height, exponent, taper, shear = shapes[..., None].unbind(
        -2
    )
    angle_rad = torch.arange(OUTLINE_POINT_COUNT, device=shapes.device) * (
        2 * torch.pi / OUTLINE_POINT_COUNT
    )
    cos, sin = angle_rad.cos(), angle_rad.sin()
    radius = (cos.abs() ** exponent + sin.abs() ** exponent) ** (-1 / exponent)
    x = half_width * radius * cos / (1 + taper * radius * sin)
    return torch.stack([centre_x + x, centre_y + half_height * radius * sin + shear * x], -1)


def convert_to_face_grid(x_mm: Tensor, y_mm: Tensor) -> tuple[Tensor, Tensor]:
    """Head coordinates to `grid_sample`'s coordinates in a prepared face."""
    width_mm, height_mm = (side * FACE_MM_PER_PX for side in FACE_SIZE_WH)
    return 2 * x_mm / width_mm, 2 * (y_mm - FACE_TOP_MM) / height_mm - 1


def fit_lens_shapes(image: Tensor) -> Tensor:
    """(2, 7) shapes of the lenses at negative and positive x in a (3, rows, columns) uint8 face.

    The cross-entropy method maximizes the edge strength across both outlines. The lenses share one
    shape, apart from a shift and a difference in width from the head's yaw and roll.
    """
    device = image.device
    brightness = torch.log(image.float().mean(0) + 20)
    gradient = torch.stack(torch.gradient(brightness)[::-1])[None]
    prior_mean = torch.tensor([*LENS_MEAN, 0, 0, 0], device=device)
    prior_deviation = torch.tensor([*LENS_DEVIATION, 2.5, 0.7, 1.0], device=device)
    sides = torch.tensor([-1.0, 1.0], device=device)[:, None, None]

    def split_lenses(candidates: Tensor) -> Tensor:
        return candidates[:, :7] + sides * functional.pad(candidates[:, 7:], (0, 4))

    def measure_edges(points: Tensor, normals: Tensor) -> Tensor:
        grid = torch.stack(convert_to_face_grid(sides * points[..., 0], points[..., 1]), -1)
        dx, dy = functional.grid_sample(
            gradient.expand(2, -1, -1, -1), grid, align_corners=False
        ).unbind(1)
        return torch.tanh(12 * (sides * dx * normals[..., 0] + dy * normals[..., 1]).abs())

    generator = torch.Generator().manual_seed(0)
    mean, deviation = prior_mean, prior_deviation
    for _ in range(ITERATION_COUNT):
        noise = torch.randn(CANDIDATE_COUNT, len(mean), generator=generator).to(device)
        candidates = mean + deviation * noise.clamp(-2.5, 2.5)
        points = compute_outline_points(split_lenses(candidates))
        tangents = functional.normalize(points.roll(-1, -2) - points.roll(1, -2), dim=-1)
        normals = torch.stack([tangents[..., 1], -tangents[..., 0]], -1)
        # The rim lies just outside the outline, and the lens just inside it is clear.
        on_rim = torch.maximum(*(measure_edges(points + k * normals, normals) for k in (0.2, 1.0)))
        score = (on_rim - 0.6 * measure_edges(points - 1.6 * normals, normals)).mean((0, 2))
        score -= 0.003 * ((candidates - prior_mean) / prior_deviation).square().sum(1)
        score -= 0.05 * functional.relu(points[..., 1].amin((0, 2)) + 6)  # a lens covers its eye
        elite = candidates[score.topk(ELITE_COUNT).indices]
        mean, deviation = elite.mean(0), 1.1 * elite.std(0)
    return split_lenses(mean[None])[:, 0]
