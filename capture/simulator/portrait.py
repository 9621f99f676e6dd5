"""A photograph of a person with eye, lens and outline geometry, and its eye animation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from capture import srgb
from capture.frame import Image

DARKEST_SKIN = np.array([0.2, 0.15, 0.13], np.float32)  # RGB reflectance relative to the photograph


EYE_HALF_WIDTH, EYE_HALF_HEIGHT = 0.19, 0.095  # of an eye's opening, in eye distances
MAX_GAZE_SHIFT = 0.045
# An eyelid's reflectance relative to the cheek, RGB.
EYELID_REFLECTANCE = np.array([0.72, 0.58, 0.52], np.float32)


@dataclass(frozen=True, eq=False)
class Portrait:
    """Points are (n, 2) arrays of x and y in pixels. Pairs have the image's left first."""

    image: Image  # (rows, columns, 3) float32 linear RGB
    eyes_xy: Image
    lenses_xy: tuple[Image, ...] = ()  # one outline per lens; empty without glasses
    outline_xy: Image | None = None  # the person's silhouette; None moves the whole image

    @property
    def eye_distance_px(self) -> float:
        return float(np.linalg.norm(self.eyes_xy[1] - self.eyes_xy[0]))

    def get_head_coordinates(self) -> tuple[Image, Image]:
        """Return each pixel's x and y (down) from the eyes' midpoint, in eye distances."""
        pixels: Image = np.indices(self.image.shape[:2], np.float32)
        rows, columns = pixels
        left, right = (complex(*eye) for eye in self.eyes_xy)
        z: Image = (columns + 1j * rows - (left + right) / 2) / (right - left)
        return z.real, z.imag

    def rasterize_polygons(self, *outlines_xy: Image) -> Image:
        """Rasterize polygons to an antialiased (rows, columns) float32 mask in [0, 1]."""
        mask = np.zeros(self.image.shape[:2], np.uint8)
        for outline in outlines_xy:
            cv2.fillPoly(mask, [np.rint(outline * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
        return mask.astype(np.float32) / 255

    def crop_to_roi(self, roi: tuple[slice, slice]) -> Portrait:
        corner_xy = roi[1].start, roi[0].start
        return self._transform_geometry(self.image[roi], lambda xy: xy - corner_xy)

    def downscale_to(self, eye_distance_px: float) -> Portrait:
        """Return the portrait downscaled to `eye_distance_px`, or unchanged if it is smaller."""
        scale = eye_distance_px / self.eye_distance_px
        if scale >= 1:
            return self
        image = cv2.resize(self.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return self._transform_geometry(image, lambda xy: (xy + 0.5) * scale - 0.5)

    def darken_skin(self, tone: float) -> Portrait:
        """Return it with darker skin: `tone` 0 is unchanged, and 1 has a sixth the reflectance."""
        if not tone:
            return self
        red, green, blue = cv2.split(cv2.GaussianBlur(self.image, (0, 0), 1))
        skin = np.clip(8 * (red - np.maximum(green, blue)) / (red + 0.02) - 0.3, 0, 1)
        return replace(self, image=self.image * DARKEST_SKIN ** (tone * skin[..., None]))

    def _transform_geometry(self, image: Image, transform: Callable[[Image], Image]) -> Portrait:
        outline_xy = None if self.outline_xy is None else transform(self.outline_xy)
        return Portrait(
            image, transform(self.eyes_xy), tuple(map(transform, self.lenses_xy)), outline_xy
        )


@dataclass(frozen=True)
class Glasses:
    """Glasses to draw on a bare face. Lengths are in eye distances."""

    width: float = 0.8  # of one lens
    height: float = 0.58
    drop: float = 0.06  # from the eye to the lens's centre
    squareness: float = 3.0  # 2 is an ellipse
    rim: float = 0.04  # 0 is rimless


def from_photo(rgb: Image, eyes_xy: Image, glasses: Glasses | None = None) -> Portrait:
    """Make a portrait from (rows, columns, 3) uint8 sRGB and its (2, 2) eye centres."""
    portrait = Portrait(
        cv2.LUT(rgb, srgb.decode_gamma(np.arange(256, dtype=np.float32) / 255)), eyes_xy
    )
    if glasses is None:
        return portrait
    left, right = (complex(*eye) for eye in eyes_xy)
    circle = np.exp(2j * np.pi * np.arange(64) / 64)
    unit = circle / np.linalg.norm([circle.real, circle.imag], glasses.squareness, axis=0)
    shape = unit.real * glasses.width / 2 + 1j * (unit.imag * glasses.height / 2 + glasses.drop)
    outlines = [eye + shape * (right - left) for eye in (left, right)]
    lenses_xy = tuple(np.stack([z.real, z.imag], axis=1) for z in outlines)
    rims = np.zeros(rgb.shape[:2], np.uint8)
    if thickness_px := round(2 * glasses.rim * portrait.eye_distance_px):
        bridge = np.array([lenses_xy[0][-4], lenses_xy[1][36]])
        lines = [np.rint(line).astype(np.int32) for line in (*lenses_xy, bridge)]
        cv2.polylines(rims, lines, True, 255, thickness_px, cv2.LINE_AA)
    rim_mask = rims.astype(np.float32) / 255 * (1 - portrait.rasterize_polygons(*lenses_xy))
    return Portrait(portrait.image * (1 - 0.97 * rim_mask[..., None]), eyes_xy, lenses_xy)


def _parse_points(text: str) -> Image:
    return np.array([pair.split(",") for pair in text.split()], np.float64)


def _smooth_polygon(polygon_xy: Image) -> Image:
    """Smooth a closed polygon with two iterations of Chaikin's corner cutting."""
    for _ in range(2):
        edge = np.roll(polygon_xy, -1, axis=0) - polygon_xy
        polygon_xy = np.hstack([polygon_xy + edge / 4, polygon_xy + 3 * edge / 4]).reshape(-1, 2)
    return polygon_xy


@cache
def load_grace_hopper() -> Portrait:
    """Rear Admiral Grace Hopper in her own glasses (US Navy). The points are model-labelled."""
    jpeg = np.fromfile(Path(__file__).with_name("grace_hopper.jpg"), np.uint8)
    rgb = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)
    assert rgb is not None
    # Inpaint the flash's reflection in each lens, since the ground truth must be glare-free.
    flash = np.zeros(rgb.shape[:2], np.uint8)
    cv2.ellipse(flash, (207, 183), (7, 3), -15, 0, 360, 255, cv2.FILLED)
    cv2.ellipse(flash, (330, 180), (9, 4), 42, 0, 360, 255, cv2.FILLED)
    rgb = cv2.inpaint(rgb, flash, 3, cv2.INPAINT_TELEA)
    lenses_xy = (
        _parse_points(
            "192,193 195,187 201,183 210,180.5 220,180 231,181.5 241,185 247,190 250,197 250,207"
            " 247,217 241,224 232,228 221,229 212,227.5 204,222 197,212 193,202"
        ),
        _parse_points(
            "280,192 283,186 290,180 299,176 309,174 319,174 328,175.5 334,179 337,186 337,197"
            " 335,208 330,216 322,221 312,224 301,224 292,221 286,214 281,203"
        ),
    )
    outline_xy = _parse_points(
        "13,600 18,547 25,480 32,433 42,401 51,384 64,380 77,371 107,363 137,354 167,344 187,330"
        " 199,317 204,314 203,305 200,296 184,291 169,282 162,266 160,250 163,233 157,217 154,200"
        " 158,185 152,180 149,157 150,127 156,102 165,91 175,86 178,71 187,58 202,48 219,42 224,33"
        " 237,26 257,23 276,26 291,33 299,42 319,47 336,57 347,70 353,87 363,87 367,95 369,127"
        " 369,160 366,181 373,188 375,203 369,223 365,246 360,261 360,274 354,289 344,302 330,306"
        " 329,313 342,325 362,340 399,355 439,370 466,380 489,391 496,404 504,427 511,453 511,600"
        " 511,610 13,610"
    )
    portrait = from_photo(rgb, _parse_points("222,190 304.5,186"))
    return replace(portrait, lenses_xy=lenses_xy, outline_xy=_smooth_polygon(outline_xy))


def compute_eye_mask(x: Image, y: Image) -> Image:
    """Return a soft mask in [0, 1] of the eye, for offsets from its centre in eye distances."""
    inside: Image = np.clip(4 * (1.15 - np.hypot(x / EYE_HALF_WIDTH, y / EYE_HALF_HEIGHT)), 0, 1)
    return inside


def animate_eye(
    image: Image, centre_xy: Image, distance_px: float, closed: float, gaze: float
) -> Image:
    """Return `image`, (rows, columns, 3) linear, with the eye at `centre_xy` animated.

    `closed` is 0 (open) to 1. `gaze` is -1 (the image's left) to 1.
    """
    if not closed and not gaze:
        return image
    pixels: Image = np.indices(image.shape[:2], np.float32)
    rows, columns = pixels
    x, y = (columns - float(centre_xy[0])) / distance_px, (rows - float(centre_xy[1])) / distance_px
    eye = compute_eye_mask(x, y)
    shift_px = (
        gaze * MAX_GAZE_SHIFT * distance_px * eye * np.clip(1 - (x / EYE_HALF_WIDTH) ** 2, 0, 1)
    )
    moved = cv2.remap(image, (columns - shift_px).astype(np.float32), rows, cv2.INTER_LINEAR)
    if not closed:
        return moved
    # The photograph shows no eyelid, so use the skin below the eye as its texture.
    below_eye = cv2.remap(
        image, columns, rows + 2.2 * EYE_HALF_HEIGHT * distance_px, cv2.INTER_LINEAR
    )
    skin = EYELID_REFLECTANCE * cv2.GaussianBlur(below_eye, (0, 0), 0.04 * distance_px)
    arch = np.sqrt(np.clip(1 - (x / (1.2 * EYE_HALF_WIDTH)) ** 2, 0, 1))
    below_edge = y / EYE_HALF_HEIGHT - (2.1 * closed - 1.3) * arch
    lashes = 1 - 0.85 * np.exp(-((below_edge / 0.22) ** 2))
    lid = (eye * np.clip(2 - 4 * below_edge, 0, 1))[..., None]
    result: Image = moved + lid * (skin * lashes[..., None] - moved)
    return result
