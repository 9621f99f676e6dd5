"""Stabilized head coordinates: millimetres from the midpoint between the eyes."""

from dataclasses import dataclass

import cv2
import numpy as np

from capture.frame import FPS, Image
from pipeline.imaging import affine
from pipeline.imaging.affine import Matrix, Points
from pipeline.imaging.image import DemosaicedImage
from pipeline.timing import compute_smoothing_rate, schedule_every

EYE_DISTANCE_MM = 63.0
EYE_CORNERS = np.array([[33, 133], [362, 263]])


@dataclass(frozen=True)
class Grid:
    """A pixel grid over a rectangle in head coordinates, centred horizontally."""

    size_wh: tuple[int, int]
    mm_per_px: float
    top_mm: float

    @property
    def to_mm(self) -> Matrix:
        left_mm = (1 - self.size_wh[0]) / 2 * self.mm_per_px
        return affine.create_similarity(
            self.mm_per_px, 0, left_mm, self.top_mm + self.mm_per_px / 2
        )

    def halve_resolution(self) -> Grid:
        return Grid((self.size_wh[0] // 2, self.size_wh[1] // 2), 2 * self.mm_per_px, self.top_mm)

    def compute_coordinates_mm(self) -> tuple[Image, Image]:
        rows, columns = np.mgrid[: self.size_wh[1], : self.size_wh[0]]
        x_mm, y_mm = affine.transform_points(self.to_mm, np.dstack([columns, rows])).transpose(
            2, 0, 1
        )
        return x_mm.astype(np.float32), y_mm.astype(np.float32)


TEMPLATE_GRID = Grid((88, 60), 1.5, -38)  # from the forehead to the tip of the nose
ROBUST_SCALE = 0.03  # larger contrast errors are outliers: glare or local motion
ROBUST_SCALE_FACTORS = (2, 1.5, 1, 1, 1)  # one per Gauss-Newton iteration
CONVERGENCE_MM = 0.3  # iteration stops after a smaller step
TEMPLATE_RADIUS_MM = 50  # typical distance from the template's centre; scales the Jacobian
DAMPING = 1e-3 * np.eye(6, dtype=np.float32)
TEMPLATE_TIME_CONSTANT_S = 0.38
JACOBIAN_INTERVAL_FRAMES = 4  # the template changes little within this interval
DRIFT_DEAD_BAND_MM = 1.5  # a smaller offset from the landmarks is not corrected
MAX_DRIFT_MM = 9.0
MAX_MISMATCH = 0.8  # mean error / template contrast; more means a scene cut or another person


def compute_head_axes(landmarks: Points) -> Matrix:
    """Return the similarity transform from head coordinates to the frame, from the eye corners."""
    right, left = landmarks[EYE_CORNERS].mean(1)
    eye_vector, (x, y, _) = left - right, (left + right) / 2
    scale = float(np.linalg.norm(eye_vector)) / EYE_DISTANCE_MM
    return affine.create_similarity(scale, np.arctan2(eye_vector[1], eye_vector[0]), x, y)


class HeadAligner:
    """Robust affine Lucas-Kanade alignment to a running template.

    The landmarks alone jitter by about a pixel.
    """

    def __init__(self, image: DemosaicedImage, landmarks: Points) -> None:
        self.to_frame = compute_head_axes(landmarks)
        self._velocity = self._landmark_offset = np.zeros(2)
        self._template = _compute_local_contrast(image, self.to_frame)
        self._x_mm, self._y_mm = x_mm, y_mm = TEMPLATE_GRID.compute_coordinates_mm()
        in_lens = ((np.abs(x_mm) - 32) / 24) ** 2 + ((y_mm - 2) / 16) ** 2 < 1
        on_face = np.abs(x_mm) < 64 - np.maximum(y_mm - 15, 0) / 2
        self._spatial_weight = (np.where(in_lens, 0.05, 1) * on_face).astype(np.float32)
        self._jacobian, self._jacobian_schedule = (
            self._compute_jacobian(),
            schedule_every(JACOBIAN_INTERVAL_FRAMES),
        )

    def align_frame(
        self, image: DemosaicedImage, landmarks: Points | None, interval_s: float = 1 / FPS
    ) -> bool:
        """Update `to_frame` for `image`. Return False if it no longer matches the tracked head."""
        if landmarks is None:
            predicted_origin = self.to_frame[:2, 2] + self._velocity
        else:
            predicted_origin = compute_head_axes(landmarks)[:2, 2] + self._landmark_offset
        to_frame = (
            affine.create_translation(*(predicted_origin - self.to_frame[:2, 2])) @ self.to_frame
        )
        if next(self._jacobian_schedule):
            self._jacobian = self._compute_jacobian()
        for scale_factor in ROBUST_SCALE_FACTORS:
            error = _compute_local_contrast(image, to_frame) - self._template
            weight = self._spatial_weight / np.square(
                1 + np.square(error / (scale_factor * ROBUST_SCALE))
            )
            weighted = self._jacobian * weight.ravel()
            hessian = weighted @ self._jacobian.T + DAMPING
            step_mm = cv2.solve(hessian, weighted @ error.reshape(-1, 1))[1].reshape(2, 3)
            to_frame = to_frame - to_frame[:, :2] @ (
                step_mm / (TEMPLATE_RADIUS_MM, TEMPLATE_RADIUS_MM, 1)
            )
            if np.abs(step_mm).max() < CONVERGENCE_MM:
                break

        self._velocity, self.to_frame = (to_frame - self.to_frame)[:2, 2], to_frame
        self._template += error * compute_smoothing_rate(interval_s, TEMPLATE_TIME_CONSTANT_S)
        mismatch, contrast = (
            np.vdot(np.abs(x), self._spatial_weight) for x in (error, self._template)
        )
        mismatch /= contrast + 1e-6
        return bool(mismatch < MAX_MISMATCH) and (
            landmarks is None or self._correct_drift(landmarks)
        )

    def _correct_drift(self, landmarks: Points) -> bool:
        """Move `to_frame` towards `landmarks`. Return False if the drift reaches `MAX_DRIFT_MM`."""
        landmark_axes = compute_head_axes(landmarks)
        corners_mm = np.array([[-45, -15], [45, -15], [0, 30]])
        transformed_mm = affine.transform_points(
            affine.invert_matrix(self.to_frame) @ landmark_axes, corners_mm
        )
        drift_mm = np.abs(transformed_mm - corners_mm).max()
        correction_rate = 0.1 * max(0, 1 - DRIFT_DEAD_BAND_MM / (drift_mm + 1e-9)) ** 2
        self.to_frame = self.to_frame + correction_rate * (landmark_axes - self.to_frame)
        self._landmark_offset = (self.to_frame - landmark_axes)[:2, 2]
        return bool(drift_mm < MAX_DRIFT_MM)

    def _compute_jacobian(self) -> Image:
        """Return the (6, pixels) derivatives of the template by the affine parameters."""
        per_mm = 1 / (8 * TEMPLATE_GRID.mm_per_px)
        dx = cv2.Sobel(self._template, -1, 1, 0, scale=per_mm)
        dy = cv2.Sobel(self._template, -1, 0, 1, scale=per_mm)
        x, y = self._x_mm / TEMPLATE_RADIUS_MM, self._y_mm / TEMPLATE_RADIUS_MM
        return np.array([dx * x, dx * y, dx, dy * x, dy * y, dy]).reshape(6, -1)


def _compute_local_contrast(image: DemosaicedImage, to_frame: Matrix) -> Image:
    """Return the high-passed luma on `TEMPLATE_GRID`, invariant to exposure and smooth shading."""
    patch = image.warp_patch(to_frame @ TEMPLATE_GRID.to_mm, TEMPLATE_GRID.size_wh)
    sqrt_luma = cv2.sqrt(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY).astype(np.float32) + 1)
    grey = cv2.GaussianBlur(sqrt_luma, (3, 3), 0.8)
    contrast: Image = (grey - cv2.blur(grey, (13, 13))) / cv2.mean(sqrt_luma)[0]
    return contrast
