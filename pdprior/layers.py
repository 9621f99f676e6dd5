"""The result of `separate_layers`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from capture.frame import Image
from pipeline.pdprior.stokes import Stokes


@dataclass(frozen=True, eq=False)
class Layers:
    """Linear light with white at 1: float64 for float64 input, and otherwise float32.

    `transmission + reflection` is the mean of the four angles. `stokes`, `dolp` and `aolp_deg`
    describe the input; the last two are computed from the mean of the colour channels.
    """

    transmission: NDArray[np.floating]  # in the shape of one angle's image
    reflection: NDArray[np.floating]  # the same; exactly 0 where no glare was found
    stokes: NDArray[np.floating]  # S0, S1 and S2, each in the shape of one angle's image
    dolp: NDArray[np.floating]  # (rows, columns) in [0, 1]
    aolp_deg: NDArray[np.floating]  # (rows, columns) in [0, 180)
    face_count: int


def create_layers(angles: Image, removed_radiance: Image, face_count: int) -> Layers:
    """Split normalized `angles`, given the `removed_radiance` in the shape of one angle's image."""
    stokes = Stokes.from_angles(angles)
    # The pipeline rounds to 16 bits, so it may remove slightly more than the mean.
    reflection = np.minimum(removed_radiance, np.maximum(stokes.mean, 0))
    rows, columns = angles.shape[1:3]
    rgb = np.broadcast_to(angles.reshape(4, rows, columns, -1), (4, rows, columns, 3))
    rgb_stokes = Stokes.from_angles(np.ascontiguousarray(np.moveaxis(rgb, 3, 1)))
    return Layers(
        stokes.mean - reflection,
        reflection,
        2 * np.array([stokes.mean, stokes.q, stokes.u]),
        rgb_stokes.compute_dolp(),
        rgb_stokes.compute_aolp_deg() % 180,  # a tiny negative angle wraps to exactly 180
        face_count,
    )
