"""Reconstructs polarizer readings that glare has saturated."""

import cv2
import numpy as np

from capture.frame import Image

CLIPPING_THRESHOLD = 0.985  # fraction of full scale from which a reading counts as saturated
MAX_REPAIRED_RADIANCE = 3.9  # in multiples of full scale
NEIGHBOURHOOD_PX = 41


def repair_clipped_angles(readings: Image) -> Image:
    """Return `readings` with estimates in place of the clipped values, which may exceed 1.

    `readings` is (4, rows, columns[, channels]) float32 linear in [0, 1], in `ANGLES_DEG` order.
    """
    clipped = readings >= CLIPPING_THRESHOLD
    clipped_count = clipped.sum(0, dtype=np.uint8)

    # One clipped angle follows from the other three: I0 + I90 = I45 + I135.
    implied = np.roll(readings, 1, 0) + np.roll(readings, -1, 0) - np.roll(readings, 2, 0)
    repaired = np.where(clipped & (clipped_count == 1), np.maximum(readings, implied), readings)

    # With two or more clipped angles, the neighbourhood gives the angle of polarization, and the
    # pixel's own readings give the amplitude.
    is_multiply_clipped = clipped_count > 1
    weight = np.where(is_multiply_clipped, np.float32(0.02), np.float32(1))
    q, u = (
        cv2.blur(
            (repaired[k] - repaired[k + 2]) * weight, (NEIGHBOURHOOD_PX, NEIGHBOURHOOD_PX)
        ).reshape(clipped_count.shape)[is_multiply_clipped]
        for k in (0, 1)
    )
    response = np.array([q, u, -q, -u]) / (np.hypot(q, u) + 1e-9)
    response -= response.min(0)
    measured = readings[:, is_multiply_clipped]
    minimum = measured.min(0)
    amplitude = ((measured - minimum) / np.maximum(response, 0.4)).max(0)
    predicted = np.maximum(measured, minimum + amplitude * response)
    repaired[:, is_multiply_clipped] = np.where(
        clipped[:, is_multiply_clipped], predicted, measured
    )
    return np.minimum(repaired, MAX_REPAIRED_RADIANCE)
