"""Video input and output: rotation, timestamps, audio and colours."""

import struct
import sys
from fractions import Fraction

import numpy as np
import pytest

from tests.capture.files.samples import (
    NO_REMOVAL_OPTIONS,
    load_image,
    process_without_removal,
    render_frames,
    render_photo,
    run_command,
    run_failing_command,
    save_pixels,
    snapshot_directory,
)

av = pytest.importorskip("av")

TIMES_MS = (0, 40, 80, 200, 240, 500, 540, 580, 900, 960)  # variable frame rate, as from a phone
SAMPLE_RATE_HZ, BEEP_START_S = 48_000, 0.5


def create_video(
    path, images, codec="libx264", audio_codec="aac", rotation=(), pixel_format="yuv420p", **options
):
    with av.open(str(path), "w", options=options) as container:
        video = container.add_stream(codec, 25)
        context = video.codec_context
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt, context.time_base = pixel_format, Fraction(1, 1000)
        if rotation:
            video.set_display_rotation(*rotation)
        audio = audio_codec and container.add_stream(audio_codec, SAMPLE_RATE_HZ, layout="mono")
        for image, time_ms in zip(images, TIMES_MS, strict=False):
            array_format = "rgb24" if image.ndim == 3 else "gray"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), array_format)
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if audio:
            time_s = np.arange(SAMPLE_RATE_HZ, dtype=np.float32) / SAMPLE_RATE_HZ
            wave = 0.5 * np.sin(3000 * time_s) * (time_s > BEEP_START_S)
            frame = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, 0
            container.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def decode_video(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        return [frame.to_ndarray(format="rgb24") for frame in frames], [
            frame.time for frame in frames
        ]


def find_beep_time_s(path):
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            wave = frame.to_ndarray()[0]
            if (is_loud := np.abs(wave / (32768 if wave.dtype == np.int16 else 1)) > 0.2).any():
                return frame.time + is_loud.argmax() / frame.sample_rate
    return None


def read_audio_packets(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


@pytest.mark.parametrize(
    ("source", "audio_codec", "output"),
    [
        ("in.MP4", "aac", "out.mp4"),
        ("in.mp4", "aac", "out.M4V"),
        ("in.mp4", "aac", "out.mkv"),
        ("in.mp4", "aac", "out.webm"),
        ("in.mov", "pcm_s16le", "out.mp4"),
        ("in.mkv", "flac", "out.mov"),
        ("in.ts", "aac", "out.mp4"),
    ],
)
def test_timestamps_and_audio_sync_are_preserved(tmp_path, source, audio_codec, output):
    source = create_video(tmp_path / source, [render_photo()] * 10, audio_codec=audio_codec)
    assert "with sound: ordinary picture" in run_command(
        "process", source, tmp_path / output, *NO_REMOVAL_OPTIONS
    )
    _, times_s = decode_video(tmp_path / output)
    assert np.subtract(times_s, times_s[0]) == pytest.approx(np.divide(TIMES_MS, 1000), abs=0.002)
    audio_offset_s = find_beep_time_s(source) - decode_video(source)[1][0]
    assert find_beep_time_s(tmp_path / output) - times_s[0] == pytest.approx(
        audio_offset_s, abs=0.01
    )


def test_supported_audio_is_copied_without_transcoding(tmp_path):
    source = create_video(tmp_path / "in.mp4", [render_photo()] * 10)
    run_command("process", source, tmp_path / "out.mp4", *NO_REMOVAL_OPTIONS)
    assert read_audio_packets(tmp_path / "out.mp4") == read_audio_packets(source)


def test_non_utf8_metadata_is_accepted(tmp_path):
    source = create_video(tmp_path / "in.mov", [render_photo()] * 10)
    stored = source.read_bytes()
    assert b"SoundHandler" in stored
    source.write_bytes(stored.replace(b"SoundHandler", "Tonspur Käse".encode("cp1252")))
    run_command("process", source, tmp_path / "out.mp4", *NO_REMOVAL_OPTIONS)
    assert read_audio_packets(tmp_path / "out.mp4") == read_audio_packets(source)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_display_rotation_is_applied(tmp_path, quarter_turns, mirrored):
    stored = np.rot90(render_photo()[:, ::-1] if mirrored else render_photo(), -quarter_turns)
    source = create_video(
        tmp_path / "in.mov", [stored] * 2, rotation=(90 * quarter_turns, mirrored)
    )
    assert np.abs(process_without_removal(source)[0].astype(int) - render_photo()).mean() < 5


@pytest.mark.parametrize("suffix", [".mp4", ".webm", ".avi"])
def test_video_output_preserves_colours_and_uses_fps_option(tmp_path, suffix):
    colours = np.uint8([[[200, 30, 30], [30, 200, 30], [30, 30, 200], [224, 172, 140]]])
    chart = colours.repeat(33, 0).repeat(32, 1)  # an odd height, which 4:2:0 does not support
    source = save_pixels(tmp_path / "in.npy", np.stack([chart] * 3))
    run_command(
        "process",
        source,
        output := tmp_path / f"a: b{suffix}",
        "--fps",
        "12.5",
        *NO_REMOVAL_OPTIONS,
    )
    images, times_s = decode_video(output)
    assert np.diff(times_s) == pytest.approx([0.08, 0.08])
    assert images[0].shape == (32, 128, 3)
    assert np.abs(images[-1][16, 16::32].astype(int) - colours).max() <= 4


def test_lossless_mosaic_video_is_detected_as_mosaic(tmp_path):
    frames, message = process_without_removal(
        create_video(tmp_path / "in.mkv", render_frames(), "ffv1", None, pixel_format="gray")
    )
    assert "colour mosaic" in message
    assert np.array_equal(
        frames, process_without_removal(save_pixels(tmp_path / "in.npy", render_frames()))[0]
    )


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})]
)
def test_truncated_video_is_rejected(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(256, size=(10, 96, 96, 3), dtype=np.uint8)
    source = create_video(tmp_path / name, noise, audio_codec=None, **options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    assert "cut short" in run_failing_command("process", source, tmp_path / "out.mp4")
    assert list(snapshot_directory(tmp_path)) == [source]


def test_playlist_with_video_suffix_is_rejected(tmp_path):
    create_video(tmp_path / "other.mp4", [render_photo()] * 2)
    (source := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert "list.mp4 is damaged" in run_failing_command("process", source, tmp_path / "out.npy")


def test_missing_pyav_error_names_video_extra(tmp_path, monkeypatch):
    video, still = (
        create_video(tmp_path / "a.mp4", [render_photo()]),
        save_pixels(tmp_path / "a.png", render_photo()),
    )
    monkeypatch.setitem(sys.modules, "av", None)
    assert "`video` extra" in run_failing_command("process", video, tmp_path / "out")
    assert "`video` extra" in run_failing_command("process", still, tmp_path / "out.mp4")


def create_audio_video(path, wave, audio_codec, layout="mono"):
    """Write 1 s of video, and `wave`, (channels, samples) float32."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 25, {"bf": "0"}, width=32, height=32)
        audio = container.add_stream(audio_codec, SAMPLE_RATE_HZ, layout=layout)
        for _ in range(25):
            image = np.full((32, 32, 3), (200, 50, 50), np.uint8)
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        frame = av.AudioFrame.from_ndarray(wave, "fltp", layout)
        frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, 0
        container.mux([*video.encode(None), *audio.encode(frame), *audio.encode(None)])
    return path


def trim_with_edit_list(path, start_s, end_s):
    """Rewrite the edit list of both tracks, which leaves every sample in the file."""
    data = bytearray(path.read_bytes())
    offset = data.rindex(b"moov")
    (movie_timescale,) = struct.unpack_from(">I", data, data.index(b"mvhd", offset) + 16)
    for _ in range(2):
        offset = data.index(b"elst", offset) + 12
        (timescale,) = struct.unpack_from(">I", data, data.index(b"mdhd", offset) + 16)
        _, media_time = struct.unpack_from(">Ii", data, offset)
        duration = round((end_s - start_s) * movie_timescale)
        struct.pack_into(">Ii", data, offset, duration, media_time + round(start_s * timescale))
    struct.pack_into(">I", data, data.rindex(b"mvhd") + 20, duration)
    path.write_bytes(data)


def decode_stored_audio(path):
    """Return every sample in the file, including those that an edit list hides."""
    resampler = av.AudioResampler("fltp")
    with av.open(str(path), options={"ignore_editlist": "1"}) as container:
        frames = [out for frame in container.decode(audio=0) for out in resampler.resample(frame)]
    return np.hstack([frame.to_ndarray() for frame in frames])


@pytest.mark.parametrize("output", ["out.mkv", "out.mp4", "out.mov", "out.webm"])
@pytest.mark.parametrize("audio_codec", ["aac", "pcm_s16le", "alac"])
@pytest.mark.parametrize(("start_s", "end_s"), [(0.4, 1), (0, 0.6), (0.4, 0.8)])
def test_trimmed_audio_is_not_in_output(tmp_path, output, audio_codec, start_s, end_s):
    time_s = np.arange(SAMPLE_RATE_HZ, dtype=np.float32) / SAMPLE_RATE_HZ
    # The end is cut at a packet boundary, and an ALAC packet is 85 ms long.
    is_kept = (time_s > start_s - 0.01) & (time_s < end_s + 0.1)
    wave = np.sin(3000 * time_s) * np.where(is_kept, 0.2, 0.9).astype(np.float32)
    source = create_audio_video(tmp_path / "in.mov", wave[None], audio_codec)
    trim_with_edit_list(source, start_s, end_s)
    assert np.abs(decode_stored_audio(source)).max() > 0.8
    run_command("process", source, tmp_path / output, *NO_REMOVAL_OPTIONS)
    samples = decode_stored_audio(tmp_path / output)
    assert 0.15 < np.abs(samples).max() < 0.4
    assert samples.size / SAMPLE_RATE_HZ == pytest.approx(end_s - start_s, abs=0.1)
    times_s = decode_video(tmp_path / output)[1]
    assert len(times_s) == round(25 * (end_s - start_s))
    with av.open(str(tmp_path / output)) as container:
        assert next(container.decode(audio=0)).time == pytest.approx(times_s[0], abs=0.025)


@pytest.mark.parametrize(
    ("output", "expected_codec"),
    [("o.mov", "pcm_s16be"), ("o.mkv", "pcm_s16be"), ("o.mp4", "aac"), ("o.webm", "opus")],
)
def test_surround_audio_keeps_its_channels(tmp_path, output, expected_codec):
    wave = np.zeros((6, SAMPLE_RATE_HZ), np.float32)
    wave[2] = 0.5 * np.sin(np.arange(SAMPLE_RATE_HZ) / 16)
    source = create_audio_video(tmp_path / "in.mov", wave, "pcm_s16be", "5.1")
    run_command("process", source, tmp_path / output, *NO_REMOVAL_OPTIONS)
    with av.open(str(tmp_path / output)) as container:
        assert container.streams.audio[0].codec_context.codec.canonical_name == expected_codec
    assert decode_stored_audio(tmp_path / output).std(1) == pytest.approx(wave.std(1), abs=0.05)


@pytest.mark.parametrize("name", ["out.mp4", "out.M4V", "out.mov"])
def test_mp4_index_precedes_media_data(tmp_path, name):
    source = save_pixels(tmp_path / "in.png", render_photo())
    run_command("process", source, tmp_path / name, *NO_REMOVAL_OPTIONS)
    data = (tmp_path / name).read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


BT601_YUV, BT709_YUV = (97, 106, 194), (86, 113, 194)  # RGB (200, 50, 50) in limited range


@pytest.mark.parametrize(
    ("size_wh", "matrix_code", "yuv"),
    [
        ((1280, 32), 2, BT709_YUV),
        ((32, 720), 2, BT709_YUV),
        ((720, 576), 2, BT601_YUV),
        ((1280, 32), 6, BT601_YUV),
        ((64, 32), 1, BT709_YUV),
    ],
)
def test_colour_matrix_follows_tag_or_else_size(tmp_path, size_wh, matrix_code, yuv):
    width, height = size_wh
    with av.open(str(source := tmp_path / "in.mp4"), "w") as container:
        video = container.add_stream("libx264", 25, {"qp": "0"}, width=width, height=height)
        planes = np.uint8(yuv).repeat(np.array([4, 1, 1]) * width * height // 4)
        frame = av.VideoFrame.from_ndarray(planes.reshape(-1, width), "yuv420p")
        video.codec_context.colorspace = frame.colorspace = matrix_code
        container.mux([*video.encode(frame), *video.encode(None)])
    run_command("process", source, tmp_path / "out.mp4", *NO_REMOVAL_OPTIONS)
    with av.open(str(tmp_path / "out.mp4")) as container:
        frame = next(container.decode(video=0))
    assert frame.colorspace == (1 if yuv == BT709_YUV else 6)
    assert frame.to_ndarray(format="rgb24")[16, 16].tolist() == pytest.approx([200, 50, 50], abs=4)


def create_tagged_video(path):
    """Write a video with tags, a chapter, a titled audio stream and SubRip subtitles."""
    (subtitle_path := path.with_suffix(".srt")).write_text("1\n00:00:00,100 --> 00:00:00,500\nHi\n")
    plain_path = create_video(path.with_stem("plain"), [render_photo()] * 10)
    with (
        av.open(str(plain_path)) as plain,
        av.open(str(subtitle_path)) as subtitles,
        av.open(str(path), "w") as container,
    ):
        container.metadata.update(title="Talk", location="+01.0000+002.0000/")
        chapter = {"id": 1, "start": 0, "end": 500, "time_base": Fraction(1, 1000)}
        container.set_chapters([chapter | {"metadata": {"title": "Start"}}])
        outputs = {
            s: container.add_stream_from_template(s) for s in (*plain.streams, *subtitles.streams)
        }
        container.streams.audio[0].metadata.update(title="Commentary", language="fra")
        for packet in (*plain.demux(), *subtitles.demux()):
            if packet.size:
                packet.stream = outputs[packet.stream]
                container.mux(packet)
    return path


def test_subtitles_and_track_titles_are_kept(tmp_path):
    source = create_tagged_video(tmp_path / "in.mkv")
    assert "Not written" not in run_command(
        "process", source, tmp_path / "o.mkv", *NO_REMOVAL_OPTIONS
    )
    with av.open(str(tmp_path / "o.mkv")) as container:
        audio = container.streams.audio[0]
        assert (audio.metadata["title"], audio.language) == ("Commentary", "fra")
        packet = next(container.demux(subtitles=0))
        assert (bytes(packet), packet.duration) == (b"Hi", 400)
        assert packet.pts == pytest.approx(100, abs=25)


@pytest.mark.parametrize("name", ["out.mkv", "out.mp4", "out.mov", "out.webm"])
def test_tags_and_chapters_are_kept_unless_stripped(tmp_path, name):
    command = ("process", create_tagged_video(tmp_path / "in.mkv"), tmp_path / name)
    output = run_command(*command, *NO_REMOVAL_OPTIONS)
    assert "subtitle" not in output
    with av.open(str(tmp_path / name)) as container:
        tags = {key.lower(): value for key, value in container.metadata.items()}
        assert (tags["title"], tags["location"]) == ("Talk", "+01.0000+002.0000/")
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Start"]
    run_command(*command, *NO_REMOVAL_OPTIONS, "--strip-metadata")
    with av.open(str(tmp_path / name)) as container:
        assert not {"title", "location"} & {key.lower() for key in container.metadata}
        assert not container.chapters()
    assert b"Commentary" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    ("transfer_code", "signals"),
    # 26 nits (18% grey), 203 nits (reference white) and 1000 nits, from ITU-R BT.2408.
    [(16, (0.38, 0.58, 0.752)), (18, (0.38, 0.75, 1.0))],
)
def test_hdr_is_tone_mapped_without_clipping_reference_white(tmp_path, transfer_code, signals):
    grey, white, peak = signals
    patches = np.array([[[grey] * 3, [white] * 3, [peak] * 3, [white, grey, grey]]])
    image = (65535 * patches).astype(np.uint16).repeat(32, 0).repeat(32, 1)
    frame = av.VideoFrame.from_ndarray(image, "rgb48le").reformat(format="gbrp16le")
    with av.open(str(source := tmp_path / "in.mkv"), "w") as container:
        video = container.add_stream("ffv1", 25, width=128, height=32)
        context = video.codec_context
        context.pix_fmt = "gbrp16le"
        context.color_trc = frame.color_trc = transfer_code
        context.color_primaries = frame.color_primaries = 9
        container.mux([*video.encode(frame), *video.encode(None)])
    frames, output = process_without_removal(source)
    assert "tone-mapped" in output
    expected = [[108] * 3, [227] * 3, [255] * 3, [239, 51, 102]]
    assert np.abs(frames[0, 16, 16::32].astype(int) - expected).max() <= 8


def test_frame_size_change_neither_stretches_nor_shrinks(tmp_path):
    with av.open(str(source := tmp_path / "in.webm"), "w") as container:
        video = container.add_stream("libvpx", 25, width=128, height=64)
        for index, (width, height) in enumerate([(128, 64), (64, 128)]):
            encoder = av.CodecContext.create("libvpx", "w")
            encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
            encoder.time_base = Fraction(1, 25)
            image = np.full((height, width, 3), (250, 200, 90), np.uint8)
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = index
            for packet in (*encoder.encode(frame), *encoder.encode(None)):
                packet.stream = video
                container.mux(packet)
    is_content = process_without_removal(source)[0][..., 0] > 128
    assert is_content.shape == (2, 128, 128)
    assert np.array_equal(np.flatnonzero(is_content[0].all(1)), np.arange(32, 96))
    assert np.array_equal(np.flatnonzero(is_content[1].all(0)), np.arange(32, 96))
    assert is_content.sum((1, 2)).tolist() == [64 * 128] * 2
    run_command("process", source, tmp_path / "out.mp4", *NO_REMOVAL_OPTIONS)
    assert np.array_equal(np.array(decode_video(tmp_path / "out.mp4")[0])[..., 0] > 128, is_content)
    run_command("process", source, tmp_path / "frames", *NO_REMOVAL_OPTIONS)
    assert load_image(tmp_path / "frames" / "000001.png").shape == (128, 64, 3)
