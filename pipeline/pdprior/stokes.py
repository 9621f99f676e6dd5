"""The linear Stokes vector: a polarizer at angle a transmits mean + q cos 2a + u sin 2a."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from capture.frame import Image
from pipeline.imaging.filters import average_channels


@dataclass(frozen=True)
class Stokes:
    """S0 / 2, S1 / 2 and S2 / 2, each linear and in the shape of one angle's image."""

    mean: Image
    q: Image
    u: Image

    @classmethod
    def from_angles(cls, angles: Image) -> Self:
        i0, i45, i90, i135 = angles
        return cls((i0 + i45 + i90 + i135) * 0.25, (i0 - i90) * 0.5, (i45 - i135) * 0.5)

    def compute_dolp(self) -> Image:
        """Return the (rows, columns) degree of linear polarization, in [0, 1]."""
        dolp: Image = np.hypot(average_channels(self.q), average_channels(self.u)) / (
            average_channels(self.mean) + 1e-6
        )
        return dolp.clip(0, 1)

    def compute_aolp_deg(self) -> Image:
        """Return the (rows, columns) angle of linear polarization, in [0, 180)."""
        aolp_deg: Image = (
            np.degrees(np.arctan2(average_channels(self.u), average_channels(self.q))) / 2 % 180
        )
        return aolp_deg
