"""Animates a portrait (blinks, gaze, expression) and varies its skin, irises and make-up."""

import torch
from torch import Tensor

from training.lens_outline import convert_to_face_grid
from training.synthesis.head import HeadGeometry
from training.synthesis.operations import (
    average_channels,
    compute_coverage,
    decode_srgb,
    interpolate_linearly,
    raise_to_power,
    sample_images,
)
from training.synthesis.parameters import ParameterReader

LID_HEIGHT_MM = 6.0  # the skin above the lashes that stretches in a blink


def render_face(
    parameters: Tensor, time_s: Tensor, head: HeadGeometry, portraits: Tensor, eyes_mm: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the face in linear RGB, and the eye sockets' mask, which ignores blinks.

    `portraits` is (batch, 3, rows, columns) uint8, and `eyes_mm` is (batch, 2, 4).
    """
    random = ParameterReader(parameters)
    behind_lens = head.has_drawn_glasses * (head.lens_distance < 0)
    refraction = behind_lens * random.draw_flag(0.5) * random.draw_uniform(-0.06, 0.16)
    x = head.x + refraction * head.lens_x * head.side
    y = head.y + refraction * head.lens_y
    eyes = eyes_mm[..., None, None, None, None]
    eye_x, eye_y, half_width, half_height = (
        torch.where(x > 0, eyes[:, 1, index], eyes[:, 0, index]) for index in range(4)
    )
    expression = random.draw_uniform() ** 2 * (0.3 + 0.7 * head.has_drawn_glasses)
    for _ in range(2):
        wave = expression * random.draw_wave(x, y, 0.12)
        x = x + wave * random.draw_oscillation(time_s, 2.0, 0.1, 2.5)
        y = y + wave * random.draw_oscillation(time_s, 3.0, 0.1, 2.5)

    profile = (1 - ((x - eye_x) / (half_width + 2)) ** 2).clamp(min=0)
    socket = compute_coverage(4 - 4 * torch.hypot((x - eye_x) / (half_width + 3), (y - eye_y) / 8))
    squint = random.draw_uniform(-0.15, 0.35) + random.draw_oscillation(time_s, 0.1)
    y = y - (y - eye_y) * squint * profile * torch.exp(-(((y - eye_y) / 9) ** 2))
    opening = (half_height + 0.8) * profile.sqrt()
    lashes_y = eye_y - opening
    lid_y = lashes_y + random.draw_uniform(1.8, 2.3) * opening * draw_closure(random, time_s, x)
    crease_y = lashes_y - LID_HEIGHT_MM
    stretched_y = crease_y + LID_HEIGHT_MM * (y - crease_y) / (lid_y - crease_y)
    source_y = torch.where((y < lid_y) & (y > crease_y), stretched_y, y)
    eye = compute_coverage((y - lid_y) / 0.7) * compute_coverage(opening - (y - eye_y).abs())
    eye = eye * (profile > 0)
    fixation = torch.floor((time_s + random.draw_uniform()) / random.draw_log_uniform(0.1, 1.5))
    gaze = torch.sin(12.9 * fixation + random.draw_uniform(0, 6.3))
    source_x = x + 6 * random.draw_uniform() * gaze * profile * eye
    grid, srgb = convert_to_face_grid(source_x, source_y), portraits.float() / 255
    face = decode_srgb(sample_images(srgb, *grid, "reflection"))

    # A stretched lid is in the socket's shadow, but a real closed lid faces the light.
    lid = compute_coverage((lid_y - y - 1.2) / 0.7) * compute_coverage((y - lashes_y + 1) / 2)
    cheek_grid = convert_to_face_grid(x, y + random.draw_uniform(14, 24))
    cheek = decode_srgb(sample_images(srgb, *cheek_grid, "reflection"))
    lid = lid * (lid_y - lashes_y).clamp(0, 1) * random.draw_uniform(-0.3, 1.2).clamp(0, 1)
    face = interpolate_linearly(
        face, cheek * random.draw_uniform(0.5, 1), lid * head.has_drawn_glasses
    )

    iris_radius = torch.hypot(source_x - eye_x, y - eye_y)
    eye_shadow = (1 - eye) * profile * torch.exp(-(((source_y - lashes_y + 3) / 4) ** 4))
    return vary_colours(random, face, eye, iris_radius, eye_shadow), socket


def draw_closure(random: ParameterReader, time_s: Tensor, x: Tensor) -> Tensor:
    """0 for an open eye and 1 for a closed one: periodic blinks, winks, or lowered lids."""
    phase_s = (time_s + random.draw_uniform(0, 2)) % random.draw_log_uniform(0.4, 2)
    closure = random.draw_uniform(1, 2.5) - (phase_s - 0.2).abs() * random.draw_uniform(10, 32)
    closure = closure.clamp(0, 1) * random.draw_flag(0.65)
    closure = torch.maximum(
        closure, random.draw_uniform(0, 1.2).clamp(max=1) * random.draw_flag(0.12)
    )
    return closure * (1 - random.draw_flag(0.1) * (x > 0))


def vary_colours(
    random: ParameterReader, face: Tensor, eye: Tensor, iris_radius: Tensor, eye_shadow: Tensor
) -> Tensor:
    """None of these changes is glare, though several resemble it."""
    melanin = random.draw_flag(0.35) * random.draw_uniform(0, 1.5) * (1 - 0.8 * eye)
    face = face * torch.exp(-torch.cat([melanin * 0.85, melanin, melanin * 1.15], 1))
    iris = eye * compute_coverage(6 - iris_radius)
    iris = iris * compute_coverage((0.35 - average_channels(face)) * 6)  # spares catchlights
    face = face * (1 - iris * random.draw_flag(0.25) * random.draw_uniform(0.3, 0.85))
    iris = iris * compute_coverage(iris_radius - random.draw_uniform(1.3, 2.6))
    iris_colour = random.draw_log_uniform(0.07, 0.5, 3) * random.draw_uniform(0.7, 1)
    iris_colour = torch.cat([iris_colour.amin(1, keepdim=True), iris_colour[:, 1:]], 1)
    face = interpolate_linearly(
        face,
        iris_colour,
        iris * random.draw_flag(0.06) * random.draw_uniform(0.3, 1.3).clamp(max=1),
    )
    eye_shadow = eye_shadow * random.draw_flag(0.1) * random.draw_uniform(0.3, 1.6)
    pigment = random.draw_log_uniform(0.1, 1.5, 3) * average_channels(face)
    pigment = interpolate_linearly(
        pigment, random.draw_log_uniform(0.03, 0.5, 3), random.draw_flag(0.3)
    )
    face = interpolate_linearly(face, pigment, eye_shadow.clamp(max=1))
    face = interpolate_linearly(average_channels(face), face, random.draw_uniform(0.6, 1.2))
    return 0.3 * raise_to_power(face.clamp(min=1e-4) / 0.3, random.draw_uniform(0.75, 1.25))
