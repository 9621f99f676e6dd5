"""A background model of the face, and the motion of its eyes.

Glare only adds light, and slides across the face as the head turns, so the darkest recent view of
each pixel is its cleanest. All is skin-normalized, on the coarse grid.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from capture.frame import Image
from pipeline.face.masks import FaceMasks
from pipeline.imaging import affine
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    blur_planes,
    clip_negative,
    dilate,
    erode,
    interpolate_linearly,
    warp_planes,
)
from pipeline.pdprior.observation import Observation
from pipeline.timing import compute_smoothing_rate

EXCESS_RANGE = (0.14, 0.32)  # radiance above the background counts as glare over this range
EDGE_TOLERANCE_PX = 0.5  # of misalignment at an edge; twice as much in an eye
# Within 2 px of the last frame's glare, the evidence is divided by (1 - GLARE_HYSTERESIS), which
# lowers the effective detection threshold to 15%.
GLARE_HYSTERESIS = 0.85
# Time constants with which the background follows a view that is darker, has more glare, is
# nearly the same, or shows a change of the face itself.
DARKER_S, GLARE_S, UNCHANGED_S, FACE_CHANGE_S = 0.042, 3.3, 0.32, 0.048
EYE_MOTION_THRESHOLD = 0.0003  # the mean square of sudden change at which an eye counts as moving
EYE_SUPPORT_RADIUS_MM = 12.0  # new glare on an eye must also show on the skin within this radius
EYE_GLARE_DECAY_S = 0.32
TINT_RANGE = (0.15, 0.45)  # an excess is glare from this fraction of white light's tint to that
MONO_LEVEL_RANGE = (1.2, 1.5)  # without colour, only such radiance tells glare from the face


@dataclass(frozen=True)
class TemporalEstimate:
    glare: Image  # (3, rows, columns): radiance that the background lacks
    eye_motion: Image  # (rows, columns) in [0, 1]: a blink or a saccade
    face_change: Image  # (3, rows, columns): that motion's change since the last frame


class BackgroundModel:
    """An asymmetric running average that tracks the minimum. It is held in memory only."""

    def __init__(self, radiance: Image) -> None:
        self._background = self._last = radiance
        self._glare = np.zeros_like(radiance[0])
        self._glare_shift_px = np.zeros(2)

    def update_background(
        self, observation: Observation, last_reflection: Image
    ) -> TemporalEstimate:
        """Compare the observation with the background, and then average it in."""
        radiance, masks = observation.coarse_residual, observation.masks
        now, before = (blur_planes(average_channels(x), 0.6) for x in (radiance, self._last))
        eye_motion, face_change = _detect_eye_motion(now, before, masks), np.zeros_like(radiance)
        if eye_motion.any():  # a moving eye is never glare: the background moves with it
            self._track_glare(now - before, average_channels(last_reflection), eye_motion)
            shifted = warp_planes(last_reflection, affine.create_translation(*self._glare_shift_px))
            face_change = eye_motion * (radiance - self._last - shifted + last_reflection)
            self._background = clip_negative(self._background + face_change)
        self._last = radiance
        self._background = interpolate_linearly(self._background, radiance, observation.occlusion)

        excess = radiance - self._background
        smooth = blur_planes(excess, 0.7)
        level, background = average_channels(smooth), average_channels(self._background)
        threshold_scale = 1 - GLARE_HYSTERESIS * apply_linear_step(
            dilate(self._glare, 2), 0.15, 0.3
        )
        tolerance = EDGE_TOLERANCE_PX * (1 + masks.eyes) * (dilate(background, 1) - background)
        is_excess = apply_linear_step(level / threshold_scale - tolerance, *EXCESS_RANGE)
        is_tinted = _compute_glare_likelihood(smooth, radiance, observation.white)
        darker, glare, unchanged, changed, eye_decay = (
            compute_smoothing_rate(observation.interval_s, time_constant_s)
            for time_constant_s in (
                DARKER_S,
                GLARE_S,
                UNCHANGED_S,
                FACE_CHANGE_S,
                EYE_GLARE_DECAY_S,
            )
        )

        # Light that appears in an eye alone is its sclera, as the gaze drifts.
        amount = is_excess * is_tinted * masks.inference_mask * clip_negative(level)
        support = dilate(amount * (1 - masks.near_eyes), EYE_SUPPORT_RADIUS_MM / masks.mm_per_px)
        limit = np.maximum(1.5 * support, (1 - eye_decay) * dilate(self._glare, 1))
        self._glare = amount - masks.near_eyes * clip_negative(amount - limit)

        rise = glare + unchanged * (1 - is_excess) + changed * (1 - is_tinted) * is_excess
        rate = np.maximum(rise, darker * apply_linear_step(-level, 0, 0.1))
        self._background = self._background + excess * rate
        reflection = clip_negative(excess) * (self._glare / (np.abs(level) + 1e-4))
        return TemporalEstimate(reflection, eye_motion, face_change)

    def has_eye_moved(self, observation: Observation) -> bool:
        """Whether an eye has blinked or turned since the last update."""
        images = observation.coarse_residual, self._last
        now, before = (blur_planes(average_channels(x), 0.6) for x in images)
        return bool(_detect_eye_motion(now, before, observation.masks).any())

    def _track_glare(self, change: Image, glare: Image, eye_motion: Image) -> None:
        """Update the glare's shift since the last frame, by damped Lucas-Kanade."""
        glare = blur_planes(glare, 0.8)
        slopes = np.array([cv2.Sobel(glare, -1, x, 1 - x, scale=1 / 8).ravel() for x in (1, 0)])
        weighted = slopes * (1 - eye_motion).ravel()
        damping = 0.5
        target = damping * self._glare_shift_px - weighted @ change.ravel()
        shift_px = np.linalg.solve(weighted @ slopes.T + damping * np.eye(2), target)
        self._glare_shift_px = np.nan_to_num(shift_px).clip(-2, 2)  # a NaN crashes OpenCV's warp


def _compute_glare_likelihood(excess: Image, radiance: Image, white: Image | None) -> Image:
    """In [0, 1]. Skin-normalized, a change of the face is grey; glare is greener or bluer."""
    if white is None:
        return apply_linear_step(radiance[1], *MONO_LEVEL_RANGE)
    tint = (np.maximum(excess[1], excess[2]) - excess[0]) / (
        np.abs(average_channels(excess)) + 0.03
    )
    return apply_linear_step(tint, *np.multiply(TINT_RANGE, float(np.ptp(white) / white.mean())))


def _detect_eye_motion(now: Image, before: Image, masks: FaceMasks) -> Image:
    """Glare moves slowly and lids jump, so this finds change that no 1 px shift explains."""
    sudden = np.square(
        clip_negative(now - dilate(before, 1)) + clip_negative(erode(before, 1) - now)
    )
    motion = np.zeros_like(now)
    eyes, skin = ((x > 0.5).view(np.uint8) for x in (masks.eyes, masks.inference_mask - masks.eyes))
    for side in masks.sides:
        in_eye, around = (cv2.mean(sudden[side], mask[side])[0] for mask in (eyes, skin))
        motion[side] = min(max((in_eye - 4 * around) / EYE_MOTION_THRESHOLD - 1, 0), 1)
    return motion * masks.near_eyes
