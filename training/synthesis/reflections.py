"""The reflection of one light source in both lenses, with its polarization."""

import torch
from torch import Tensor

from training.synthesis.head import HeadGeometry
from training.synthesis.operations import compute_coverage, interpolate_linearly, sample_images
from training.synthesis.parameters import ParameterReader
from training.synthesis.textures import TEXTURE_KINDS

KIND_QUANTILES = (0.33, 0.53, 0.87)  # divide the lights among `TEXTURE_KINDS`
# Relative RGB reflectance of anti-reflection coatings: greens, then blues and violets.
COATING_TINTS = (
    (0.4, 1.3, 0.5),
    (0.3, 1.3, 0.7),
    (0.7, 1.25, 0.6),
    (0.15, 1.2, 0.35),
    (0.02, 1.2, 0.9),
    (0.5, 1.2, 1.0),
    (0.9, 0.5, 1.6),
    (0.35, 0.4, 2.0),
    (0.15, 0.55, 1.9),
    (1.2, 0.45, 1.4),
    (0.2, 0.22, 2.2),
    (0.02, 0.3, 2.2),
    (0.45, 0.2, 2.0),
    (0.3, 0.05, 2.2),
    (0.1, 0.05, 2.4),
)


def render_reflection(
    parameters: Tensor,
    time_s: Tensor,
    head: HeadGeometry,
    textures: Tensor,
    coating_tints: Tensor,
    is_coated: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the reflection's linear RGB radiance and its Stokes q and u, before the lens mask.

    `textures` is `create_texture_bank`'s, with its first two axes flattened.
    """
    random = ParameterReader(parameters)
    quantile = random.draw_uniform()
    kind = torch.stack([quantile > bound for bound in KIND_QUANTILES]).sum(0)
    is_screen, is_lamp, is_environment = ((kind == index).float() for index in (0, 2, 3))
    lens_x, lens_y, side = head.lens_x * head.side, head.lens_y, head.side

    is_dominant = random.draw_flag(0.45) * (1 - is_coated)  # a large, bright source close by

    is_veil = random.draw_flag(0.5) * is_coated  # a faint, broad reflection of the room

    # The back surface of a lens is more curved, so it gives a small, bright image.
    is_small = random.draw_flag(0.28) * (1 - is_environment) * (1 - is_dominant)
    half_size = random.draw_log_uniform(9, 45) * (1 + 1.3 * is_environment - 0.4 * is_lamp)
    half_size = interpolate_linearly(half_size, random.draw_log_uniform(4, 14), is_small)
    half_size = interpolate_linearly(half_size, random.draw_uniform(15, 42), is_dominant)
    half_size = interpolate_linearly(half_size, random.draw_uniform(25, 70), is_veil)
    slide = random.draw_uniform(6, 16) * (1 - 0.6 * is_small) * head.rotation
    x = lens_x - random.draw_uniform(-19, 19) - side * random.draw_uniform(-6, 14) - slide[:, :1]
    y = (
        lens_y
        - random.draw_uniform(-17, 12)
        - side * random.draw_uniform(-2, 2)
        - 0.7 * slide[:, 1:]
    )
    roll = random.draw_uniform(-1, 1) ** 5 + side * random.draw_uniform(-0.1, 0.1)
    scale = (1 + random.draw_uniform(-2e-4, 5e-4) * (lens_x**2 + lens_y**2)) / half_size
    stretch = random.draw_log_uniform(0.8, 1.3) * (
        1 + random.draw_flag(0.25) * random.draw_uniform(0, 2)
    )
    u, v = (x + roll * y) * scale * stretch * random.draw_sign(), (y - roll * x) * scale

    texture_count = len(textures) // len(TEXTURE_KINDS)
    offset = kind.flatten().long() * texture_count
    first, second = (
        sample_images(textures[offset + random.draw_index(texture_count)].float(), u, v, "zeros")
        for _ in range(2)
    )
    phase = (time_s / random.draw_log_uniform(0.6, 6) + random.draw_uniform()) % 1
    has_switched = (phase > 0.5).float()  # a screen changes its page, or a light is switched off
    radiance = interpolate_linearly(first, second, has_switched * is_screen * random.draw_flag(0.6))
    radiance = radiance * (1 - has_switched * random.draw_flag(0.05))
    walls = is_veil * random.draw_uniform(-0.2, 1.2).clamp(0, 0.9)  # these fill the whole lens
    radiance = interpolate_linearly(radiance, 1 + 0.5 * random.draw_wave(u, v, 3), walls)

    level = interpolate_linearly(
        random.draw_log_uniform(0.08, 0.9), random.draw_log_uniform(0.03, 0.4), is_coated
    )
    level = interpolate_linearly(level, random.draw_log_uniform(0.22, 0.9), is_dominant)
    level = level * (1 + is_lamp * random.draw_uniform(0, 1.5)) * (1 - 0.5 * is_environment)
    level = level * (1 + random.draw_flag(0.1) * random.draw_uniform(0, 4))
    level = interpolate_linearly(level, random.draw_log_uniform(0.007, 0.06), is_veil)
    imbalance = side * random.draw_uniform(-1, 1) ** 3 + lens_x * random.draw_uniform(-0.02, 0.02)
    level = level * torch.exp(imbalance) * (1 - random.draw_flag(0.1) * (side > 0))
    tint, edge_tint = (
        coating_tints[random.draw_index(len(coating_tints))][..., None, None, None]
        for _ in range(2)
    )
    edge = random.draw_flag(0.25) * compute_coverage(lens_x * random.draw_uniform(-0.04, 0.04))
    tint = interpolate_linearly(tint, edge_tint, edge)
    tint = 1 + is_coated * random.draw_uniform(0.4, 2).clamp(max=1) * (tint - 1)
    temperature = random.draw_uniform(-0.2, 0.3) * random.draw_uniform()
    tint = tint * torch.exp(torch.cat([-temperature, 0 * temperature, temperature], 1))
    radiance = radiance * level * tint * random.draw_log_uniform(0.9, 1.11, 3)

    rho, phase_rad = draw_polarization(random, head, is_screen * random.draw_flag(0.88))
    return radiance, radiance * rho * torch.cos(phase_rad), radiance * rho * torch.sin(phase_rad)


def draw_polarization(
    random: ParameterReader, head: HeadGeometry, is_polarized: Tensor
) -> tuple[Tensor, Tensor]:
    """The degree of linear polarization, and twice its angle in radians.

    An LCD's light is polarized, unless a birefringent lens scrambles it. Other light is polarized
    by the reflection, by about 1.5 times the square of its angle of incidence.
    """
    x, y = head.lens_x * head.side, head.lens_y
    stress = x * random.draw_uniform(-0.2, 0.2) + y * random.draw_uniform(-0.2, 0.2)
    retardance = random.draw_flag(0.12) * (
        0.5 + 0.5 * torch.sin(stress + random.draw_uniform(0, 2, 3))
    )
    incidence_rad = random.draw_uniform(-0.1, 0.65) + head.side * random.draw_uniform(-0.08, 0.08)
    incidence_rad = (
        incidence_rad
        + x * random.draw_uniform(-0.01, 0.01)
        + y * random.draw_uniform(-0.006, 0.006)
    )
    rho = interpolate_linearly(
        (1.5 * incidence_rad**2).clamp(max=0.9),
        random.draw_uniform(0.88, 1) * (1 - 0.8 * retardance),
        is_polarized,
    )
    twist = x * random.draw_uniform(-0.02, 0.02) + y * random.draw_uniform(-0.03, 0.03)
    return rho, random.draw_uniform(0, 6.3) + twist * (1 - 0.8 * is_polarized) + retardance
