"""Draws frames, lens tints and the background over a face."""

import torch
from torch import Tensor

from pipeline.pdprior.learned_prior_grid import PRIOR_MM_PER_PX
from training.synthesis.head import HeadGeometry
from training.synthesis.operations import compute_coverage, interpolate_linearly
from training.synthesis.parameters import ParameterReader


def render_glasses(
    parameters: Tensor, head: HeadGeometry, face: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the face behind its glasses, the lens mask, and a flag for sunglasses."""
    random = ParameterReader(parameters)
    x, y, distance, is_drawn = head.x, head.y, head.lens_distance, head.has_drawn_glasses
    lens = compute_coverage(-distance / random.draw_uniform(0.6, 1.4)) * head.has_lenses

    # A concave lens shows the background inside its outer edge.
    face_edge_mm = random.draw_uniform(58, 80) + random.draw_uniform(-10, 10) * head.side
    face_edge_mm = face_edge_mm - lens * random.draw_flag(0.4) * random.draw_uniform(0, 8)
    background = compute_coverage((x.abs() + 0.1 * y - face_edge_mm) / 1.2) * random.draw_flag(0.4)
    background_colour = random.draw_uniform(0, 1.1) ** 2 * random.draw_uniform(0.55, 1.1, 3)
    face = interpolate_linearly(face, background_colour, background * is_drawn)

    shadow_mm = distance - random.draw_uniform(2, 7) * head.lens_y / 17
    shadow = torch.exp(-((shadow_mm / random.draw_uniform(1, 3)) ** 2))
    face = face * (1 - is_drawn * random.draw_flag(0.4) * random.draw_uniform(-0.15, 0.45) * shadow)
    is_sunglasses = random.draw_flag(0.025) * head.has_lenses
    absorption = random.draw_flag(0.15) * random.draw_uniform(0, 0.35, 3)
    absorption = absorption + random.draw_flag(0.12) * random.draw_uniform(0, 0.6)
    face = face * torch.exp(-lens * (absorption + is_sunglasses * random.draw_uniform(2.3, 4.5)))

    thickness = random.draw_log_uniform(0.5, 5)
    thickness = thickness * (
        1 - random.draw_flag(0.25) * 0.85 * compute_coverage(head.lens_y / 2 + 1)
    )
    rim = compute_coverage(distance / PRIOR_MM_PER_PX)
    rim = rim * compute_coverage((thickness - distance) / PRIOR_MM_PER_PX)
    bar_y = head.lens_y + random.draw_uniform(3, 12) - 2.5 * (x / 9).clamp(-1, 1) ** 2
    bar = compute_coverage((0.6 * thickness + 0.2 - bar_y.abs()) / PRIOR_MM_PER_PX)
    frame = torch.maximum(rim, bar * compute_coverage(distance))
    pad_radius = torch.hypot((x.abs() - 9 - 0.2 * y) / 1.6, (y - random.draw_uniform(3, 10)) / 4.5)
    pad = compute_coverage(2 - 2 * pad_radius) * random.draw_uniform(-0.6, 0.8).clamp(min=0)
    frame = torch.maximum(frame * random.draw_uniform(0.4, 2.5).clamp(max=1), pad)
    colour = draw_frame_colour(
        random, head, compute_coverage(0.7 - (distance - thickness / 2).abs())
    )
    return interpolate_linearly(face, colour, frame * is_drawn), lens, is_sunglasses


def draw_frame_colour(random: ParameterReader, head: HeadGeometry, ridge: Tensor) -> Tensor:
    """Dark, coloured, patterned or pale plastic, or metal with highlights along its `ridge`."""
    shift = 6 * head.rotation[:, :1]
    pattern = random.draw_wave(head.x + shift, head.y, 0.5) * random.draw_wave(head.x, head.y, 0.5)
    hue = random.draw_uniform(-1.3, 1.3, 3) * random.draw_uniform() ** 2
    colour = random.draw_log_uniform(0.004, 0.5) * torch.exp(
        hue + pattern * random.draw_uniform(0, 1.5) * random.draw_flag(0.6)
    )
    pale = random.draw_uniform(0.35, 1) * random.draw_uniform(0.7, 1, 3)
    colour = interpolate_linearly(colour.clamp(max=1), pale, random.draw_flag(0.18))
    highlight = random.draw_flag(0.55) * random.draw_uniform(0, 2) * pattern.clamp(min=0) ** 3
    return colour + highlight * ridge
