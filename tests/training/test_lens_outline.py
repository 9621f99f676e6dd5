import pytest
import torch

from training.lens_outline import (
    LENS_MEAN,
    compute_lens_distance,
    compute_outline_points,
    fit_lens_shapes,
)
from training.prepare import FACE_GRID

SHAPES = [(35.0, 6.0, 26.5, 19.5, 2.3, 0.02, 0.0), (32.0, 1.0, 23.0, 12.5, 3.4, 0.1, -0.08)]


def compute_distance_mm(x_mm, y_mm, shape):
    return compute_lens_distance(x_mm - shape[0], y_mm - shape[1], list(torch.tensor(shape)))


def measure_outline_error_mm(shapes, expected_shape):
    return compute_distance_mm(*compute_outline_points(shapes).unbind(-1), expected_shape).abs()


@pytest.mark.parametrize("shape", SHAPES)
def test_outline_points_have_zero_distance(shape):
    assert measure_outline_error_mm(torch.tensor(shape), shape).max() < 0.01


@pytest.mark.parametrize("shape", SHAPES)
def test_fit_recovers_a_drawn_frame(shape):
    x_mm, y_mm = map(torch.tensor, FACE_GRID.compute_coordinates_mm())
    distance_mm = compute_distance_mm(x_mm.abs(), y_mm, shape)
    rim = (1.5 - (distance_mm - 1).abs()).clamp(0, 1)  # 2 mm wide, outside the outline
    image = (170 - 140 * rim + 2 * torch.randn(3, *rim.shape)).to(torch.uint8)

    assert measure_outline_error_mm(torch.tensor(LENS_MEAN), shape).mean() > 2
    assert measure_outline_error_mm(fit_lens_shapes(image), shape).mean() < 1
