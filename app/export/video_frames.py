"""Builds the YUV 4:2:0 frames that the video encoder takes."""

from dataclasses import astuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from app.export.edit import Edit, crop_pixels, resize_pixels
from capture.files.formats.video import (
    BT709_CODE,
    SCALING_FLAGS,
    UNSPECIFIED_CODE,
    get_colour_space,
    is_high_bit_depth,
)
from capture.frame import Image
from pipeline.develop.viewport import Viewport
from pipeline.patches import Patch

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
# The weights of red and blue in luma, by H.273 matrix code.
LUMA_WEIGHTS = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    **dict.fromkeys((5, 6), (0.299, 0.114)),
    7: (0.212, 0.087),
    **dict.fromkeys((9, 10), (0.2627, 0.0593)),
}


def convert_image(image: Image, reformatter: VideoReformatter) -> av.VideoFrame:
    """Convert (rows, columns, 3) uint8 sRGB to limited-range BT.709, less an odd row or column."""
    rows, columns = (side // 2 * 2 for side in image.shape[:2])
    frame = av.VideoFrame.from_ndarray(image[:rows, :columns], "rgb24")
    frame.color_primaries = frame.color_trc = BT709_CODE
    return _convert_to_yuv(frame, reformatter)


def edit_frame(stored: av.VideoFrame, edit: Edit, reformatter: VideoReformatter) -> av.VideoFrame:
    """Return a copy of `stored` with `edit`, in its colour space, less an odd row or column."""
    source = _convert_to_yuv(stored, reformatter)
    frame = _create_frame(source, source.width, source.height)
    for target, plane in zip(_get_planes(frame), _get_planes(source), strict=True):
        target[:] = plane[: target.shape[0], : target.shape[1]]
    for patch in edit.patches:
        _apply_patch(frame, patch)
    if astuple(edit.viewport) == (0, 0, *edit.size_wh) == (0, 0, source.width, source.height):
        return frame
    output, black = _create_frame(source, *edit.size_wh), _create_yuv_matrix(frame)[:, 3]
    for index, (target, plane) in enumerate(
        zip(_get_planes(output), _get_planes(frame), strict=True)
    ):
        viewport = Viewport(*np.divide(astuple(edit.viewport), 2 if index else 1))
        target[:] = crop_pixels(plane, viewport, target.shape[::-1], black[index])
    return output


def _convert_to_yuv(frame: av.VideoFrame, reformatter: VideoReformatter) -> av.VideoFrame:
    """YUV keeps its matrix and range, and anything else becomes limited-range BT.709."""
    is_yuv = frame.colorspace in LUMA_WEIGHTS and not (
        frame.format.is_rgb or frame.format.has_palette
    )
    is_full_range = is_yuv and frame.color_range == ColorRange.JPEG
    colour_range = ColorRange.JPEG if is_full_range else ColorRange.MPEG
    output = reformatter.reformat(
        frame,
        format="yuv420p10le" if is_high_bit_depth(frame) else "yuv420p",
        dst_colorspace=None if is_yuv else Colorspace.ITU709,
        dst_color_range=colour_range,
        interpolation=SCALING_FLAGS,
        threads=1,
    )
    output.colorspace, output.color_range = frame.colorspace if is_yuv else BT709_CODE, colour_range
    if (
        output.colorspace == BT709_CODE
        and output.color_trc == UNSPECIFIED_CODE == output.color_primaries
    ):
        output.color_primaries = output.color_trc = BT709_CODE
    return output


def _get_planes(frame: av.VideoFrame) -> list[Image]:
    """Return views of Y, U and V."""
    dtype = np.dtype(np.uint8 if frame.format.name == "yuv420p" else "<u2")
    return [
        np.ndarray((plane.height, plane.width), dtype, plane, 0, (plane.line_size, dtype.itemsize))
        for plane in frame.planes
    ]


def _create_frame(source: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """Allocate an even-sized frame with the colour tags of `source`, but not its side data."""
    frame = av.VideoFrame(width // 2 * 2, height // 2 * 2, source.format.name)
    for name in COLOUR_TAGS:
        setattr(frame, name, getattr(source, name))
    return frame


def _create_yuv_matrix(frame: av.VideoFrame) -> Image:
    """Return the 3 x 4 affine transform from RGB in [0, 1] to the stored Y, U and V."""
    red, blue = LUMA_WEIGHTS[frame.colorspace]
    luma = np.array([red, 1 - red - blue, blue])
    rows = luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)
    unit = 1 << frame.format.components[0].bits - 8
    if frame.color_range == ColorRange.JPEG:
        scales, offsets = np.full(3, 256 * unit - 1), unit * np.array([0, 128, 128])
    else:
        scales, offsets = unit * np.array([219, 224, 224]), unit * np.array([16, 128, 128])
    return np.column_stack([scales[:, None] * rows, offsets])


def _apply_patch(frame: av.VideoFrame, patch: Patch) -> None:
    """Add the change in YUV, so that the round trip through RGB adds no error of its own."""
    roi, to_yuv = patch.roi, _create_yuv_matrix(frame)
    left, top = roi.x // 2 * 2, roi.y // 2 * 2
    right, bottom = ((end + 1) // 2 * 2 for end in (roi.x + roi.width, roi.y + roi.height))
    planes = [
        plane[top // step : bottom // step, left // step : right // step]
        for plane, step in zip(_get_planes(frame), (1, 2, 2), strict=True)
    ]
    if not planes[0].size:  # in the odd row or column
        return
    rows, columns = planes[0].shape
    before, after = (
        cv2.copyMakeBorder(pixels, roi.y - top, 1, roi.x - left, 1, cv2.BORDER_CONSTANT)[
            :rows, :columns
        ]
        for pixels in (patch.before, patch.after)
    )
    colour_space = get_colour_space(frame)
    if colour_space.is_srgb:
        change = cv2.transform(cv2.subtract(after, before, dtype=cv2.CV_32F), to_yuv[:, :3] / 255)
    else:
        yuv = cv2.merge(
            [resize_pixels(plane.astype(np.float32), (columns, rows)) for plane in planes]
        )
        rgb = cv2.transform(yuv, np.linalg.inv(np.vstack([to_yuv, (0, 0, 0, 1)]))[:3])
        removed = colour_space.decode_srgb(before) - colour_space.decode_srgb(after)
        change = cv2.transform(colour_space.subtract_radiance(rgb, removed) - rgb, to_yuv[:, :3])
    max_level = (1 << frame.format.components[0].bits) - 1
    for plane, plane_change in zip(planes, cv2.split(change), strict=True):
        plane[:] = np.rint(plane + resize_pixels(plane_change, plane.shape[::-1])).clip(
            0, max_level
        )
