"""What protects a face from either prior: hands, sunglasses, pigment and clipped eyes.

Radiance is skin-normalized, and masks are on the coarse grid.
"""

import numpy as np

from capture.frame import Image
from pipeline.face.masks import FaceMasks
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    blur_planes,
    compute_quantile,
    dilate,
    erode,
    interpolate_linearly,
    resize_planes,
)
from pipeline.timing import compute_smoothing_rate

# A change beside the lenses is an occluder if it is strong, or if it is faint and less than
# MAX_REMAINING_CONTRAST of the face's features near it remain.
STRONG_CHANGE, STRONG_AREA_MM2 = 0.6, 90.0
FAINT_CHANGE, FAINT_AREA_MM2 = 0.2, 15.0
MAX_REMAINING_CONTRAST, FEATURE_RADIUS_MM = 0.4, 25.0
CONTRAST_EPSILON = 0.3  # a face with less contrast than this gives no evidence
OCCLUDER_RADIUS_MM = 16.0
REFERENCE_TIME_CONSTANT_S = 0.3
OCCLUDED_TIME_CONSTANT_S = 0.6  # slower, so that a hand that stops is not absorbed at once
OCCLUSION_HOLD_S = 0.13  # nothing is inferred for this long after an occluder or a restart
SUNGLASSES_RANGE = (0.15, 0.3)  # of an eye socket's radiance: darker is behind sunglasses
UNSEEN_SIGMA_MM = 2.5
# Vivid pixels have this much green or blue, and at most this fraction of it in red.
MIN_VIVID_LEVEL, MAX_VIVID_RED = 0.8, 0.25
# They are pigment if they cover this much of both eyes or lids, unless the inferred reflection
# reaches MIN_SKIN_GLARE_LEVEL on as much plain skin.
MIN_PIGMENT_AREA_MM2, MIN_SKIN_GLARE_LEVEL = 30.0, 0.15
PIGMENT_HOLD_S = 1.0  # covers a blink or a wink


class OcclusionDetector:
    """Detects a hand, a cup or a sleeve in front of the face.

    Glare stays on the lenses, and the face shows through it. An occluder does neither.
    """

    def __init__(self, radiance: Image, is_mid_stream: bool) -> None:
        self._reference = radiance
        self._hold_s: Image | float = OCCLUSION_HOLD_S * is_mid_stream

    def detect_occlusion(
        self, radiance: Image, masks: FaceMasks, interval_s: float
    ) -> Image | float:
        """In [0, 1], for the next coarse (3, rows, columns) `radiance`."""
        detected = OCCLUSION_HOLD_S * self._compare_with_reference(radiance, masks)
        self._hold_s = np.maximum(self._hold_s - interval_s, detected)
        if not np.any(self._hold_s):
            self._hold_s = 0.0
        occlusion: Image = np.minimum(self._hold_s * (4 / OCCLUSION_HOLD_S), 1, dtype=np.float32)
        time_constant_s = (
            OCCLUDED_TIME_CONSTANT_S if np.any(detected) else REFERENCE_TIME_CONSTANT_S
        )
        rate = compute_smoothing_rate(interval_s, time_constant_s)
        self._reference = interpolate_linearly(self._reference, radiance, rate)
        return occlusion

    def _compare_with_reference(self, radiance: Image, masks: FaceMasks) -> Image | float:
        change = erode(np.abs(radiance - self._reference).max(0), 1)
        outside = change * masks.face_outside_inference
        if np.count_nonzero(outside > FAINT_CHANGE) * masks.mm_per_px**2 < FAINT_AREA_MM2:
            return 0.0
        if np.count_nonzero(outside > STRONG_CHANGE) * masks.mm_per_px**2 > STRONG_AREA_MM2:
            return 1.0
        now, before = (
            grey - blur_planes(grey, 1.7 / masks.mm_per_px)
            for grey in map(average_channels, (radiance, self._reference))
        )
        changed = apply_linear_step(change, FAINT_CHANGE, 2 * FAINT_CHANGE)
        near = dilate(changed * masks.face_outside_inference, FEATURE_RADIUS_MM / masks.mm_per_px)
        features = before * changed * near * masks.inference_mask * (1 - masks.near_eyes)
        remaining, original = (
            np.vdot(features, x) * masks.mm_per_px**2 + CONTRAST_EPSILON for x in (now, before)
        )
        if remaining > MAX_REMAINING_CONTRAST * original:
            return 0.0
        # A smile can give such faint evidence, so it covers only its own surroundings.
        evidence = (outside > FAINT_CHANGE).astype(np.float32)
        return blur_planes(dilate(evidence, OCCLUDER_RADIUS_MM / masks.mm_per_px), 1)


class PigmentDetector:
    """Detects vivid irises and eye shadow, which have the colours of a coating's glare.

    Glare has no reason to stay within the eyes and lids on both sides of the face.
    """

    def __init__(self) -> None:
        self._hold_s = 0.0

    def detect_pigment(
        self, radiance: Image, reflection: Image, masks: FaceMasks, interval_s: float
    ) -> Image | float:
        """1 on the eyes and lids while they show pigment, else 0. Both arrays are coarse."""
        level = np.maximum(radiance[1], radiance[2])
        is_vivid = (level > MIN_VIVID_LEVEL) & (radiance[0] < MAX_VIVID_RED * level)
        vivid, min_count = (
            is_vivid * (masks.face - masks.skin),
            MIN_PIGMENT_AREA_MM2 / masks.mm_per_px**2,
        )
        self._hold_s -= interval_s
        if all(vivid[side].sum() > min_count for side in masks.sides):
            self._hold_s = PIGMENT_HOLD_S
        if masks.skin[reflection.max(0) > MIN_SKIN_GLARE_LEVEL].sum() > min_count:
            self._hold_s = 0.0
        return dilate(1 - masks.skin, 2) if self._hold_s > 0 else 0.0


def estimate_lens_clarity(red: Image, masks: FaceMasks) -> Image:
    """(1, columns): for each side of the face, 1 behind a clear lens and 0 behind sunglasses."""
    clarity = np.ones_like(red[:1])
    for side in masks.sides:
        if len(socket := red[side][masks.sockets[side]]):
            level = compute_quantile(socket, 0.8)
            clarity[side] = np.interp(level, SUNGLASSES_RANGE, (0, 1))
    return clarity


def smooth_unseen_eyes(transmission: Image, is_unseen: Image, masks: FaceMasks) -> Image:
    """Remove all detail from `transmission` in the parts of an eye that every reading clips."""
    weight = erode(is_unseen, 1) * masks.near_eyes
    if not weight.any():
        return transmission
    smooth = blur_planes(transmission, 2 * UNSEEN_SIGMA_MM / masks.mm_per_px)
    weight = resize_planes(blur_planes(weight, 1), transmission.shape)
    return interpolate_linearly(transmission, smooth, weight)
