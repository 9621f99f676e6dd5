"""How a lens surface reflects polarized light: Fresnel's equations, coatings and birefringence."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from capture.frame import Image

BANDS_NM = np.array([[580, 605, 630], [510, 535, 560], [435, 460, 485]])  # red, green, blue
TABLE_STEPS = 512  # over the sine of the angle of incidence


@dataclass(frozen=True)
class ThinFilm:
    """One layer of a coating."""

    index: float
    thickness_nm: float


# Quarter-, half- and quarter-wave layers at 520 nm, giving the green tint of coated lenses.
ANTI_REFLECTION = (ThinFilm(1.38, 94), ThinFilm(2.1, 124), ThinFilm(1.6, 81))


@dataclass(frozen=True)
class Lens:
    index: float = 1.52
    coating: tuple[ThinFilm, ...] = ()  # from the air inwards
    front_radius_mm: float = 115.0
    back_radius_mm: float | None = None  # as seen through the front; None: no back reflection
    retardance_nm: float = 0.0  # of one pass at the rim, from moulding stress
    wrap_deg: float = 4.0  # the outward tilt of each lens


@dataclass(frozen=True)
class Stokes:
    """A Stokes vector of linear (3, rows, columns) RGB arrays. `q` is I0 - I90."""

    i: Image
    q: Image
    u: Image
    v: Image

    def rotate_axes(self, cos2: Image, sin2: Image) -> Stokes:
        """Return the vector in axes rotated by an angle, given cos and sin of twice the angle."""
        return Stokes(self.i, cos2 * self.q + sin2 * self.u, cos2 * self.u - sin2 * self.q, self.v)


def compute_reflection_coefficients(
    lens: Lens, sine: Image, wavelength_nm: Image
) -> tuple[Image, Image]:
    """Return the complex reflection coefficients (p, s), equal in sign at normal incidence."""

    def compute_admittances(index: float) -> tuple[Image, Image]:
        cosine = np.sqrt(1 - (sine / index) ** 2)
        return np.stack([index / cosine, index * cosine]), cosine

    substrate, _ = compute_admittances(lens.index)
    for film in reversed(lens.coating):
        layer, cosine = compute_admittances(film.index)
        phase = 2 * np.pi * film.index * film.thickness_nm * cosine / wavelength_nm
        cos, sin = np.cos(phase), 1j * np.sin(phase)
        substrate = layer * (substrate * cos + layer * sin) / (layer * cos + substrate * sin)
    air, _ = compute_admittances(1.0)
    p, s = (air - substrate) / (air + substrate)
    return p, s


@cache
def compute_mueller_table(lens: Lens) -> Image:
    """Return the Mueller matrix's four distinct entries, as (4, 3, TABLE_STEPS)."""
    sine, wavelength_nm = np.broadcast_arrays(
        np.arange(TABLE_STEPS) / TABLE_STEPS, BANDS_NM[..., None]
    )
    p, s = compute_reflection_coefficients(lens, sine, wavelength_nm)
    power_p, power_s, cross = abs(p) ** 2, abs(s) ** 2, p * s.conj()
    entries = [(power_p + power_s) / 2, (power_p - power_s) / 2, cross.real, cross.imag]
    table: Image = np.mean(entries, axis=2).astype(np.float32)
    return table


def reflect_light(light: Stokes, lens: Lens, tilt_x: Image, tilt_y: Image) -> Stokes:
    """Reflect `light` off a surface whose unit normal is (`tilt_x`, `tilt_y`, z)."""
    sine2 = tilt_x**2 + tilt_y**2 + 1e-12
    cos2, sin2 = (tilt_x**2 - tilt_y**2 + 1e-12) / sine2, 2 * tilt_x * tilt_y / sine2
    step = np.minimum(np.sqrt(sine2) * TABLE_STEPS + 0.5, TABLE_STEPS - 1).astype(np.intp)
    a, b, c, d = compute_mueller_table(lens).take(step, axis=2)
    x = light.rotate_axes(cos2, sin2)  # into the plane of incidence
    out = Stokes(a * x.i + b * x.q, b * x.i + a * x.q, c * x.u + d * x.v, c * x.v - d * x.u)
    return out.rotate_axes(cos2, -sin2)


def apply_retarder(light: Stokes, retardance_nm: Image, axis_rad: Image) -> Stokes:
    """Apply a linear retarder with its axis at `axis_rad`. The phase depends on the channel."""
    phase = 2 * np.pi * retardance_nm / BANDS_NM[:, 1, None, None].astype(np.float32)
    cos, sin = np.cos(phase), np.sin(phase)
    cos2, sin2 = np.cos(2 * axis_rad), np.sin(2 * axis_rad)
    x = light.rotate_axes(cos2, sin2)
    return Stokes(x.i, x.q, cos * x.u + sin * x.v, cos * x.v - sin * x.u).rotate_axes(cos2, -sin2)
