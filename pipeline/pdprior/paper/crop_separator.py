"""Adapts `PaperSeparator` to the `Separator` protocol. Importing this module imports torch."""

import numpy as np

from pipeline.crop import Crop
from pipeline.face.masks import FaceMasks
from pipeline.options import PaperOptions
from pipeline.pdprior.paper.separator import PaperSeparator
from pipeline.pdprior.separation import Separation


class CropSeparator:
    def __init__(self, options: PaperOptions) -> None:
        self._separator = PaperSeparator(options)

    def separate(self, crop: Crop, masks: FaceMasks) -> Separation:
        if crop.angles is None:  # the crop lies outside the image
            return Separation.create_unchanged(crop)
        clipped_angles = np.minimum(crop.angles, 1)  # the published method does not repair clipping
        layers = self._separator.separate(clipped_angles.transpose(0, 2, 3, 1))
        reflection, transmission = (
            np.moveaxis(layer, 2, 0) for layer in (layers.reflection, layers.transmission)
        )
        return Separation(transmission, np.ones_like(crop.radiance[0]), reflection=reflection)
