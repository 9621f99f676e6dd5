"""Records the pixels that compositing changes, for callers that hold the image in another form."""

from dataclasses import dataclass

import cv2
import numpy as np

from capture.frame import Image
from pipeline.imaging import affine, curves
from pipeline.imaging.image import DemosaicedImage, Roi
from pipeline.options import Options
from pipeline.regions import RegionResult

BORDER_PX = 2  # how far beyond the crop the compositor's interpolation reaches


@dataclass(frozen=True)
class Patch:
    """The bounding box of one region's change. The changes of overlapping patches add up."""

    roi: Roi  # in the frame
    before: Image  # (rows, columns, 3), as in `DemosaicedImage.pixels`
    after: Image

    def compute_removed_radiance(self) -> Image:
        """Return `before - after` as float32 linear with white at 1: exactly 0 where unchanged."""
        before, after = self.before, self.after
        if before.dtype == np.uint8:
            before, after = curves.decode_srgb(before), curves.decode_srgb(after)
        removed: Image = cv2.subtract(before, after, dtype=cv2.CV_32F)
        removed /= curves.WHITE
        return removed


def composite_regions(
    image: DemosaicedImage, regions: list[RegionResult], options: Options
) -> tuple[Patch, ...]:
    """Composite `regions` into `image`. Return the changes if `options.removed_radiance`."""
    patches = []
    for region in regions:
        width, height = (side + 2 * BORDER_PX for side in region.crop.size_wh)
        to_frame = region.crop.to_frame @ affine.create_translation(-BORDER_PX, -BORDER_PX)
        roi = image.roi.clip_to_grid(to_frame, (width, height))
        if roi is None or not options.removed_radiance:
            region.composite_into(image, options)
            continue
        after = image.pixels[roi.relative_to(image.roi).slices]
        before = after.copy()
        region.composite_into(image, options)
        is_changed = (before != after).reshape(roi.height, -1)
        x, y, width, height = cv2.boundingRect(is_changed.view(np.uint8))
        if width:
            box = Roi(x // 3, y, (x + width + 2) // 3 - x // 3, height)
            in_frame = Roi(roi.x + box.x, roi.y + box.y, *box.size_wh)
            patches.append(Patch(in_frame, before[box.slices], after[box.slices].copy()))
    return tuple(patches)
