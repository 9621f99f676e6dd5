"""Selects the output's region of a frame, in image pixels: a mosaic's 2 x 2 cells."""

from capture.frame import Frame
from pipeline.imaging.image import Roi
from pipeline.options import Options

BAND_ROWS = 176  # rows processed per pass, so that intermediate arrays stay in the CPU cache


def get_full_roi(frame: Frame) -> Roi:
    shape = frame.pixels.shape
    if len(shape) == 2:
        return Roi(0, 0, shape[1] // 2, shape[0] // 2)
    return Roi(0, 0, shape[-2], shape[-3])


def compute_output_roi(frame: Frame, options: Options) -> Roi:
    """Return the largest ROI with the output's aspect ratio, after zoom and pan."""
    full_roi, adjustments = get_full_roi(frame), options.adjustments
    output_width, output_height = options.size_wh or full_roi.size_wh
    scale = min(full_roi.width / output_width, full_roi.height / output_height) / adjustments.zoom
    width = min(full_roi.width, max(4, round(output_width * scale)))
    height = min(full_roi.height, max(4, round(output_height * scale)))
    x = int((full_roi.width - width) * (1 + adjustments.pan_x) / 4) * 2
    y = int((full_roi.height - height) * (1 + adjustments.pan_y) / 4) * 2
    return Roi(x, y, width, height)
