"""A side-by-side video of the demo before and after, written when no window can open."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from app import paths
from capture.frame import FPS, Image
from capture.simulator.demo import DemoSource
from pipeline.options import ImageAdjustments, Options
from pipeline.pipeline import Pipeline
from ui.contract import Preview

FRAME_COUNT = 5 * FPS
PANEL_SIZE_WH = (640, 720)
PORTRAIT_OPTIONS = Options(
    size_wh=PANEL_SIZE_WH, adjustments=ImageAdjustments(zoom=1.2, pan_y=-0.5)
)


def write_demo_video() -> Path:
    """Write the video to the state directory, where it overwrites no user file; return its path."""
    path = paths.get_state_directory() / "before-and-after.mp4"
    path.parent.mkdir(parents=True, exist_ok=True)
    encode_video = _encode_with_pyav if find_spec("av") else _encode_with_opencv
    encode_video(path, map(side_by_side, islice(demo_frames(PORTRAIT_OPTIONS), FRAME_COUNT)))
    return path


def demo_frames(options: Options) -> Iterator[Preview]:
    """Yield each frame of the demo, before and after glare removal."""
    pipeline = Pipeline()
    with closing(DemoSource()) as demo:
        for index in count():
            result = pipeline.process(demo.read(), replace(options, before=True))
            assert result.before is not None
            yield Preview(index, result.before, result.image)


def side_by_side(frame: Preview) -> Image:
    """Return both images with titles, as (rows, 2 * columns, 3) uint8 sRGB."""
    before = _draw_title(frame.before, "Before, with simulated glare")
    return np.hstack([before, _draw_title(frame.after, "After")])


def _draw_title(image: Image, title: str) -> Image:
    titled_image = image.copy()
    titled_image[-44:] //= 3
    origin_xy = (16, len(titled_image) - 15)
    cv2.putText(titled_image, title, origin_xy, (255, 255, 255), cv2.FontFace("sans"), 20, 400)
    return titled_image


def _encode_with_pyav(path: Path, images: Iterable[Image]) -> None:
    from app.export.video import open_video_writer

    with open_video_writer(path, fps=FPS) as write_frame:
        for image in images:
            write_frame(image)


def _encode_with_opencv(path: Path, images: Iterable[Image]) -> None:
    """For the installers, which omit PyAV. Browsers cannot play OpenCV's MPEG-4."""
    video = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (2 * PANEL_SIZE_WH[0], PANEL_SIZE_WH[1])
    )
    for image in images:
        video.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    video.release()
