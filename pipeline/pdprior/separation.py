"""The contract between a region and the method that separates its crop."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from capture.frame import Image
from pipeline.crop import Crop
from pipeline.face.masks import FaceMasks


@dataclass(frozen=True)
class Separation:
    """On the crop's grid, and in its linear radiance."""

    transmission: Image  # (3, rows, columns)
    opacity: Image  # (rows, columns) in [0, 1]; 0 where there is no glare, so nothing changes
    has_persistent_glare: bool = False  # hardly polarized glare has lasted for seconds
    reflection: Image | None = None  # where it is not the radiance less the transmission

    @classmethod
    def create_unchanged(cls, crop: Crop) -> Self:
        return cls(crop.radiance, np.zeros_like(crop.radiance[0]))


class Separator(Protocol):
    def separate(self, crop: Crop, masks: FaceMasks) -> Separation:
        """Separate a region's next crop. `masks` is on the coarse grid, half the crop's."""
