"""Masks of the lenses, eyes and skin, drawn from the face landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from capture.frame import Image
from pipeline.face.alignment import EYE_CORNERS, EYE_DISTANCE_MM, Grid
from pipeline.imaging import affine
from pipeline.imaging.affine import Points

EYES = (
    [33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7],
    [263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249],
)
BROWS_AND_LIDS = (
    [130, 156, 70, 63, 105, 66, 107, 55, 189, 243],
    [359, 383, 300, 293, 334, 296, 336, 285, 413, 463],
)
OUTLINE = [10, 297, 284, 389, 356, 454, 361, 397, 152, 172, 132, 234, 127, 162, 54, 67]

# An outline that contains any real lens, relative to the midpoint of the eyes.
LENS_CENTRE_MM = (35.0, 6.0)
LENS_HALF_SIZE_MM = (32.0, 28.0)
LENS_AHEAD_MM = 14.0
FEATHER_MM = 5.0
OPEN_EYE_MM = (11.0, 5.0)  # the eye mask keeps this size through a blink
CIRCLE = np.array([[np.cos(turn), np.sin(turn)] for turn in np.arange(32) * np.pi / 16])
CHEEK_MM = 7.0
SOCKET_MM = 5.0
REFERENCE_SAMPLE_COUNT = 500


@dataclass(frozen=True)
class FaceMasks:
    """Soft masks on a grid, each (rows, columns) float32 in [0, 1]."""

    lenses: Image  # nothing outside it is ever changed
    face: Image
    eyes: Image  # the openings and lashes, which change from one frame to the next
    skin: Image  # plain skin: no eye, lid (it may be made up), brow, or background
    midline_px: float  # the column midway between the eyes
    mm_per_px: float

    @classmethod
    def create_faceless(cls, shape: tuple[int, ...]) -> Self:
        """For a pane of glass that fills the grid."""
        zeros = np.zeros(shape, np.float32)
        return cls(zeros + 1, zeros, zeros, zeros, shape[1] / 2, mm_per_px=1)

    def measure_lens_area_mm2(self, mask: Image) -> float:
        """The area of `mask` that lies within the lenses."""
        return float(np.vdot(mask, self.lenses)) * self.mm_per_px**2

    def sample_reference_skin(self, planes: Image) -> Image:
        """(..., samples) values of `planes` on skin that no lens covers, so without glare."""
        return planes[..., *self._reference_indices]

    @cached_property
    def _reference_indices(self) -> tuple[Image, Image]:
        is_bare = self.skin * (1 - self.lenses) > 0.7
        rows, columns = np.nonzero(is_bare if is_bare.any() else self.lenses >= 0)
        step = max(1, len(rows) // REFERENCE_SAMPLE_COUNT)
        return rows[::step], columns[::step]

    @cached_property
    def near_eyes(self) -> Image:
        return cv2.dilate(self.eyes, np.ones((3, 3), np.uint8))

    @cached_property
    def sockets(self) -> Image:
        """True for the eyes and the skin around them that even small lenses cover."""
        side = 1 + 2 * round(SOCKET_MM / self.mm_per_px)
        return cv2.dilate(self.eyes, np.ones((side, side), np.uint8)) > 0.5

    @cached_property
    def inference_mask(self) -> Image:
        """Where the untrained prior may act: on the face, and above the cheeks' highlights."""
        raised = affine.create_translation(0, CHEEK_MM / self.mm_per_px)
        inference_mask: Image = (
            self.face
            * self.lenses
            * affine.resample_image(self.lenses, raised, self.face.shape[::-1])
        )
        return inference_mask

    @cached_property
    def face_outside_inference(self) -> Image:
        """True for the rest of the face."""
        return (self.face > 0.5) & (self.inference_mask < 0.3)

    @property
    def sides(self) -> list[tuple[slice, slice]]:
        middle = min(max(round(self.midline_px), 1), self.face.shape[1] - 1)
        return [np.s_[:, :middle], np.s_[:, middle:]]


def draw_masks(landmarks_mm: Points, grid: Grid) -> FaceMasks:
    """The masks on `grid` for (468, 3) landmarks in the head's axes."""
    from_mm = affine.invert_matrix(grid.to_mm)

    def rasterize_outlines(
        outlines_mm: list[Points], dilation_mm: float, feather_mm: float
    ) -> Image:
        mask = np.zeros(grid.size_wh[::-1], np.uint8)
        for outline in outlines_mm:
            sixteenths = np.rint(16 * affine.transform_points(from_mm, outline[:, :2])).astype(
                np.int32
            )
            cv2.fillPoly(mask, [sixteenths], (255,), shift=4)
        dilate, feather = (
            1 + 2 * round(abs(mm) / grid.mm_per_px) for mm in (dilation_mm, feather_mm / 2)
        )
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (dilate, dilate))
        mask = cv2.dilate(mask, disc) if dilation_mm > 0 else cv2.erode(mask, disc)
        return cv2.blur(mask, (feather, feather)) * np.float32(1 / 255)

    lenses = rasterize_outlines(_compute_lens_outlines(landmarks_mm), 0, FEATHER_MM)
    wide_open = [centre[:2] + OPEN_EYE_MM * CIRCLE for centre in landmarks_mm[EYE_CORNERS].mean(1)]
    eyes = rasterize_outlines([*(landmarks_mm[eye] for eye in EYES), *wide_open], 2.5, 2)
    brows = rasterize_outlines([landmarks_mm[brow] for brow in BROWS_AND_LIDS], 2, 2)
    face = rasterize_outlines([landmarks_mm[OUTLINE]], -2, 2)
    skin = face * (1 - np.maximum(eyes, brows))
    midline_px = affine.transform_points(from_mm, landmarks_mm[EYE_CORNERS.ravel(), :2].mean(0))[0]
    return FaceMasks(lenses, face, eyes, skin, float(midline_px), grid.mm_per_px)


def _compute_lens_outlines(landmarks_mm: Points) -> list[Points]:
    """In three dimensions, since lenses stand off the face and so shift as the head turns."""
    right, left = landmarks_mm[EYE_CORNERS].mean(1)
    across = (left - right) / EYE_DISTANCE_MM
    down = landmarks_mm[152] - landmarks_mm[10]
    down -= across * (down @ across) / (across @ across)
    down /= np.linalg.norm(down)
    middle = (left + right) / 2 - LENS_AHEAD_MM * np.cross(across, down)

    rounded = LENS_CENTRE_MM + LENS_HALF_SIZE_MM * np.sign(CIRCLE) * np.abs(CIRCLE) ** 0.6
    return [middle + rounded @ np.array([side * across, down]) for side in (-1, 1)]
