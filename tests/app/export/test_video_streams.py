"""A video keeps its depth, colour tags, timing and side streams."""

import io
from fractions import Fraction

import numpy as np
import PIL.Image
import pytest

from capture.frame import Sensor
from tests.app.export.test_video import (
    BEEP_START_S,
    SAMPLE_RATE_HZ,
    create_audio_video,
    create_tagged_video,
    create_video,
    decode_stored_audio,
    decode_video,
    find_beep_time_s,
    read_audio_packets,
)
from tests.capture.files.samples import (
    NO_REMOVAL_OPTIONS,
    process_without_removal,
    render_frames,
    run_command,
)

av = pytest.importorskip("av")

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
SMALL_IMAGE = np.full((64, 64, 3), (200, 50, 50), np.uint8)
HDR10_PARAMETERS = (
    "log-level=none:max-cll=900,300:"
    "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
)


def create_colour_video(path, image, pixel_format, tags, codec="ffv1", options=None):
    """Write one frame whose RGB signal is `image`, with H.273 `tags` in `COLOUR_TAGS` order."""
    frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
        format=pixel_format, dst_colorspace=tags[0], dst_color_range=tags[1]
    )
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 25, options, width=frame.width, height=frame.height)
        video.codec_context.pix_fmt = pixel_format
        for name, value in zip(COLOUR_TAGS, tags, strict=True):
            setattr(frame, name, value)
            setattr(video.codec_context, name, value)
        container.mux([*video.encode(frame), *video.encode(None)])
    return path


def decode_first_frame(path):
    with av.open(str(path)) as container:
        return next(container.decode(video=0))


def convert_video(source, name, *options):
    """Return the output's path and the command's messages."""
    path = source.with_name(name)
    return path, run_command("process", source, path, *NO_REMOVAL_OPTIONS, *options)


def remux_video(source, path, edit_packet=lambda packet: None, edit_container=lambda _: []):
    with av.open(str(source)) as original, av.open(str(path), "w") as container:
        outputs = {s: container.add_stream_from_template(s) for s in original.streams}
        container.mux(edit_container(container))
        for packet in original.demux():
            if packet.size:
                edit_packet(packet)
                packet.stream = outputs[packet.stream]
                container.mux(packet)
    return path


