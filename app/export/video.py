"""Video output with other streams, through PyAV. PyAV is optional, so import this module lazily."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from app.export.edit import Edit
from app.export.remuxer import StreamRemuxer, find_trimmed_audio
from app.export.staging import stage_file, translate_write_errors
from app.export.video_encoder import VideoEncoder
from app.export.video_metadata import copy_metadata, list_dropped_metadata
from app.export.writer import FrameWriter, format_omissions
from capture.files.clip import ClipFrame
from capture.files.formats.demuxer import demux_packets, open_container
from capture.frame import FPS, Image, InputError

FAST_START_SUFFIXES = (".mp4", ".m4v", ".mov")
REORDERED_FRAME_COUNT = 6  # the encoders put at most 4 B-frames between two other frames
MAX_INTERVAL_RATIO = 1.1  # allows for rounded timestamps


@contextmanager
def open_video_writer(
    path: Path,
    fps: float = FPS,
    source_path: Path | None = None,
    input_paths: Sequence[Path] = (),
    keeps_metadata: bool = True,
    report_note: Callable[[str], None] | None = None,
    is_high_bit_depth: bool = False,
) -> Iterator[FrameWriter]:
    """Write a video with the other streams, tags and chapters of `source_path`, if given.

    `report_note` receives one line that names what is not written. A frame without a `source`
    follows the previous one by 1 / `fps` seconds.
    """
    with stage_file(path, input_paths) as temporary_path, ExitStack() as stack:
        try:
            source = stack.enter_context(open_container(source_path)) if source_path else None
            options = _get_muxer_options(temporary_path.suffix, source if keeps_metadata else None)
            container = stack.enter_context(av.open(str(temporary_path), "w", options=options))
            uses_b_frames = _supports_b_frames(temporary_path.suffix, source_path)
            encoder = VideoEncoder(container, fps, is_high_bit_depth, uses_b_frames)
            remuxer, omitted_names = None, []
            if source_path and source and (video := source.streams.best("video")):
                trimmed_indices = find_trimmed_audio(source_path)
                remuxer = StreamRemuxer(source, container, trimmed_indices, keeps_metadata)
                omitted_names = remuxer.list_dropped_streams()
                if keeps_metadata:
                    streams = {video.index: container.streams[0], **remuxer.output_streams}
                    copy_metadata(source, container, streams)

            def write_frame(image: Image | Edit, source: ClipFrame | None = None) -> None:
                with translate_write_errors(path):
                    presentation_time_s = encoder.encode_frame(image, source)
                    if remuxer:
                        remuxer.remux_until(presentation_time_s)

            yield write_frame
            encoder.flush()
            if remuxer:
                remuxer.remux_until(float("inf"))
            with translate_write_errors(path):
                container.close()
            if source and keeps_metadata:
                omitted_names += list_dropped_metadata(source, temporary_path)
        except av.FFmpegError as error:
            raise InputError(f"Cannot write {path} ({error.strerror}): try .mkv.") from error
    if report_note and (omitted_names := encoder.omitted_names + omitted_names):
        report_note(format_omissions(path, omitted_names))


def _supports_b_frames(suffix: str, source_path: Path | None) -> bool:
    """Return whether the output keeps its timing with B-frames, which save a quarter of its size.

    AVI has no presentation times. An MP4's duration is the span of its decoding times, which lag
    by whole frames, so it is right only if the first and the last frames have equal durations.
    """
    if suffix not in FAST_START_SUFFIXES:
        return suffix != ".avi"
    if not source_path:  # a recording's frame times are not known in advance
        return False
    with open_container(source_path) as container:
        video = container.streams.best("video")
        timings = sorted(
            (packet.pts, packet.duration or 0)
            for packet in demux_packets(container)
            if packet.stream is video and packet.pts is not None and not packet.is_discard
        )
    if not timings:
        return False
    durations = np.diff([pts for pts, _ in timings], append=sum(timings[-1]))
    durations = np.hstack([durations[:REORDERED_FRAME_COUNT], durations[-REORDERED_FRAME_COUNT:]])
    return bool(durations.max() <= MAX_INTERVAL_RATIO * durations.min())


def _get_muxer_options(suffix: str, tag_source: InputContainer | None) -> dict[str, str]:
    if suffix not in FAST_START_SUFFIXES:
        return {}
    # A phone's keys, such as com.apple.quicktime.make, need a tag list that excludes cover art.
    has_phone_tags = (
        tag_source is not None
        and len(tag_source.streams.video) == 1
        and any(key.lower().startswith("com.") for key in tag_source.metadata)
    )
    return {"movflags": "+faststart" + "+use_metadata_tags" * has_phone_tags}
