"""Reader for video files. PyAV is optional, so import this module only for a video."""

import itertools
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter

from capture.files.clip import (
    Clip,
    ClipFrame,
    CorruptFileError,
    InputOverrides,
    VideoDecoding,
    check_size,
)
from capture.files.colour import HDR_TRANSFER_CODES, ColourSpace, create_tagged_space
from capture.files.detection import detect_format, is_grey
from capture.files.formats.demuxer import demux_packets, get_start_time_s, open_container
from capture.files.formats.video_geometry import apply_geometry
from capture.frame import Encoding, Image, InputError, Sensor

CONTAINERS_WITH_DURATION = ("mov", "matroska", "avi")
DURATION_TOLERANCE_S = 0.25
SAMPLED_FRAMES = (0, 31, 15)  # start, stop, step: the first frame may be black in a fade-in
GREY_FORMATS = {"gray": "gray", **{f"gray{n}le": "gray16le" for n in (10, 12, 14, 16)}}
BT709_CODE, UNSPECIFIED_CODE, BT601_CODE = 1, 2, 6  # ITU-T H.273
MAX_SD_SIZE_WH = (1279, 576)
SCALING_FLAGS = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def open_video(path: Path, overrides: InputOverrides, decoding: VideoDecoding) -> Clip:
    with open_container(path) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise InputError(f"{path} holds no video that can be decoded: convert it to H.264.")
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        fps = float(stream.guessed_rate or stream.average_rate or overrides.fps)
        has_audio = bool(container.streams.audio)
        frame_count, index = stream.frames or None, stream.index
        canvas_wh = _find_canvas(container, stream, path) if decoding.has_constant_size else None
    reformatter, samples = VideoReformatter(), []
    with closing(_decode_displayed_frames(path, index, canvas_wh)) as frames:
        for sample in itertools.islice(frames, *SAMPLED_FRAMES):
            samples.append(_convert_to_srgb(sample, reformatter, SCALING_FLAGS))
            if not is_grey(samples[-1]):  # neither black nor a mosaic
                break
    if not samples:
        raise CorruptFileError(path, "it holds no frame")
    input_format = detect_format(samples, overrides, path)
    is_editable = (
        input_format.sensor is Sensor.ORDINARY
        and input_format.encoding is Encoding.SRGB
        and sample.format.name not in GREY_FORMATS
    )
    flags = Interpolation.BILINEAR if decoding.is_approximate and is_editable else SCALING_FLAGS

    def read_frames() -> Iterator[ClipFrame]:
        time_s, shape = -1 / fps, samples[0].shape
        for frame in _decode_displayed_frames(path, index, canvas_wh):
            pixels = _convert_to_srgb(frame, reformatter, flags)
            time_s = (
                frame.time if frame.time is not None and frame.time > time_s else time_s + 1 / fps
            )
            yield ClipFrame(
                input_format.make_frame(pixels, path, time_s),
                is_scene_cut=pixels.shape != shape,
                stored=frame if is_editable else None,
                duration_s=float(frame.duration * frame.time_base) or None,
            )
            shape = pixels.shape

    is_hdr = sample.color_trc in HDR_TRANSFER_CODES
    format_text = input_format.describe_pixels(samples[0], path)
    if is_editable and is_high_bit_depth(sample):
        depth_text = f"{sample.format.components[0].bits}-bit{' HDR' * is_hdr}"
        format_text = format_text.replace("8-bit sRGB", depth_text)
    return Clip(
        f"a video at {fps:.4g} fps{' with sound' * has_audio}: {format_text}",
        read_frames,
        frame_count,
        fps,
        files=(path,),
        video_path=path,
        is_high_bit_depth_video=is_editable and is_high_bit_depth(sample),
        is_hdr_video=is_hdr,
    )


def is_high_bit_depth(frame: av.VideoFrame) -> bool:
    return frame.format.components[0].bits > 8 or frame.color_trc in HDR_TRANSFER_CODES


def get_colour_space(frame: av.VideoFrame) -> ColourSpace:
    return create_tagged_space(frame.color_primaries, frame.color_trc, is_video=True)


