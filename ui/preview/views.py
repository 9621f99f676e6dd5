"""Renders the preview's derived views. Images are (rows, columns, 3) uint8 sRGB."""

from enum import StrEnum

import cv2
import numpy as np

from capture.frame import Image

REMOVED_GAIN = 2.5  # makes faint glare visible
BACKGROUND_GAIN = 0.14  # keeps the face just visible, to locate the glare
PEAKING_THRESHOLD = 40  # the Laplacian, in grey levels, above which an edge counts as sharp
PEAKING_RGB = (60, 255, 200)
EYES_WIDTH_PX = 800
MIN_EYES_HEIGHT_FRACTION = 0.65  # of the eye crop; less would cut off the lenses
EYES_TOP_MARGIN_FRACTION = 0.85  # of the rows that are cut, since a lens is centred below its eye


class ViewMode(StrEnum):
    COMPARE = "Compare"
    EYES = "Eyes"
    RESULT = "Result"
    REMOVED = "Removed"
    FOCUS = "Focus"


def render_eyes(image: Image, head_to_image: Image, aspect_ratio: float) -> Image:
    """Return both eyes, magnified and level, cut towards `aspect_ratio` (width over height)."""
    from pipeline.eyes import crop_eyes  # it loads LiteRT, which an idle app does not need

    eyes = crop_eyes(image, head_to_image, EYES_WIDTH_PX)
    min_row_count = round(MIN_EYES_HEIGHT_FRACTION * len(eyes))
    row_count = min(max(round(EYES_WIDTH_PX / aspect_ratio), min_row_count), len(eyes))
    top = round(EYES_TOP_MARGIN_FRACTION * (len(eyes) - row_count))
    return eyes[top : top + row_count]


def render_removed_glare(before: Image, after: Image) -> Image:
    """Return `before - after`, amplified, added to a dimmed greyscale copy of `after`."""
    background = cv2.cvtColor(cv2.cvtColor(after, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(
        cv2.subtract(before, after), REMOVED_GAIN, background, BACKGROUND_GAIN, 0
    )


def render_focus_peaking(image: Image, head_to_image: Image | None) -> tuple[Image, float]:
    """Return a half-size crop of `image` with sharp edges highlighted, and its sharpness.

    The crop is centred on the eyes, or else on the image. It is not resampled, which would blur it.
    Sharpness is the standard deviation of the Laplacian, which is highest when the lens is in
    focus.
    """
    size_wh = np.array(image.shape[1::-1])
    centre_xy = size_wh / 2 if head_to_image is None else head_to_image[:2, 2]
    width, height = size_wh // 2
    left, top = np.clip(centre_xy - size_wh / 4, 0, (width, height)).astype(int)
    crop = image[top : top + height, left : left + width].copy()
    # The blur keeps sensor noise from being counted as edges.
    grey = cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (3, 3), 0)
    laplacian = cv2.Laplacian(grey, cv2.CV_32F, ksize=3)
    crop[np.abs(laplacian) > PEAKING_THRESHOLD] = PEAKING_RGB
    return crop, float(laplacian.std())
