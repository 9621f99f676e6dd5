"""Chooses the polarizer angle that shows the least reflection."""

import cv2
import numpy as np

from capture.frame import Image

# Intensity has the largest weight, because it is the one measure that a reflection can only raise.
MEASURE_WEIGHTS = np.array([4, 1, 1])
ENTROPY_BINS = 64
SAMPLE_PIXEL_COUNT = 4096  # approximate, per angle; enough to rank the angles


def select_best_angle(angles: Image) -> int:
    """Return the index of the angle with the least reflection.

    `angles` is (4, rows, columns, channels) float32 linear in [0, 1]. A reflection adds intensity,
    gradient and entropy, so the lowest weighted sum wins. The paper names the three measures but
    not how to combine them: here each is divided by its sum over the angles.
    """
    stride = max(1, int(np.sqrt(angles[0, ..., 0].size / SAMPLE_PIXEL_COUNT)))
    measures = np.array(
        [_compute_measures(angle[::stride, ::stride].mean(axis=2)) for angle in angles]
    )
    return int((measures / (measures.sum(axis=0) + 1e-9) @ MEASURE_WEIGHTS).argmin())


def _compute_measures(grey: Image) -> tuple[float, float, float]:
    """Return the mean intensity, the mean gradient magnitude, and the entropy in bits."""
    gradient = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    counts = cv2.calcHist([cv2.sqrt(grey)], [0], None, [ENTROPY_BINS], [0, 1.001])
    probabilities = counts[counts > 0] / grey.size
    return (
        float(grey.mean()),
        float(gradient.mean()),
        float(-(probabilities * np.log2(probabilities)).sum()),
    )
