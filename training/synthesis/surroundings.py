"""What changes a face and is not glare: uneven light, shine on the skin, hands and hair."""

import torch
from torch import Tensor

from training.synthesis.head import HeadGeometry
from training.synthesis.operations import average_channels, compute_coverage, interpolate_linearly
from training.synthesis.parameters import ParameterReader


def render_surroundings(
    parameters: Tensor, time_s: Tensor, head: HeadGeometry, face: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the lit and occluded face, and the mask of the occluders."""
    random = ParameterReader(parameters)
    x, y = head.x, head.y
    mean_colour = face[:, :, :1, ::8, ::8].mean((3, 4), keepdim=True)

    brightness = average_channels(face) / average_channels(mean_colour)
    shine = brightness.clamp(max=2) ** random.draw_uniform(1.5, 3) * (
        1 + random.draw_wave(x, y, 0.06)
    )
    shine_colour = random.draw_uniform(0.3, 1, 3) * average_channels(mean_colour)
    face = face + random.draw_flag(0.2) * random.draw_uniform(0, 0.25) * shine * shine_colour

    # Phase modulation gives strands of many widths.
    strands = torch.sin(
        (x + random.draw_uniform(-0.8, 0.8) * y + random.draw_oscillation(time_s, 3))
        * random.draw_uniform(0.3, 1.6)
        + 4 * random.draw_wave(x, y, 0.3)
    )
    hairline = random.draw_uniform(-35, 5) + random.draw_uniform(-0.5, 0.5) * x + 12 * strands
    hair = compute_coverage((hairline - y) / 4) * random.draw_flag(0.06)
    hair_colour = random.draw_log_uniform(0.01, 0.6) * (1 + 0.4 * strands)
    warmth = random.draw_uniform(0, 0.5)
    hair_colour = hair_colour * torch.cat([1 + warmth, torch.ones_like(warmth), 1 - warmth], 1)
    face = interpolate_linearly(face, hair_colour, hair)

    hand, hand_colour = draw_hand(random, time_s, x, y, mean_colour)
    face = interpolate_linearly(face, hand_colour, hand)

    for _ in range(2):
        wave = random.draw_wave(x + random.draw_oscillation(time_s, 12), y, 0.045)
        face = face * torch.exp(
            wave * random.draw_uniform() ** 2 * (0.7 + random.draw_uniform(-0.3, 0.3, 3))
        )
    side_light = torch.sigmoid((x.abs() - random.draw_uniform(35, 65)) / random.draw_uniform(1, 8))
    side_light = side_light * (x > 0) * random.draw_flag(0.15) * random.draw_uniform(0, 2.5)
    face = face * (1 + side_light * random.draw_uniform(0.5, 1.2, 3))
    return face, torch.maximum(hair, hand)


def draw_hand(
    random: ParameterReader, time_s: Tensor, x: Tensor, y: Tensor, skin_colour: Tensor
) -> tuple[Tensor, Tensor]:
    """The mask and colour of a finger, a hand or an object that moves across the face."""
    across = x - random.draw_uniform(-60, 60) - random.draw_oscillation(time_s, 150, 0.1, 0.8)
    across = across + random.draw_uniform(-0.6, 0.6) * y
    along = y - random.draw_uniform(10, 60) - random.draw_oscillation(time_s, 30, 0.1, 0.8)
    half_width = random.draw_log_uniform(7, 45)
    radius = torch.hypot(across / half_width, along / random.draw_uniform(40, 110))
    mask = compute_coverage((1 - radius) * half_width / random.draw_log_uniform(0.6, 6))
    skin = skin_colour * random.draw_uniform(0.7, 1.8) * random.draw_uniform(0.85, 1.15, 3)
    material = random.draw_uniform(0.05, 0.95) * random.draw_uniform(0.6, 1, 3)
    colour = interpolate_linearly(skin, material, random.draw_flag(0.4))
    shading = 0.6 * radius.clamp(max=1) ** 2 + 0.4 * torch.sin(across * 0.18) ** 8
    shading = shading * random.draw_uniform(-0.3, 1).clamp(min=0)
    return mask * random.draw_flag(0.07), colour * (1 - shading)