def _get_sample_aspect_ratio(stream: av.VideoStream) -> float:
    return float(stream.sample_aspect_ratio or 1)


def _find_canvas(container: InputContainer, stream: av.VideoStream, path: Path) -> tuple[int, int]:
    """Return the size, in square pixels, that holds every key frame. Sizes change only there."""
    context = stream.codec_context
    sizes_wh = {(context.width, context.height)}
    if context.name == "mjpeg":
        context.skip_frame = "ALL"  # its decoder then reads only the header
    if context.name == "mjpeg" or not context.codec.intra_only:  # else all frames are decoded twice
        with suppress(av.FFmpegError):  # reported when the frames are read
            for packet in container.demux(stream):
                if packet.is_keyframe or not packet.size:
                    sizes_wh.update((frame.width, frame.height) for frame in packet.decode())
                    sizes_wh.add((context.width, context.height))
    width, height = map(max, zip(*sizes_wh, strict=True))
    width = round(width * _get_sample_aspect_ratio(stream))
    if len(sizes_wh) > 1:
        width, height = width + width % 2, height + height % 2
    check_size(path, width, height)
    return width, height


def _decode_displayed_frames(
    path: Path, index: int, canvas_wh: tuple[int, int] | None
) -> Generator[av.VideoFrame]:
    with open_container(path) as container:
        stream = container.streams[index]
        assert isinstance(stream, av.VideoStream)
        context, sample_aspect_ratio = stream.codec_context, _get_sample_aspect_ratio(stream)
        check_size(path, round(context.width * sample_aspect_ratio), context.height)
        frames = map(_complete_colour_tags, _decode_frames(container, stream, path))
        try:
            yield from apply_geometry(frames, sample_aspect_ratio, canvas_wh)
        except av.FFmpegError as error:
            raise CorruptFileError(path, error.strerror) from error


def _complete_colour_tags(frame: av.VideoFrame) -> av.VideoFrame:
    """Tag an untagged matrix as players take it: BT.709 for HD, and otherwise BT.601."""
    if frame.colorspace == UNSPECIFIED_CODE and not frame.format.is_rgb:
        is_hd = frame.width > MAX_SD_SIZE_WH[0] or frame.height > MAX_SD_SIZE_WH[1]
        frame.colorspace = BT709_CODE if is_hd else BT601_CODE
    return frame


def _convert_to_srgb(
    frame: av.VideoFrame, reformatter: VideoReformatter, flags: Interpolation
) -> Image:
    """Return (rows, columns, 3) uint8, or the one channel of a grey format at its own depth."""
    colour_space = get_colour_space(frame)
    needs_16_bits = not colour_space.is_srgb and is_high_bit_depth(frame)
    pixel_format = GREY_FORMATS.get(frame.format.name, "rgb48le" if needs_16_bits else "rgb24")
    converted = reformatter.reformat(frame, format=pixel_format, interpolation=flags, threads=1)
    pixels: Image = np.atleast_3d(converted.to_ndarray())
    return pixels if pixels.shape[2] == 1 else colour_space.convert_to_srgb(pixels, is_8_bit=True)


def _decode_frames(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[av.VideoFrame]:
    end_s = 0.0
    # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
    # Each frame instead gets the oldest decoding time within the decoder's reordering delay.
    is_avi = container.format.name == "avi"
    decoding_times: deque[int] = deque(maxlen=stream.codec_context.reorder_depth + 1)
    for packet in demux_packets(container):
        if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end_s = max(end_s, (timestamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream is stream:
            if is_avi and packet.dts is not None:
                decoding_times.append(packet.dts)
            for frame in stream.decode(packet):
                frame.time_base = stream.time_base
                if decoding_times:
                    frame.pts = decoding_times.popleft()
                yield frame
    end_s += get_start_time_s(container)
    duration_s = (container.duration or 0) / av.time_base
    if (
        container.format.name.startswith(CONTAINERS_WITH_DURATION)
        and duration_s - end_s > DURATION_TOLERANCE_S
    ):
        raise CorruptFileError(path, f"it ends after {end_s:.1f} of its {duration_s:.1f} seconds")
