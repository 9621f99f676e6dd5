"""Copies or converts a video's audio, subtitles, cover art and attachments."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer, OutputContainer
from av.stream import AttachmentStream, Discard, Disposition, Stream
from av.subtitles.stream import SubtitleStream

from capture.files.formats.demuxer import demux_packets, get_start_time_s, open_container

PCM_CODECS = (
    *("pcm_u8", "pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be"),
    *("pcm_s32le", "pcm_s32be", "pcm_f32le"),
)
# The audio codecs that players support in each container: a subset of those that FFmpeg muxes.
# It applies to a change of container; in the input's own, any codec that FFmpeg muxes is copied.
COPYABLE_AUDIO_CODECS = {
    "mp4": ("aac", "mp3", "ac3", "eac3", "alac"),
    "ipod": ("aac", "ac3", "alac"),
    "mov": ("aac", "mp3", "ac3", "eac3", "alac", *PCM_CODECS),
    "matroska": (
        *("aac", "mp2", "mp3", "ac3", "eac3", "dts", "opus", "vorbis"),
        *("alac", "flac", "truehd", "wavpack", *PCM_CODECS),
    ),
    "webm": ("opus", "vorbis"),
    "avi": ("mp2", "mp3", "ac3", "pcm_s16le"),
}
COPYABLE_SUBTITLE_CODECS = {
    **dict.fromkeys(("mp4", "ipod", "mov"), ("mov_text",)),
    "matroska": ("subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"),
    "webm": ("webvtt",),
    "avi": (),
}
TRANSCODE_SUBTITLE_CODECS = {
    **dict.fromkeys(("mp4", "ipod", "mov"), "mov_text"),
    **{"matroska": "ass", "webm": "webvtt"},
}
TRANSCODE_AUDIO_CODECS = {"webm": "libopus", "avi": "pcm_s16le"}  # the default is AAC
AUDIO_SAMPLE_RATE_HZ = 48_000
MAX_TRANSCODE_CHANNEL_COUNT = 8  # the limit of AAC and Opus; more channels are mixed to stereo
# FFmpeg's default layout for their channel count has other speakers, and would mix them.
NON_DEFAULT_LAYOUTS = ("3.0", "3.1", "quad", "quad(side)", "4.1", "6.0", "hexagonal", "7.0")
# Opus has one layout per channel count. These get the smallest that has all their speakers.
OPUS_LAYOUTS = {
    **dict.fromkeys(("2.1", "3.1", "4.1"), "5.1"),
    **dict.fromkeys(("6.0", "hexagonal"), "6.1"),
    **{"quad(side)": "quad", "4.0": "5.0", "7.0": "7.1"},
}
MAX_PRIMING_SAMPLE_COUNT = 2112  # Apple's AAC encoder delay; AC-3, MP3 and Opus have less
MAX_AUDIO_GAP_S = 0.03  # AVI has no timestamps, so longer gaps are filled with silence
COVER_TYPES = {"mjpeg": "jpeg", "png": "png"}  # MIME subtypes, by codec


def _get_codec_name(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "no decoder"


def _is_lossless(stream: av.AudioStream) -> bool:
    codec = stream.codec_context.codec
    return codec.lossless and not codec.lossy


def _select_layout(layout: av.AudioLayout, codec: str) -> str:
    """Return the layout in which `codec` encodes the channels of `layout` without mixing them."""
    if layout.nb_channels > MAX_TRANSCODE_CHANNEL_COUNT:
        return "stereo"
    if layout.name not in NON_DEFAULT_LAYOUTS:
        layout = av.AudioLayout(f"{layout.nb_channels}c")  # FFmpeg's default for that count
    return OPUS_LAYOUTS.get(layout.name, layout.name) if codec == "libopus" else layout.name


def find_trimmed_audio(path: Path) -> set[int]:
    """Return the indices of the audio streams from which an edit list removes leading samples.

    Copying such a stream would keep the removed audio in the output. Encoder priming, which an
    edit list also removes, does not count.
    """
    with open_container(path) as container:
        if not container.format.name.startswith("mov"):
            return set()
        streams = {s.index: s for s in container.streams.audio if s.codec_context}
        for unused_stream in container.streams.video:
            unused_stream.discard = Discard.all
        start_s = get_start_time_s(container)
        discarded_s = dict.fromkeys(streams, Fraction(0))
        trimmed_indices = set()
        for packet in container.demux():
            if (index := packet.stream_index) not in streams or packet.pts is None:
                continue
            if packet.is_discard:
                discarded_s[index] += (packet.duration or 0) * packet.time_base
                continue
            lead_s = float(start_s - packet.pts * packet.time_base)
            removed_s = discarded_s[index] + max(lead_s, 0)
            priming_count = 0 if _is_lossless(streams[index]) else MAX_PRIMING_SAMPLE_COUNT
            if removed_s * streams[index].codec_context.sample_rate > priming_count + 0.5:
                trimmed_indices.add(index)
        return trimmed_indices


def _is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


class StreamRemuxer:
    """Copies the streams whose codec `target` supports, and transcodes other audio and text.

    The streams in `trimmed_indices` are always transcoded, since the decoder applies edit lists.
    """

    def __init__(
        self,
        source: InputContainer,
        target: OutputContainer,
        trimmed_indices: set[int],
        keeps_cover: bool,
    ) -> None:
        self._source, self._target = source, target
        self.output_streams: dict[int, Stream] = {}  # by the index of the input stream
        self._copied_indices: set[int] = set()
        self._end_times_s: dict[int, float] = {}
        for stream in source.streams:
            output_stream: Stream | None = None
            if isinstance(stream, av.AudioStream) and stream.codec_context:  # else no decoder
                output_stream = self._add_audio(stream, stream.index in trimmed_indices)
            elif isinstance(stream, SubtitleStream) and stream.codec_context:
                output_stream = self._add_subtitles(stream)
            elif _is_cover(stream) and keeps_cover and _get_codec_name(stream) in COVER_TYPES:
                output_stream = self._add_cover(stream)
            elif isinstance(stream, AttachmentStream) and target.format.name == "matroska":
                mime_type = stream.mimetype or "application/octet-stream"
                output_stream = target.add_attachment(stream.name or "", mime_type, stream.data)
            if output_stream:
                self.output_streams[stream.index] = output_stream
                if output_stream.type != "attachment":
                    output_stream.metadata.clear()
                    output_stream.metadata.update(language=stream.language or "und")
                    output_stream.disposition = stream.disposition
        self._packet_times_s = self._remux_packets() if self.output_streams else iter(())
        self._position_s = float("-inf")

    def _add_copy(self, stream: Stream) -> Stream:
        self._copied_indices.add(stream.index)
        return self._target.add_stream_from_template(stream)

    def _add_audio(self, stream: av.AudioStream, is_trimmed: bool) -> Stream:
        context, target = stream.codec_context, self._target
        codec = context.codec.canonical_name
        is_same_format = Path(self._source.name).suffix.lower() == Path(target.name).suffix
        is_supported = codec in (
            target.supported_codecs if is_same_format else COPYABLE_AUDIO_CODECS[target.format.name]
        )
        if target.format.name == "avi":
            start_s = float((stream.start_time or 0) * stream.time_base)
            is_supported &= start_s - get_start_time_s(self._source) < MAX_AUDIO_GAP_S
        if is_supported and not is_trimmed:
            return self._add_copy(stream)
        if is_supported and _is_lossless(stream):
            output_stream = cast(av.AudioStream, target.add_stream(codec, context.sample_rate))
            output_stream.codec_context.layout = context.layout
            output_stream.codec_context.format = context.format or "s32"
            return output_stream
        codec = TRANSCODE_AUDIO_CODECS.get(target.format.name, "aac")
        layout = _select_layout(context.layout, codec)
        return target.add_stream(codec, AUDIO_SAMPLE_RATE_HZ, layout=layout)

    def _add_subtitles(self, stream: SubtitleStream) -> Stream | None:
        if _get_codec_name(stream) in COPYABLE_SUBTITLE_CODECS[self._target.format.name]:
            return self._add_copy(stream)
        codec = TRANSCODE_SUBTITLE_CODECS.get(self._target.format.name)
        if not codec or not stream.codec_context.codec.text_sub:
            return None
        stream.codec_context.open(strict=False)
        output_stream = cast(SubtitleStream, self._target.add_stream(codec))
        output_stream.codec_context.subtitle_header = stream.codec_context.subtitle_header
        output_stream.codec_context.time_base = Fraction(1, 1000)
        return output_stream

    def _add_cover(self, stream: Stream) -> Stream | None:
        if self._target.format.name in ("mp4", "ipod"):
            return self._add_copy(stream)
        if self._target.format.name != "matroska":
            return None
        with open_container(Path(self._source.name)) as container:
            data = bytes(next(container.demux(stream.index)))
        subtype = COVER_TYPES[_get_codec_name(stream)]
        name = stream.metadata.get("filename", f"cover.{subtype.replace('jpeg', 'jpg')}")
        return self._target.add_attachment(name, f"image/{subtype}", data)

    def list_dropped_streams(self) -> list[str]:
        """Describe the unwritten streams. A MOV's timecode and chapter tracks are rebuilt."""
        video = self._source.streams.best("video")
        return [
            "cover art"
            if _is_cover(stream)
            else f"{stream.type} stream {stream.index} ({_get_codec_name(stream)})"
            for stream in self._source.streams
            if stream is not video
            and stream.index not in self.output_streams
            and not (stream.type == "data" and "timecode" in stream.metadata)
            and not (stream.name == "bin_data" and self._source.chapters())
        ]

    def remux_until(self, time_s: float) -> None:
        """Write packets up to `time_s`. Interleaving with video bounds the muxer's buffer."""
        while self._position_s < time_s:
            self._position_s = next(self._packet_times_s, float("inf"))

    def _remux_packets(self) -> Iterator[float]:
        """Write the packets, yielding each timestamp in seconds before its packet."""
        last_timestamps: dict[int, int] = {}
        for packet in demux_packets(self._source):
            index = packet.stream_index
            stream, output_stream = self._source.streams[index], self.output_streams.get(index)
            if not output_stream or output_stream.type == "attachment" or not packet.size:
                continue
            if stream.type == "subtitle" and (packet.is_discard or (packet.pts or 0) < 0):
                continue  # removed by the edit list
            if stream.type == "audio" and index in last_timestamps:
                if packet.is_discard and index in self._copied_indices:
                    continue  # after the end of the edit list
                is_repeated = packet.pts is not None and packet.pts <= last_timestamps[index]
                if is_repeated and not self._source.format.name.startswith("mov"):
                    continue  # an overlap at a timestamp reset
            if packet.pts is not None:  # some containers omit the timestamp of most packets
                packet.dts = packet.pts
                if not packet.is_discard:
                    last_timestamps[index] = packet.pts
                yield float(packet.pts * packet.time_base)
            if index in self._copied_indices:
                packet.stream = output_stream
                self._target.mux(packet)
            elif isinstance(stream, SubtitleStream):
                self._transcode_subtitle(stream, packet)
            else:
                self._transcode_audio(index, packet)
        for index, output_stream in self.output_streams.items():
            if isinstance(output_stream, av.AudioStream) and index not in self._copied_indices:
                self._transcode_audio(index, None)
                self._target.mux(output_stream.encode(None))

    def _transcode_subtitle(self, stream: SubtitleStream, packet: av.Packet[Any]) -> None:
        if subtitle := stream.codec_context.decode2(packet):
            output_stream = cast(SubtitleStream, self.output_streams[stream.index])
            output = output_stream.codec_context.encode_subtitle(subtitle)
            output.stream, output.time_base = output_stream, packet.time_base
            output.pts, output.dts, output.duration = packet.pts, packet.pts, packet.duration
            self._target.mux(output)

    def _transcode_audio(self, index: int, packet: av.Packet[Any] | None) -> None:
        output_stream = cast(av.AudioStream, self.output_streams[index])
        for frame in cast(av.AudioStream, self._source.streams[index]).decode(packet):
            if self._target.format.name == "avi" and frame.time is not None:
                end_s = self._end_times_s.get(index, 0.0)
                if frame.time - end_s > MAX_AUDIO_GAP_S:
                    self._target.mux(output_stream.encode(_create_silence(frame, end_s)))
                    end_s = frame.time
                self._end_times_s[index] = end_s + frame.samples / frame.sample_rate
            self._target.mux(output_stream.encode(frame))


def _create_silence(next_frame: av.AudioFrame, start_s: float) -> av.AudioFrame:
    """Return the frame that lasts from `start_s` to `next_frame`."""
    sample_count = round(((next_frame.time or 0) - start_s) * next_frame.sample_rate)
    frame = av.AudioFrame(next_frame.format, next_frame.layout, sample_count)
    zero = b"\x80" if frame.format.bits == 8 else b"\0"  # 8-bit samples are unsigned
    for plane in frame.planes:
        plane.update(zero * plane.buffer_size)
    frame.sample_rate, frame.time_base = next_frame.sample_rate, next_frame.time_base
    frame.pts = round(start_s / float(frame.time_base))
    return frame
