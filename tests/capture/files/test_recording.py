import contextlib
import itertools
import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.export.recorder import open_recorder
from capture.files.clip import InputOverrides
from capture.files.reader import open_clip
from capture.frame import Encoding, Frame, InputError, Layout, Sensor

# Literal values that must not change: every release must open version 1 recordings.
FIELDS = {
    "version": 1,
    "camera": "A camera",
    "sensor": "colour",
    "encoding": "linear",
    "angles_deg": [0, 45, 135, 90],
    "colours": "BGGR",
    "bits": 16,
    "shape": [4, 8],
}
PIXELS = np.arange(96, dtype="<u2").reshape(3, 4, 8) * 600
BODY = b"".join(struct.pack("<d", n / 25) + pixels.tobytes() for n, pixels in enumerate(PIXELS))


def make_version_1_bytes(**changes):
    return b"PDPrior Cam recording\n" + json.dumps(FIELDS | changes).encode() + b" \n" + BODY


@pytest.fixture(scope="module")
def read_frames(tmp_path_factory):
    directory = tmp_path_factory.mktemp("takes")
    counter = itertools.count()

    def write_and_read(data, **overrides):
        (path := directory / f"{next(counter)}.pdrec").write_bytes(data)
        return [
            clip_frame.frame
            for clip_frame in open_clip(path, InputOverrides(**overrides)).read_frames()
        ]

    return write_and_read


def test_version_1_opens(read_frames):
    frames = read_frames(make_version_1_bytes(added_later=True))
    assert np.array_equal([frame.pixels for frame in frames], PIXELS)
    assert [frame.time_s for frame in frames] == [0, 0.04, 0.08]
    assert (frames[0].sensor, frames[0].encoding) == (Sensor.COLOUR, Encoding.LINEAR)
    assert frames[0].layout == Layout((0, 45, 135, 90), "BGGR")


def test_later_version_error_requests_update(read_frames):
    with pytest.raises(InputError, match="update"):
        read_frames(make_version_1_bytes(version=2, shape=None))


def test_overrides_take_precedence_over_header(read_frames):
    frame, *_ = read_frames(make_version_1_bytes(), sensor=Sensor.MONO, layout=Layout())
    assert (frame.sensor, frame.layout) == (Sensor.MONO, Layout())


def test_truncated_recording_yields_its_complete_frames(read_frames):
    data = make_version_1_bytes()
    for length in range(len(data)):
        if (complete_count := (length - len(data) + len(BODY)) // (len(BODY) // 3)) > 0:
            assert np.array_equal(
                [frame.pixels for frame in read_frames(data[:length])], PIXELS[:complete_count]
            )
        else:
            with pytest.raises(InputError, match="cut short"):
                read_frames(data[:length])


def test_trailing_zeros_are_not_read_as_frames(read_frames):
    assert len(read_frames(make_version_1_bytes() + bytes(1000))) == 3


def assert_valid_or_rejected(read_frames, data):
    with contextlib.suppress(InputError):
        frames = read_frames(data)
        times_s = [frame.time_s for frame in frames]
        assert np.isfinite(times_s).all()
        assert times_s == sorted(times_s)
        assert 0 < sum(frame.pixels.nbytes for frame in frames) < len(data)
        assert sorted(frames[0].layout.angles_deg) == [0, 45, 90, 135]


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 4), st.binary(max_size=8)), max_size=4)
)
def test_fuzzed_bytes_are_valid_or_rejected(read_frames, edits):
    data = bytearray(make_version_1_bytes())
    for start, length, new in edits:
        data[start : start + length] = new
    assert_valid_or_rejected(read_frames, bytes(data))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)


@settings(max_examples=300)
@given(
    st.sampled_from(list(FIELDS)),
    SCALARS | st.lists(SCALARS, max_size=5) | st.lists(st.integers(-4, 8), max_size=5),
)
def test_fuzzed_fields_are_valid_or_rejected(read_frames, key, value):
    assert_valid_or_rejected(read_frames, make_version_1_bytes(**{key: value}))


SENSORS_AND_SHAPES = [
    (Sensor.COLOUR, (8, 12)),
    (Sensor.MONO, (6, 10)),
    (Sensor.ORDINARY, (5, 7, 3)),
    (Sensor.COLOUR, (4, 5, 7, 3)),
    (Sensor.MONO, (4, 5, 7, 1)),
]


@given(
    st.sampled_from(SENSORS_AND_SHAPES),
    st.sampled_from([np.uint8, np.uint16]),
    st.text(),
    st.integers(1, 4),
)
def test_recording_round_trips_frames_and_metadata(tmp_path_factory, kind, dtype, camera, count):
    sensor, shape = kind
    stack = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(count, *shape), dtype=dtype
    )
    layout = Layout((135, 0, 90, 45), "GRBG")
    with open_recorder(path := tmp_path_factory.mktemp("take") / "take", []) as recorder:
        for index, pixels in enumerate(stack):
            recorder.add_frame(Frame(pixels, sensor, Encoding.SRGB, layout, 500.0 + index), camera)
    frames = [clip_frame.frame for clip_frame in open_clip(path, InputOverrides()).read_frames()]
    assert np.array_equal([frame.pixels for frame in frames], stack)
    for index, frame in enumerate(frames):
        assert (frame.sensor, frame.encoding, frame.layout) == (sensor, Encoding.SRGB, layout)
        assert (frame.time_s, frame.pixels.dtype) == (index, dtype)
