"""Renders the method's inputs and intermediate results as images and as linear data."""

import cv2
import numpy as np

from capture.frame import Frame, Image
from pipeline.crop import extract_crop
from pipeline.imaging import affine, curves
from pipeline.imaging.image import DemosaicedImage
from pipeline.pdprior.stokes import Stokes
from pipeline.regions import RegionResult


def draw_layers(
    frame: Frame, image: DemosaicedImage, region_results: list[RegionResult], is_float: bool
) -> dict[str, Image]:
    """Return (rows, columns, 3) uint8 images of the size of `image.roi`, by layer name.

    They get no colour matrix or tone curve. `dolp` runs from black (0) to white (1), and `aolp`
    maps 0 to 180 degrees to the full hue circle.

    With `is_float` they are float32: (rows, columns, 3) linear `reflection` and `transmission`,
    and (rows, columns) `mask`, `dolp` and `aolp`, the last in degrees.
    """
    roi = image.roi
    full_crop = extract_crop(frame, image, affine.create_translation(roi.x, roi.y), roi.size_wh)
    radiance = cv2.merge(list(full_crop.radiance))
    mask, reflection = np.zeros(radiance.shape[:2], np.float32), np.zeros_like(radiance)
    transmission = radiance.copy()
    for region_result in region_results:
        to_crop = affine.invert_matrix(region_result.crop.to_frame) @ full_crop.to_frame
        separation, opacity = region_result.separation, region_result.opacity
        removed = region_result.crop.radiance - separation.transmission
        reflected = removed if separation.reflection is None else separation.reflection
        for layer, planes in (
            (mask, [region_result.mask]),
            (reflection, opacity * reflected),
            (transmission, -opacity * removed),
        ):
            layer += affine.resample_image(
                cv2.merge(list(planes)), to_crop, roi.size_wh, cv2.BORDER_CONSTANT
            )

    layers = {"mask": mask, "reflection": reflection, "transmission": transmission}
    if full_crop.angles is not None:
        stokes = Stokes.from_angles(full_crop.angles)
        layers |= {"dolp": stokes.compute_dolp(), "aolp": stokes.compute_aolp_deg()}
    return layers if is_float else {name: _draw_layer(name, data) for name, data in layers.items()}


def _draw_layer(name: str, data: Image) -> Image:
    if name == "aolp":
        hue = (np.rint(data) % 180).astype(np.uint8)
        maximum = np.full_like(hue, 255)
        return cv2.cvtColor(cv2.merge([hue, maximum, maximum]), cv2.COLOR_HSV2RGB)
    if data.ndim == 2:
        return cv2.merge([cv2.convertScaleAbs(data, alpha=255)] * 3)
    return curves.encode_srgb(curves.quantise_radiance(data))