@pytest.mark.parametrize(
    ("pixel_format", "tags", "name"),
    [
        ("yuv420p10le", (9, 1, 9, 18), "out.mov"),
        ("yuv420p10le", (9, 1, 9, 16), "out.webm"),
        ("yuv422p10le", (1, 1, 1, 1), "out.mkv"),
        ("yuv420p", (1, 2, 12, 13), "out.mp4"),
        ("yuv444p", (6, 2, 6, 6), "out.mp4"),
    ],
)
@pytest.mark.parametrize("options", [(), ("--size", "128x96")])
def test_depth_colour_tags_and_values_are_kept(tmp_path, pixel_format, tags, name, options):
    source = create_colour_video(tmp_path / "in.mkv", SMALL_IMAGE, pixel_format, tags)
    path, output = convert_video(source, name, *options)
    expected, actual = decode_first_frame(source), decode_first_frame(path)
    assert "tone-mapped" not in output
    assert tuple(getattr(actual, name) for name in COLOUR_TAGS) == tags
    assert actual.format.components[0].bits == expected.format.components[0].bits
    first, second = (
        x.to_ndarray(format="rgb24")[x.height // 2, x.width // 2] for x in (expected, actual)
    )
    assert np.abs(first.astype(int) - second).max() <= 3


def test_hdr10_metadata_is_kept_and_avi_is_tone_mapped(tmp_path):
    options = {"x265-params": HDR10_PARAMETERS}
    source = tmp_path / "in.mp4"
    create_colour_video(source, SMALL_IMAGE, "yuv420p10le", (9, 1, 9, 16), "libx265", options)
    expected, actual = map(decode_first_frame, (source, convert_video(source, "out.mp4")[0]))
    for name in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(actual.side_data[name]) == bytes(expected.side_data[name])
    path, output = convert_video(source, "out.avi")
    assert ("tone-mapped" in output, decode_first_frame(path).color_trc) == (True, 1)


def test_wide_gamut_sdr_is_converted_for_images(tmp_path):
    source = create_colour_video(tmp_path / "in.mkv", SMALL_IMAGE, "yuv420p", (1, 1, 12, 1))
    assert process_without_removal(source)[0][0, 8, 8] == pytest.approx((217, 0, 38), abs=6)


@pytest.mark.parametrize(
    ("pixel_format", "tags"), [("yuv420p", (6, 2, 1, 1)), ("yuv420p10le", (9, 1, 9, 18))]
)
def test_video_output_removes_same_glare_as_image_output(tmp_path, pixel_format, tags):
    photo = render_frames(Sensor.ORDINARY, count=1, size_wh=(640, 360))[0]
    source = create_colour_video(tmp_path / "in.mkv", photo, pixel_format, tags)
    before, expected = (process_without_removal(source, "--strength", x)[0] for x in (0, 1))
    actual = process_without_removal(convert_video(source, "out.mp4", "--strength", 1)[0])[0]
    is_glare = (before.astype(int) - expected).max(-1) > 15
    assert is_glare.sum() > 300
    error, change = (np.abs(x.astype(int) - expected)[is_glare].mean() for x in (actual, before))
    assert error < 0.2 * change


def test_interlaced_video_is_deinterlaced(tmp_path):
    with av.open(str(source := tmp_path / "in.mp4"), "w") as container:
        options = {"qp": "1", "x264-params": "tff=1"}
        video = container.add_stream("libx264", 25, options, width=128, height=64)
        for index in range(5):  # a bar that moves 8 pixels per field
            image = np.full((64, 128, 3), (20, 20, 80), np.uint8)
            for field in (0, 1):
                image[field::2, 16 * index + 8 * field :][:, :24] = 220
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(video.encode(None))
    images, times_s = decode_video(convert_video(source, "out.mp4")[0])
    assert times_s == pytest.approx(np.arange(5) / 25)
    assert np.abs(np.diff(images[2][..., 1].astype(int), axis=0)).mean() < 2


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
def test_timestamp_reset_keeps_audio_synchronized(tmp_path, name):
    part = create_video(tmp_path / "part.ts", [SMALL_IMAGE] * 10)
    (source := tmp_path / "in.ts").write_bytes(2 * part.read_bytes())
    path, _ = convert_video(source, name)
    times_s = decode_video(path)[1]
    assert np.diff(times_s[10:]) == pytest.approx(np.diff(times_s[:10]), abs=0.002)
    assert 0.96 < times_s[10] - times_s[0] < 1.15
    with av.open(str(path)) as container:
        frames = [x for x in container.decode(audio=0) if x.time > times_s[10] + 0.2]
    beep_s = next(frame.time for frame in frames if np.abs(frame.to_ndarray()).max() > 0.2)
    assert beep_s - times_s[10] == pytest.approx(BEEP_START_S, abs=0.03)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm"])
@pytest.mark.parametrize("source_name", ["in.mp4", "in.mkv"])
def test_last_frame_keeps_its_duration(tmp_path, source_name, name):
    def extend_last_frame(packet):
        if packet.pts * packet.time_base > 0.95:
            packet.duration = round(2 / packet.time_base)

    plain = create_video(tmp_path / "plain.mp4", [SMALL_IMAGE] * 10, audio_codec=None)
    source = remux_video(plain, tmp_path / source_name, extend_last_frame)
    with av.open(str(convert_video(source, name)[0])) as container:
        assert container.duration / av.time_base == pytest.approx(2.96, abs=0.01)


@pytest.mark.parametrize("name", ["out.mp4", "out.webm", "out.avi"])
def test_late_audio_keeps_its_offset(tmp_path, name):
    def delay_audio(packet):
        if packet.stream.type == "audio":
            packet.pts = packet.dts = packet.pts + round(Fraction(3, 10) / packet.time_base)

    plain = create_video(tmp_path / "plain.mkv", [SMALL_IMAGE] * 10, audio_codec="pcm_s16le")
    path, _ = convert_video(remux_video(plain, tmp_path / "in.mkv", delay_audio), name)
    assert find_beep_time_s(path) == pytest.approx(BEEP_START_S + 0.3, abs=0.02)
    assert np.abs(decode_stored_audio(path)).max() < 0.7


@pytest.mark.parametrize("names", [["a.mp4", "b.mkv"], ["a.webm", "b.mov"]])
def test_text_subtitles_are_converted(tmp_path, names):
    path = create_tagged_video(tmp_path / "in.mkv")
    for name in names:
        path, _ = convert_video(path, name)
        with av.open(str(path)) as container:
            cues = [
                (subtitle.dialogue, float(p.pts * p.time_base), float(p.duration * p.time_base))
                for p in container.demux(subtitles=0)
                for subtitle in (p.decode() if p.size else ())
                if subtitle.dialogue
            ]
        assert cues == [(b"Hi", pytest.approx(0.1, abs=0.05), pytest.approx(0.4))]


def test_cover_art_and_attachments_are_kept_or_named(tmp_path):
    PIL.Image.fromarray(SMALL_IMAGE).save(cover := io.BytesIO(), "JPEG")

    def add_attachments(container):
        container.add_attachment("cover.jpg", "image/jpeg", cover.getvalue())
        container.add_attachment("font.ttf", "font/ttf", b"glyphs")
        return []

    plain = create_video(tmp_path / "plain.mkv", [SMALL_IMAGE] * 2)
    path = source = remux_video(plain, tmp_path / "in.mkv", edit_container=add_attachments)
    for name in ("a.mkv", "b.mp4", "c.mp4", "d.mkv"):
        path, _ = convert_video(path, name)
        with av.open(str(path)) as container:
            assert bytes(next(container.demux(video=1))) == cover.getvalue()
    assert b"glyphs" in (tmp_path / "a.mkv").read_bytes()
    assert "out.webm: cover art, attachment stream" in convert_video(source, "out.webm")[1]
    stripped, output = convert_video(source, "out.mp4", "--strip-metadata")
    assert cover.getvalue() not in stripped.read_bytes()
    assert "cover art" in output


def test_timecode_and_phone_tags_are_kept_or_named(tmp_path):
    tags = {"timecode": "01:02:03:04", "com.apple.quicktime.make": "Apple"}
    plain = create_video(tmp_path / "plain.mkv", [SMALL_IMAGE] * 10)
    path = remux_video(
        plain, tmp_path / "in.mkv", edit_container=lambda x: x.metadata.update(tags) or []
    )
    for name in ("a.mov", "b.mp4", "c.mkv"):
        path, output = convert_video(path, name)
        assert "Not written" not in output
        with av.open(str(path)) as container:
            written = container.metadata | container.streams.video[0].metadata
        assert tags.items() <= {key.lower(): value for key, value in written.items()}.items()
    assert "tag com.apple.quicktime.make" in convert_video(path, "out.avi")[1]


def create_constant_rate_video(path, codec="libx264", pixel_format="yuv420p"):
    """Write 15 frames at 25 fps, with B-frames if `codec` has them."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 25, {"bf": "2"}, width=64, height=64)
        video.codec_context.pix_fmt = pixel_format
        for _ in range(15):
            container.mux(video.encode(av.VideoFrame.from_ndarray(SMALL_IMAGE, "rgb24")))
        container.mux(video.encode(None))
    return path


def has_b_frames(path):
    with av.open(str(path)) as container:
        return av.video.frame.PictureType.B in {x.pict_type for x in container.decode(video=0)}


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.avi"])
@pytest.mark.parametrize(
    ("source_name", "codec"), [("in.mp4", "libx264"), ("in.avi", "libx264"), ("in.avi", "mpeg4")]
)
def test_constant_rate_video_keeps_its_timing_with_b_frames(tmp_path, source_name, codec, name):
    source = create_constant_rate_video(tmp_path / source_name, codec)
    assert has_b_frames(source)
    path, _ = convert_video(source, name)
    start_s = 0.04 if name == "out.avi" else 0  # FFmpeg's guess at an AVI's presentation times
    assert decode_video(path)[1] == pytest.approx(start_s + np.arange(15) / 25)
    with av.open(str(path)) as container:
        assert container.duration / av.time_base == pytest.approx(0.6)
    if source_name == "in.mp4":
        assert has_b_frames(path) == (name != "out.avi")


def test_variable_rate_10_bit_mp4_has_no_b_frames(tmp_path):
    source = create_video(
        tmp_path / "in.mkv", [SMALL_IMAGE] * 10, "ffv1", None, pixel_format="yuv420p10le"
    )
    assert not has_b_frames(convert_video(source, "out.mp4")[0])


def test_dropped_alpha_is_named(tmp_path):
    source = create_constant_rate_video(tmp_path / "in.mkv", "ffv1", "yuva420p")
    assert "out.mp4: alpha." in convert_video(source, "out.mp4")[1]


def test_track_title_is_kept_across_containers(tmp_path):
    path = create_tagged_video(tmp_path / "in.mkv")
    for name in ("a.mov", "b.mp4", "c.mkv"):
        path, output = convert_video(path, name)
        assert "Not written" not in output
    with av.open(str(path)) as container:
        assert container.streams.audio[0].metadata["title"] == "Commentary"


@pytest.mark.parametrize("name", ["out.mp4", "out.webm"])
@pytest.mark.parametrize("layout", ["2.1", "3.0", "quad", "4.0", "5.0(side)", "6.0", "7.0"])
def test_transcoding_does_not_mix_channels(tmp_path, layout, name):
    channel_count = av.AudioLayout(layout).nb_channels
    frequencies_hz = 30 + 10 * np.arange(channel_count)  # an LFE channel holds only low ones
    wave = 0.4 * np.sin(2 * np.pi * np.outer(frequencies_hz, np.arange(48_000) / SAMPLE_RATE_HZ))
    source = create_audio_video(tmp_path / "in.mov", np.float32(wave), "pcm_s16le", layout)
    samples = decode_stored_audio(convert_video(source, name)[0])[:, :SAMPLE_RATE_HZ]
    is_audible = np.abs(np.fft.rfft(samples))[:, frequencies_hz] > 0.05 * SAMPLE_RATE_HZ
    assert is_audible.any(0).all()
    assert is_audible.sum(1).max() == 1


@pytest.mark.parametrize(
    ("source_name", "codec", "name"),
    [
        ("in.mp4", "libopus", "out.mp4"),
        ("in.MP4", "flac", "out.mp4"),
        ("in.mov", "pcm_mulaw", "out.mov"),
        ("in.avi", "libmp3lame", "out.avi"),
        ("in.ts", "mp2", "out.mkv"),
    ],
)
def test_audio_is_copied_if_container_allows(tmp_path, source_name, codec, name):
    source = create_video(tmp_path / source_name, [SMALL_IMAGE] * 10, audio_codec=codec)
    actual, expected = map(read_audio_packets, (convert_video(source, name)[0], source))
    assert b"".join(actual) == b"".join(expected)


def test_mjpeg_frame_size_increase_is_not_shrunk(tmp_path):
    with av.open(str(source := tmp_path / "in.mkv"), "w") as container:
        video = container.add_stream("mjpeg", 25, width=32, height=32, pix_fmt="yuvj420p")
        for index, side in enumerate((32, 64, 32)):
            PIL.Image.fromarray(SMALL_IMAGE[:side, :side]).save(buffer := io.BytesIO(), "JPEG")
            packet = av.Packet(buffer.getvalue())
            packet.stream, packet.pts, packet.time_base = video, index, Fraction(1, 25)
            packet.is_keyframe = True
            container.mux(packet)
    assert process_without_removal(source)[0].shape == (3, 64, 64, 3)
