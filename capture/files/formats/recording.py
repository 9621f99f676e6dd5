"""The recording format: a camera's unmodified frames, with the metadata to process them.

A recording is the line `MAGIC`, a line of JSON, and then each frame's timestamp and pixels. It has
no index or trailer, so it is valid after every frame. docs/architecture.md lists the fields.
"""

import json
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from capture.files.clip import (
    Clip,
    ClipFrame,
    CorruptFileError,
    InputOverrides,
    check_size,
    format_count,
)
from capture.files.detection import check_mosaic_size, describe_frame, get_size_wh
from capture.files.formats.arrays import map_pixels
from capture.frame import ANGLES_DEG, Encoding, Frame, Image, InputError, Layout, Sensor

MAGIC = b"PDPrior Cam recording\n"
VERSION = 1
MAX_HEADER_BYTES = 65536
ALIGNMENT_BYTES = 64
TIMESTAMP = struct.Struct("<d")  # seconds since the first frame
MAX_FRAME_GAP_S = 86_400.0
DTYPES = {8: "u1", 16: "<u2"}


@dataclass(frozen=True)
class RecordingHeader:
    """The metadata that applies to every frame of a recording."""

    sensor: Sensor
    encoding: Encoding
    layout: Layout
    bits: int
    shape: tuple[int, ...]

    @classmethod
    def from_frame(cls, frame: Frame) -> RecordingHeader:
        bits = 8 * frame.pixels.itemsize
        return cls(frame.sensor, frame.encoding, frame.layout, bits, frame.pixels.shape)


def encode_header(header: RecordingHeader, camera: str) -> bytes:
    fields = {
        "version": VERSION,
        "camera": camera[:200],
        "sensor": header.sensor,
        "encoding": header.encoding,
        "angles_deg": header.layout.angles_deg,
        "colours": header.layout.colours,
        "bits": header.bits,
        "shape": header.shape,
    }
    text = MAGIC + json.dumps(fields).encode()
    return text + b" " * (-(len(text) + 1) % ALIGNMENT_BYTES) + b"\n"


def is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def open_recording(path: Path, overrides: InputOverrides) -> Clip:
    """Open a recording. `overrides` take precedence over the header, which may be wrong."""
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        header = _parse_header(file.readline(MAX_HEADER_BYTES), path)
        data_offset = file.tell()
    sensor = overrides.sensor or header.sensor
    if len(header.shape) == 2 and sensor is not Sensor.ORDINARY:
        check_mosaic_size(path, header.shape, sensor)
    elif sensor is not header.sensor:
        raise InputError(f"{path} was recorded with --sensor {header.sensor}: leave out --sensor.")
    stride = TIMESTAMP.size + math.prod(header.shape) * header.bits // 8
    size = path.stat().st_size
    if not (times_s := _read_timestamps(path, range(data_offset, size - stride + 1, stride))):
        raise CorruptFileError(path, "it holds no complete frame")

    def read_frame(index: int) -> Frame:
        offset = data_offset + index * stride + TIMESTAMP.size
        pixels: Image = map_pixels(path, offset, np.dtype(DTYPES[header.bits]), header.shape)
        encoding = overrides.encoding or header.encoding
        layout = overrides.layout or header.layout
        return Frame(pixels, sensor, encoding, layout, times_s[index])

    def read_frames() -> Iterator[ClipFrame]:
        return (ClipFrame(read_frame(index)) for index in range(len(times_s)))

    frame_count = len(times_s)
    span_s = times_s[-1] - times_s[0]
    is_truncated = data_offset + frame_count * stride < size
    format_text = describe_frame(read_frame(0), header.bits)
    return Clip(
        f"a recording of {format_count(frame_count, 'frame')}: {format_text}",
        read_frames,
        frame_count,
        fps=min(max((frame_count - 1) / span_s, 1), 1000) if span_s else overrides.fps,
        files=(path,),
        notes=(f"It was cut short after frame {frame_count}.",) if is_truncated else (),
    )


def _parse_header(line: bytes, path: Path) -> RecordingHeader:
    """Parse the JSON line, ignoring unknown fields: incompatible changes increment `VERSION`."""
    try:
        fields = json.loads(line)
        if fields["version"] > VERSION:
            raise InputError(f"{path} was recorded by a later PDPrior Cam: update this one.")
        header = _validate_header(fields)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise CorruptFileError(path, "its header cannot be read") from error
    check_size(path, *get_size_wh(header.shape))
    return header


def _validate_header(fields: dict[str, Any]) -> RecordingHeader:
    match fields:
        case {
            "version": 1,
            "colours": "RGGB" | "BGGR" | "GRBG" | "GBRG" as colours,
            "angles_deg": [int(), int(), int(), int()] as angles_deg,
            "bits": int(8 | 16) as bits,
            "shape": list(shape),
        } if sorted(angles_deg) == list(ANGLES_DEG) and all(type(n) is int for n in shape):
            layout = Layout(tuple(angles_deg), colours)
        case _:
            raise ValueError(fields)
    match sensor := Sensor(fields["sensor"]), shape:
        case (
            (Sensor.COLOUR, [_, _] | [4, _, _, 3])
            | (Sensor.MONO, [_, _] | [4, _, _, 1])
            | (Sensor.ORDINARY, [_, _, 3])
        ):
            return RecordingHeader(sensor, Encoding(fields["encoding"]), layout, bits, tuple(shape))
    raise ValueError(shape)


def _read_timestamps(path: Path, offsets: range) -> list[float]:
    """Read the timestamps up to the first invalid one: a power failure leaves zeros or garbage."""
    times_s: list[float] = []
    with path.open("rb", buffering=0) as file:
        for offset in offsets:
            file.seek(offset)
            (time_s,) = TIMESTAMP.unpack(file.read(TIMESTAMP.size))
            last_s = times_s[-1] if times_s else 0.0
            if not last_s <= time_s <= last_s + MAX_FRAME_GAP_S:
                break
            times_s.append(time_s)
    return times_s
