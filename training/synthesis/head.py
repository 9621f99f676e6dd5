"""Where each pixel of the crop lies on the head and on the lenses."""

from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.pdprior.learned_prior_grid import PRIOR_MM_PER_PX, PRIOR_SIZE_WH, PRIOR_TOP_MM
from training.lens_outline import compute_lens_distance
from training.synthesis.parameters import ParameterReader


class HeadGeometry(NamedTuple):
    x: Tensor
    y: Tensor
    lens_x: Tensor  # from the centre of the nearer lens, increasing away from the nose
    lens_y: Tensor
    side: Tensor  # -1 or 1: the sign of x at that lens
    lens_distance: Tensor  # from its outline, negative inside
    rotation: Tensor  # (batch, 2, time, 1, 1): yaw and pitch in about [-1, 1], which move glare
    has_drawn_glasses: Tensor
    has_lenses: Tensor


def compute_head_geometry(
    parameters: Tensor, time_s: Tensor, fitted_shapes: Tensor, has_real_glasses: Tensor
) -> HeadGeometry:
    """`fitted_shapes` is (batch, 2, 7), from `fit_lens_shapes`, for faces with real glasses."""
    random = ParameterReader(parameters)
    columns, rows = (torch.arange(size, device=time_s.device) for size in PRIOR_SIZE_WH)
    x = (columns - (PRIOR_SIZE_WH[0] - 1) / 2) * PRIOR_MM_PER_PX
    y = (rows[:, None] + 0.5) * PRIOR_MM_PER_PX + PRIOR_TOP_MM

    activity = random.draw_flag(0.8) * random.draw_log_uniform(0.1, 1.3)
    yaw, pitch = (
        activity
        * (random.draw_oscillation(time_s, 1.5, 0.15, 1) + random.draw_oscillation(time_s, 0.4))
        for _ in range(2)
    )
    turn = random.draw_uniform(-1, 1) ** 3 + 0.15 * yaw

    # The runtime's alignment is imperfect: a constant error, a slow drift and a jitter.
    drift_mm = 2.5 * random.draw_uniform() ** 3
    offset_x, offset_y = (
        random.draw_uniform(-3, 3)
        + drift_mm * random.draw_oscillation(time_s, 1)
        + random.draw_oscillation(time_s, 0.2, 5, 14)
        for _ in range(2)
    )
    scale, roll = random.draw_uniform(0.9, 1.12), random.draw_uniform(-0.05, 0.05)
    x, y = (
        scale * (x + roll * y) + offset_x,
        scale * random.draw_uniform(0.88, 1.12) * (y - roll * x) + offset_y,
    )
    x = (x + 0.002 * turn * (x * x - 1000)) * random.draw_sign()
    for _ in range(2):  # symmetric warps give each portrait many shapes
        distance = x.abs()
        x = x + (x / 15).clamp(-1, 1) * random.draw_wave(distance, y, 0.12) * random.draw_uniform(
            0, 1.3
        )
        y = y + random.draw_wave(distance, y, 0.12) * random.draw_uniform(0, 1.3)

    has_drawn_glasses = (1 - has_real_glasses) * random.draw_flag(0.88)
    parallax = has_drawn_glasses * random.draw_uniform()  # lenses stand in front of the face
    frame_x = x + has_drawn_glasses * 4 * turn + parallax * yaw
    frame_y = y + parallax * pitch
    half_width, half_height = random.draw_uniform(21, 28.5), random.draw_uniform(12, 24)
    drawn_shape = [
        half_width + random.draw_uniform(6, 10.5),
        random.draw_uniform(-0.05, 0.42) * half_height,
        half_width,
        half_height,
        random.draw_log_uniform(2, 5),
        random.draw_uniform(-0.02, 0.16),
        random.draw_uniform(-0.14, 0.04),
    ]
    fitted = fitted_shapes[..., None, None, None, None]
    shape = [
        torch.where(
            has_real_glasses > 0,
            torch.where(frame_x > 0, fitted[:, 1, index], fitted[:, 0, index]),
            drawn,
        )
        for index, drawn in enumerate(drawn_shape)
    ]
    lens_x, lens_y = frame_x.abs() - shape[0], frame_y - shape[1]
    return HeadGeometry(
        x,
        y,
        lens_x,
        lens_y,
        frame_x.sign(),
        compute_lens_distance(lens_x, lens_y, shape),
        torch.cat([yaw, pitch], 1),
        has_drawn_glasses,
        has_drawn_glasses + has_real_glasses,
    )
