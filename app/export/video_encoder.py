"""Encodes a video stream, with each frame's timestamp and duration."""

import os
import struct
from fractions import Fraction

import av
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from app.export.edit import Edit
from app.export.video_frames import COLOUR_TAGS, convert_image, edit_frame
from app.export.writer import check_same_size
from capture.files.clip import ClipFrame
from capture.frame import Image

H264 = "libx264", {"crf": "17", "preset": "veryfast"}
# Unlike 10-bit H.264, 10-bit HEVC has hardware decoders.
HEVC = "libx265", {"crf": "18", "preset": "veryfast", "x265-params": "log-level=none"}
VP9 = "libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "5", "row-mt": "1"}
AV1 = "libsvtav1", {"crf": "22", "preset": "10"}  # PyAV's VP9 encoder has only 8 bits
TIME_BASE_S = Fraction(1, 90_000)
OMITTED_SIDE_DATA = {
    "DOVI_METADATA": "Dolby Vision metadata",
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "MASTERING_DISPLAY_METADATA": "mastering display metadata",
    "SPHERICAL": "360-degree projection",
    "A53_CC": "closed captions",
    "ICC_PROFILE": "ICC profile",
}


class VideoEncoder:
    """Encodes YUV 4:2:0, which players render consistently, with the first frame's colour tags."""

    def __init__(
        self, container: OutputContainer, fps: float, is_high_bit_depth: bool, uses_b_frames: bool
    ) -> None:
        self.omitted_names: list[str] = []
        name = container.format.name
        codec, options = ((VP9, AV1) if name == "webm" else (H264, HEVC))[is_high_bit_depth]
        os.environ.setdefault("SVT_LOG", "1")  # SVT-AV1 prints more than errors by default
        rate = Fraction(fps).limit_denominator(1001)
        self._is_constant_rate = name == "avi"  # AVI has no timestamps
        stream = container.add_stream(codec, rate, options | ({} if uses_b_frames else {"bf": "0"}))
        assert isinstance(stream, av.VideoStream)
        self._time_base_s = 1 / rate if self._is_constant_rate else TIME_BASE_S
        context = stream.codec_context
        context.time_base = stream.time_base = self._time_base_s
        context.thread_type = "FRAME"
        if codec == HEVC[0] and name != "matroska":
            context.codec_tag = "hvc1"  # Apple's players reject the default, hev1
        self._container, self._stream, self._reformatter = container, stream, VideoReformatter()
        self._frame_duration = round(1 / rate / self._time_base_s)
        self._durations_by_pts: dict[int | None, int] = {}
        self._shape: tuple[int, ...] = ()
        self._pts = -self._frame_duration

    def encode_frame(self, image: Image | Edit, source: ClipFrame | None) -> float:
        """Encode the arguments of a `FrameWriter`, and return the presentation time in seconds."""
        if isinstance(image, Edit):
            assert source and isinstance(source.stored, av.VideoFrame)
            frame = edit_frame(source.stored, image, self._reformatter)
        else:
            frame = convert_image(image, self._reformatter)
        pts, duration = self._pts + self._frame_duration, self._frame_duration
        if source:
            pts = round(source.frame.time_s / self._time_base_s)
            duration = round((source.duration_s or 0) / self._time_base_s) or duration
        if not self._shape:
            self._configure_encoder(frame, source)
            pts = 0 if self._is_constant_rate else pts  # AVI cannot delay its first frame
        check_same_size((frame.height, frame.width), self._shape)
        self._pts = max(pts, self._pts + 1, 0)
        self._durations_by_pts[self._pts] = duration
        frame.pts, frame.time_base = self._pts, self._time_base_s
        self._encode_and_mux(frame)
        return float(self._pts * self._time_base_s)

    def flush(self) -> None:
        self._encode_and_mux(None)

    def _configure_encoder(self, frame: av.VideoFrame, source: ClipFrame | None) -> None:
        context, self._shape = self._stream.codec_context, (frame.height, frame.width)
        context.width, context.height, context.format = frame.width, frame.height, frame.format
        for name in COLOUR_TAGS:
            setattr(context, name, getattr(frame, name))
        if not (source and isinstance(source.stored, av.VideoFrame)):
            return
        side_data = {data.type.name: bytes(data) for data in source.stored.side_data.values()}
        if context.name == HEVC[0]:
            parameters = [str(context.options["x265-params"]), *_pop_hdr10_parameters(side_data)]
            context.options["x265-params"] = ":".join(parameters)
        self.omitted_names = [name for key, name in OMITTED_SIDE_DATA.items() if key in side_data]
        # FFmpeg decodes every GIF with alpha.
        stored_format = source.stored.format
        if not stored_format.is_rgb and any(x.is_alpha for x in stored_format.components):
            self.omitted_names.append("alpha")

    def _encode_and_mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations_by_pts.pop(packet.pts, self._frame_duration)
            self._container.mux(packet)


def _pop_hdr10_parameters(side_data: dict[str, bytes]) -> list[str]:
    """Convert FFmpeg's AVMasteringDisplayMetadata and AVContentLightMetadata for x265."""
    parameters = []
    if data := side_data.pop("MASTERING_DISPLAY_METADATA", None):
        ratios = [n / (d or 1) for n, d in struct.iter_unpack("2i", data[:80])]
        red, green, blue, white = (
            f"({round(50_000 * ratios[i])},{round(50_000 * ratios[i + 1])})" for i in (0, 2, 4, 6)
        )
        luminance = f"({round(10_000 * ratios[9])},{round(10_000 * ratios[8])})"
        parameters.append(f"master-display=G{green}B{blue}R{red}WP{white}L{luminance}")
    if data := side_data.pop("CONTENT_LIGHT_LEVEL", None):
        parameters.append("max-cll={},{}".format(*struct.unpack_from("2I", data)))
    return parameters
