"""Runs the pipeline over a clip's frames, overlapped with decoding and encoding."""

import dataclasses
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import cv2
import numpy as np

from capture.files.clip import ClipFrame
from capture.frame import Frame, InputError, Sensor
from pipeline.develop.framing import get_full_roi
from pipeline.options import Options, Region
from pipeline.pipeline import Pipeline
from pipeline.result import Result


def process_frames(
    frames: Iterator[ClipFrame],
    options: Options,
    save_result: Callable[[ClipFrame, Result], None],
    edits_stored_pixels: bool = False,
) -> None:
    """Call `save_result` for each frame, in order.

    One thread decodes, one runs the pipeline, and one renders and saves. At most three frames are
    in memory at once. With `edits_stored_pixels`, a frame that has them is not rendered: its
    result has `removed_radiance` and an empty `image`.
    """
    cv2.setNumThreads(1)  # idle OpenCV threads busy-wait, on cores that these threads need
    pipeline = Pipeline()

    def save_rendered(clip_frame: ClipFrame, rendered: Future[Result]) -> None:
        save_result(clip_frame, rendered.result())

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        pending_save = writer.submit(lambda: None)
        for index, clip_frame in enumerate(_prefetch_items(frames, reader)):
            if clip_frame.is_scene_cut:
                pipeline = Pipeline()
            frame = clip_frame.frame
            is_edited = edits_stored_pixels and clip_frame.stored is not None
            frame_options = dataclasses.replace(options, removed_radiance=is_edited)
            deferred = pipeline.process_deferred(frame, apply_default_size(frame_options, frame))
            if is_edited:
                deferred = dataclasses.replace(deferred, render_image=lambda: np.empty(0))
            if error := deferred.error:  # unlike a call, a file must not keep its glare unnoticed
                if isinstance(error, InputError):
                    raise error
                raise InputError(f"Glare removal failed on frame {index + 1}: {error!r}") from error
            pending_save.result()
            # Separate tasks, so that the pixels of `deferred` are freed before the encoder's copy.
            pending_save = writer.submit(
                save_rendered, clip_frame, writer.submit(deferred.render_result)
            )
            del deferred
        pending_save.result()


def _prefetch_items[Item](items: Iterator[Item], executor: Executor) -> Iterator[Item]:
    """Yield `items`, while `executor` computes the next one."""
    next_item = executor.submit(next, items, None)
    while (item := next_item.result()) is not None:
        next_item = executor.submit(next, items, None)
        yield item


def apply_default_size(options: Options, frame: Frame) -> Options:
    """Without `--size`, give landscape polarization input the live output's default size.

    Portrait input keeps its size, because a 16:9 crop would discard most of it.
    """
    width, height = get_full_roi(frame).size_wh
    keeps_size = options.plain or options.region is Region.FRAME or frame.sensor is Sensor.ORDINARY
    if options.size_wh or keeps_size or height > width:
        return options
    return dataclasses.replace(options, size_wh=Options.size_wh)
