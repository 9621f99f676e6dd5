"""Turns decoded frames into displayed ones: progressive, upright, and with square pixels."""

import struct
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

import av
import av.filter

type Filter = tuple[str, str]  # an FFmpeg filter's name and arguments


def apply_geometry(
    frames: Iterable[av.VideoFrame], sample_aspect_ratio: float, canvas_wh: tuple[int, int] | None
) -> Iterator[av.VideoFrame]:
    """Yield one frame for each of `frames`, with its timing.

    `canvas_wh` is a size before rotation, to which each frame is fitted with black borders.
    """
    rotation: list[Filter] | None = None
    is_interlaced = False

    def get_configuration(frame: av.VideoFrame) -> tuple[list[Filter], str]:
        nonlocal rotation, is_interlaced
        rotation = _create_rotation_filters(frame) if rotation is None else rotation
        is_interlaced |= frame.interlaced_frame
        filters = [("bwdif", "mode=send_frame:deint=interlaced")] if is_interlaced else []
        filters += _create_size_filters(frame, sample_aspect_ratio, canvas_wh) + rotation
        return filters, (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:"
            f"time_base={frame.time_base}:colorspace={frame.colorspace}:range={frame.color_range}"
        )

    for (filters, source_arguments), group in groupby(frames, get_configuration):
        yield from _filter_frames(group, filters, source_arguments)


def _filter_frames(
    frames: Iterator[av.VideoFrame], filters: list[Filter], source_arguments: str
) -> Iterator[av.VideoFrame]:
    if not filters:
        yield from frames
        return
    graph = av.filter.Graph()
    nodes = [graph.add(*node) for node in (("buffer", source_arguments), *filters)]
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()
    timings: deque[tuple[int | None, int, av.AVRational]] = deque()  # bwdif changes the time base
    while True:
        if frame := next(frames, None):
            timings.append((frame.pts, frame.duration, frame.time_base))
        graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                output = graph.vpull()
                output.pts, output.duration, output.time_base = timings.popleft()
                yield output
        if not frame:
            return


def _create_size_filters(
    frame: av.VideoFrame, sample_aspect_ratio: float, canvas_wh: tuple[int, int] | None
) -> list[Filter]:
    width, height = round(frame.width * sample_aspect_ratio), frame.height
    if canvas_wh in (None, (width, height)):
        return [("scale", f"{width}:{height}")] if width != frame.width else []
    assert canvas_wh
    scale = min(canvas_wh[0] / width, canvas_wh[1] / height)
    width, height = (max(round(side * scale) // 2 * 2, 2) for side in (width, height))
    return [("scale", f"{width}:{height}"), ("pad", f"{canvas_wh[0]}:{canvas_wh[1]}:-1:-1")]


def _create_rotation_filters(frame: av.VideoFrame) -> list[Filter]:
    """By the display matrix, pixel (x, y) is displayed at (a x + c y, b x + d y)."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    a, b, c, d = struct.unpack_from("2i4x2i", bytes(stored)) if stored else (1, 0, 0, 1)
    if abs(b) > abs(a):
        directions = (("cclock_flip", "clock"), ("cclock", "clock_flip"))
        return [("transpose", directions[b < 0][c < 0])]
    return [(name, "") for name, scale in (("hflip", a), ("vflip", d)) if scale < 0]
